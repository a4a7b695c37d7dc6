// From the arguments of a filter to its job.
#pragma once

#include <lanework/convolve/job.cuh>
#include <lanework/convolve/options.cuh>
#include <lanework/core/checks.cuh>

namespace lanework::detail {

/// The taps and their use, as far as the checks need to know them.
struct filter_request {
  const char* operation;
  shape taps;     ///< of rank 1 or 2
  bool reversed;  ///< for a convolution
  convolve_options options;
};

constexpr std::size_t filtered_extent(std::size_t items, std::size_t taps, convolve_mode mode) {
  if (items == 0 || taps == 0) return 0;
  if (mode == convolve_mode::full) return items + taps - 1;
  if (mode == convolve_mode::valid) return greater(items, taps) - lesser(items, taps) + 1;
  return items;
}

/// How many items before its own position the window of an output starts.
inline std::int64_t filter_lead(const filter_request& request, std::int64_t items,
                                std::int64_t taps, std::ptrdiff_t origin) {
  const convolve_mode mode = request.options.mode;
  if (mode != convolve_mode::same) {
    if (origin != 0) reject(request.operation, "origin is ", origin, " but the mode is not same");
    return mode == convolve_mode::valid ? greater<std::int64_t>(taps - items, 0) : taps - 1;
  }
  const std::int64_t centre = request.reversed ? (taps - 1) / 2 : taps / 2;
  if (origin < -centre || origin >= taps - centre) {
    reject(request.operation, "origin ", origin, " is outside the filter, whose ", taps,
           " taps allow ", -centre, " to ", taps - centre - 1);
  }
  return request.reversed ? taps / 2 - origin : taps / 2 + origin;
}

/// The value of an option for a filter with one axis.
template <class T>
T only_axis(const char* operation, const char* option, axis_pair<T> values) {
  if (values.vertical != values.horizontal) {
    reject(operation, option, " has two values but the filter has one axis");
  }
  return values.horizontal;
}

/// See `filter_job::input_alignment`.
inline int row_alignment(const operand& array, int along) {
  if (array.stride[along] != 1) return 1;
  std::size_t bits = 16 | reinterpret_cast<std::uintptr_t>(array.data) / array.item_bytes;
  for (int axis = 0; axis < array.extents.rank; ++axis) {
    if (axis != along && array.extents.extent[axis] > 1) bits |= array.stride[axis];
  }
  return static_cast<int>(bits & (~bits + 1));
}

/// Of the axes other than `taken` that have several items, the one whose items lie closest, or -1.
inline int closest_axis(const operand& array, int taken) {
  int best = -1;
  for (int axis = 0; axis < array.extents.rank; ++axis) {
    if (axis == taken || array.extents.extent[axis] <= 1) continue;
    if (best < 0 || array.stride[axis] < array.stride[best]) best = axis;
  }
  return best;
}

/// Checks a call. The job has no planes if there is nothing to write. If `may_transpose`, its rows
/// run along the output's memory.
inline filter_job make_filter_job(const filter_request& request, const operand& input,
                                  const operands& tap_arrays, const operand& output,
                                  bool may_transpose) {
  const auto& [operation, taps, reversed, options] = request;
  check_arrays(operation, operands{input, output} + tap_arrays);
  check_extending(operation, options.border);
  if (options.mode > convolve_mode::causal) {
    reject(operation, "mode ", static_cast<int>(options.mode), " is unknown");
  }
  if (taps.size() == 0) reject(operation, "the filter is empty: it has ", taps.name());
  if (taps.size() > max_size) {
    reject(operation, "the filter has ", taps.name(), ", which overflows the limit of 2^56 taps");
  }
  if (taps.rank == 2 && options.axis) {
    reject(operation, "axis is ", *options.axis, " but the filter has two axes");
  }

  if (taps.rank == 1) only_axis(operation, "origin", options.origin);
  if (options.channels_last && input.extents.rank == taps.rank) {
    reject(operation, "channels_last is set, but the input has ", input.extents.name(),
           ", which leaves no axis for the channels");
  }

  // The axes of the arrays that the taps' columns and rows run along.
  const int last = options.channels_last ? -2 : -1;
  int across = checked_axis(operation, options.axis.value_or(last), input.extents.rank);
  int down = taps.rank == 2 ? across - 1 : closest_axis(output, across);

  shape result = input.extents;
  const auto describe_axis = [&](int axis, std::size_t count, std::ptrdiff_t origin) {
    if (axis < 0) return filter_axis{};
    result.extent[axis] = filtered_extent(input.extents.extent[axis], count, options.mode);
    filter_axis along{.inputs = static_cast<std::int64_t>(input.extents.extent[axis]),
                      .outputs = static_cast<std::int64_t>(result.extent[axis]),
                      .taps = static_cast<std::int64_t>(count),
                      .input_stride = static_cast<std::int64_t>(input.stride[axis]),
                      .output_stride = static_cast<std::int64_t>(output.stride[axis]),
                      .copies = axis != across && taps.rank == 1};
    along.lead = filter_lead(request, along.inputs, along.taps, origin);
    return along;
  };
  filter_axis horizontal =
      describe_axis(across, taps.extent[taps.rank - 1], options.origin.horizontal);
  filter_axis vertical = taps.rank == 2
                             ? describe_axis(down, taps.extent[0], options.origin.vertical)
                             : describe_axis(down, 1, 0);

  const bool valid = options.mode == convolve_mode::valid;
  const bool smaller = vertical.taps < vertical.inputs || horizontal.taps < horizontal.inputs;
  const bool larger = vertical.taps > vertical.inputs || horizontal.taps > horizontal.inputs;
  if (valid && taps.rank == 2 && smaller && larger && result.size() > 0) {
    reject(operation, "mode valid needs one of the input and the filter to cover the other, but ",
           "the input has ", input.extents.name(), " and the filter has ", taps.name());
  }
  check_output_shape(operation, {output}, result);
  check_overlap(operation, operands{input} + tap_arrays, {output}, in_place::forbidden);

  const std::size_t plane_size = vertical.outputs * horizontal.outputs;
  const bool closer = vertical.output_stride < horizontal.output_stride &&
                      vertical.outputs >= lesser<std::int64_t>(horizontal.outputs, 16);
  const bool transposed =
      may_transpose && vertical.outputs > 1 && (closer || horizontal.outputs == 1);
  if (transposed) {
    std::swap(down, across);
    std::swap(vertical, horizontal);
  }
  plane_map planes;
  for (int axis = result.rank - 1; axis >= 0 && result.size() > 0; --axis) {
    if (axis == down || axis == across) continue;
    planes.add(result.extent[axis], {input.stride[axis], output.stride[axis]});
  }
  return {.down = vertical,
          .across = horizontal,
          .planes = plane_size == 0 ? 0 : result.size() / plane_size,
          .border = valid ? border::constant : options.border,
          .input_alignment = row_alignment(input, across),
          .output_alignment = row_alignment(output, across),
          .zero_border = valid || (options.border == border::constant && options.fill == 0),
          .transposed = transposed,
          .reversed = reversed,
          .plane_offsets = planes};
}

}  // namespace lanework::detail
