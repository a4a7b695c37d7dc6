// Binners: functions from a pack of samples to their bins. Any number from `count` up means that
// the sample is dropped.
#pragma once

#include <cmath>
#include <cuda/std/bit>
#include <lanework/block/warp.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

inline constexpr unsigned dropped = ~0U;

/// The edges of numpy.linspace.
struct even_edges {
  double lower, upper, step, per_step;

  /// Edge k, but for the last, rounded to an Edge.
  template <class Edge>
  [[nodiscard]] LANEWORK_HOST_DEVICE widened_t<Edge> at(unsigned k) const {
#ifdef __CUDA_ARCH__
    const double edge = __dadd_rn(__dmul_rn(k, step), lower);  // an fma would round otherwise
#else
    const double edge = k * step + lower;
#endif
    return convert<widened_t<Edge>>(convert<Edge>(edge));
  }
  template <class Edge>
  [[nodiscard]] LANEWORK_HOST_DEVICE widened_t<Edge> last() const {
    return convert<widened_t<Edge>>(convert<Edge>(upper));
  }
};

/// The last bin that starts at or below x, however many edges have rounded to one number. It
/// gallops from a guess. Out of line, because it is rare and its callers are unrolled.
template <class Edge>
__host__ __device__ __noinline__ unsigned search_edges(even_edges edges, unsigned count,
                                                       widened_t<Edge> x) {
  if (!isfinite(x) || x < edges.at<Edge>(0) || x > edges.last<Edge>()) return dropped;
  const double guess = fmin(fmax((x - edges.lower) * edges.per_step, 0.0), count - 1.0);
  auto bin = static_cast<unsigned>(guess);
  for (unsigned stride = 1; x < edges.at<Edge>(bin); stride *= 2) bin -= lesser(stride, bin);
  bool overshot = false;
  for (unsigned stride = 1; stride > 0; stride = overshot ? stride / 2 : stride * 2) {
    if (stride < count - bin && edges.at<Edge>(bin + stride) <= x) {
      bin += stride;
    } else {
      overshot = true;
    }
  }
  return bin;
}

/// Bins of equal width. numpy.histogram rounds their edges to the type of floating-point samples;
/// numpy.histogramdd keeps DoubleEdges.
template <bool DoubleEdges>
class even_bins {
 public:
  unsigned count = 0;

  even_bins() = default;
  even_bins(double lower, double upper, unsigned bins)
      : count(bins), edges_{lower, upper, (upper - lower) / bins, bins / (upper - lower)} {
    const double scale = edges_.per_step;
    const double largest = std::max(std::abs(lower), std::abs(upper));
    if (largest > 0x1p100 || scale > 0x1p100) return;  // too much for a float
    origin_ = static_cast<float>(lower);
    scale_ = static_cast<float>(scale);
    reach_ = static_cast<float>((largest + 0x1p-14) * scale);
    // One rounding each of the sample or the edge, the origin, their difference, and the scale.
    const double roundings = (largest + std::abs(lower) + 0x1p-100) * scale + 2.0 * bins + 1;
    error_ = static_cast<float>(1.01 * 0x1p-24 * roundings);
  }

  void describe(operands& /*list*/) const {}

  /// Estimates in float which edge is nearest, and on which side of it the sample lies. The edges
  /// themselves are computed only if the estimate's error could change a side.
  template <class Sample, int N>
  LANEWORK_HOST_DEVICE pack<unsigned, N> operator()(const pack<Sample, N>& samples) const {
    static_assert(real_number<Sample>, "lanework: a histogram's samples must be real numbers");
    using edge = std::conditional_t<DoubleEdges || std::is_integral_v<Sample>, double, Sample>;
    const auto exact = [&](int k) { return convert<widened_t<edge>>(samples[k]); };
    const float doubt = error<edge>();
    pack<unsigned, N> bins;
    if (doubt >= 0.5F) {  // not even the nearest edge is certain
      LANEWORK_UNROLL
      for (int k = 0; k < N; ++k) bins[k] = search_edges<edge>(edges_, count, exact(k));
      return bins;
    }

    constexpr float whole = 0x1.8p23F;  // adding it leaves a rounded integer in the low bits
    pack<unsigned, N> nearest;
    float closest = 1;
    LANEWORK_UNROLL
    for (int k = 0; k < N; ++k) {
      const float offset = convert<float>(samples[k]) - origin_;
      const float rounded = fmaf(offset, scale_, whole);
      const float past_edge = fmaf(offset, scale_, whole - rounded);
      nearest[k] = bits_of(rounded) - bits_of(whole);
      bins[k] = nearest[k] - (bits_of(past_edge) >> 31);
      closest = fminf(closest, fabsf(past_edge));
    }
    if (closest > doubt) return bins;

    LANEWORK_UNROLL
    for (int k = 0; k < N; ++k) {
      const bool below_edge = exact(k) < edges_.at<edge>(nearest[k]);
      const bool within_last = exact(k) <= edges_.last<edge>();
      bins[k] = nearest[k] - ((nearest[k] == count ? within_last : below_edge) ? 1 : 0);
    }
    return bins;
  }

 private:
  LANEWORK_HOST_DEVICE static unsigned bits_of(float x) { return cuda::std::bit_cast<unsigned>(x); }

  /// Of the estimate, in bins.
  template <class Edge>
  [[nodiscard]] LANEWORK_HOST_DEVICE float error() const {
    if constexpr (std::is_same_v<Edge, __half>) return error_ + 0x1.01p-11F * reach_;
    if constexpr (std::is_same_v<Edge, __nv_bfloat16>) return error_ + 0x1.01p-8F * reach_;
    return error_;
  }

  even_edges edges_{};
  float origin_ = 0, scale_ = 0;
  float reach_ = 0;  // from zero to the farthest edge, in bins, and past __half's subnormals
  float error_ = INFINITY;
};

/// Each integer is its own bin.
struct integer_bins {
  unsigned count;

  void describe(operands& /*list*/) const {}

  template <class Sample, int N>
  LANEWORK_DEVICE pack<unsigned, N> operator()(const pack<Sample, N>& samples) const {
    static_assert(std::is_integral_v<Sample>, "lanework: bincount's samples must be integers");
    using word = std::conditional_t<sizeof(Sample) <= 4, unsigned, std::uint64_t>;
    return make_pack<N>([&](int k) {  // a negative sample converts to 2^31 or more
      return static_cast<unsigned>(lesser<word>(static_cast<word>(samples[k]), dropped));
    });
  }
};

/// Each of the 256 bit patterns of a byte is its own bin.
struct byte_bins {
  static constexpr unsigned count = 256;

  template <class Sample, int N>
  LANEWORK_DEVICE pack<unsigned, N> operator()(const pack<Sample, N>& samples) const {
    return make_pack<N>([&](int k) -> unsigned { return static_cast<std::uint8_t>(samples[k]); });
  }
};

/// The row-major cells of a grid, for samples that are tuples of coordinates.
template <class Axis, int Rank>
struct grid_bins {
  unsigned count;
  Axis axes[Rank];

  void describe(operands& list) const {
    for (const Axis& axis : axes) axis.describe(list);
  }

  template <class Point, int N>
  LANEWORK_DEVICE pack<unsigned, N> operator()(const pack<Point, N>& points) const {
    static_assert(cuda::std::tuple_size_v<Point> == Rank,
                  "lanework: histogramdd needs a zip of one array for each axis of the counts");
    return cells<Rank - 1>(points);
  }

 private:
  /// In the grid of the axes up to Last.
  template <int Last, class Point, int N>
  [[nodiscard]] LANEWORK_DEVICE pack<unsigned, N> cells(const pack<Point, N>& points) const {
    pack<unsigned, N> outer{};
    if constexpr (Last > 0) outer = cells<Last - 1>(points);
    const Axis& axis = axes[Last];
    const auto bins = axis(make_pack<N>([&](int k) { return cuda::std::get<Last>(points[k]); }));
    return make_pack<N>([&](int k) {
      return outer[k] != dropped && bins[k] < axis.count ? outer[k] * axis.count + bins[k]
                                                         : dropped;
    });
  }
};

}  // namespace lanework::detail
