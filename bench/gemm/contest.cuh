// A product on random data, against cuBLAS.
#pragma once

#include <library_types.h>

#include <lanework/core/matrix.cuh>
#include <lanework/gemm.cuh>
#include <memory>
#include <support/data.cuh>

#include "peer.hpp"

namespace gemm_bench {

template <class T>
struct signed_uniform {
  std::uint64_t seed;

  __device__ T operator()(std::size_t i) const {
    if constexpr (std::is_integral_v<T>) {
      return bench::uniform<T>{seed}(i);
    } else if constexpr (requires(T z) { z.imag(); }) {
      return {signed_uniform<float>{seed}(2 * i), signed_uniform<float>{seed}(2 * i + 1)};
    } else {
      return T(2 * bench::uniform<float>{seed}(i)-1);
    }
  }
};

/// Raises `largest` to the greatest error and the greatest item wanted. NaN counts as infinite.
template <class T, class Wanted>
__global__ void error_kernel(const T* got, const Wanted* wanted, std::size_t size, int* largest) {
  float error = 0;
  float item = 0;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size;
       i += gridDim.x * blockDim.x) {
    const double off = fabs(static_cast<double>(got[i]) - static_cast<double>(wanted[i]));
    error = isnan(off) ? INFINITY : fmaxf(error, static_cast<float>(off));
    item = fmaxf(item, fabsf(static_cast<float>(wanted[i])));
  }
  atomicMax(largest, __float_as_int(error));
  atomicMax(largest + 1, __float_as_int(item));
}

/// The greatest error, relative to the greatest item.
template <class T, class Wanted>
float error_of(const lw::buffer<T>& got, const lw::buffer<Wanted>& wanted, cudaStream_t stream) {
  using real = lw::detail::real_t<T>;
  lw::buffer largest(std::vector{0.F, 0.F}, stream);
  error_kernel<<<128, 256, 0, stream>>>(
      reinterpret_cast<const real*>(got.data()),
      reinterpret_cast<const lw::detail::real_t<Wanted>*>(wanted.data()),
      got.size() * sizeof(T) / sizeof(real), reinterpret_cast<int*>(largest.data()));
  const std::vector<float> both = largest.to_host(stream);
  return both[0] / both[1];
}

template <class T>
constexpr cudaDataType type_code = std::is_same_v<T, __nv_bfloat16>   ? CUDA_R_16BF
                                   : std::is_same_v<T, __half>        ? CUDA_R_16F
                                   : std::is_same_v<T, float>         ? CUDA_R_32F
                                   : std::is_same_v<T, double>        ? CUDA_R_64F
                                   : std::is_same_v<T, __nv_fp8_e4m3> ? CUDA_R_8F_E4M3
                                   : std::is_same_v<T, std::int8_t>   ? CUDA_R_8I
                                   : std::is_same_v<T, std::int32_t>  ? CUDA_R_32I
                                   : sizeof(T) == 8                   ? CUDA_C_32F
                                                                      : CUDA_C_64F;

template <class T, class Out>
struct arrays {
  shape size;
  cudaStream_t stream;
  lw::buffer<T> a =
      bench::generate<T>(size.batches * size.m * size.k, stream, signed_uniform<T>{1});
  lw::buffer<T> b =
      bench::generate<T>(size.batches * size.n * size.k, stream, signed_uniform<T>{2});
  lw::buffer<Out> ours{size.batches * size.m * size.n, stream};
  lw::buffer<Out> peers{ours.size(), stream};

  template <auto... Choices>
  void multiply(const auto&... epilogue) {
    const auto over = [&](const lw::buffer<T>& x, std::size_t rows, std::size_t columns,
                          bool turned) {
      return lw::detail::strided_mdspan<3>(
          x.data(), lw::detail::extents<3>(size.batches, rows, columns),
          {rows * columns, turned ? 1 : columns, turned ? rows : 1});
    };
    lw::gemm<Choices...>(over(a, size.m, size.k, size.a_turned),
                         over(b, size.k, size.n, size.b_turned),
                         lw::tensor(ours, size.batches, size.m, size.n), epilogue..., stream);
  }

  [[nodiscard]] peer_product for_peer() {
    return {.size = size,
            .in = type_code<T>,
            .out = type_code<Out>,
            .a = a.data(),
            .b = b.data(),
            .d = peers.data(),
            .stream = stream};
  }
};

/// The two sides differ by a rounding of D, or by the roundings of two orders of adding.
template <class T, class Out, auto... Choices>
bench::contest contest_on(const std::shared_ptr<arrays<T, Out>>& x) {
  constexpr bool tf32 = lw::detail::chosen<lw::precision, Choices...>() == lw::precision::tf32;
  constexpr double tolerance = std::is_integral_v<T>                ? 0
                               : sizeof(Out) == 2                   ? 0x1p-7
                               : tf32                               ? 0x1p-9
                               : sizeof(lw::detail::real_t<T>) == 8 ? 0x1p-44
                                                                    : 0x1p-15;
  peer_product product = x->for_peer();
  product.tf32 = tf32;
  const double flops =
      (lw::detail::complex_number<T> ? 8.0 : 2.0) * static_cast<double>(x->ours.size() * x->size.k);
  const auto bytes =
      static_cast<double>((x->a.size() + x->b.size()) * sizeof(T) + x->ours.size() * sizeof(Out));
  return {.ours = [=] { x->template multiply<Choices...>(); },
          .peer_name = peer_name(product),
          .peer = peer_call(product),
          .check = [=] { return error_of(x->ours, x->peers, x->stream) <= tolerance; },
          .bytes = bytes,
          .flops = flops,
          .method = flops < 2e9 * (sizeof(T) <= 2 ? 8 : 1) && bytes < 5e7 ? bench::timing::graph
                                                                          : bench::timing::stream};
}

template <class T, class Out = T, auto... Choices>
bench::contest contest(const shape& size, cudaStream_t stream) {
  return contest_on<T, Out, Choices...>(std::make_shared<arrays<T, Out>>(size, stream));
}

}  // namespace gemm_bench
