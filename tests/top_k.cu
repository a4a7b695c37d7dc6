#include <catch2/catch_template_test_macros.hpp>
#include <lanework/top_k.cuh>
#include <support/ordeal.cuh>
#include <support/ordering.cuh>

namespace {

using cuda::std::span;

/// Requires the ranks from `first` on, of `count` keys that lie `stride` apart.
template <class T, class Index>
void require_ranks(std::span<const T> keys, std::size_t count, std::size_t stride, bool largest,
                   std::size_t first, const std::vector<T>& values,
                   const std::vector<Index>& indices) {
  const auto order = test::stable_order(keys, largest, 0, count, stride);
  test::require_equal(indices, test::tabulate(indices.size(), [&](std::size_t i) {
                        return static_cast<Index>(order[first + i]);
                      }));
  test::require_equal(values, test::tabulate(values.size(), [&](std::size_t i) {
                        return keys[order[first + i] * stride];
                      }));
}

template <class T>
std::vector<T> slice(const test::array<T>& x, std::size_t first, std::size_t count,
                     std::size_t stride = 1) {
  return test::tabulate(count, [&](std::size_t i) { return x.host()[first + i * stride]; });
}

/// top_k and kth_element of a whole array.
template <class T>
void check_whole(test::trial& t, std::size_t size, std::size_t k) {
  const bool largest = t.rng().below(2) == 0;
  INFO("k is " << k << " of " << size);
  const auto x = t.input<T>(size, test::awkward_keys{});
  const auto values = t.output<T>(k + 1);
  const auto indices = t.output<int>(k + 1);
  t.run(
      [&](cudaStream_t stream) {
        // The first kernel starts early, but must wait for other kinds of work too.
        test::cuda(cudaMemsetAsync(indices.data(), 0, k * sizeof(int), stream));
        lw::top_k(x.span(), lw::zip(values.span().first(k), indices.span().first(k)),
                  {.largest = largest}, stream);
        if (k == 0) return;
        lw::kth_element(x.span(), lw::zip(values.span().last(1), indices.span().last(1)), k - 1,
                        {.descending = largest}, stream);
      },
      [&] {
        require_ranks(x.host(), size, 1, largest, 0, slice(values, 0, k), slice(indices, 0, k));
        if (k == 0) return;
        test::require_equal(slice(values, k, 1), slice(values, k - 1, 1));
        REQUIRE(indices.host()[k] == indices.host()[k - 1]);
      });
}

/// Rises to 100 at position 2^32 + 5.
struct far_peak {
  __device__ std::int8_t operator()(std::int64_t i) const {
    const std::int64_t distance = cuda::std::abs(i - (std::int64_t{1} << 32) - 5);
    return static_cast<std::int8_t>(distance < 100 ? 100 - distance : -3);
  }
};

}  // namespace

TEMPLATE_TEST_CASE("any k of any distribution", "", float, double) {
  test::ordeal(
      [](test::trial& t) {
        check_whole<TestType>(t, t.size(), std::min(t.size(), t.rng().extent(2 * t.size() + 1)));
      },
      200'000);
}

TEMPLATE_TEST_CASE("each way of selecting meets each distribution", "", float, double) {
  // No tree, one level, two levels, a list too long to rank by counting, and radix selection.
  constexpr std::size_t shapes[][2] = {{3000, 40},    {40'000, 20},   {540'000, 9},
                                       {90'001, 300}, {70'000, 5000}, {20'000, 1500}};
  test::trials(36, [&](test::trial& t) {
    const auto [size, k] = shapes[t.size() % std::size(shapes)];
    check_whole<TestType>(t, size, k);
  });
}

TEST_CASE("rows and columns of a pitched matrix") {
  constexpr std::size_t shapes[][3] = {{3, 20'000, 30}, {300, 257, 8},   {2, 70'001, 4000},
                                       {70'000, 3, 2},  {140, 5001, 5},  {5, 1, 1},
                                       {0, 9, 4},       {2, 600'000, 3}, {3, 5000, 5000}};
  test::trials(18, [&](test::trial& t) {
    const auto* const shape = shapes[t.size() % std::size(shapes)];
    const std::size_t lines = test::small_run() ? std::min<std::size_t>(shape[0], 140) : shape[0];
    const std::size_t length = shape[1];
    const std::size_t k = shape[2];
    const std::size_t rank = t.rng().below(length);
    const bool by_rows = t.size() < std::size(shapes);
    const std::size_t pitch = (by_rows ? length : lines) + 4 * t.rng().below(2);
    const auto x = t.input<__half>((by_rows ? lines : length) * pitch, test::awkward_keys{});
    const auto values = t.output<__half>(lines * k);
    const auto indices = t.output<std::int64_t>(lines * k);
    const auto kth = t.output<__half>(lines);
    const auto kth_indices = t.output<std::int64_t>(lines);
    const auto lined = [&](const auto& array, std::size_t extent) {
      return by_rows ? lw::matrix(array.span(), lines, extent)
                     : lw::matrix(array.span(), extent, lines);
    };
    t.run(
        [&](cudaStream_t stream) {
          const auto in = by_rows ? lw::matrix(x.span(), lines, length, pitch)
                                  : lw::matrix(x.span(), length, lines, pitch);
          const int axis = by_rows ? -1 : 0;
          lw::top_k(in, lw::zip(lined(values, k), lined(indices, k)), {.axis = axis}, stream);
          lw::kth_element(in, lw::zip(lined(kth, 1), lined(kth_indices, 1)), rank, {.axis = axis},
                          stream);
        },
        [&] {
          for (std::size_t i = 0; i < lines; i += 1 + lines / 200) {
            const auto keys = x.host().subspan(by_rows ? i * pitch : i);
            const std::size_t first = by_rows ? i * k : i;
            const std::size_t step = by_rows ? 1 : lines;
            const std::size_t stride = by_rows ? 1 : pitch;
            require_ranks(keys, length, stride, true, 0, slice(values, first, k, step),
                          slice(indices, first, k, step));
            require_ranks(keys, length, stride, false, rank, slice(kth, i, 1),
                          slice(kth_indices, i, 1));
          }
        });
  });
}

TEST_CASE("a take that is shorter than k leaves the rest of the output") {
  constexpr std::size_t shapes[][3] = {{50'000, 20, 25},  {50'000, 20, 50'000},
                                       {900, 100, 1},     {70'000, 5000, 6000},
                                       {70'000, 5000, 1}, {600'000, 9, 20'000}};
  test::trials(12, [&](test::trial& t) {
    const auto* const shape = shapes[t.size() % std::size(shapes)];
    const auto x = t.input<std::int8_t>(shape[0], test::awkward_keys{});
    const auto count = t.input<int>(1, test::whole_numbers{0, static_cast<std::int64_t>(shape[2])});
    const auto top = t.input_output<std::int8_t>(shape[1]);
    t.run(
        [&](cudaStream_t stream) {
          lw::top_k(lw::take(x.span(), count.span()), top.span(), stream);
        },
        [&] {
          const auto order = test::stable_order(x.host(), true, 0, count.host()[0]);
          test::require_equal(top.host(), test::tabulate(top.size(), [&](std::size_t i) {
                                return i < order.size() ? x.host()[order[i]] : top.before()[i];
                              }));
        });
  });
}

TEST_CASE("ties go to the lower index, and NaN is the largest") {
  test::require_gpu();
  const auto indices_of = [](const std::vector<float>& items, std::size_t k, bool largest) {
    lw::buffer<float> values(k);
    lw::buffer<int> indices(k);
    lw::buffer x(items);
    lw::top_k(x, lw::zip(values, indices), {.largest = largest});
    return indices.to_host();
  };
  REQUIRE(indices_of({4, 9, 9, 1, 9}, 1, true) == std::vector{1});
  REQUIRE(indices_of({4, 9, 9, 1, 9}, 2, true) == std::vector{1, 2});
  REQUIRE(indices_of({4, 9, 9, 1, 9}, 3, true) == std::vector{1, 2, 4});
  REQUIRE(indices_of({2, -NAN, 0, -0.F, NAN, -1}, 6, false) == std::vector{5, 2, 3, 0, 1, 4});
  REQUIRE(indices_of({INFINITY, -NAN, -INFINITY, NAN}, 4, true) == std::vector{1, 3, 0, 2});
}

TEST_CASE("generated items, up to 2^32 and past it") {
  test::require_large_gpu();
  constexpr std::int64_t edge = std::int64_t{1} << 32;
  lw::buffer<std::int64_t> indices(3);
  const auto out = lw::zip(lw::discard<std::int8_t>(), indices);
  lw::top_k(lw::map(lw::iota(edge), far_peak{}), out);
  REQUIRE(indices.to_host() == std::vector{edge - 1, edge - 2, edge - 3});
  lw::top_k(lw::map(lw::iota(edge + 1000), far_peak{}), out);
  REQUIRE(indices.to_host() == std::vector{edge + 5, edge + 4, edge + 6});
}

TEMPLATE_TEST_CASE("codes are in the order of their items, and decode to them", "", bool,
                   std::int8_t, std::uint16_t, int, std::int64_t, std::uint64_t, __half,
                   __nv_bfloat16, float, double) {
  test::random rng(1);
  std::array<TestType, 600> keys{};
  for (std::size_t first = 0; first < keys.size(); first += 12) {
    test::awkward_keys{}(std::span(keys).subspan(first, 12), rng);
  }
  const lw::detail::key_order<TestType> up(false);
  const lw::detail::key_order<TestType> down(true);
  int wrong = 0;
  for (const TestType a : keys) {
    const long double x = test::exact(a);
    wrong += test::close(test::exact(down.decode(down(a))), x, 0) ? 0 : 1;
    for (const TestType b : keys) {
      const bool less = x < test::exact(b) || (std::isnan(test::exact(b)) && !std::isnan(x));
      wrong += (up(a) < up(b)) == less && (down(b) < down(a)) == less ? 0 : 1;
    }
  }
  REQUIRE(wrong == 0);
}

TEST_CASE("a descent fits in 64 KB, with room for more than k keys") {
  for (const std::size_t key_bytes : {8, 16}) {
    for (std::size_t k = 1; k < 10'000; k += 1 + k / 20) {
      const auto plan = lw::detail::plan_descent(1, 1 << 26, {k, false}, key_bytes, 132);
      REQUIRE((plan.has_value() || k > 1500));
      REQUIRE((!plan || (plan->limit > k && plan->grid.shared_bytes <= 60 << 10)));
    }
  }
}

TEST_CASE("bad arguments to top_k and kth_element are named") {
  const span x{test::address<float>(), 10};
  const auto out = [](std::size_t k, std::size_t at = 100) {
    return lw::zip(span{test::address<float>(at), k}, span{test::address<int>(), k});
  };
  test::require_error("top_k: k is 11", [&] { lw::top_k(x, out(11)); });
  test::require_error("kth_element: k is 10", [&] { lw::kth_element(x, out(1), 10); });
  test::require_error("output has 2 items", [&] { lw::kth_element(x, out(2), 3); });
  test::require_error("output 0 overlaps input", [&] { lw::top_k(x, out(3, 9)); });
  test::require_error("axis 1", [&] { lw::top_k(x, out(3), {.axis = 1}); });
  test::require_error("input is null",
                      [&] { lw::top_k(span<float>{static_cast<float*>(nullptr), 5}, out(3)); });
  test::require_error("32-bit indices cannot hold", [&] {
    lw::top_k(span{test::address<float>(200), std::size_t{1} << 32}, out(3));
  });
  test::require_error("but the result has shape 4 x 2", [&] {
    lw::top_k(lw::matrix(test::address<__half>(), 4, 8, 8),
              lw::zip(lw::matrix(test::address<__half>(100), 3, 2),
                      lw::matrix(test::address<std::int64_t>(), 3, 2)),
              {.axis = 1});
  });
  REQUIRE_NOTHROW(lw::top_k(x, out(0)));
}
