// A product as every kernel sees it: one axis of batches, and B stored as its transpose.
#pragma once

#include <cuda_fp8.h>

#include <cstdint>
#include <lanework/core/launch.cuh>
#include <lanework/core/numeric.cuh>

namespace lanework {

/// Overrides the tile of D that a block works on: `gemm<gemm_tiling{.rows = 128, .columns = 64}>`.
struct gemm_tiling {
  int rows = 0;
  int columns = 0;

  friend constexpr bool operator==(gemm_tiling, gemm_tiling) = default;
};

namespace detail {

inline constexpr const char* gemm_name = "gemm";

template <class T>
concept byte_factor = std::is_same_v<T, __nv_fp8_e4m3> || std::is_same_v<T, std::int8_t>;

template <class T>
concept gemm_factor = half_float<T> || byte_factor<T> || std::is_same_v<real_t<T>, float> ||
                      std::is_same_v<real_t<T>, double>;

/// The type in which products of two T are added up.
template <class T>
using gemm_sum_t = std::conditional_t<std::is_same_v<T, std::int8_t>, std::int32_t,
                                      std::conditional_t<byte_factor<T>, float, widened_t<T>>>;

/// The type that an epilogue receives. Integer sums bound for a narrower D are scaled as floats.
template <class Sum, class Out>
using gemm_value_t = std::conditional_t<std::is_integral_v<Sum> && sizeof(Out) < sizeof(Sum), float,
                                        accumulator_t<Sum, Out>>;

/// A batch of matrices. Strides count items, and are 0 along an axis that is broadcast.
template <class T>
struct matrices {
  T* data = nullptr;
  std::size_t batch_stride = 0, row_stride = 0, column_stride = 0;

  [[nodiscard]] LANEWORK_HOST_DEVICE T* at(std::size_t batch, std::size_t row,
                                           std::size_t column) const {
    return data + batch * batch_stride + row * row_stride + column * column_stride;
  }

  [[nodiscard]] LANEWORK_HOST_DEVICE matrices transposed() const {
    return {data, batch_stride, column_stride, row_stride};
  }

  /// Whether each row is contiguous and starts at a multiple of `bytes`.
  [[nodiscard]] bool rows_align(std::size_t bytes) const {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    return column_stride == 1 && (address | (row_stride | batch_stride) * sizeof(T)) % bytes == 0;
  }
};

struct gemm_size {
  std::size_t batches, m, n, k;
};

/// sum(i, j) = a(i, 0) b(j, 0) + ... + a(i, k - 1) b(j, k - 1), in each batch. No size is 0.
template <class T>
struct gemm_inputs {
  gemm_size size;
  matrices<const T> a;  ///< m x k
  matrices<const T> b;  ///< n x k
};

/// Which factors stand for their complex conjugates.
struct conjugations {
  bool a = false, b = false;
};

/// How a tensor-core kernel reads along K.
enum class factors : std::uint8_t {
  whole,
  /// Halves, in aligned rows along K. Each 64 are 32 high parts and then their 32 low parts, and a
  /// product is high high + high low + low high. K counts halves, and is a multiple of 64.
  in_parts,
};

}  // namespace detail
}  // namespace lanework
