// Convolution and correlation of signals and images, and Gaussian and box filters.
//
// Taps with two axes run over the last two axes of the input, and taps with one along the last or
// `options.axis`; `options.channels_last` moves those one axis back. The other axes are a batch.
// Taps are an array on the device, a C array or std::array by value, or the result of `separable`,
// `gaussian` or `box`.
//
// Sums are direct, in float or double, and the same bits on every run. An integer output is rounded
// and clamped. An empty filter, a wrong shape, null data, an option out of range, or an output that
// overlaps the input or the taps throws lanework::error.
#pragma once

#include <lanework/convolve/dispatch.cuh>
#include <lanework/core.cuh>

namespace lanework {
namespace detail::inline LANEWORK_BUILD {

template <tiling Tile, class Input, class Taps, class Output>
void filter_arrays(const char* operation, Input& input, const Taps& taps, Output& output,
                   bool reversed, const convolve_options& options, const executor& where) {
  if constexpr (takes<Taps::rank, Input> && gives<Taps::rank, Output>) {
    filter<Tile>(operation, as_view(input), taps, as_output(output), reversed, options, where);
  }
}

}  // namespace detail::inline LANEWORK_BUILD

/// The number of results along an axis of `items`, from a filter of so many `taps`.
[[nodiscard]] constexpr std::size_t convolved_size(std::size_t items, std::size_t taps,
                                                   convolve_mode mode = convolve_mode::full) {
  return detail::filtered_extent(items, taps, mode);
}

inline namespace LANEWORK_BUILD {

/// scipy.signal.convolve. In mode `full`, output[i] is the sum of taps[k] * input[i - k].
template <tiling Tile = tiling{}, class Input, class Taps, class Output>
void convolve(Input&& input, const Taps& taps, Output&& output, const convolve_options& options,
              const executor& where = {}) {
  detail::filter_arrays<Tile>("convolve", input, detail::as_taps(taps), output, true, options,
                              where);
}
template <tiling Tile = tiling{}, class Input, class Taps, class Output>
void convolve(Input&& input, const Taps& taps, Output&& output, const executor& where = {}) {
  lanework::convolve<Tile>(input, taps, output, convolve_options{}, where);
}

/// scipy.signal.correlate: a convolution with the taps in reverse order.
template <tiling Tile = tiling{}, class Input, class Taps, class Output>
void correlate(Input&& input, const Taps& taps, Output&& output, const convolve_options& options,
               const executor& where = {}) {
  detail::filter_arrays<Tile>("correlate", input, detail::as_taps(taps), output, false, options,
                              where);
}
template <tiling Tile = tiling{}, class Input, class Taps, class Output>
void correlate(Input&& input, const Taps& taps, Output&& output, const executor& where = {}) {
  lanework::correlate<Tile>(input, taps, output, convolve_options{}, where);
}

/// scipy.ndimage.gaussian_filter, of an image or of each in a stack.
template <tiling Tile = tiling{}, class Input, class Output>
void gaussian_filter(Input&& input, Output&& output, axis_pair<double> sigma,
                     const gaussian_filter_options& options, const executor& where = {}) {
  const char* name = "gaussian_filter";
  const auto taps = separable(
      detail::gaussian_taps(name, sigma.vertical, options.order.vertical, options.truncate),
      detail::gaussian_taps(name, sigma.horizontal, options.order.horizontal, options.truncate));
  detail::filter_arrays<Tile>(name, input, taps, output, true, detail::same_size(options), where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void gaussian_filter(Input&& input, Output&& output, axis_pair<double> sigma,
                     const executor& where = {}) {
  lanework::gaussian_filter<Tile>(input, output, sigma, gaussian_filter_options{}, where);
}

/// scipy.ndimage.gaussian_filter1d.
template <tiling Tile = tiling{}, class Input, class Output>
void gaussian_filter1d(Input&& input, Output&& output, double sigma,
                       const gaussian_filter_options& options, const executor& where = {}) {
  const char* name = "gaussian_filter1d";
  const int order = detail::only_axis(name, "order", options.order);
  const auto taps = detail::gaussian_taps(name, sigma, order, options.truncate);
  detail::filter_arrays<Tile>(name, input, taps, output, true, detail::same_size(options), where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void gaussian_filter1d(Input&& input, Output&& output, double sigma, const executor& where = {}) {
  lanework::gaussian_filter1d<Tile>(input, output, sigma, gaussian_filter_options{}, where);
}

/// scipy.ndimage.uniform_filter: the mean over a box, of an image or of each in a stack.
template <tiling Tile = tiling{}, class Input, class Output>
void uniform_filter(Input&& input, Output&& output, axis_pair<std::ptrdiff_t> size,
                    const uniform_filter_options& options, const executor& where = {}) {
  const char* name = "uniform_filter";
  const auto taps =
      separable(detail::box_taps(name, size.vertical), detail::box_taps(name, size.horizontal));
  detail::filter_arrays<Tile>(name, input, taps, output, false, detail::same_size(options), where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void uniform_filter(Input&& input, Output&& output, axis_pair<std::ptrdiff_t> size,
                    const executor& where = {}) {
  lanework::uniform_filter<Tile>(input, output, size, uniform_filter_options{}, where);
}

/// scipy.ndimage.uniform_filter1d: a moving average.
template <tiling Tile = tiling{}, class Input, class Output>
void uniform_filter1d(Input&& input, Output&& output, std::ptrdiff_t size,
                      const uniform_filter_options& options, const executor& where = {}) {
  const char* name = "uniform_filter1d";
  detail::filter_arrays<Tile>(name, input, detail::box_taps(name, size), output, false,
                              detail::same_size(options), where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void uniform_filter1d(Input&& input, Output&& output, std::ptrdiff_t size,
                      const executor& where = {}) {
  lanework::uniform_filter1d<Tile>(input, output, size, uniform_filter_options{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
