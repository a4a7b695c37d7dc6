// The options of the peak finders.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <lanework/core/border.cuh>
#include <lanework/peaks/arguments.cuh>
#include <optional>

namespace lanework {

/// The values that pass, both ends included.
struct peak_range {
  detail::peak_limit min = -HUGE_VAL;
  detail::peak_limit max = HUGE_VAL;
};

/// Outputs with the length of the indices, named as in SciPy. Only those given are computed.
struct peak_properties {
  detail::peak_array<std::int64_t> plateau_sizes = {};
  detail::peak_array<std::int64_t> left_edges = {};
  detail::peak_array<std::int64_t> right_edges = {};
  detail::peak_array<double> peak_heights = {};
  detail::peak_array<double> left_thresholds = {};
  detail::peak_array<double> right_thresholds = {};
  detail::peak_array<double> prominences = {};
  detail::peak_array<std::int64_t> left_bases = {};
  detail::peak_array<std::int64_t> right_bases = {};
  detail::peak_array<double> widths = {};
  detail::peak_array<double> width_heights = {};
  detail::peak_array<double> left_ips = {};
  detail::peak_array<double> right_ips = {};
};

/// The arguments of scipy.signal.find_peaks, in its order.
struct find_peaks_options {
  peak_range height = {};
  peak_range threshold = {};  ///< of the drops to the two neighbouring samples
  /// Lower peaks are removed until all are this many samples apart. Of equals, the first stays.
  detail::sample_count distance = 1;
  peak_range prominence = {};
  peak_range width = {};  ///< in samples
  /// Prominence and width look only wlen / 2 samples to each side of a peak.
  detail::sample_count wlen = HUGE_VAL;
  double rel_height = 0.5;  ///< width is measured this share of the prominence below the peak
  peak_range plateau_size = {};
  peak_properties properties = {};
};

struct local_maxima_options {
  std::int64_t radius = 1;    ///< a maximum beats all else within this many rows and columns
  double height = -HUGE_VAL;  ///< the least that a maximum may be
  bool strict = true;         ///< if not, an item also beats its equals at higher indices
  lanework::border border = lanework::border::clamp;
  double fill = 0;  ///< for border::constant
};

/// How a peak is placed between samples, along each axis, from its two neighbours there.
enum class subpixel : std::uint8_t {
  none,
  parabolic,
  gaussian,  ///< a parabola through the logarithms; `parabolic` unless all three are positive
};

struct global_peak_options {
  subpixel refine = subpixel::parabolic;
  bool magnitude = false;  ///< finds the greatest absolute value
  lanework::border border = lanework::border::mirror;
  double fill = 0;  ///< for border::constant
};

struct peak_to_correlation_energy_options {
  /// The row and column to score, which wrap. None scores the greatest absolute value.
  std::optional<std::array<std::int64_t, 2>> shift = std::nullopt;
  std::int64_t radius = 5;  ///< the energy leaves out the square of 2 * radius + 1 round the peak
};

}  // namespace lanework
