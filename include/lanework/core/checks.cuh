// The checks that operations make before they touch any output.
#pragma once

#include <cstdint>
#include <lanework/core/operand.cuh>
#include <lanework/core/overlap.cuh>
#include <limits>

namespace lanework::detail {

/// Null data, scalars of the wrong size, and extents past what can be addressed.
inline void check_arrays(const char* operation, const operands& arrays) {
  for (const operand& array : arrays) {
    const std::size_t size = array.extents.size();
    double bytes = static_cast<double>(array.item_bytes);
    for (int axis = 0; size > 0 && axis < array.extents.rank; ++axis) {
      bytes += static_cast<double>(array.item_bytes) * static_cast<double>(array.stride[axis]) *
               static_cast<double>(array.extents.extent[axis] - 1);
    }
    if (size > max_size || bytes > static_cast<double>(max_size)) {
      reject(operation, array.name(), " has ", array.extents.name(),
             ", which overflows the limit of 2^56 items or bytes");
    }
    if (array.single && size != 1) {
      reject(operation, array.name(), " has ", array.extents.name(), " but must have 1");
    }
    if (array.touches_memory() && array.data == nullptr) {
      reject(operation, array.name(), " is null but has ", array.extents.name());
    }
  }
}

[[noreturn]] inline void reject_shapes(const char* operation, const operand& a, const operand& b) {
  reject(operation, a.name(), " has ", a.extents.name(), " but ", b.name(), " has ",
         b.extents.name());
}

/// Checks the arrays, and returns the shape that those in step share. With two or more axes they
/// broadcast as in NumPy; with one, a length of 1 is a mismatch like any other.
inline shape common_shape(const char* operation, const operands& arrays) {
  check_arrays(operation, arrays);
  shape common;
  for (const operand& array : arrays) {
    if (array.in_step) common.rank = std::max(common.rank, array.extents.rank);
  }
  for (int axis = 0; axis < common.rank; ++axis) {
    const operand* decider = nullptr;
    common.extent[axis] = 1;
    for (const operand& array : arrays) {
      const int own_axis = axis - (common.rank - array.extents.rank);
      if (!array.in_step || own_axis < 0) continue;
      const std::size_t extent = array.extents.extent[own_axis];
      if (extent == 1 && common.rank > 1) continue;
      if (decider == nullptr) {
        decider = &array;
        common.extent[axis] = extent;
      } else if (extent != common.extent[axis]) {
        reject_shapes(operation, array, *decider);
      }
    }
  }
  if (common.size() > max_size) {
    reject(operation, "the operands broadcast to ", common.name(),
           ", which overflows the limit of 2^56 items");
  }
  return common;
}

/// Outputs do not broadcast.
inline void check_output_shape(const char* operation, const operands& outputs,
                               const shape& wanted) {
  for (const operand& output : outputs) {
    if (output.in_step && output.extents != wanted) {
      reject(operation, output.name(), " has ", output.extents.name(), " but the result has ",
             wanted.name());
    }
  }
}

enum class in_place : std::uint8_t { forbidden, allowed };

/// No output may overlap itself, another output, or an input, unless it is exactly that input and
/// the operation can work in place.
inline void check_overlap(const char* operation, const operands& inputs, const operands& outputs,
                          in_place rule) {
  for (const operand& output : outputs) {
    if (overlaps_itself(output)) {
      reject(operation, output.name(), " overlaps itself: its strides do not nest");
    }
    for (const operand* other = outputs.data(); other != &output; ++other) {
      if (overlap(output, *other)) reject(operation, output.name(), " overlaps ", other->name());
    }
    for (const operand& input : inputs) {
      const bool allowed = rule == in_place::allowed && input.in_step && output.in_step;
      if ((allowed && coincide(input, output)) || !overlap(input, output)) continue;
      reject(operation, output.name(), " overlaps ", input.name(),
             allowed ? " without being the same items in the same order" : "");
    }
  }
}

/// `role` must be able to hold the numbers up to `most`.
template <class Index>
void check_index_type(const char* operation, const char* role, std::size_t most) {
  static_assert(std::is_integral_v<Index>, "lanework: indices, counts and starts must be integers");
  if (most > static_cast<std::size_t>(std::numeric_limits<Index>::max())) {
    reject(operation, "the ", 8 * sizeof(Index), "-bit ", role, " cannot hold ", most);
  }
}

/// The axis counted from the front, where -1 is the last.
inline int checked_axis(const char* operation, int axis, int rank) {
  if (axis < -rank || axis >= rank) {
    reject(operation, "axis ", axis, " is out of range for an input of rank ", rank);
  }
  return axis < 0 ? axis + rank : axis;
}

}  // namespace lanework::detail
