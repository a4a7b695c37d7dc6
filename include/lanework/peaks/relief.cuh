// A peak's prominence, bases and width, by SciPy's definitions and in its arithmetic.
#pragma once

#include <lanework/peaks/pyramid.cuh>

namespace lanework::detail {

/// Positions count from the start of the first row.
template <class T>
struct peak {
  T height;
  std::int64_t left, right;  ///< the first and last samples of its plateau
  std::int64_t row, row_first, row_end;

  [[nodiscard]] LANEWORK_DEVICE std::int64_t middle() const { return (left + right) >> 1; }
  [[nodiscard]] LANEWORK_DEVICE std::int64_t column() const { return middle() - row_first; }
};

/// Columns.
struct peak_bases {
  std::int64_t left, right;
};

struct peak_width {
  double height;
  double left, right;  ///< the columns at which the signal crosses that height
};

/// The lowest points on each side of a peak, before a higher sample, a NaN or the window's end.
template <class T, class View>
class relief {
 public:
  LANEWORK_DEVICE relief(const pyramid<T, View>& signal, const peak<T>& top, std::int64_t reach)
      : signal_(signal),
        top_(top),
        before_(greater(top.middle() - reach, top.row_first) - 1),
        after_(lesser(top.middle() + reach + 1, top.row_end)) {
    const auto higher = [&](T /*low*/, T high) { return !(high <= top.height); };
    left_ = signal.template lowest<leftwards>(top.middle(), top.height, before_, higher);
    right_ = signal.template lowest<rightwards>(top.middle(), top.height, after_, higher);
  }

  [[nodiscard]] LANEWORK_DEVICE double prominence() const {
    return double{top_.height} - greater(left_.value, right_.value);
  }

  [[nodiscard]] LANEWORK_DEVICE peak_bases bases() const {
    return {signal_.template locate<leftwards>(left_, before_) - top_.row_first,
            signal_.template locate<rightwards>(right_, after_) - top_.row_first};
  }

  [[nodiscard]] LANEWORK_DEVICE peak_width width(const peak_bases& bases, double rel_height) const {
    const double height = top_.height - __dmul_rn(prominence(), rel_height);  // never fused
    return {height, crossing<leftwards>(height, bases.left),
            crossing<rightwards>(height, bases.right)};
  }

 private:
  template <int Step>
  [[nodiscard]] LANEWORK_DEVICE double crossing(double height, std::int64_t base) const {
    const T level = std::is_same_v<T, float> ? __double2float_rd(height) : height;
    const std::int64_t i =
        signal_.template find<Step>({0, top_.middle()}, top_.row_first + base,
                                    [&](T low, T /*high*/) { return !(level < low); });
    const auto column = static_cast<double>(i - top_.row_first);
    const double outer = signal_[i];
    return outer < height ? column - Step * ((height - outer) / (signal_[i - Step] - outer))
                          : column;
  }

  const pyramid<T, View>& signal_;
  const peak<T>& top_;
  std::int64_t before_, after_;  // the window, without these ends
  low_point<T> left_{}, right_{};
};

}  // namespace lanework::detail
