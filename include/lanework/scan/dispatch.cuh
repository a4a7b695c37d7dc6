// Checks a scan's arguments, and turns its axis into columns, or segments of one long run.
#pragma once

#include <algorithm>
#include <lanework/core.cuh>
#include <lanework/scan/columns.cuh>
#include <lanework/scan/kernel.cuh>
#include <lanework/scan/options.cuh>

namespace lanework::detail {

template <class T>
scalar<T> zero() {
  return blank<T>();
}

/// Items wait in shared memory in the output's type if that loses nothing, since a tile of 16-bit
/// floats is then twice as long.
template <class T, class In, class Out>
using staged_t = std::conditional_t<std::is_same_v<value_t<In>, value_t<Out>>, value_t<Out>, T>;

/// Row-major; or, for an axis, along memory but with that axis fastest.
inline walk scan_walk(const shape& extents, const operands& arrays, std::optional<int> axis) {
  if (!axis) return {.extents = extents};
  walk path = walk::along_memory(extents, arrays);
  auto* const end = path.order.data() + extents.rank;
  auto* const scanned = std::find(path.order.data(), end, *axis);
  std::rotate(scanned, scanned + 1, end);
  return path;
}

/// The items between one of a line and the next, in a walk.
inline std::size_t inner_size(const walk& path, int axis) {
  std::size_t inner = 1;
  for (int step = path.extents.rank - 1; path.order[step] != axis; --step) {
    inner *= path.extents.extent[path.order[step]];
  }
  return inner;
}

inline namespace LANEWORK_BUILD {

template <tiling Asked, scan_kind Kind, class In, class Out, class Init, class Op>
void scan(const char* operation, const In& input, const Out& output, const scalar<Init>& init,
          const Op& op, const scan_options<value_t<Out>>& options, const executor& where) {
  const operands inputs = describe("input", input);
  const operands outputs = describe("output", output);
  const shape extents = common_shape(operation, inputs);
  check_arrays(operation, outputs);
  std::optional<int> axis;
  if (options.axis) axis = checked_axis(operation, *options.axis, extents.rank);
  const bool flattens = Out::rank == 1 && !axis;
  const shape output_extents = flattens ? shape{.rank = 1, .extent = {extents.size()}} : extents;
  check_output_shape(operation, outputs, output_extents);

  const walk path = scan_walk(extents, outputs + inputs, axis);
  const auto in = input.template arranged<In::rank>(path);
  const auto out =
      output.template arranged<Out::rank>(flattens ? walk{.extents = output_extents} : path);

  operands seeds;
  operands total;
  init.describe("init", seeds);
  options.start.describe("start", seeds);
  options.total.describe("total", total);
  check_arrays(operation, seeds + total);
  const operands writes = describe("output", out);
  check_overlap(operation, describe("input", in), writes + total, in_place::allowed);
  check_overlap(operation, seeds, writes, in_place::forbidden);
  if (options.total && axis && extents.rank > 1) {
    reject(operation, "total is for a whole-array scan, but axis ", *options.axis, " was given");
  }
  const std::size_t size = extents.size();
  if (size == 0 && !options.total) return;

  using T = accumulator_t<value_t<Out>, value_t<In>, Init>;
  const auto job_with = [&]<class Heads>(const Heads& heads) {
    using job = scan_job<T, staged_t<T, In, Out>, Kind, Op, Heads, Init, value_t<Out>>;
    return job{op, heads, init, options.start, options.total};
  };
  const auto run_with = [&](const auto& heads) {
    run_scan<Asked>(operation, in, out, job_with(heads), size, options.reverse, where);
  };
  if constexpr (In::rank > 1 && Out::rank > 1 && sizeof(T) <= 16) {
    constexpr bool flat = In::flattens && Out::flattens;
    const walk stored =
        flat ? walk{.extents = extents} : walk::along_memory(extents, outputs + inputs);
    if (const std::size_t inner = axis ? inner_size(stored, *axis) : 1; inner >= 4) {
      const auto as_stored = [&]<class View>(const View& view) {
        if constexpr (flat) {
          return view.flat();
        } else {
          return view.template arranged<View::rank>(stored);
        }
      };
      const std::size_t length = extents.extent[*axis];
      return scan_columns<Asked, Kind>(operation, as_stored(input), as_stored(output),
                                       job_with(one_segment{}), size / length, length, inner,
                                       options.reverse, where);
    }
  }
  if constexpr (In::rank > 1) {
    if (axis) return run_with(equal_segments{divisor(extents.extent[*axis])});
  }
  run_with(one_segment{});
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
