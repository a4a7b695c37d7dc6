// The options of convolutions and of the ready-made filters.
#pragma once

#include <cstddef>
#include <cstdint>
#include <lanework/core/border.cuh>
#include <optional>

namespace lanework {

/// Which results a filter of k taps gives along an axis of n items.
enum class convolve_mode : std::uint8_t {
  full,    ///< n + k - 1: wherever the taps touch the data
  same,    ///< n: the middle of `full`
  valid,   ///< |n - k| + 1: wherever the shorter of the two lies wholly within the longer
  causal,  ///< n: the start of `full`, so that no result depends on a later item
};

/// One value for both axes of an image, or `{vertical, horizontal}`.
template <class T>
struct axis_pair {
  T vertical{};    ///< from row to row
  T horizontal{};  ///< along a row

  constexpr axis_pair() = default;
  constexpr axis_pair(T both) : vertical(both), horizontal(both) {}
  constexpr axis_pair(T down, T across) : vertical(down), horizontal(across) {}
};

/// The defaults are those of scipy.signal.
struct convolve_options {
  convolve_mode mode = convolve_mode::full;
  lanework::border border = lanework::border::constant;
  /// The value of a constant border. It is an item of the input, so an integer type must hold it.
  double fill = 0;
  /// In mode `same`, moves the filter's centre from the middle towards its last tap.
  axis_pair<std::ptrdiff_t> origin = {};
  /// The axis that one-dimensional taps run along. None is the last.
  std::optional<int> axis = std::nullopt;
  /// The last axis holds the channels, so the taps run along the one or two before it.
  bool channels_last = false;
};

/// The defaults are those of scipy.ndimage.
struct gaussian_filter_options {
  /// Takes this derivative of the Gaussian, from 0 to 3.
  axis_pair<int> order = {};
  lanework::border border = lanework::border::reflect;
  double fill = 0;
  /// The filter ends this many standard deviations from its centre.
  double truncate = 4;
  /// For `gaussian_filter1d`. None is the last.
  std::optional<int> axis = std::nullopt;
  bool channels_last = false;
};

/// The defaults are those of scipy.ndimage.
struct uniform_filter_options {
  lanework::border border = lanework::border::reflect;
  double fill = 0;
  /// Moves the box towards lower indices.
  axis_pair<std::ptrdiff_t> origin = {};
  /// For `uniform_filter1d`. None is the last.
  std::optional<int> axis = std::nullopt;
  bool channels_last = false;
};

namespace detail {

inline convolve_options same_size(const gaussian_filter_options& options) {
  return {convolve_mode::same, options.border,       options.fill, {},
          options.axis,        options.channels_last};
}
inline convolve_options same_size(const uniform_filter_options& options) {
  return {convolve_mode::same, options.border, options.fill,
          options.origin,      options.axis,   options.channels_last};
}

}  // namespace detail
}  // namespace lanework
