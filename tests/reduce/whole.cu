#include <catch2/catch_template_test_macros.hpp>
#include <cuda/std/complex>
#include <lanework/reduce.cuh>
#include <numeric>
#include <support/ordeal.cuh>

namespace {

using test::join_ranges;
using test::range;
using test::unit_range;

/// No item of these tests passes through more additions than this: a thread's own batches, then the
/// trees over a batch, a block and the grid.
constexpr double depth = 48;

struct one {
  __device__ std::int64_t operator()(std::int64_t /*position*/) const { return 1; }
};

struct above {
  int level;
  __device__ bool operator()(int x) const { return x > level; }
};

float sum_of_squares_by_lambda(const lw::buffer<float>& x) {
  lw::buffer<float> total(1);
  lw::reduce(lw::map(x, [] __device__(float v) { return v * v; }), total, 0.F,
             lw::commutative{[] __device__(float a, float b) { return a + b; }});
  return total.value();
}

}  // namespace

TEMPLATE_TEST_CASE("sum of integers and structs", "", std::int8_t, std::uint16_t, std::uint64_t,
                   test::record<3>, test::record<40>) {
  test::ordeal(
      [](test::trial& t) {
        const auto x = t.input<TestType>(t.size());
        const auto total = t.output<TestType>(1);
        t.run([&](cudaStream_t stream) { lw::sum(x.span(), total.data(), stream); },
              [&] {
                test::require_equal(
                    total.host(), {std::accumulate(x.host().begin(), x.host().end(), TestType(0))});
              });
      },
      4'000'000 / sizeof(TestType));
}

TEMPLATE_TEST_CASE("sum and dot of floats", "", __half, __nv_bfloat16, float, double) {
  using wide = std::conditional_t<std::is_same_v<TestType, double>, double, float>;
  test::ordeal(
      [](test::trial& t) {
        const auto x = t.input<TestType>(t.size());
        const auto y = t.input<TestType>(t.size());
        const auto results = t.output<wide>(2);
        t.run(
            [&](cudaStream_t stream) {
              lw::sum(x.span(), results.data(), stream);
              lw::dot(x.span(), y.span(), results.data() + 1, stream);
            },
            [&] {
              std::vector<test::bounded> wanted(2);
              for (std::size_t i = 0; i < t.size(); ++i) {
                const long double terms[] = {test::exact(x.host()[i]),
                                             test::exact(x.host()[i]) * test::exact(y.host()[i])};
                for (int k = 0; k < 2; ++k) {
                  wanted[k].value += terms[k];
                  wanted[k].bound += depth * test::roundoff<wide> * std::abs(terms[k]);
                }
              }
              test::require_close(results.host(), wanted);
            });
      },
      500'000);
}

TEST_CASE("reduce keeps the order of an operator that does not commute") {
  test::ordeal([](test::trial& t) {
    const auto x = t.input<test::affine>(t.size());
    const auto count = t.input<std::size_t>(1, test::whole_numbers{0, 2 * std::ssize(x.span())});
    const auto total = t.input_output<test::affine>(1);
    t.run(
        [&](cudaStream_t stream) {
          lw::reduce(lw::take(x.span(), count.span()), total.span(), total.span(), test::compose{},
                     stream);
        },
        [&] {
          const auto taken = x.host().first(std::min(count.host()[0], t.size()));
          test::require_equal(total.host(), {std::accumulate(taken.begin(), taken.end(),
                                                             total.before()[0], test::compose{})});
        });
  });
}

TEST_CASE("an operator sees only real neighbours, under any tiling") {
  test::ordeal([](test::trial& t) {
    const auto joined = t.output<range>(2);
    const auto ranges = lw::map(lw::iota(t.size()), unit_range{});
    t.run(
        [&](cudaStream_t stream) {
          lw::reduce(ranges, joined.data(), range{0, 1}, join_ranges{}, stream);
          lw::reduce<lw::tiling{.threads = 96, .items = 3}>(ranges, joined.data() + 1, range{0, 1},
                                                            join_ranges{}, stream);
        },
        [&] {
          test::require_equal(joined.host(),
                              std::vector(2, range{0, static_cast<int>(t.size()) + 1}));
        });
  });
}

TEMPLATE_TEST_CASE("extremes and their first positions", "", std::int8_t, __half, double) {
  test::ordeal(
      [](test::trial& t) {
        if (t.size() == 0) return;
        const auto x = t.input<TestType>(t.size());
        const auto values = t.output<TestType>(3);
        const auto where = t.output<std::int64_t>(2);
        const auto value = [&](int k) { return values.span().subspan(k, 1); };
        t.run(
            [&](cudaStream_t stream) {
              lw::minmax(x.span(), lw::zip(value(0), value(1)), stream);
              lw::argmin(x.span(), where.data(), stream);
              lw::argmax(x.span(), lw::zip(value(2), where.span().last(1)), stream);
            },
            [&] {
              const auto least = std::ranges::min_element(x.host(), {}, test::exact<TestType>);
              const auto greatest = std::ranges::max_element(x.host(), {}, test::exact<TestType>);
              test::require_equal(values.host(), {*least, *greatest, *greatest});
              test::require_equal(where.host(),
                                  {least - x.host().begin(), greatest - x.host().begin()});
            });
      },
      500'000);
}

TEST_CASE("infinity is a value, NaN wins, and no items give the identity") {
  test::require_gpu();
  const auto check = [](const std::vector<float>& host, float least, float greatest, int position) {
    const lw::buffer x(host);
    lw::buffer<float> values(3);
    lw::buffer<int> index(1);
    lw::min(x, values.data());
    lw::max(x, values.data() + 1);
    lw::argmax(x, lw::zip(values.span(2), index));
    test::require_close(values.to_host(), {{least, 0}, {greatest, 0}, {greatest, 0}});
    CHECK(index.value() == position);
  };
  check({INFINITY, INFINITY, INFINITY}, INFINITY, INFINITY, 0);
  check({-INFINITY, -INFINITY}, -INFINITY, -INFINITY, 0);
  check({2, NAN, 7, NAN}, NAN, NAN, 1);
  check({}, INFINITY, -INFINITY, -1);
  std::vector<float> many(100'000, -INFINITY);
  check(many, -INFINITY, -INFINITY, 0);
  many[5] = 9;
  many[70'001] = many[70'002] = many[99'999] = NAN;
  check(many, NAN, NAN, 70'001);
}

TEST_CASE("count, any and all") {
  test::ordeal(
      [](test::trial& t) {
        const auto x = t.input<int>(t.size(), test::whole_numbers{0, 50'000});
        const auto count = t.output<std::size_t>(1);
        const auto flags = t.output<bool>(2);
        t.run(
            [&](cudaStream_t stream) {
              lw::count(lw::map(x.span(), above{20'000}), count.span(), stream);
              lw::any(lw::map(x.span(), above{49'999}), flags.data(), stream);
              lw::all(x.span(), flags.data() + 1, stream);
            },
            [&] {
              CHECK(std::cmp_equal(count.host()[0], std::ranges::count_if(x.host(), [](int v) {
                                     return v > 20'000;
                                   })));
              CHECK(flags.host()[0] == (std::ranges::count(x.host(), 50'000) > 0));
              CHECK(flags.host()[1] == (std::ranges::count(x.host(), 0) == 0));
            });
      },
      200'000);
}

TEST_CASE("variance survives a mean ten thousand times the deviation") {
  test::ordeal([](test::trial& t) {
    const double centre = 10'000;
    const auto x = t.input<float>(t.size(), [&](std::span<float> items, test::random& rng) {
      for (float& item : items) item = static_cast<float>(centre + rng.between(-2, 2));
    });
    const auto results = t.output<float>(3);
    t.run(
        [&](cudaStream_t stream) {
          lw::mean(x.span(), results.data(), stream);
          lw::mean_variance(x.span(), lw::zip(results.span().subspan(1, 1), results.span().last(1)),
                            {.ddof = 1}, stream);
        },
        [&] {
          const auto n = static_cast<long double>(t.size());
          const long double mean = std::accumulate(x.host().begin(), x.host().end(), 0.0L) / n;
          long double squares = 0;
          for (const float item : x.host()) squares += (item - mean) * (item - mean);
          // A mean that is off by e moves a squared distance of at most 4 by 8e. Summing squares
          // of the items themselves would be off by some 10^8 roundoffs, a hundred times more.
          const long double e = 16 * test::roundoff<float> * centre;
          test::require_close(results.host(),
                              {{mean, 3 * e}, {mean, e}, {n < 2 ? NAN : squares / (n - 1), 8 * e}});
        });
  });
}

TEST_CASE("complex numbers, integers and lambdas") {
  test::require_gpu();
  using complex = cuda::std::complex<float>;
  const lw::buffer z(std::vector<complex>{{1, 2}, {3, -2}});
  lw::buffer<complex> results(3);
  lw::buffer<float> variance(1);
  lw::sum(z, results.data());
  lw::dot(z, z, results.data() + 1);
  lw::mean_variance(z, lw::zip(results.span(2), variance));
  test::require_equal(results.to_host(), {{4, 0}, {2, -8}, {2, 0}});
  CHECK(variance.value() == 5);
  lw::variance(lw::buffer(std::vector{2'000'000'001, 2'000'000'003}), variance);
  CHECK(variance.value() == 1);
  CHECK(sum_of_squares_by_lambda(lw::buffer(std::vector<float>{3, 4})) == 25);
}

TEST_CASE("sizes around 2^31 and 2^32") {
  test::require_large_gpu();
  lw::buffer<std::int64_t> result(1);
  for (const std::int64_t n : {(1L << 31) - 1, 1L << 31, (1L << 32) - 2, (1L << 32) + 1}) {
    lw::sum(lw::map(lw::iota(n), one{}), result);
    CHECK(result.value() == n);
    lw::argmax(lw::iota(n), result);
    CHECK(result.value() == n - 1);
  }
}

TEST_CASE("bad reduction arguments are named") {
  const auto floats = [](std::size_t first, std::size_t size) {
    return cuda::std::span(test::address<float>(first), size);
  };
  test::require_error("sum: output has 2 items but the result has 1 item",
                      [&] { lw::sum(floats(0, 10), floats(20, 2)); });
  test::require_error("argmax: the 32-bit index cannot hold 4294967295",
                      [] { lw::argmax(lw::iota(1UL << 32), test::address<int>()); });
  test::require_error("sum: output overlaps input", [&] { lw::sum(floats(0, 10), floats(0, 1)); });
  test::require_error("sum: output is null",
                      [&] { lw::sum(floats(0, 10), static_cast<float*>(nullptr)); });
  test::require_error("dot: input 1 has 9 items but input 0 has 10",
                      [&] { lw::dot(floats(0, 10), floats(20, 9), floats(40, 1)); });
}
