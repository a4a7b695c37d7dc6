// Where along one axis an output pixel samples the input, and how its value is converted.
#pragma once

#include <cmath>
#include <lanework/core/numeric.cuh>
#include <lanework/core/tiling.cuh>
#include <lanework/resize/options.cuh>

namespace lanework::detail {

/// Up to here, a pixel's centre is exact in float.
inline constexpr std::size_t max_resize_side = std::size_t{1} << 23;

/// Float, unless it cannot hold one of the two item types.
template <class... Items>
using resize_real_t =
    std::conditional_t<((sizeof(Items) <= 2 || std::is_same_v<Items, float>) && ...), float,
                       double>;

/// Rounds as PyTorch does, so that the same pixels are chosen.
template <class Real>
class resize_axis {
 public:
  resize_axis(std::size_t from, std::size_t to, const resize_options& options)
      : last_(static_cast<int>(from) - 1),
        scale_(static_cast<Real>(from) / static_cast<Real>(to)),
        reach_(greater(scale_, Real{1})),
        slope_(1 / reach_),
        nearest_scale_(static_cast<float>(from) / static_cast<float>(to)),
        centre_(options.align_corners || options.mode == interpolation::nearest ? 0 : 0.5) {
    if (options.align_corners) scale_ = to > 1 ? static_cast<Real>(last_) / (to - 1) : 0;
  }

  [[nodiscard]] LANEWORK_HOST_DEVICE int pixels() const { return last_ + 1; }  ///< of the input
  [[nodiscard]] double scale() const { return scale_; }  ///< from one output pixel to the next

  [[nodiscard]] LANEWORK_HOST_DEVICE int nearest(int i) const {
    const float position = static_cast<float>(i) + static_cast<float>(centre_);
    return lesser(static_cast<int>(position * nearest_scale_), last_);
  }

  struct pair {
    int low, high;
    Real weight;  ///< of `high`
  };
  /// Unless all pixels are `Finite`, none gets a weight of 0, through which a NaN would spread.
  template <bool Finite>
  [[nodiscard]] LANEWORK_HOST_DEVICE pair linear(int i) const {
    const Real position = position_of(i);
    const int low = lesser(static_cast<int>(position), last_);
    const Real weight = position - static_cast<Real>(low);
    if (!Finite && weight == 0) return {low, low, Real{0.5}};
    return {low, lesser(low + 1, last_), std::fmin(weight, Real{1})};
  }
  /// The same for finite pixels, of which there are several, with `high` always `low` + 1.
  [[nodiscard]] LANEWORK_HOST_DEVICE pair adjacent(int i) const {
    const Real position = position_of(i);
    const int low = lesser(static_cast<int>(position), last_ - 1);
    return {low, low + 1, std::fmin(position - static_cast<Real>(low), Real{1})};
  }

  /// A triangle that reaches one pixel to each side, in the coarser of the two images.
  struct window {
    int first, end;
    Real centre, slope;

    [[nodiscard]] LANEWORK_HOST_DEVICE Real weight(int i) const {
      return std::fmax(1 - std::fabs(static_cast<Real>(i) - centre) * slope, Real{0});
    }
    [[nodiscard]] LANEWORK_HOST_DEVICE Real area() const {
      Real sum = 0;
      for (int i = first; i < end; ++i) sum += weight(i);
      return sum;
    }
  };
  [[nodiscard]] LANEWORK_HOST_DEVICE window triangle(int i) const {
    const Real half{0.5};
    const Real centre = scale_ * (static_cast<Real>(i) + half);
    window w{.first = greater(static_cast<int>(centre - reach_ + half), 0),
             .end = lesser(static_cast<int>(centre + reach_ + half), last_ + 1),
             .centre = centre - half,
             .slope = slope_};
    w.first += w.weight(w.first) == 0;
    w.end -= w.weight(w.end - 1) == 0;
    return w;
  }

 private:
  [[nodiscard]] LANEWORK_HOST_DEVICE Real position_of(int i) const {
    return std::fmax(std::fma(scale_, static_cast<Real>(i) + centre_, -centre_), Real{0});
  }

  int last_;
  Real scale_, reach_, slope_;
  float nearest_scale_;
  Real centre_;
};

/// Adding this to a float below 2^22 leaves the nearest integer in its low bits. A GPU adds eight
/// times as fast as it converts between integers and floats.
inline constexpr float integer_bias = 0x1.8p23F;

template <class Real, class T>
LANEWORK_DEVICE Real to_real(T item) {
  if constexpr (std::is_integral_v<T> && std::is_same_v<Real, float>) {
    return __int_as_float(__float_as_int(integer_bias) + item) - integer_bias;
  } else {
    return convert<Real>(item);
  }
}

/// Converts a blend of items of type In, which needs no clamping if that is the output's type too.
template <class Out, class In, class Real>
LANEWORK_DEVICE Out from_real(Real value) {
  if constexpr (std::is_integral_v<Out> && std::is_same_v<In, Out> && std::is_same_v<Real, float>) {
    return static_cast<Out>(__float_as_int(value + integer_bias));
  } else {
    return round_to<Out>(value);
  }
}

}  // namespace lanework::detail
