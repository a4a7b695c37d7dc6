// Tiles as the copy engine and the tensor cores lay them out in shared memory.
#pragma once

#include <cuda.h>

#include <lanework/core.cuh>

namespace lanework::detail {

/// Rows of 128 bytes. The 16-byte words of each row are permuted by the row's number, so that a
/// column of them lies in eight different groups of banks.
template <class T, int Rows>
struct alignas(1024) swizzled_tile {
  static constexpr int columns = 128 / sizeof(T);

  T items[Rows * columns];

  LANEWORK_HOST_DEVICE static constexpr int offset(int row, int column) {
    return row * columns + (column ^ (row % 8 * (columns / 8)));
  }
};

/// A matrix whose rows are contiguous.
template <class T>
struct pitched {
  T* data;
  std::size_t rows, columns, pitch;

  /// Whether the copy engine can address it.
  [[nodiscard]] bool has_tensor_map() const {
    const auto within = [](std::size_t extent) { return extent > 0 && extent <= INT_MAX / 2; };
    return within(rows) && within(columns) && pitch * sizeof(T) < std::size_t{1} << 40 &&
           (reinterpret_cast<std::uintptr_t>(data) | pitch * sizeof(T)) % 16 == 0;
  }
};

/// For copies between `matrix` and swizzled tiles of `tile_rows`.
template <half_float T, class Item>
CUtensorMap tensor_map(const char* operation, const pitched<Item>& matrix, unsigned tile_rows) {
  static_assert(std::is_same_v<T, std::remove_const_t<Item>>);
  // Asking the runtime for the driver's function saves linking libcuda.
  static const auto encode = [&] {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                           cudaEnableDefault),
          operation, "finding cuTensorMapEncodeTiled");
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
  }();
  const cuuint64_t extents[] = {matrix.columns, matrix.rows};
  const cuuint64_t pitch[] = {matrix.pitch * sizeof(T)};
  const cuuint32_t tile[] = {128 / sizeof(T), tile_rows};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map{};
  const CUresult status =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, const_cast<T*>(matrix.data), extents, pitch,
             tile, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS)
    throw_cuda_error(cudaErrorInvalidValue, operation, "making a tensor map");
  return map;
}

}  // namespace lanework::detail
