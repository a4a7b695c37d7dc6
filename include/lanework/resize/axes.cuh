// Checks the arguments of a resize, and finds the images in them.
#pragma once

#include <lanework/core.cuh>
#include <lanework/resize/strip.cuh>
#include <optional>

namespace lanework::detail {

/// The part that each axis plays. Those not named here number the groups of planes.
struct image_axes {
  int height, width;
  std::optional<int> channels{};  ///< interleaved in the output's rows
  std::optional<int> planes{};

  [[nodiscard]] bool in_row(int axis) const {
    return axis == width || axis == channels || axis == planes;
  }
  [[nodiscard]] image_axes in_one_plane() const { return {height, width, channels}; }
  /// From a row's first item to its last, inclusive.
  [[nodiscard]] std::size_t row_span(const operand& array) const {
    std::size_t span = 1;
    for (int axis = 0; axis < array.extents.rank; ++axis) {
      if (in_row(axis)) span += (array.extents.extent[axis] - 1) * array.stride[axis];
    }
    return span;
  }
};

inline image_axes check_resize(const char* operation, const operand& input, const operand& output,
                               const resize_options& options) {
  if (options.mode > interpolation::bilinear) {
    reject(operation, "mode ", static_cast<int>(options.mode), " is unknown");
  }
  if (options.mode != interpolation::bilinear && (options.align_corners || options.antialias)) {
    reject(operation, options.antialias ? "antialias" : "align_corners",
           " is only for the bilinear mode");
  }
  if (options.align_corners && options.antialias) {
    reject(operation, "align_corners and antialias cannot be used together");
  }
  check_arrays(operation, {input, output});
  const int rank = input.extents.rank;
  const int height = rank - (options.channels_last ? 3 : 2);
  if (height < 0) {
    reject(operation, "channels_last needs three or more axes, but input has ",
           input.extents.name());
  }
  const image_axes axes{.height = height, .width = height + 1};
  for (int axis = 0; axis < rank; ++axis) {
    const std::size_t from = input.extents.extent[axis];
    const std::size_t to = output.extents.extent[axis];
    if (axis == axes.height || axis == axes.width) {
      if (greater(from, to) > max_resize_side) {
        reject(operation, from > to ? "input" : "output", " has a side of ", greater(from, to),
               " pixels; the limit is 2^23");
      }
    } else if (from != to) {
      reject(operation, "input has ", input.extents.name(), " but output has ",
             output.extents.name(), ": only the height and the width, axes ", axes.height, " and ",
             axes.width, ", may differ");
    }
  }
  if (input.extents.size() == 0 && output.extents.size() > 0) {
    reject(operation, "input has ", input.extents.name(), ", so there is nothing to fill ",
           output.extents.name(), " from");
  }
  check_overlap(operation, {input}, {output}, in_place::forbidden);
  return axes;
}

/// Joins neighbouring axes that number images and are contiguous in both arrays.
inline void merge_batches(operand& input, operand& output, const image_axes& axes) {
  for (int outer = 0; outer + 1 < axes.height; ++outer) {
    const auto joins = [&](const operand& array) {
      return array.stride[outer] == array.stride[outer + 1] * array.extents.extent[outer + 1] &&
             array.stride[outer] * array.extents.extent[outer] <= max_resize_row;
    };
    if (!joins(input) || !joins(output)) continue;
    for (operand* array : {&input, &output}) {
      array->extents.extent[outer + 1] *= std::exchange(array->extents.extent[outer], 1);
    }
  }
}

/// Adds the output's fastest other axes to its rows, as far as their offsets can reach.
inline image_axes widen_rows(const char* operation, const operand& input, const operand& output,
                             image_axes axes) {
  const auto span = [&] { return greater(axes.row_span(input), axes.row_span(output)); };
  if (span() > max_resize_row) {
    reject(operation, "the stride of the width spreads a row over ", span(),
           " items; the limit is 2^31");
  }
  const walk memory = walk::along_memory(output.extents, {output});
  for (int place = output.extents.rank - 1; place >= 0 && !axes.planes; --place) {
    const int axis = memory.order[place];
    if (axis == axes.height || axis == axes.width || output.extents.extent[axis] == 1) continue;
    const bool interleaved = !axes.channels && output.stride[axis] < output.stride[axes.width];
    std::optional<int>& part = interleaved ? axes.channels : axes.planes;
    part = axis;
    if (span() > max_resize_row) part.reset();
  }
  return axes;
}

inline std::size_t extent_or_one(const operand& array, std::optional<int> axis) {
  return axis ? array.extents.extent[*axis] : 1;
}

/// The shape with one index for each group of planes.
inline shape group_shape(const operand& array, const image_axes& axes) {
  shape groups = array.extents;
  for (int axis = 0; axis < groups.rank; ++axis) {
    if (axis == axes.height || axes.in_row(axis)) groups.extent[axis] = 1;
  }
  return groups;
}

template <class T>
image_stack<T> as_images(T* data, const operand& array, const image_axes& axes) {
  const shape groups = group_shape(array, axes);
  const auto stride = [&](std::optional<int> axis) {
    return static_cast<unsigned>(axis ? array.stride[*axis] : 0);
  };
  std::size_t span = 1;
  for (int axis = 0; axis < array.extents.rank; ++axis) {
    span += (array.extents.extent[axis] - 1) * array.stride[axis];
  }
  return {.data = data,
          .end = data + span,
          .group = {groups, array.stride, walk{.extents = groups}},
          .row = array.stride[axes.height],
          .plane = stride(axes.planes),
          .column = stride(axes.width),
          .channel = stride(axes.channels)};
}

/// Whether each plane's rows are contiguous, and divide into aligned packs of `n` items.
inline bool rows_take_packs(const operand& output, const image_axes& axes, std::size_t n) {
  const std::size_t channels = extent_or_one(output, axes.channels);
  std::size_t bits = reinterpret_cast<std::uintptr_t>(output.data) / output.item_bytes |
                     channels * output.extents.extent[axes.width];
  for (int axis = 0; axis < output.extents.rank; ++axis) {
    if (axis == axes.channels || axis == axes.width || output.extents.extent[axis] == 1) continue;
    bits |= output.stride[axis];
  }
  return bits % n == 0 && output.stride[axes.width] == channels &&
         (!axes.channels || output.stride[*axes.channels] == 1);
}

}  // namespace lanework::detail
