// Tiles as the copy engine and the tensor cores lay them out in shared memory.
#pragma once

#include <lanework/core/tensor_map.cuh>
#include <lanework/gemm/problem.cuh>

namespace lanework::detail {

inline constexpr int tile_row_bytes = 128;

/// Rows of 128 bytes. The 16-byte words of each row are permuted by the row's number, so that a
/// column of them lies in eight different groups of banks.
template <class T, int Rows>
struct alignas(1024) swizzled_tile {
  static constexpr int columns = tile_row_bytes / sizeof(T);

  T items[Rows * columns];

  LANEWORK_HOST_DEVICE static constexpr int offset(int row, int column) {
    return row * columns + (column ^ (row % 8 * (columns / 8)));
  }
};

/// The longest side that the copy engine's 32-bit coordinates reach with room to spare.
inline constexpr std::size_t max_tensor_side = std::size_t{1} << 30;

/// Whether the copy engine can address these matrices' rows.
template <class T>
bool has_tensor_map(const matrices<T>& x, std::size_t rows) {
  return x.rows_align(16) && (x.row_stride > 0 || rows == 1) &&
         (x.row_stride | x.batch_stride) * sizeof(T) < std::size_t{1} << 40;
}

struct tensor_extents {
  std::size_t batches, rows, columns;
};

/// For copies between `x` and swizzled tiles of `tile_rows`. A batch that is broadcast is number 0.
/// Floats are rounded to tf32 on their way in, where the tensor cores would truncate them.
/// If it `reads_ahead`, a miss in L2 fetches the next step too.
template <class T>
CUtensorMap tensor_map(const char* operation, const matrices<T>& x, const tensor_extents& extents,
                       int tile_rows, bool reads_ahead = false) {
  constexpr CUtensorMapDataType type = sizeof(T) == 1   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                                       : sizeof(T) == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                                                        : CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  const auto bytes = [](std::size_t stride) {
    return greater<std::size_t>(stride * sizeof(T), 16);
  };
  return encode_tensor_map(
      operation,
      {.data = x.data,
       .type = type,
       .rank = 3,
       .extents = {extents.columns, extents.rows, x.batch_stride == 0 ? 1 : extents.batches},
       .stride_bytes = {bytes(x.row_stride), bytes(x.batch_stride)},
       .tile = {tile_row_bytes / sizeof(T), static_cast<cuuint32_t>(tile_rows), 1},
       .promotion =
           reads_ahead ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_NONE});
}

}  // namespace lanework::detail
