// Macros shared by every header.
#pragma once

#include <cuda_runtime.h>

#define LANEWORK_HOST_DEVICE __host__ __device__ __forceinline__
#define LANEWORK_DEVICE __device__ __forceinline__

// `#pragma unroll` for code that a host compiler also sees.
#ifdef __CUDA_ARCH__
#define LANEWORK_UNROLL _Pragma("unroll")
#else
#define LANEWORK_UNROLL
#endif

// Each shared library registers its kernels with its own copy of the CUDA runtime, so neither a
// kernel nor `launch<kernel>` may be resolved to another library's. Internal linkage sees to both.
#define LANEWORK_KERNEL(...) static __global__ __launch_bounds__(__VA_ARGS__)

// Operations live in an inline namespace named after the architectures being compiled, so that the
// linker never merges two builds of one template. Types stay outside it and cross builds freely.
#define LANEWORK_JOIN(a, b, c, d, e, f, g, h, i, j, k, l, m, n, ...) \
  a##b##c##d##e##f##g##h##i##j##k##l##m##n
#define LANEWORK_NAME(...) LANEWORK_JOIN(__VA_ARGS__, , , , , , , , , , , , , , )
#define LANEWORK_BUILD LANEWORK_NAME(sm_, __CUDA_ARCH_LIST__)

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define LANEWORK_PER_THREAD_STREAM true
#else
#define LANEWORK_PER_THREAD_STREAM false
#endif
