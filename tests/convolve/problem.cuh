// A random use of a filter of a given shape, and the check of its result.
#pragma once

#include <lanework/convolve.cuh>
#include <support/ordeal.cuh>

#include "reference.hpp"

namespace test {

template <class Items>
std::vector<double> doubles(const Items& items) {
  return tabulate(std::size(items),
                  [&](std::size_t i) { return static_cast<double>(exact(items[i])); });
}

class filter_problem {
 public:
  /// `axis` is for taps that have only that one. The input has the `extent`, or else a random one.
  filter_problem(trial& t, index3 taps, std::optional<int> axis = {}, index3 extent = {})
      : trial_(&t), filter{.extent = taps, .taps = {}} {
    random& rng = t.rng();
    if (extent[0] == 0) extent = layout3::draw_extents(small_run() ? 20'000 : 60'000, rng);
    if (rng.below(2) == 0) std::ranges::sort(extent);
    filter.correlates = rng.below(2) == 0;
    filter.mode = static_cast<lw::convolve_mode>(rng.below(2) == 0 ? 1 : rng.below(4));
    filter.border = static_cast<lw::border>(rng.below(6) % 5);
    filter.fill = static_cast<double>(rng.below(2) * 3);
    const bool crossed = (taps[1] < extent[1] || taps[2] < extent[2]) &&
                         (taps[1] > extent[1] || taps[2] > extent[2]);
    if (!axis && crossed && filter.mode == lw::convolve_mode::valid) filter.mode = {};
    for (int k = 0; k < 3 && filter.mode == lw::convolve_mode::same && rng.below(4) > 0; ++k) {
      const std::size_t centre = (filter.correlates ? taps[k] : taps[k] - 1) / 2;
      filter.origin[k] = static_cast<std::int64_t>(rng.below(taps[k]) - centre);
    }
    const auto results = [&] { return layout3{filter.result_extent(extent), {}, 0}.size(); };
    for (int k = 0; k < 3; ++k) {
      while (taps[k] == 1 && extent[k] > 1 && results() > 200'000) extent[k] /= 2;
    }
    roundings = static_cast<double>(taps[0] * taps[1] * taps[2] + 1);
    axis_ = axis;
    extent_ = extent;
  }

  /// For the ready-made filters, which have no other mode.
  void keep_size(bool correlates) {
    if (!correlates || !filter.correlates) filter.origin = {};
    filter.correlates = correlates;
    filter.mode = lw::convolve_mode::same;
  }

  [[nodiscard]] lw::convolve_options options() const {
    return {filter.mode,
            filter.border,
            filter.fill,
            {filter.origin[axis_.value_or(1)], filter.origin[axis_.value_or(2)]},
            axis_};
  }

  /// Runs `call(input, output, stream)`. `taps()` gives them as they were at that call.
  template <class In, class Out>
  void run(const auto& call, const std::function<std::vector<double>()>& taps) {
    const auto from = draw_layout(extent_);
    const auto to = draw_layout(filter.result_extent(extent_));
    const auto input = trial_->input<In>(from.span, [](std::span<In> items, random& rng) {
      any_values{}(items, rng);
      if constexpr (std::is_floating_point_v<In>) {
        if (rng.below(4) == 0) items[rng.below(items.size())] = NAN;
      }
    });
    const auto output = trial_->output<Out>(to.span);
    limits range{.sum = roundoff<lw::detail::filter_sum_t<In, Out>>, .output = roundoff<Out>};
    if constexpr (std::is_integral_v<Out>) {
      range.lowest = std::numeric_limits<Out>::min();
      range.highest = std::numeric_limits<Out>::max();
    }
    trial_->run(
        [&](cudaStream_t stream) { call(from.over(input.data()), to.over(output.data()), stream); },
        [&] {
          filter.taps = taps();
          verify({filter, from, doubles(input.host())}, to, doubles(output.host()),
                 doubles(output.before()), range);
        });
  }

  template <class In, class Out, lw::tiling Tile = lw::tiling{}>
  void run_with(const auto& taps, const std::function<std::vector<double>()>& values) {
    run<In, Out>(
        [&](auto input, auto output, cudaStream_t stream) {
          filter.correlates ? lw::correlate<Tile>(input, taps, output, options(), stream)
                            : lw::convolve<Tile>(input, taps, output, options(), stream);
        },
        values);
  }

 private:
  struct limits {
    double sum, output;  // roundoffs, with none for an integer
    long double lowest = -INFINITY, highest = INFINITY;
  };

  [[nodiscard]] layout3 draw_layout(index3 extent) const {
    random& rng = trial_->rng();
    if (!interleaved) return layout3::draw(extent, rng);
    const std::size_t row = extent[0] * extent[2];
    const std::size_t pitch = rng.below(4) == 0 ? row : lw::detail::round_up(row, 4);
    return {.extent = extent, .stride = {1, pitch, extent[0]}, .span = pitch * extent[1] + 1};
  }

  /// Checks a sample where all results would take too long, and that the padding is untouched.
  void verify(const reference::convolution& wanted, const layout3& to, std::vector<double> got,
              const std::vector<double>& before, const limits& range) const {
    const auto name = [](index3 e) { return lw::detail::text(e[0], " x ", e[1], " x ", e[2]); };
    INFO("input " << name(extent_) << ", taps " << name(filter.extent) << ", mode "
                  << static_cast<int>(filter.mode) << ", border "
                  << static_cast<int>(filter.border));
    const std::size_t one_in = 1 + to.size() * filter.taps.size() / 1'000'000;
    random sample(to.size());
    to.for_each([&](index3 at) {
      const double item = std::exchange(got[to.offset(at)], before[to.offset(at)]);
      if (sample.below(one_in) != 0) return;
      const auto [sum, magnitude] = wanted(at);
      // The reference rounds too. Half's smallest step is 2^-24.
      const long double bound =
          (roundings * range.sum +
           static_cast<double>(filter.taps.size()) * roundoff<double>)*magnitude +
          (range.output == 0 ? 0.5 : range.output * std::max<long double>(magnitude, 0x1p-14));
      if (close(item, std::clamp(sum, range.lowest, range.highest), bound)) return;
      FAIL("item " << name(at) << " is " << item << ", not " << sum << " within " << bound);
    });
    require_equal(got, before);
  }

  trial* trial_;
  std::optional<int> axis_;
  index3 extent_{};

 public:
  reference::filter filter;
  double roundings = 0;      ///< on the way from any product to the sum
  bool interleaved = false;  ///< whether the first axis is the channels of pixels
};

}  // namespace test
