// Histograms, by NumPy's rules: a bin holds its lower edge, the last also its upper one, and
// samples that are out of range or NaN are dropped.
//
// The output's shape gives the number of bins. With one axis, it counts all samples, whatever their
// shape; with two, row r counts samples[r]. Counts are 32- or 64-bit integers, which wrap; sums of
// `weighted` samples may also be float or double, and then round differently from run to run unless
// `repeatable` is set. Zero bins, more than 2^31 counts, a reversed or non-finite range, a wrong
// shape, null data, or an output that overlaps an input throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/histogram/dispatch.cuh>
#include <lanework/histogram/options.cuh>

namespace lanework {

/// Samples that each add their weight to their bin, in place of 1. Either may be lazy.
template <class Samples, class Weights>
[[nodiscard]] auto weighted(Samples&& samples, Weights&& weights) {
  return detail::weighted_samples<detail::view_t<Samples>, detail::view_t<Weights>>{
      detail::as_view(samples), detail::as_view(weights)};
}

inline namespace LANEWORK_BUILD {

/// Counts in bins of equal width from options.lower to options.upper. Samples on or near an edge
/// land where numpy.histogram puts them.
template <tiling Tile = tiling{}, class Samples, class Counts>
void histogram(Samples&& samples, Counts&& counts, const histogram_options& options,
               const executor& where = {}) {
  const auto even = [&](std::size_t bins) {
    return detail::checked_range<false>("histogram", options.lower.value, options.upper.value,
                                        bins);
  };
  detail::histogram_1d<Tile>("histogram", samples, detail::as_output(counts), even,
                             {options.accumulate, options.repeatable}, where);
}

/// Counts between edges: a buffer or span with one more item than there are bins. If they decrease
/// or hold a NaN, each sample is counted in an unspecified bin, or dropped.
template <tiling Tile = tiling{}, class Samples, class Edges, detail::array_argument Counts>
void histogram(Samples&& samples, Edges&& edges, Counts&& counts, const bincount_options& options,
               const executor& where = {}) {
  const auto given = [&](std::size_t bins) {
    return detail::checked_edges("histogram", edges, bins);
  };
  detail::histogram_1d<Tile>("histogram", samples, detail::as_output(counts), given, options,
                             where);
}
template <tiling Tile = tiling{}, class Samples, class Edges, detail::array_argument Counts>
void histogram(Samples&& samples, Edges&& edges, Counts&& counts, const executor& where = {}) {
  lanework::histogram<Tile>(samples, edges, counts, bincount_options{}, where);
}

/// counts[i] = how many of the integer samples equal i. Negative and larger ones are dropped.
template <tiling Tile = tiling{}, class Samples, class Counts>
void bincount(Samples&& samples, Counts&& counts, const bincount_options& options,
              const executor& where = {}) {
  const auto own = [](std::size_t bins) {
    return detail::integer_bins{static_cast<unsigned>(bins)};
  };
  detail::histogram_1d<Tile>("bincount", samples, detail::as_output(counts), own, options, where);
}
template <tiling Tile = tiling{}, class Samples, class Counts>
void bincount(Samples&& samples, Counts&& counts, const executor& where = {}) {
  lanework::bincount<Tile>(samples, counts, bincount_options{}, where);
}

/// Counts points in an even grid, as numpy.histogramdd does. `points` is a `zip` of one array of
/// coordinates for each axis of `counts`, or a `map` that returns such a tuple.
template <tiling Tile = tiling{}, class Points, detail::array_argument Counts>
void histogramdd(Points&& points, Counts&& counts,
                 const histogramdd_options<detail::view_t<Counts>::rank>& options,
                 const executor& where = {}) {
  const auto even = [&](int axis, std::size_t bins) {
    return detail::checked_range<true>("histogramdd", options.lower[axis].value,
                                       options.upper[axis].value, bins);
  };
  detail::histogram_nd<Tile>(points, detail::as_output(counts), even,
                             {options.accumulate, options.repeatable}, where);
}

/// The same between given edges: `std::array{x_edges.span(), y_edges.span()}`.
template <tiling Tile = tiling{}, class Points, class Edges, std::size_t Rank, class Counts>
void histogramdd(Points&& points, const std::array<Edges, Rank>& edges, Counts&& counts,
                 const bincount_options& options, const executor& where = {}) {
  static_assert(Rank == detail::view_t<Counts>::rank,
                "lanework: histogramdd needs edges for each axis of the counts");
  const auto given = [&](int axis, std::size_t bins) {
    return detail::checked_edges("histogramdd", edges[axis], bins);
  };
  detail::histogram_nd<Tile>(points, detail::as_output(counts), given, options, where);
}
template <tiling Tile = tiling{}, class Points, class Edges, std::size_t Rank, class Counts>
void histogramdd(Points&& points, const std::array<Edges, Rank>& edges, Counts&& counts,
                 const executor& where = {}) {
  lanework::histogramdd<Tile>(points, edges, counts, bincount_options{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
