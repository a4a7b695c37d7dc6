// Benchmark data, checks on it, and the memory ceilings. None of it uses the library's kernels.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <support/bench.cuh>

namespace bench {

/// 64 random bits for each position and seed.
__host__ __device__ inline std::uint64_t random_bits(std::uint64_t position, std::uint64_t seed) {
  std::uint64_t z = (position + (seed << 40) + 1) * 0x9e3779b97f4a7c15;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

/// Integers over their whole range, and other numbers from 0 to 1.
template <class T>
struct uniform {
  std::uint64_t seed = 0;

  __device__ T operator()(std::size_t i) const {
    const std::uint64_t bits = random_bits(i, seed);
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(bits);
    } else {
      return T(static_cast<float>(bits >> 40) * 0x1p-24F);
    }
  }
};

template <class T, class F>
__global__ void generate_kernel(T* items, std::size_t size, F f) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) items[i] = f(i);
}

/// The items f(0), ..., f(size - 1).
template <class T, class F = uniform<T>>
lw::buffer<T> generate(std::size_t size, cudaStream_t stream, F f = {}) {
  lw::buffer<T> items(size, stream);
  generate_kernel<<<lw::detail::ceil_div(size, 256), 256, 0, stream>>>(items.data(), size, f);
  return items;
}

template <class T>
__global__ void compare_kernel(const T* got, const T* wanted, std::size_t size, double tolerance,
                               int* differs) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= size || got[i] == wanted[i]) return;
  const auto reference = static_cast<double>(wanted[i]);
  const bool close = fabs(static_cast<double>(got[i]) - reference) <= tolerance * fabs(reference);
  if (tolerance == 0 || !close) *differs = 1;
}

/// Whether every item is within a relative `tolerance` of the one wanted.
template <class T>
bool agree(const T* got, const T* wanted, std::size_t size, cudaStream_t stream,
           double tolerance = 0) {
  lw::buffer differs(std::vector{0}, stream);
  compare_kernel<<<lw::detail::ceil_div(size, 256), 256, 0, stream>>>(got, wanted, size, tolerance,
                                                                      differs.data());
  return differs.value() == 0;
}

/// The fastest kernels known to us that only read, or only copy, 16-byte aligned memory.
call read_ceiling(const void* data, std::size_t bytes, cudaStream_t stream);
call copy_ceiling(const void* from, void* to, std::size_t bytes, cudaStream_t stream);

}  // namespace bench
