// Checks a histogram's arguments, and chooses where to count.
#pragma once

#include <charconv>
#include <lanework/histogram/edges.cuh>
#include <lanework/histogram/kernel.cuh>
#include <lanework/histogram/options.cuh>
#include <lanework/histogram/partition.cuh>
#include <lanework/histogram/repeatable.cuh>
#include <lanework/histogram/totals.cuh>

namespace lanework::detail {

template <class Samples, class Weights>
struct weighted_samples {
  Samples samples;
  Weights weights;
};

template <class T>
concept array_argument = contiguous_data<T> || is_mdspan<std::remove_cvref_t<T>>;

template <class View>
concept byte_view = std::is_integral_v<value_t<View>> && View::widest == 1;

/// The output's array, which has bins along its axes from `first_axis` on.
template <class Counts>
operand checked_counts(const char* operation, const Counts& counts, int first_axis) {
  using T = value_t<Counts>;
  static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                "lanework: a histogram's counts must be one array of 32- or 64-bit numbers");
  const operands arrays = describe("counts", counts);
  check_arrays(operation, arrays);
  const shape& extents = arrays[0].extents;
  for (int axis = first_axis; axis < extents.rank; ++axis) {
    if (extents.extent[axis] > 0) continue;
    reject(operation, "counts has ", extents.name(), ", which is zero bins");
  }
  if (extents.size() > max_counts) {
    reject(operation, "counts has ", extents.name(), "; the limit is 2^31 items");
  }
  return arrays[0];
}

/// The shortest text that reads back as x.
inline std::string shortest(double x) {
  char digits[32];
  return {digits, std::to_chars(digits, digits + sizeof digits, x).ptr};
}

template <bool DoubleEdges>
even_bins<DoubleEdges> checked_range(const char* operation, double lower, double upper,
                                     std::size_t bins) {
  if (!std::isfinite(upper - lower) || upper < lower) {
    reject(operation, "the range from ", shortest(lower), " to ", shortest(upper), " is ",
           upper < lower ? "reversed" : "not finite");
  }
  const double widening = lower == upper ? 0.5 : 0;  // as in NumPy
  return {lower - widening, upper + widening, static_cast<unsigned>(bins)};
}

template <class Edges>
auto checked_edges(const char* operation, Edges&& edges, std::size_t bins) {
  static_assert(contiguous_data<Edges>, "lanework: a histogram's edges must be a buffer or a span");
  const auto array = as_view(edges);
  if (array.size != bins + 1) {
    reject(operation, "there are ", array.size, " edges, but ", bins, " bins need ", bins + 1);
  }
  return edge_bins<value_t<decltype(array)>>(array.data, static_cast<unsigned>(bins));
}

/// The grid whose axis a is `make_axis(a, bins)`.
template <int Rank, class MakeAxis>
auto make_grid(const shape& extents, const MakeAxis& make_axis) {
  grid_bins<decltype(make_axis(0, 1)), Rank> grid{static_cast<unsigned>(extents.size()), {}};
  for (int axis = 0; axis < Rank; ++axis) grid.axes[axis] = make_axis(axis, extents.extent[axis]);
  return grid;
}

inline namespace LANEWORK_BUILD {

/// Takes the first kind of counter that has room for the bins.
template <class Style, class In, class Binner, class Totals>
void count_bins(const char* operation, const In& in, const Binner& binner, const Totals& out,
                const histogram_size& size, bincount_options options, const executor& where) {
  using cell = std::conditional_t<Style::weighted, value_t<Totals>, unsigned>;
  device_facts device = facts(operation);
  if constexpr (requires { Binner::staged_bytes; }) device.shared_per_block -= Binner::staged_bytes;
  const auto run = [&](const auto& bins, const auto& counters, const counting_plan& plan) {
    if (!options.accumulate) clear_totals(operation, out, size.rows * size.bins, where);
    launch_count<Style>(operation, in, bins, counters, plan, where);
  };
  const auto run_replicated = [&]<class To>(const auto& bins, const To& to) {
    const counting_plan plan = plan_private({size.rows, size.row_length, bins.count}, sizeof(cell),
                                            warp_size, Style::tile, device);
    run(bins, replicated_counters<cell, To>{to, plan.copies}, plan);
  };

  if constexpr (byte_view<In>) {
    run_replicated(byte_bins{}, totals_by_byte<value_t<In>, Binner, Totals>{binner, out});
  } else {
    if constexpr (std::is_floating_point_v<cell>) {
      if (options.repeatable) {
        return sum_repeatably<Style>(operation, in, binner, out, size, options.accumulate, device,
                                     where);
      }
    }
    if (counters_fit(size.bins, sizeof(cell), device)) return run_replicated(binner, out);
    if constexpr (!Style::weighted) {
      if (counters_fit(size.bins, sizeof(std::uint16_t), device)) {
        return run(binner, packed_counters<Totals>{out},
                   plan_private(size, sizeof(std::uint16_t), 1, Style::tile, device));
      }
    }
    if constexpr (!Style::weighted && !Style::batched) {
      if (worth_partitioning(size, device)) {
        return count_by_parts(operation, in, binner, out, size.row_length, options.accumulate,
                              where);
      }
    }
    using cached = cached_counters<cell, Totals>;
    run(binner, cached{out}, plan_global(size, cached::shared_bytes, Style::tile, device));
  }
}

/// Counts is the view that `counts` came from. If Batched, its first axis is also the samples'.
template <tiling Asked, bool Batched, class Counts, class Samples, class Binner>
void histogram(const char* operation, Samples&& samples, const Binner& binner,
               const operand& counts, bincount_options options, const executor& where) {
  constexpr bool weighted = requires { samples.weights; };
  static_assert(weighted || std::is_integral_v<value_t<Counts>>,
                "lanework: a histogram's counts must be integers, unless its samples are weighted");
  operands inputs;
  const auto input = [&] {
    if constexpr (weighted) {
      inputs = describe("samples", samples.samples) + describe("weights", samples.weights);
      return lanework::zip(samples.samples, samples.weights);
    } else {
      inputs = describe("samples", as_view(samples));
      return as_view(samples);
    }
  }();
  using In = std::remove_const_t<decltype(input)>;
  static_assert(In::rank >= (Batched ? 2 : 1),
                "lanework: a histogram of each row needs samples with two or more axes");
  binner.describe(inputs);
  const shape extents = common_shape(operation, inputs);
  const std::size_t rows = Batched ? extents.extent[0] : 1;
  if (Batched && rows != counts.extents.extent[0]) {
    reject(operation, "counts has ", counts.extents.extent[0], " rows but samples has ", rows);
  }
  check_overlap(operation, inputs, {counts}, in_place::forbidden);

  const totals<total_t<value_t<Counts>>, Counts::rank> out(counts);
  if (extents.size() == 0) {
    if (!options.accumulate) clear_totals(operation, out, counts.extents.size(), where);
    return;
  }
  const auto in = input.template arranged<In::rank>(Batched ? walk{.extents = extents}
                                                            : walk::along_memory(extents, inputs));
  const auto count_from = [&]<class View>(const View& view) {
    constexpr tiling tile = histogram_tiling<Asked, View>(Batched);
    count_bins<counting_style<tile.threads, tile.items, Batched, weighted>>(
        operation, view, binner, out, {rows, extents.size() / rows, binner.count}, options, where);
  };
  if constexpr (byte_view<In> && In::rank > 1) {  // bytes leave little time to follow strides
    const operand array = describe("samples", in)[0];
    if (array.extents.rank == 1 && array.stride[0] == 1) return count_from(in.base);
  }
  count_from(in);
}

/// For the operations whose bins lie along one axis. `make_binner` takes their number.
template <tiling Asked, class Samples, class Counts, class MakeBinner>
void histogram_1d(const char* operation, Samples&& samples, const Counts& counts,
                  const MakeBinner& make_binner, bincount_options options, const executor& where) {
  static_assert(Counts::rank == 1 || Counts::rank == 2,
                "lanework: counts must have one axis, or two for a histogram of each row");
  const operand array = checked_counts(operation, counts, Counts::rank - 1);
  histogram<Asked, Counts::rank == 2, Counts>(operation, samples,
                                              make_binner(array.extents.extent[Counts::rank - 1]),
                                              array, options, where);
}

/// `make_axis` takes an axis and its number of bins.
template <tiling Asked, class Samples, class Counts, class MakeAxis>
void histogram_nd(Samples&& samples, const Counts& counts, const MakeAxis& make_axis,
                  bincount_options options, const executor& where) {
  const operand array = checked_counts("histogramdd", counts, 0);
  histogram<Asked, false, Counts>("histogramdd", samples,
                                  make_grid<Counts::rank>(array.extents, make_axis), array, options,
                                  where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
