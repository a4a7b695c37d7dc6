// Where the arrays of a pass lie, and how its cells are shared out.
#pragma once

#include <lanework/core/index_map.cuh>
#include <lanework/core/pack.cuh>
#include <lanework/stencil/problem.cuh>

namespace lanework::detail::stencils {

/// The first cell of a thread's, a warp's or a block's share of the output.
struct corner {
  std::size_t batch;
  coordinate z, y, x;
};

/// One array, addressed by the input's coordinates.
template <int BatchAxes>
struct field {
  void* data = nullptr;
  coordinate origin = 0;      ///< items from there to where cell (0, 0, 0) is, or would be
  coordinate stride[3] = {};  ///< 0 along an axis that broadcasts
  index_map<BatchAxes> batch{{}, {}, {}};
  bool aligned = false;            ///< packs can move whole
  std::uint8_t row_alignment = 1;  ///< the bytes, up to 16, that divide the distances between rows

  field() = default;
  /// For an array whose first item is the cell `corner`. Packs of `columns` start at x = `phase`.
  field(const problem& call, const operand& array, const zyx<coordinate>& corner, int columns,
        coordinate phase)
      : data(const_cast<void*>(array.data)) {
    const int batch_rank = array.extents.rank - call.axes;
    const std::size_t access = access_bytes(columns * array.item_bytes);
    std::size_t all_strides = 0;
    for (int axis = 0; axis < array.extents.rank; ++axis) {
      if (array.extents.extent[axis] == 1) continue;
      if (axis + 1 < array.extents.rank) all_strides |= array.stride[axis] * array.item_bytes;
      if (axis < batch_rank) continue;
      const int d = direction(axis - batch_rank, call.axes);
      stride[d] = static_cast<coordinate>(array.stride[axis]);
      origin -= corner[d] * stride[d];
    }
    batch = {{.rank = greater(batch_rank, 0), .extent = array.extents.extent},
             array.stride,
             {.extents = call.batch()}};
    const std::size_t first_pack =
        reinterpret_cast<std::uintptr_t>(data) + (origin + phase) * array.item_bytes;
    aligned = stride[along_x] == 1 && (first_pack | all_strides) % access == 0;
    row_alignment = static_cast<std::uint8_t>(access_bytes(all_strides | 16));
  }

  [[nodiscard]] bool contiguous() const { return stride[along_x] == 1; }

  [[nodiscard]] LANEWORK_DEVICE coordinate offset(coordinate z, coordinate y,
                                                  coordinate x = 0) const {
    return z * stride[along_z] + y * stride[along_y] + x * stride[along_x];
  }

  template <class T>
  [[nodiscard]] LANEWORK_DEVICE T* address(const corner& at) const {
    return static_cast<T*>(data) +
           (origin + static_cast<coordinate>(batch(at.batch)) + offset(at.z, at.y, at.x));
  }
};

/// The x, from -columns + 1 to 0, from which the packs of an array's first row are aligned.
inline coordinate pack_phase(const operand& array, int columns) {
  const std::size_t access = access_bytes(columns * array.item_bytes);
  const std::size_t past = reinterpret_cast<std::uintptr_t>(array.data) % access;
  return -static_cast<coordinate>(past / array.item_bytes % columns);
}

/// The last x up to `x` at which a pack starts.
inline coordinate pack_start(coordinate x, int columns, coordinate phase) {
  return x - (x - phase) % columns;
}

/// Equal boxes that cover a part of the output, numbered along x first.
struct lattice {
  coordinate first[3] = {};
  int cells[3] = {};  ///< of a box
  divisor boxes[3];
  std::size_t count = 0;

  lattice() = default;
  lattice(const zyx<interval>& part, std::size_t batches, const zyx<int>& box) : count(batches) {
    for (int d = along_z; d <= along_x; ++d) {
      const std::size_t needed = ceil_div(greater<coordinate>(part[d].size(), 0), box[d]);
      first[d] = part[d].first;
      cells[d] = box[d];
      boxes[d] = divisor(greater<std::size_t>(needed, 1));
      count *= needed;
    }
  }

  template <int Axes>
  [[nodiscard]] LANEWORK_HOST_DEVICE corner locate(std::size_t number) const {
    const auto take = [&](int d) {
      const std::size_t rest = boxes[d].quotient(number);
      const auto place = static_cast<coordinate>(number - rest * boxes[d].value());
      number = rest;
      return first[d] + place * cells[d];
    };
    const coordinate x = take(along_x);
    const coordinate y = Axes == 3 ? take(along_y) : 0;
    const coordinate z = Axes >= 2 ? take(along_z) : 0;
    return {number, z, y, x};
  }
};

}  // namespace lanework::detail::stencils
