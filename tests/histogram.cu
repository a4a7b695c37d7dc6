#include <algorithm>
#include <catch2/catch_template_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <lanework/histogram.cuh>
#include <limits>
#include <numeric>
#include <support/layout.cuh>
#include <support/narrow_gpu.cuh>
#include <support/ordeal.cuh>

namespace {

constexpr std::size_t nowhere = SIZE_MAX;
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

/// The number of type T nearest to x; for integers, towards zero and within their range.
template <class T>
T nearest(double x) {
  if constexpr (std::is_integral_v<T>) {
    using limits = std::numeric_limits<T>;
    return std::isnan(x) ? 0
                         : static_cast<T>(std::clamp<long double>(x, limits::min(), limits::max()));
  } else {
    return static_cast<T>(x);
  }
}

/// The reference: NumPy's edges in an array, and a search in it.
struct axis {
  double lower, upper;
  std::vector<double> edges;

  /// numpy.linspace(lower, upper, bins + 1, dtype=Edge), where integers stand for double.
  template <class Edge>
  static axis even(double lower, double upper, std::size_t bins) {
    const double step = (upper - lower) / static_cast<double>(bins);
    return {lower, upper, test::tabulate(bins + 1, [&](std::size_t k) -> double {
              const volatile double product = static_cast<double>(k) * step;  // never fused
              const double edge = k == bins ? upper : product + lower;
              return std::is_integral_v<Edge> ? edge : test::exact(nearest<Edge>(edge));
            })};
  }

  /// A range that is wide or narrow, and near zero or far from it.
  template <class Edge>
  static axis draw(std::size_t bins, test::random& rng) {
    const double unit = std::is_integral_v<Edge> ? std::ldexp(1, 8 * sizeof(Edge) - 1) : 10;
    const double width = unit * std::pow(10, rng.between(-2, 0.3));
    const double starts[] = {0, -width / 2, std::round(rng.between(-unit, unit))};
    const double lower = starts[rng.below(3)];
    return even<Edge>(lower, lower + width, bins);
  }

  [[nodiscard]] std::size_t bins() const { return edges.size() - 1; }

  [[nodiscard]] std::size_t bin_of(double x) const {
    if (std::isnan(x) || x < edges.front() || x > edges.back()) return nowhere;
    return std::upper_bound(edges.begin(), edges.end() - 1, x) - edges.begin() - 1;
  }

  /// Many samples lie on an edge or just beside it, and some are not finite.
  template <class T>
  T sample(test::random& rng) const {
    const double edge = edges[rng.below(edges.size())];
    const double gap = std::is_integral_v<T> ? 1 : 1.5 * test::roundoff<T> * std::abs(edge);
    const double specials[] = {edges.front(), edges.back(), infinity, -infinity,
                               not_a_number,  -0.0,         1e30,     -1e30};
    const std::size_t kind = rng.below(16);
    if (kind == 0) return nearest<T>(specials[rng.below(std::size(specials))]);
    if (kind < 4) return nearest<T>(edge + (static_cast<double>(kind) - 2) * gap);
    return nearest<T>(lower + (upper - lower) * rng.between(-0.05, 1.05));
  }

  /// Fills a trial's input. Every third time, most samples are the same.
  [[nodiscard]] auto samples() const {
    return [this]<class T>(std::span<T> items, test::random& rng) {
      const bool skewed = rng.below(3) == 0;
      const T popular = sample<T>(rng);
      for (T& item : items) item = skewed && rng.below(10) > 0 ? popular : sample<T>(rng);
    };
  }

  template <class Count, class T>
  [[nodiscard]] std::vector<Count> count(std::span<const T> samples) const {
    std::vector<Count> counts(bins());
    for (const T x : samples) {
      if (const std::size_t bin = bin_of(test::exact(x)); bin != nowhere) ++counts[bin];
    }
    return counts;
  }
};

/// Numbers of bins for each kind of counter, on large and small GPUs.
std::size_t draw_bins(test::random& rng) {
  constexpr std::size_t choices[] = {1, 7, 256, 1000, 4096, 20'001, 65'536, 100'003, 200'000};
  return choices[rng.below(std::size(choices))];
}

template <class T>
std::vector<unsigned> histogram_of(const std::vector<T>& samples, std::size_t bins,
                                   const lw::histogram_options& options) {
  lw::buffer<T> x(samples);
  lw::buffer<unsigned> counts(bins);
  lw::histogram(x, counts, options);
  return counts.to_host();
}

struct masked {
  unsigned mask;

  __device__ unsigned operator()(std::int64_t i) const { return static_cast<unsigned>(i) & mask; }
};

}  // namespace

TEST_CASE("the reference agrees with NumPy") {
  // np.histogram(np.float32([0.1, 0.3, 0.7, 0.9, 1]), 10, (0, 1)), and the same in float64.
  REQUIRE(axis::even<float>(0, 1, 10).count<int, float>(std::array{.1F, .3F, .7F, .9F, 1.F}) ==
          std::vector{0, 1, 0, 1, 0, 0, 0, 1, 0, 2});
  REQUIRE(axis::even<double>(0, 1, 10).count<int, double>(std::array{.1, .3, .7, .9, 1.}) ==
          std::vector{0, 1, 1, 0, 0, 0, 1, 0, 0, 2});
}

TEMPLATE_TEST_CASE("even bins follow the reference on the host", "", float, double, __half,
                   __nv_bfloat16, std::int16_t, unsigned, std::int64_t) {
  test::random rng(1);
  const auto compare = [&](const axis& wanted) {
    const lw::detail::even_bins<false> binner(wanted.lower, wanted.upper, wanted.bins());
    for (int k = 0; k < 3000; ++k) {
      const auto x = wanted.sample<TestType>(rng);
      const std::size_t bin = binner(lw::detail::pack<TestType, 1>{{x}})[0];
      if ((bin < wanted.bins() ? bin : nowhere) == wanted.bin_of(test::exact(x))) continue;
      FAIL(test::exact(x) << " went to bin " << bin << " of " << wanted.bins() << " from "
                          << wanted.lower << " to " << wanted.upper);
    }
    SUCCEED();
  };
  for (int k = 0; k < 100; ++k) compare(axis::draw<TestType>(rng.extent(100'000), rng));
  compare(axis::even<TestType>(0, 1, 1'500'000));
  compare(axis::even<TestType>(-1e-6, 3e-6, 10));
  compare(axis::even<TestType>(1e-42, 1e-41, 7));
  if (sizeof(TestType) > 2) compare(axis::even<TestType>(-3e38, 3e38, 1000));
  if (sizeof(TestType) > 4) compare(axis::even<TestType>(-8e307, 8e307, 1000));
}

TEST_CASE("edges are searched on the host, in NumPy's common type") {
  const auto bins_of = []<class Edge, class T, int N>(const std::vector<Edge>& edges,
                                                      const lw::detail::pack<T, N>& samples) {
    const auto count = static_cast<unsigned>(edges.size() - 1);
    const auto bins = lw::detail::edge_bins<Edge>(edges.data(), count)(samples);
    return std::vector<int>(bins.item, bins.item + N);
  };
  using lw::detail::pack;
  REQUIRE(bins_of(std::vector{0., 1., 1., 5., infinity},
                  pack<float, 6>{{-1, 0, 1, 5, INFINITY, NAN}}) == std::vector{-1, 0, 2, 3, 3, -1});
  constexpr std::int64_t big = std::int64_t{1} << 60;
  REQUIRE(bins_of(std::vector<std::int64_t>{-1, big, big + 1},
                  pack<std::uint64_t, 4>{{big - 1, big, big + 2, UINT64_MAX}}) ==
          std::vector{0, 1, -1, -1});
  REQUIRE(bins_of(std::vector{0.F, 0x1p25F, 0x1p26F}, pack<int, 2>{{(1 << 25) - 1, 1 << 25}}) ==
          std::vector{0, 1});
}

TEST_CASE("plans fit the device, and no block's counter can overflow") {
  constexpr lw::device_facts turing{75, 40, 1024, 64 << 10, 64 << 10, 4 << 20};
  constexpr lw::device_facts hopper{90, 132, 2048, 227 << 10, 228 << 10, 50 << 20};
  test::random rng(2);
  for (int k = 0; k < 2000; ++k) {
    const lw::device_facts& device = k % 2 == 0 ? turing : hopper;
    const lw::detail::histogram_size size{rng.extent(k % 3 == 0 ? 1 : 1 << 20),
                                          rng.extent(std::size_t{1} << 40), rng.extent(60'000)};
    if (!lw::detail::counters_fit(size.bins, 4, device)) continue;
    const auto [grid, groups, copies] = lw::detail::plan_private(size, 4, 32, {512, 16}, device);
    REQUIRE(grid.shared_bytes <= device.shared_per_block);
    REQUIRE(grid.shared_bytes >= (groups.rows_each * size.bins + 1) * copies * 4);
    REQUIRE(grid.blocks / groups.team * groups.rows_each >= size.rows);
    REQUIRE(groups.rows_each * size.row_length / groups.team <= std::size_t{1} << 31);
  }
}

TEST_CASE("bad arguments are named") {
  const cuda::std::span x{test::address<float>(), 100};
  const cuda::std::span counts{test::address<unsigned>(), 10};
  const auto even = [&](double lower, double upper) {
    return [=] { lw::histogram(x, counts, {.lower = lower, .upper = upper}); };
  };
  test::require_error("histogram: the range from 1e-09 to 0 is reversed", even(1e-9, 0));
  test::require_error("the range from 0 to inf is not finite", even(0, infinity));
  test::require_error("the range from nan to 1 is not finite", even(not_a_number, 1));
  test::require_error("is not finite", even(-1e308, 1e308));
  test::require_error("from 0 to nan", [&] { lw::histogram(x, counts, {}); });
  test::require_error("zero bins", [&] { lw::histogram(x, counts.first(0), {.upper = 1}); });
  test::require_error("the limit is 2^31", [&] {
    lw::histogram(x, cuda::std::span{counts.data(), std::size_t{1} << 32}, {.upper = 1});
  });
  test::require_error("samples is null", [&] {
    lw::histogram(cuda::std::span<float>{static_cast<float*>(nullptr), 5}, counts, {.upper = 1});
  });
  test::require_error("counts overlaps samples", [&] {
    lw::histogram(cuda::std::span{reinterpret_cast<float*>(counts.data()), 5}, counts,
                  {.upper = 1});
  });
  test::require_error("weights has 99 items but samples has 100", [&] {
    lw::histogram(lw::weighted(x, x.first(99)), cuda::std::span{x.data() + 100, 5}, {.upper = 1});
  });
  const cuda::std::span edges{test::address<double>(), 10};
  test::require_error("there are 10 edges, but 10 bins need 11", [&] {
    lw::histogram(cuda::std::span{test::address<std::int8_t>(), 5}, edges, counts);
  });
  test::require_error("counts has 2 rows but samples has 4", [&] {
    lw::histogram(lw::tensor(x, 4, 5, 5), lw::matrix(counts, 2, 5), {.upper = 1});
  });
  test::require_error("histogramdd: counts has shape 5 x 0, which is zero bins", [&] {
    lw::histogramdd(lw::zip(x, edges), lw::matrix(counts, 5, 0),
                    {.lower = {0, 0}, .upper = {1, 1}});
  });
  test::require_error("histogramdd: the range from 0 to nan is not finite", [&] {
    lw::histogramdd(lw::zip(x, edges), lw::matrix(counts, 1, 1), {.lower = {0, 0}, .upper = {1}});
  });
}

TEST_CASE("integer ranges that do not divide, or that overflow the sample type") {
  test::require_gpu();
  using counts = std::vector<unsigned>;
  REQUIRE(histogram_of<std::int16_t>({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, 4, {.upper = 10}) ==
          counts{3, 2, 3, 2});
  REQUIRE(histogram_of<std::int16_t>({-32768, -1, 0, 32766}, 4,
                                     {.lower = -32768, .upper = 32767}) == counts{1, 1, 1, 1});
  REQUIRE(histogram_of<std::int8_t>({-40, -3, 3, 40}, 2, {.lower = -50, .upper = 50}) ==
          counts{2, 2});
  REQUIRE(histogram_of<float>({1.4F, 1.5F, 2, 2.5F}, 2, {.lower = 2, .upper = 2}) == counts{1, 2});
}

TEMPLATE_TEST_CASE("even bins", "", float, std::int8_t) {
  test::ordeal(
      [](test::trial& t) {
        const auto wanted = axis::draw<TestType>(draw_bins(t.rng()), t.rng());
        const auto x = t.input<TestType>(t.size(), wanted.samples());
        const auto counts = t.output<unsigned>(wanted.bins());
        t.run(
            [&](cudaStream_t stream) {
              lw::histogram(x.span(), counts.span(), {.lower = wanted.lower, .upper = wanted.upper},
                            stream);
            },
            [&] { test::require_equal(counts.host(), wanted.template count<unsigned>(x.host())); });
      },
      500'000);
}

TEST_CASE("many samples for each block, so that they are partitioned or wrap 16-bit counters") {
  test::require_gpu();
  const test::narrow_gpu narrow;
  test::trials(12, [](test::trial& t) {
    constexpr std::size_t choices[] = {140'001, 65'536, 25'001, 262'144, 600'000};
    const auto wanted = axis::draw<float>(choices[t.size() % 5], t.rng());
    const std::size_t size = wanted.bins() / 2 + t.rng().below(test::small_run() ? 1 : 400'000);
    const auto x = t.input<float>(size, wanted.samples());
    const auto counts = t.input_output<unsigned>(wanted.bins());
    const bool accumulate = t.size() % 2 == 1;
    t.run(
        [&](cudaStream_t stream) {
          lw::histogram(x.span(), counts.span(), {wanted.lower, wanted.upper, accumulate}, stream);
        },
        [&] {
          auto total = wanted.count<unsigned>(x.host());
          for (std::size_t k = 0; accumulate && k < total.size(); ++k)
            total[k] += counts.before()[k];
          test::require_equal(counts.host(), total);
        });
  });
}

TEST_CASE("bincount of a lazy input, past 2^32 samples and up to 2^28 bins") {
  test::require_large_gpu(std::size_t{3} << 30);
  constexpr std::size_t size = (std::size_t{1} << 32) + 5;
  // Bins up to the mask fill evenly. A mask of 1 wraps both halves of a packed word.
  for (const auto& [bins, mask] : {std::pair{1U, 0U},
                                   {25'001, 1},
                                   {65'536, 1},
                                   {65'535, 0xffff},
                                   {1 << 20, 0x1fffff},
                                   {(1 << 25) + 40'000, 0x3ffffff},
                                   {1 << 28, 0xfffffff}}) {
    INFO(bins << " bins");
    const lw::buffer length(std::vector{size});
    lw::buffer<std::int64_t> counts(bins);
    lw::bincount(lw::take(lw::map(lw::iota(size + 100'000), masked{mask}), length), counts);

    const std::size_t part = std::min(bins, 1U << 20);
    for (const std::size_t first : {std::size_t{0}, bins - part}) {
      std::vector<std::int64_t> got(part);
      test::cuda(cudaMemcpy(got.data(), counts.data() + first, 8 * part, cudaMemcpyDefault));
      test::require_equal(got, test::tabulate(part, [&](std::size_t k) -> std::int64_t {
                            const std::size_t bin = first + k;
                            return bin > mask ? 0 : (size - bin + mask) / (std::size_t{mask} + 1);
                          }));
    }
  }
}

TEST_CASE("2^28 even bins, most of them narrower than a float") {
  test::require_large_gpu(std::size_t{2} << 30);
  constexpr std::size_t bins = std::size_t{1} << 28;
  lw::buffer x(std::vector{0.F, 0x1p-28F, 0.75F, 1.F, 1.F});
  lw::buffer<unsigned> counts(bins);
  lw::histogram(x, counts, {.upper = 1});
  const auto count = [&](std::size_t bin) {
    unsigned value = 0;
    test::cuda(cudaMemcpy(&value, counts.data() + bin, sizeof value, cudaMemcpyDefault));
    return value;
  };
  // Edges up to 8 past 0.75 * 2^28 round to 0.75, and the last such bin holds it.
  REQUIRE(std::vector{count(0), count(1), count(bins / 4 * 3), count(bins / 4 * 3 + 8),
                      count(bins - 1)} == std::vector<unsigned>{1, 1, 0, 1, 2});
}

TEST_CASE("given edges, with integer weights and a count on the device") {
  test::ordeal(
      [](test::trial& t) {
        axis wanted{-1, 1, test::tabulate(draw_bins(t.rng()) + 1, [&](std::size_t) {
                      return std::round(1e4 * std::pow(t.rng().between(-1, 1), 3)) / 1e4;
                    })};
        std::ranges::sort(wanted.edges);
        const auto edges = t.input<double>(wanted.edges.size(), [&](auto items, test::random&) {
          std::ranges::copy(wanted.edges, items.begin());
        });
        const auto x = t.input<double>(t.size(), wanted.samples());
        const auto weights = t.input<std::int16_t>(t.size());
        const auto length = t.input<int>(1, test::whole_numbers{0, std::ssize(x.span())});
        const auto sums = t.input_output<std::int64_t>(wanted.bins(), test::whole_numbers{-9, 9});
        t.run(
            [&](cudaStream_t stream) {
              lw::histogram(lw::weighted(lw::take(x.span(), length.span()), weights.span()),
                            edges.span(), sums.span(), {.accumulate = true}, stream);
            },
            [&] {
              std::vector total(sums.before().begin(), sums.before().end());
              for (int i = 0; i < length.host()[0]; ++i) {
                const std::size_t bin = wanted.bin_of(x.host()[i]);
                if (bin != nowhere) total[bin] += weights.host()[i];
              }
              test::require_equal(sums.host(), total);
            });
      },
      200'000);
}

TEST_CASE("many samples between given edges, which are even, crowded, repeated or infinite") {
  test::require_gpu();
  const test::narrow_gpu narrow;
  test::trials(24, [](test::trial& t) {
    const double power = 1 + 0.4 * static_cast<double>(t.size() % 4);
    const std::size_t bins = 4 + t.rng().extent(1100);
    axis wanted{0, 1, test::tabulate(bins + 1, [&](std::size_t k) {
                  return std::pow(static_cast<double>(k) / static_cast<double>(bins), power);
                })};
    if (t.size() % 3 == 1) wanted.edges[bins / 2] = wanted.edges[bins / 2 + 1];
    if (t.size() % 5 >= 3) wanted.edges.front() = -infinity;
    if (t.size() % 5 == 4) wanted.edges.back() = infinity;
    const auto edges = t.input<double>(bins + 1, [&](auto items, test::random&) {
      std::ranges::copy(wanted.edges, items.begin());
    });
    const auto x = t.input<float>(70'000, wanted.samples());
    const auto counts = t.output<unsigned>(bins);
    t.run(
        [&](cudaStream_t stream) { lw::histogram(x.span(), edges.span(), counts.span(), stream); },
        [&] { test::require_equal(counts.host(), wanted.count<unsigned>(x.host())); });
  });
}

TEST_CASE("edges in no order count each sample once at most") {
  test::trials(6, [](test::trial& t) {
    const auto edges = t.input<double>(100 + t.size(), [](auto items, test::random& rng) {
      for (double& edge : items) edge = rng.below(9) == 0 ? not_a_number : rng.between(-99, 99);
    });
    const auto x = t.input<std::int8_t>(5000);
    const auto counts = t.output<unsigned>(edges.size() - 1);
    t.run(
        [&](cudaStream_t stream) { lw::histogram(x.span(), edges.span(), counts.span(), stream); },
        [&] { REQUIRE(std::accumulate(counts.host().begin(), counts.host().end(), 0UL) <= 5000); });
  });
}

TEST_CASE("float weights, by atomics and repeatably") {
  const bool repeatable = GENERATE(false, true);
  test::ordeal(
      [&](test::trial& t) {
        const auto wanted = axis::draw<float>(draw_bins(t.rng()), t.rng());
        const auto x = t.input<float>(t.size(), wanted.samples());
        const auto weights = t.input<float>(t.size(), [](auto items, test::random& rng) {
          for (float& w : items) w = std::ldexp(test::draw<float>(rng), rng.below(20));
          if (items.size() < 1000) return;
          for (const float w : {INFINITY, -INFINITY, NAN, 0.F}) items[rng.below(1000)] = w;
        });
        const auto sums = t.output<float>(wanted.bins());
        t.run(
            [&](cudaStream_t stream) {
              lw::histogram(lw::weighted(x.span(), weights.span()), sums.span(),
                            {wanted.lower, wanted.upper, false, repeatable}, stream);
            },
            [&] {
              std::vector<double> sum(wanted.bins());
              std::vector<double> magnitude(wanted.bins());
              std::vector<double> terms(wanted.bins());
              for (std::size_t i = 0; i < t.size(); ++i) {
                const std::size_t bin = wanted.bin_of(x.host()[i]);
                if (bin == nowhere) continue;
                sum[bin] += weights.host()[i];
                magnitude[bin] += std::abs(weights.host()[i]);
                ++terms[bin];
              }
              // A sum in any order rounds once for each term; so does the reference, in double.
              const double each = repeatable ? test::roundoff<double> : test::roundoff<float>;
              test::require_close(sums.host(), test::tabulate(sum.size(), [&](std::size_t k) {
                                    return test::bounded{
                                        sum[k], 1.1 * each * terms[k] * magnitude[k] +
                                                    test::roundoff<float> * std::abs(sum[k])};
                                  }));
            },
            repeatable ? test::repeats::bit_for_bit : test::repeats::roughly);
      },
      100'000);
}

TEMPLATE_TEST_CASE("a histogram for each row, in any layout", "", float, std::int8_t) {
  test::trials(30, [](test::trial& t) {
    const test::index3 many_rows = {70'001, 1, 3};
    const auto layout = test::layout3::draw(
        t.size() == 7 ? many_rows
                      : test::layout3::draw_extents(test::small_run() ? 20'000 : 200'000, t.rng()),
        t.rng());
    const std::size_t rows = layout.extent[0];
    const auto wanted =
        axis::draw<TestType>(std::min(draw_bins(t.rng()), 1 + 300'000 / rows), t.rng());
    const std::size_t bins = wanted.bins();
    const std::size_t pitch = bins + t.rng().below(3);
    const auto x = t.input<TestType>(layout.span, wanted.samples());
    const auto counts = t.output<unsigned>(rows * pitch);
    t.run(
        [&](cudaStream_t stream) {
          lw::histogram(layout.over(x.data()), lw::matrix(counts.span(), rows, bins, pitch),
                        {.lower = wanted.lower, .upper = wanted.upper}, stream);
        },
        [&] {
          auto total = test::tabulate(rows * pitch,
                                      [&](std::size_t k) { return k % pitch < bins ? 0U : ~0U; });
          layout.for_each([&](test::index3 at) {
            const std::size_t bin = wanted.bin_of(test::exact(x.host()[layout.offset(at)]));
            if (bin != nowhere) ++total[at[0] * pitch + bin];
          });
          test::require_equal(counts.host(), total);
        });
  });
}

TEST_CASE("two dimensions, into a transposed matrix") {
  test::ordeal(
      [](test::trial& t) {
        const auto down = axis::draw<double>(1 + t.rng().below(500), t.rng());
        const auto across = axis::draw<double>(1 + t.rng().below(500), t.rng());
        const auto y = t.input<float>(t.size(), down.samples());
        const auto x = t.input<double>(t.size(), across.samples());
        const auto counts = t.output<unsigned>(down.bins() * across.bins());
        t.run(
            [&](cudaStream_t stream) {
              lw::histogramdd(
                  lw::zip(y.span(), x.span()),
                  lw::transposed(lw::matrix(counts.span(), across.bins(), down.bins())),
                  {.lower = {down.lower, across.lower}, .upper = {down.upper, across.upper}},
                  stream);
            },
            [&] {
              std::vector<unsigned> total(counts.size());
              for (std::size_t i = 0; i < t.size(); ++i) {
                const std::size_t row = down.bin_of(y.host()[i]);
                const std::size_t column = across.bin_of(x.host()[i]);
                if (row != nowhere && column != nowhere) ++total[column * down.bins() + row];
              }
              test::require_equal(counts.host(), total);
            });
      },
      200'000);
}

TEST_CASE("three dimensions between given edges, with a weight for all, in a small tile") {
  test::require_gpu();
  const lw::buffer coarse(std::vector{0, 2, 4});
  const lw::buffer fine(std::vector{0, 1, 2, 4});
  const lw::buffer a(std::vector{0, 4, 4, 5, 1});
  const lw::buffer b(std::vector{0, 1, 1, 0, 3});
  const lw::buffer c(std::vector{0, 2, 3, 0, -1});
  lw::buffer<int> sums(12);
  lw::histogramdd<lw::tiling{.threads = 32, .items = 1}>(
      lw::weighted(lw::zip(a, b, c), lw::broadcast(-3)),
      std::array{coarse.span(), fine.span(), coarse.span()}, lw::tensor(sums, 2, 3, 2));
  REQUIRE(sums.to_host() == std::vector{-3, 0, 0, 0, 0, 0, 0, 0, 0, -6, 0, 0});
}
