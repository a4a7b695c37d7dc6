// Checks the arguments of find_peaks, and runs the passes that its options need.
#pragma once

#include <lanework/peaks/kernel.cuh>

namespace lanework::detail {

/// The distance filter numbers its peaks in 32 bits.
inline constexpr std::size_t most_spaced_samples = (std::size_t{1} << 33) - 4;

inline void check_range(const char* operation, const char* name, const peak_range& range,
                        std::size_t length, operands& inputs) {
  for (const peak_limit* limit : {&range.min, &range.max}) {
    if (std::isnan(limit->value)) reject(operation, "a limit of ", name, " is NaN");
    limit->per_sample.describe(name, inputs);
    if (limit->per_sample && inputs.back().extents.size() != length) {
      reject(operation, "a limit of ", name, " has ", inputs.back().extents.name(),
             " but a signal has ", length, " samples");
    }
  }
  if (!range.min.per_sample && !range.max.per_sample && range.min.value > range.max.value) {
    reject(operation, name, " from ", range.min.value, " to ", range.max.value, " is reversed");
  }
}

/// Returns the arrays that the options read.
inline operands check_conditions(const char* operation, const find_peaks_options& options,
                                 std::size_t size, std::size_t length) {
  operands inputs;
  check_range(operation, "height", options.height, length, inputs);
  check_range(operation, "threshold", options.threshold, length, inputs);
  check_range(operation, "prominence", options.prominence, length, inputs);
  check_range(operation, "width", options.width, length, inputs);
  check_range(operation, "plateau_size", options.plateau_size, length, inputs);
  if (!(options.distance.value >= 1)) {
    reject(operation, "distance is ", options.distance.value, " but must be at least 1");
  }
  if (options.distance.value > 2 && size > most_spaced_samples) {
    reject(operation, "the signal has ", size, " samples; with a distance the limit is ",
           most_spaced_samples);
  }
  if (!(options.wlen.value > 1)) {
    reject(operation, "wlen is ", options.wlen.value, " but must be more than 1");
  }
  if (std::isnan(options.rel_height) || options.rel_height < 0) {
    reject(operation, "rel_height is ", options.rel_height, " but must be at least 0");
  }
  return inputs;
}

/// Returns the arrays that were given.
inline operands check_properties(const char* operation, const peak_properties& given,
                                 const operand& indices) {
  operands list;
  given.plateau_sizes.describe("plateau_sizes", list);
  given.left_edges.describe("left_edges", list);
  given.right_edges.describe("right_edges", list);
  given.peak_heights.describe("peak_heights", list);
  given.left_thresholds.describe("left_thresholds", list);
  given.right_thresholds.describe("right_thresholds", list);
  given.prominences.describe("prominences", list);
  given.left_bases.describe("left_bases", list);
  given.right_bases.describe("right_bases", list);
  given.widths.describe("widths", list);
  given.width_heights.describe("width_heights", list);
  given.left_ips.describe("left_ips", list);
  given.right_ips.describe("right_ips", list);
  for (const operand& each : list) {
    if (each.extents != indices.extents) reject_shapes(operation, each, indices);
  }
  return list;
}

template <class View>
integer_output as_integers(const char* operation, const char* role, const View& array,
                           std::size_t size) {
  using T = value_t<View>;
  static_assert(std::is_same_v<View, array_view<T>> && std::is_integral_v<T> && sizeof(T) >= 4,
                "lanework: find_peaks writes to contiguous 32- or 64-bit integers");
  check_index_type<T>(operation, role, size);
  return {array.data, sizeof(T) == 8};
}

inline peak_outputs with_properties(peak_outputs out, const peak_properties& p) {
  out.properties = p;
  out.any_local =
      p.plateau_sizes || p.left_edges || p.right_edges || p.left_thresholds || p.right_thresholds;
  out.any_width = p.widths || p.width_heights || p.left_ips || p.right_ips;
  out.any_base = out.any_width || p.left_bases || p.right_bases;
  out.any_relief = out.any_base || p.prominences;
  out.any_property = out.any_local || out.any_relief || p.peak_heights;
  return out;
}

/// The conditions that come before the distance filter.
template <class T>
peak_rules<T> local_rules(const find_peaks_options& options) {
  peak_rules<T> rules{};
  peak_range height = options.height;
  rules.least = rounded_up<T>(height.min.per_sample ? -HUGE_VAL : height.min.value);
  if (!height.min.per_sample) height.min = -HUGE_VAL;  // `least` sees to it
  rules.plateau_size = peak_condition(options.plateau_size);
  rules.height = peak_condition(height);
  rules.threshold = peak_condition(options.threshold);
  return rules;
}

inline namespace LANEWORK_BUILD {

/// Lists the peaks that meet `rules`, and fills `rules.spaced` with those that stay.
template <tiling Asked, class T, class View>
void filter_by_distance(const char* operation, const pyramid<T, View>& signal, std::size_t length,
                        peak_rules<T> rules, const executor& where) {
  const spaced_peaks kept = std::exchange(rules.spaced, {});
  const std::size_t capacity = signal.capacity / 2 + 1;
  const scratch memory(operation, (2 * capacity + 1) * sizeof(double), where);
  const cuda::std::span heights(memory.as<double>(), capacity);
  auto* const positions = memory.as<std::int64_t>() + capacity;
  auto* const count = positions + capacity;

  peak_outputs out{};
  out.indices = {positions};
  out.capacity = capacity;
  out.total = {count};
  out.row_pitch = rules.row_pitch;
  run_find_peaks<Asked, false>(operation, signal, length, rules,
                               with_properties(out, {.peak_heights = heights}), where);
  space_out(operation, positions, as_view(heights), count, length / kept.distance.value(), kept,
            where);
}

template <tiling Asked, class View>
void run_peak_passes(const char* operation, const View& samples, std::size_t rows,
                     std::size_t length, const peak_outputs& out, const find_peaks_options& options,
                     const executor& where) {
  using T = sample_t<View>;
  const std::size_t size = rows * length;
  pyramid<T, View> signal(samples, size);
  peak_rules<T> rules = local_rules<T>(options);

  // Peaks are always two apart. Rows are set a distance apart, so that they do not compete.
  const std::size_t distance = options.distance.at_most(length);
  const std::size_t cells = rows * (length + distance) / distance + fill_valleys::cells_ahead + 1;
  const std::size_t cell_bytes = distance > 2 ? cells * sizeof(std::int64_t) : 0;
  const scratch spaced(operation, cell_bytes, where);
  if (distance > 2) {
    rules.spaced = {divisor(distance), spaced.as<std::int64_t>()};
    rules.row_pitch = static_cast<std::int64_t>(length + distance);
    check(cudaMemsetAsync(rules.spaced.cells, 0xff, cell_bytes, where.stream()), operation,
          "clearing scratch");
    filter_by_distance<Asked>(operation, signal, length, rules, where);
  }

  rules.prominence = peak_condition(options.prominence);
  rules.width = peak_condition(options.width);
  rules.rel_height = options.rel_height;
  rules.reach = static_cast<std::int64_t>(options.wlen.at_most(2 * length) / 2);
  if (!rules.any_relief() && !out.any_relief) {
    return run_find_peaks<Asked, false>(operation, signal, length, rules, out, where);
  }
  const scratch levels(operation, signal.bytes(), where);
  build_pyramid(operation, signal, rules.reach + 1, levels, where);
  run_find_peaks<Asked, true>(operation, signal, length, rules, out, where);
}

template <tiling Asked, class In, class Indices, class Counts>
void find_peaks(const char* operation, const In& input, const Indices& indices,
                const Counts& counts, const find_peaks_options& options, const executor& where) {
  static_assert(In::rank == 1 || In::rank == 2,
                "lanework: find_peaks takes one signal, or a matrix with a signal in each row");
  constexpr bool batch = In::rank == 2;
  const char* const counts_role = batch ? "offsets" : "count";
  const operands inputs = describe("signal", input);
  const shape extents = common_shape(operation, inputs);
  const std::size_t length = extents.extent[In::rank - 1];
  const std::size_t rows = batch ? extents.extent[0] : 1;
  const std::size_t last = batch ? rows : 0;  // of the counts, which receives the total

  const operands limits = check_conditions(operation, options, extents.size(), length);
  const operands listed = describe("indices", indices);
  const operands counted = describe(counts_role, counts);
  const operands outputs =
      listed + counted + check_properties(operation, options.properties, listed[0]);
  check_arrays(operation, limits + outputs);
  check_output_shape(operation, counted, {.rank = 1, .extent = {last + 1}});
  peak_outputs out{};
  out.indices = as_integers(operation, "indices", indices, length);
  out.capacity = indices.size;
  out.total = as_integers(operation, counts_role, counts, extents.size());
  if constexpr (batch) out.offsets = out.total;
  out.total.data = counts.data + last;
  check_overlap(operation, inputs + limits, outputs, in_place::forbidden);

  if (extents.size() == 0) {
    return check(cudaMemsetAsync(counts.data, 0, counts.size * Counts::bytes, where.stream()),
                 operation, "clearing the count");
  }
  run_peak_passes<Asked>(operation, arrange(input, extents), rows, length,
                         with_properties(out, options.properties), options, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
