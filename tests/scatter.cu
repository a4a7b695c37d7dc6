#include <catch2/catch_template_test_macros.hpp>
#include <cuda/std/complex>
#include <lanework/scatter.cuh>
#include <numeric>
#include <support/ordeal.cuh>

namespace {

constexpr std::size_t largest = 100'000;

/// Indices of an array of `size`, and a few just outside it.
test::whole_numbers around(std::size_t size) { return {-2, static_cast<std::int64_t>(size) + 1}; }

bool inside(std::int64_t index, std::size_t size) {
  return index >= 0 && static_cast<std::size_t>(index) < size;
}

/// Checks a scatter that applies `update(old, value)` in some order.
template <class T>
void check_scatter(const auto& scatter, const auto& update) {
  test::ordeal(
      [&](test::trial& t) {
        const std::size_t size = t.rng().extent(5000);
        const auto values = t.input<T>(t.size());
        const auto indices = t.input<int>(t.size(), around(size));
        const auto output = t.input_output<T>(size);
        t.run(
            [&](cudaStream_t stream) {
              scatter(values.span(), indices.span(), output.span(), stream);
            },
            [&] {
              std::vector wanted(output.before().begin(), output.before().end());
              for (std::size_t i = 0; i < t.size(); ++i) {
                const int to = indices.host()[i];
                if (inside(to, size))
                  wanted[to] = static_cast<T>(update(wanted[to], values.host()[i]));
              }
              test::require_equal(output.host(), wanted);
            });
      },
      largest);
}

}  // namespace

TEST_CASE("gather gives zero for an index out of range") {
  test::ordeal(
      [](test::trial& t) {
        const auto source = t.input<test::affine>(t.rng().below(3000));
        const auto indices = t.input<std::int16_t>(t.size(), around(source.size()));
        const auto output = t.output<test::affine>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::gather(source.span(), indices.span(), output.span(), stream);
            },
            [&] {
              test::require_equal(output.host(), test::tabulate(t.size(), [&](std::size_t i) {
                                    const int from = indices.host()[i];
                                    return inside(from, source.size()) ? source.host()[from]
                                                                       : test::affine{};
                                  }));
            });
      },
      largest);
}

TEST_CASE("scatter inverts a permutation and skips what is out of range") {
  test::ordeal(
      [](test::trial& t) {
        const auto shuffled = [](std::span<std::int64_t> items, test::random& rng) {
          std::iota(items.begin(), items.end(), -2);
          for (std::size_t i = 1; i < items.size(); ++i)
            std::swap(items[i], items[rng.below(i + 1)]);
        };
        const auto indices = t.input<std::int64_t>(t.size() + 4, shuffled);
        const auto output = t.output<int>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::scatter(lw::iota(indices.size()), indices.span(), output.span(), stream);
            },
            [&] {
              for (std::int64_t i = 0; i < std::ssize(output.host()); ++i) {
                if (indices.host()[output.host()[i]] != i) FAIL("item " << i);
              }
            });
      },
      largest);
}

TEMPLATE_TEST_CASE("scatter_add of integers", "", std::int8_t, std::uint64_t) {
  check_scatter<TestType>([](auto... arguments) { lw::scatter_add(arguments...); }, std::plus{});
}

TEMPLATE_TEST_CASE("scatter_min and scatter_max", "", std::uint16_t, unsigned, std::int64_t, __half,
                   double) {
  check_scatter<TestType>([](auto... arguments) { lw::scatter_min(arguments...); },
                          [](TestType a, TestType b) { return b < a ? b : a; });
  check_scatter<TestType>([](auto... arguments) { lw::scatter_max(arguments...); },
                          [](TestType a, TestType b) { return a < b ? b : a; });
}

TEMPLATE_TEST_CASE("scatter_add of floats, by atomics and repeatably", "", __half, float, double) {
  using wide = std::conditional_t<std::is_same_v<TestType, double>, double, float>;
  for (const bool repeatable : {false, true}) {
    test::ordeal(
        [&](test::trial& t) {
          const std::size_t size = t.rng().extent(5000);
          const auto values = t.input<TestType>(t.size());
          const auto indices = t.input<int>(t.size(), around(size));
          const auto output = t.input_output<TestType>(size);
          const auto verify = [&] {
            auto wanted = test::tabulate(size, [&](std::size_t i) {
              return test::bounded{test::exact(output.before()[i]), 1};
            });
            for (std::size_t i = 0; i < t.size(); ++i) {
              if (!inside(indices.host()[i], size)) continue;
              wanted[indices.host()[i]].value += test::exact(values.host()[i]);
              wanted[indices.host()[i]].bound += 1;
            }
            // Each of k terms is at most 1, and each atomic rounds a sum of at most k. The exact
            // path rounds in double three times. Then comes the output's own rounding, or its
            // underflow.
            for (auto& [value, bound] : wanted) {
              bound *= repeatable ? 3 * test::roundoff<double> : bound * test::roundoff<wide>;
              bound += test::roundoff<TestType> * (std::abs(value) + bound + 0x1p-14);
            }
            test::require_close(output.host(), wanted);
          };
          t.run(
              [&](cudaStream_t stream) {
                lw::scatter_add(values.span(), indices.span(), output.span(),
                                {.repeatable = repeatable}, stream);
              },
              verify, repeatable ? test::repeats::bit_for_bit : test::repeats::roughly);
        },
        largest);
  }
}

TEST_CASE("scatters carry NaN, infinities and extreme magnitudes") {
  test::require_gpu();
  const double inf = HUGE_VAL;
  const lw::buffer values(
      std::vector<double>{inf, 1, inf, -inf, NAN, 2, 1e300, 1e-20, -1e300, 5e-324, 5e-324, -inf});
  const lw::buffer indices(std::vector{0, 0, 1, 1, 2, 2, 3, 6, 3, 4, 4, 5});
  const auto run = [&](const auto& scatter) {
    lw::buffer output(std::vector<double>(7, 0.0));
    scatter(output);
    return output.to_host();
  };
  const auto exactly = [](const std::vector<double>& x) {
    return test::tabulate(x.size(), [&](std::size_t i) { return test::bounded{x[i], 0}; });
  };
  test::require_close(
      run([&](auto& out) { lw::scatter_add(values, indices, out, {.repeatable = true}); }),
      exactly({inf, NAN, NAN, 0, 1e-323, -inf, 1e-20}));
  test::require_close(run([&](auto& out) { lw::scatter_max(values, indices, out); }),
                      exactly({inf, inf, NAN, 1e300, 5e-324, 0, 1e-20}));
}

TEST_CASE("scatter_add adds both parts of complex numbers") {
  test::require_gpu();
  using complex = cuda::std::complex<float>;
  const lw::buffer values(std::vector<complex>{{1, 2}, {3, 4}, {5, 6}});
  const lw::buffer indices(std::vector{1, 0, 1});
  lw::buffer output(std::vector<complex>(2));
  lw::scatter_add(values, indices, output);
  lw::scatter_add(values, indices, output, {.repeatable = true});
  test::require_equal(output.to_host(), {{6, 8}, {12, 16}});
}

TEST_CASE("bad gather and scatter arguments are named") {
  const auto ints = [](std::size_t first, std::size_t size) {
    return cuda::std::span(test::address<int>(first), size);
  };
  test::require_error("gather: output overlaps source",
                      [&] { lw::gather(ints(0, 10), ints(20, 10), ints(0, 10)); });
  test::require_error("input 1 has 9 items but input 0 has 10",
                      [&] { lw::scatter(ints(0, 10), ints(20, 9), ints(40, 5)); });
  test::require_error("scatter: output overlaps input 0",
                      [&] { lw::scatter(ints(0, 10), ints(20, 10), ints(0, 10)); });
  const cuda::std::span<std::int8_t> null(static_cast<std::int8_t*>(nullptr), 10);
  const cuda::std::span bytes(test::address<std::int8_t>(), 10);
  test::require_error("scatter_add: output is null",
                      [&] { lw::scatter_add(bytes, ints(20, 10), null); });
}
