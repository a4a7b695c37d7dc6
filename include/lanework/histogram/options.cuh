// The options of histogram, histogramdd and bincount.
#pragma once

#include <array>
#include <cstddef>
#include <limits>

namespace lanework {

/// For bincount, and for histograms with given edges.
struct count_options {
  /// Adds to what the output holds, in place of overwriting it.
  bool accumulate = false;
  /// Makes floating-point sums of weights the same bits on every run, and rounds each once. It
  /// reads the input twice and takes 24 bytes of scratch a bin. Integer sums repeat without it.
  bool repeatable = false;
};

/// For bins of equal width. The range includes both ends.
struct histogram_options {
  double lower = 0;
  double upper = std::numeric_limits<double>::quiet_NaN();  ///< must be given
  bool accumulate = false;
  bool repeatable = false;
};

/// The same, with a range for each axis.
template <std::size_t Rank>
struct histogramdd_options {
  std::array<double, Rank> lower{};
  std::array<double, Rank> upper;
  bool accumulate = false;
  bool repeatable = false;
};

}  // namespace lanework
