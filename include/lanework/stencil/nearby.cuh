// The surroundings of a thread's first cell, in 32-bit numbers that count from that cell.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/stencil/axis.cuh>

namespace lanework::detail::stencils {

/// For a count from 0 to 32.
LANEWORK_DEVICE unsigned low_bits(int count) { return count < 32 ? (1U << count) - 1 : ~0U; }
LANEWORK_DEVICE bool has_bit(unsigned mask, int k) { return (mask >> k & 1) != 0; }

/// Of Count bits, those from `first` up to `last`.
template <int Count>
LANEWORK_DEVICE unsigned bits_between(int first, int last) {
  const auto below = [](int end) { return low_bits(lesser(greater(end, 0), Count)); };
  return below(last) & ~below(first);
}

/// An end that is far away stays far, but comes within the range of an int.
struct near_interval {
  int first, last;

  LANEWORK_DEVICE near_interval(interval whole, coordinate from)
      : first(narrow(whole.first - from)), last(narrow(whole.last - from)) {}

  [[nodiscard]] LANEWORK_DEVICE bool holds(int i, int count = 1) const {
    return i >= first && i + count <= last;
  }
  /// Bit k tells whether it holds k, for k below Count.
  template <int Count>
  [[nodiscard]] LANEWORK_DEVICE unsigned mask() const {
    return held(bits_between<Count>(first, last));
  }

 private:
  LANEWORK_DEVICE static int narrow(coordinate distance) {
    constexpr coordinate far = 1 << 29;
    return held(static_cast<int>(lesser(greater(distance, -far), far)));
  }
};

/// What stands at N consecutive coordinates. Only a grid of one axis needs a 64-bit Distance.
template <int N, class Distance = int>
class sources_along {
 public:
  /// For those from `first` on. `is_inside` promises that no border concerns them.
  LANEWORK_DEVICE sources_along(const grid_axis& axis, coordinate from, int first, bool is_inside) {
#pragma unroll
    for (int k = 0; k < N; ++k) at_[k] = first + k;
    if (is_inside) return;
    if constexpr (N <= 4) {
#pragma unroll
      for (int k = 0; k < N; ++k) {
        const source found = axis.resolve(from + first + k);
        at_[k] = static_cast<Distance>(found.at - from);
        fills_ |= static_cast<fill_bits>(found.is_fill) << k;
      }
    } else if (!axis.read.holds(from + first, N)) {
      resolve_all(axis, from);
    }
  }

  /// The cell to read for the kth, even if that is the constant.
  LANEWORK_DEVICE Distance operator[](int k) const { return at_[k]; }
  [[nodiscard]] LANEWORK_DEVICE bool is_fill(int k) const { return (fills_ >> k & 1) != 0; }
  [[nodiscard]] LANEWORK_DEVICE bool has_fill() const { return fills_ != 0; }

  /// The same, for a rare path in a loop: what it derives from this stays out of other registers.
  [[nodiscard]] LANEWORK_DEVICE Distance anew(int k) const {
    if constexpr (sizeof(Distance) == 4) return held(at_[k]);
    return at_[k];
  }

 private:
  using fill_bits = std::conditional_t<(N > 32), std::uint64_t, unsigned>;

  /// A fold between distances. That of a far end wraps around, and is not used.
  struct near_fold {
    using bits = std::make_unsigned_t<Distance>;
    bits slope, offset;

    LANEWORK_DEVICE near_fold(const grid_axis::fold& fold, coordinate from)
        : slope(fold.slope), offset(static_cast<bits>(fold(from) - from)) {}
    LANEWORK_DEVICE Distance operator()(Distance i) const {
      return static_cast<Distance>(slope * i + offset);
    }
  };

  LANEWORK_DEVICE static Distance narrow(coordinate distance) {
    constexpr coordinate far = sizeof(Distance) == 4 ? INT32_MAX : INT64_MAX;
    return static_cast<Distance>(lesser(greater(distance, -far), far));
  }

  /// As `grid_axis::resolve`, with no branch for each. Only tiny grids need a second round.
  LANEWORK_DEVICE void resolve_all(const grid_axis& axis, coordinate from) {
    const Distance begin = narrow(axis.read.first - from);
    const Distance end = narrow(axis.read.last - from);
    const near_fold low(axis.low, from);
    const near_fold high(axis.high, from);
#pragma unroll 1
    for (bool is_outside = true; is_outside;) {
      is_outside = false;
#pragma unroll
      for (int k = 0; k < N; ++k) {
        const bool below = at_[k] < begin;
        const bool above = at_[k] >= end;
        if (below ? axis.low.is_fill : above && axis.high.is_fill) fills_ |= fill_bits{1} << k;
        at_[k] = below ? low(at_[k]) : above ? high(at_[k]) : at_[k];
        is_outside |= at_[k] < begin || at_[k] >= end;
      }
    }
  }

  Distance at_[N];
  fill_bits fills_ = 0;
};

template <class Reach, int N>
using sources_along_x = sources_along<N, std::conditional_t<Reach::axes == 1, coordinate, int>>;

}  // namespace lanework::detail::stencils
