// Peaks of signals and images.
//
// A list of indices may have any length: the true count is reported on the device, peaks that do
// not fit are dropped, and items past the count are left as they were. Results are the same bits on
// every run. An option out of range, a wrong shape, null data, an index type too narrow for the
// input, or an output that overlaps anything throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/peaks/dispatch.cuh>
#include <lanework/peaks/global_peak.cuh>
#include <lanework/peaks/local_maxima.cuh>
#include <lanework/peaks/options.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// scipy.signal.find_peaks: the rising indices of the samples, or the middles of the plateaus, that
/// are above both neighbours and meet the conditions.
///
/// For a matrix, each row is a signal and the indices are columns. `count` then has rows + 1 items,
/// and row r's peaks are those from count[r] up to count[r + 1].
template <tiling Tile = tiling{}, class Signal, class Indices, class Count>
void find_peaks(Signal&& signal, Indices&& indices, Count&& count,
                const find_peaks_options& options, const executor& where = {}) {
  detail::find_peaks<Tile>("find_peaks", detail::as_view(signal), detail::as_output(indices),
                           detail::as_result(count), options, where);
}
template <tiling Tile = tiling{}, class Signal, class Indices, class Count>
void find_peaks(Signal&& signal, Indices&& indices, Count&& count, const executor& where = {}) {
  lanework::find_peaks<Tile>(signal, indices, count, find_peaks_options{}, where);
}

/// The rising row-major indices of the items that are above all others within a radius, in a
/// signal, an image or a stack of images. Where the border makes an item its own neighbour, as
/// `clamp` does at the edges, it is no maximum.
template <tiling Tile = tiling{}, class Input, class Indices, class Count>
void local_maxima(Input&& input, Indices&& indices, Count&& count,
                  const local_maxima_options& options, const executor& where = {}) {
  detail::local_maxima<Tile>("local_maxima", detail::as_view(input), indices, count, options,
                             where);
}
template <tiling Tile = tiling{}, class Input, class Indices, class Count>
void local_maxima(Input&& input, Indices&& indices, Count&& count, const executor& where = {}) {
  lanework::local_maxima<Tile>(input, indices, count, local_maxima_options{}, where);
}

/// The first greatest pixel, or NaN, of an image or of each in a stack, to zip(value, row, column).
/// The row and the column are refined by up to half a pixel, unless either is an integer.
template <tiling Tile = tiling{}, class Input, class Output>
void global_peak(Input&& input, Output&& output, const global_peak_options& options,
                 const executor& where = {}) {
  if constexpr (detail::takes<2, Input>) {
    detail::global_peak<Tile>("global_peak", detail::as_view(input), detail::as_output(output),
                              options, where);
  }
}
template <tiling Tile = tiling{}, class Input, class Output>
void global_peak(Input&& input, Output&& output, const executor& where = {}) {
  lanework::global_peak<Tile>(input, output, global_peak_options{}, where);
}

/// C(s) |C(s)| over the mean of C^2 outside a square round s, which wraps, for a circular
/// correlation C or each in a stack. The output is the score, or zip(score, row, column) with s.
template <tiling Tile = tiling{}, class Input, class Output>
void peak_to_correlation_energy(Input&& correlation, Output&& output,
                                const peak_to_correlation_energy_options& options,
                                const executor& where = {}) {
  if constexpr (detail::takes<2, Input>) {
    detail::correlation_energy<Tile>("peak_to_correlation_energy", detail::as_view(correlation),
                                     detail::as_result(output), options, where);
  }
}
template <tiling Tile = tiling{}, class Input, class Output>
void peak_to_correlation_energy(Input&& correlation, Output&& output, const executor& where = {}) {
  lanework::peak_to_correlation_energy<Tile>(correlation, output,
                                             peak_to_correlation_energy_options{}, where);
}

}  // namespace lanework::inline LANEWORK_BUILD
