// The options of histogram, histogramdd and bincount.
#pragma once

#include <array>
#include <cstddef>
#include <limits>
#include <type_traits>

namespace lanework {
namespace detail {

/// An end of a range, from a number of any type. One that is not given is NaN, and is refused.
struct range_end {
  double value = std::numeric_limits<double>::quiet_NaN();

  range_end() = default;
  template <class Number>
    requires std::is_arithmetic_v<Number>
  range_end(Number number) : value(static_cast<double>(number)) {}
};

}  // namespace detail

/// For bincount, and for histograms with given edges.
struct bincount_options {
  /// Adds to what the output holds, in place of overwriting it.
  bool accumulate = false;
  /// Makes floating-point sums of weights the same bits on every run, and rounds each once. It
  /// reads the input twice and takes 24 bytes of scratch a bin. Integer sums repeat without it.
  bool repeatable = false;
};

/// For bins of equal width. The range includes both ends.
struct histogram_options {
  detail::range_end lower = 0;
  detail::range_end upper = {};  ///< must be given
  bool accumulate = false;
  bool repeatable = false;
};

/// The same, with a range for each axis.
template <std::size_t Rank>
struct histogramdd_options {
  std::array<detail::range_end, Rank> lower;  ///< both must be given
  std::array<detail::range_end, Rank> upper;
  bool accumulate = false;
  bool repeatable = false;
};

}  // namespace lanework
