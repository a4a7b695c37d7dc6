#include <catch2/catch_template_test_macros.hpp>
#include <cuda/std/complex>
#include <lanework/scan.cuh>
#include <lanework/transform.cuh>
#include <numeric>
#include <support/layout.cuh>
#include <support/ordeal.cuh>

namespace {

using test::join_ranges;
using test::range;
using test::unit_range;

/// y = a * y + b, step by step, modulo 2^32.
struct recurrence {
  using step = cuda::std::tuple<unsigned, unsigned>;

  __device__ step operator()(step first, step then) const {
    const auto [a, b] = then;
    return {a * cuda::std::get<0>(first), a * cuda::std::get<1>(first) + b};
  }
};

struct thirds {
  __device__ std::uint8_t operator()(std::int64_t i) const { return i % 3 == 0 ? 1 : 0; }
};

}  // namespace

TEMPLATE_TEST_CASE("inclusive sums of integers and structs, forwards and in reverse", "",
                   std::int8_t, std::uint16_t, unsigned, std::uint64_t, test::record<3>,
                   test::record<40>) {
  test::ordeal(
      [](test::trial& t) {
        // A tiling makes even a small input take the path through shared memory.
        constexpr lw::tiling staged{.threads = sizeof(TestType) > 64 ? 128 : 256};
        const auto x = t.input<TestType>(t.size());
        const auto forwards = t.output<TestType>(t.size());
        const auto backwards = t.output<TestType>(t.size());
        const auto staged_forwards = t.output<TestType>(t.size());
        const auto staged_backwards = t.output<TestType>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::inclusive_sum(x.span(), forwards.span(), stream);
              lw::inclusive_sum(x.span(), backwards.span(), {.reverse = true}, stream);
              lw::inclusive_sum<staged>(x.span(), staged_forwards.span(), stream);
              lw::inclusive_sum<staged>(x.span(), staged_backwards.span(), {.reverse = true},
                                        stream);
            },
            [&] {
              std::vector wanted(x.host().begin(), x.host().end());
              std::partial_sum(x.host().begin(), x.host().end(), wanted.begin());
              test::require_equal(forwards.host(), wanted);
              test::require_equal(staged_forwards.host(), wanted);
              std::partial_sum(x.host().rbegin(), x.host().rend(), wanted.rbegin());
              test::require_equal(backwards.host(), wanted);
              test::require_equal(staged_backwards.host(), wanted);
            });
      },
      4'000'000 / sizeof(TestType));
}

TEMPLATE_TEST_CASE("exclusive sums of floats, in place", "", __half, __nv_bfloat16, float, double) {
  using wide = std::conditional_t<std::is_same_v<TestType, double>, double, float>;
  test::ordeal(
      [](test::trial& t) {
        const auto x = t.input_output<TestType>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              if (t.size() % 2 == 0) return lw::exclusive_sum(x.span(), x.span(), stream);
              lw::exclusive_sum<lw::tiling{.threads = 256}>(x.span(), x.span(), stream);
            },
            [&] {
              // An item passes through a thread's run of at most 24, and trees of 8 and 3 x 6
              // levels.
              long double sum = 0;
              long double error = 0;
              test::require_close(
                  x.host(), test::tabulate(t.size(), [&](std::size_t i) {
                    const test::bounded wanted{
                        sum, error + test::roundoff<TestType> * (std::abs(sum) + error + 0x1p-14)};
                    sum += test::exact(x.before()[i]);
                    error += 50 * test::roundoff<wide> * std::abs(test::exact(x.before()[i]));
                    return wanted;
                  }));
            });
      },
      300'000);
}

TEST_CASE("an affine recurrence over zipped arrays") {
  test::ordeal(
      [](test::trial& t) {
        const auto a =
            t.input<unsigned>(t.size(), [](std::span<unsigned> items, test::random& rng) {
              for (unsigned& item : items) item = test::draw<unsigned>(rng) | 1;
            });
        const auto b = t.input<unsigned>(t.size());
        const auto y = t.output<unsigned>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::inclusive_scan(lw::zip(a.span(), b.span()),
                                 lw::zip(lw::discard<unsigned>(), y.span()), recurrence{}, stream);
            },
            [&] {
              unsigned state = 0;
              test::require_equal(y.host(), test::tabulate(t.size(), [&](std::size_t i) {
                                    return state = a.host()[i] * state + b.host()[i];
                                  }));
            });
      },
      500'000);
}

TEST_CASE("chunks chain through one device scalar, up to a count on the device") {
  test::ordeal(
      [](test::trial& t) {
        const std::size_t cut = t.rng().below(t.size() + 1);
        const auto x = t.input<test::affine>(t.size());
        const auto count = t.input<int>(1, test::whole_numbers{0, std::ssize(x.span())});
        const auto y = t.input_output<test::affine>(t.size());
        const auto carry = t.input_output<test::affine>(1);
        t.run(
            [&](cudaStream_t stream) {
              const lw::scan_options<test::affine> chained{.start = carry.span(),
                                                           .total = carry.span()};
              lw::exclusive_scan(x.span().first(cut), y.span().first(cut), carry.data(),
                                 test::compose{}, {.total = carry.data()}, stream);
              lw::exclusive_scan(lw::take(x.span().subspan(cut), count.span()),
                                 y.span().subspan(cut), test::affine{1, 0}, test::compose{},
                                 chained, stream);
            },
            [&] {
              std::vector wanted(y.before().begin(), y.before().end());
              test::affine running = carry.before()[0];
              for (std::size_t i = 0; i < std::min(t.size(), cut + count.host()[0]); ++i) {
                wanted[i] = std::exchange(running, test::compose{}(running, x.host()[i]));
              }
              test::require_equal(y.host(), wanted);
              test::require_equal(carry.host(), {running});
            });
      },
      3'000'000);
}

TEST_CASE("an operator sees only real neighbours, through four levels of look-back") {
  test::ordeal(
      [](test::trial& t) {
        const auto y = t.output<range>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::inclusive_scan<lw::tiling{.threads = 32, .items = 2}>(
                  lw::map(lw::iota(t.size()), unit_range{}), y.span(), join_ranges{}, stream);
            },
            [&] {
              test::require_equal(y.host(), test::tabulate(t.size(), [](std::size_t i) {
                                    return range{1, static_cast<int>(i) + 2};
                                  }));
            });
      },
      2'200'000);
}

TEST_CASE("scans along any axis of any layout, or over all of it") {
  test::trials(120, [](test::trial& t) {
    const auto from = test::layout3::draw(test::layout3::draw_extents(100'000, t.rng()), t.rng());
    const auto to = test::layout3::draw(from.extent, t.rng());
    const std::size_t axis = t.rng().below(4);  // 3 for the whole array
    const bool reverse = t.rng().below(2) == 0;
    const bool exclusive = t.rng().below(2) == 0;
    const bool seeded = exclusive || t.rng().below(2) == 0;
    const test::affine seed = seeded ? test::affine{3, 5} : test::affine{1, 0};
    CAPTURE(from.extent, from.stride, to.stride, axis, reverse, exclusive, seeded);

    lw::scan_options<test::affine> options{.reverse = reverse};
    if (axis < 3) options.axis = static_cast<int>(axis);
    if (seeded && !exclusive) options.start = seed;
    const auto x = t.input<test::affine>(from.span);
    const auto y = t.input_output<test::affine>(to.span);
    t.run(
        [&](cudaStream_t stream) {
          if (exclusive)
            return lw::exclusive_scan(from.over(x.data()), to.over(y.data()), seed, test::compose{},
                                      options, stream);
          lw::inclusive_scan(from.over(x.data()), to.over(y.data()), test::compose{}, options,
                             stream);
        },
        [&] {
          std::vector wanted(y.before().begin(), y.before().end());
          std::vector running(from.span, seed);
          from.for_each([&](test::index3 at) {
            for (int k = 0; reverse && k < 3; ++k) at[k] = from.extent[k] - 1 - at[k];
            test::index3 line = axis == 3 ? test::index3{} : at;
            if (axis < 3) line[axis] = 0;
            test::affine& state = running[from.offset(line)];
            const test::affine before =
                std::exchange(state, test::compose{}(state, x.host()[from.offset(at)]));
            wanted[to.offset(at)] = exclusive ? before : state;
          });
          test::require_equal(y.host(), wanted);
        });
  });
}

TEST_CASE("columns of any width scan in place, whole or in parts") {
  test::trials(40, [](test::trial& t) {
    const std::size_t most = test::small_run() ? 20'000 : 600'000;
    const std::size_t columns = 1 + t.rng().extent(most / 30);
    const std::size_t rows = most / columns - t.rng().below(most / columns / 2);
    const bool reverse = t.size() % 2 == 1;
    CAPTURE(rows, columns);
    const auto x = t.input_output<test::affine>(rows * columns);
    t.run(
        [&](cudaStream_t stream) {
          const auto matrix = lw::matrix(x.span(), rows, columns);
          lw::inclusive_scan(matrix, matrix, test::compose{}, {.axis = 0, .reverse = reverse},
                             stream);
        },
        [&] {
          std::vector wanted(x.before().begin(), x.before().end());
          for (std::size_t i = columns; i < wanted.size(); ++i) {
            const std::size_t at = reverse ? wanted.size() - 1 - i : i;
            wanted[at] = test::compose{}(wanted[reverse ? at + columns : at - columns], wanted[at]);
          }
          test::require_equal(x.host(), wanted);
        });
  });
}

TEST_CASE("the accumulator is not the narrow input's or the initial value's") {
  test::require_gpu();
  const lw::buffer bytes(std::vector<std::uint8_t>(300, 1));
  lw::buffer<unsigned> counts(300);
  lw::inclusive_sum(bytes, counts);
  test::require_equal(counts.to_host(), test::tabulate(300, [](unsigned i) { return i + 1; }));

  lw::buffer wide(std::vector<std::int64_t>{5'000'000'000, 1, 1});
  lw::exclusive_scan(wide, wide, 0, cuda::std::plus{});
  CHECK(wide.to_host() == std::vector<std::int64_t>{0, 5'000'000'000, 5'000'000'001});

  lw::buffer z(std::vector<cuda::std::complex<float>>{{1, 2}, {3, 4}, {5, 6}, {7, 8}});
  lw::inclusive_sum(lw::matrix(z, 2, 2), lw::matrix(z, 2, 2), {.axis = -1});
  test::require_equal(z.to_host(), {{1, 2}, {4, 6}, {5, 6}, {12, 14}});
}

TEST_CASE("float sums repeat bit for bit while another stream is busy") {
  test::require_large_gpu();
  const lw::stream stream;
  const lw::stream other;
  const lw::buffer x(std::vector<float>(1'000'000, 0.1F), stream);
  lw::buffer<float> y(x.size(), stream);
  lw::buffer<float> noise(1 << 26, other);
  lw::fill(noise, 0.F, other);
  lw::inclusive_sum(x, y, stream);
  const std::vector<float> first = y.to_host();
  CHECK(test::close(first.back(), 1e6L * 0.1F, 64 * test::roundoff<float> * 1e5));
  for (int run = 0; run < 100; ++run) {
    lw::inclusive_sum(noise, noise, other);
    lw::inclusive_sum(x, y, stream);
    REQUIRE(std::ranges::equal(y.to_host(), first));
  }
}

TEST_CASE("a scan reaches item 2^32") {
  const std::size_t n = (std::size_t{1} << 32) + 1;
  test::require_large_gpu(4 * n);
  lw::buffer<unsigned> y(n);
  lw::inclusive_sum(lw::map(lw::iota(n), thirds{}), y);
  const std::vector<std::size_t> probes = {0, 12345, (1UL << 31) - 1, 1UL << 31, n - 2, n - 1};
  lw::buffer<unsigned> found(probes.size());
  lw::gather(y, lw::buffer(probes), found);
  test::require_equal(found.to_host(), test::tabulate(probes.size(), [&](std::size_t i) {
                        return static_cast<unsigned>(probes[i] / 3 + 1);
                      }));
}

TEST_CASE("a tiling past the device's shared memory is named and touches nothing") {
  test::require_gpu();
  lw::buffer x(std::vector{1, 2, 3});
  test::require_error("bytes of shared memory per block; the device has",
                      [&] { lw::inclusive_sum<lw::tiling{.threads = 1024, .items = 100}>(x, x); });
  CHECK(x.to_host() == std::vector{1, 2, 3});
}

TEST_CASE("bad scan arguments are named") {
  const auto ints = [](std::size_t first, std::size_t size) {
    return cuda::std::span(test::address<unsigned>(first), size);
  };
  test::require_error("output has 9 items but the result has 10",
                      [&] { lw::inclusive_sum(ints(0, 10), ints(20, 9)); });
  test::require_error("output overlaps input",
                      [&] { lw::inclusive_sum(ints(0, 10), ints(1, 10)); });
  test::require_error("output overlaps start", [&] {
    lw::inclusive_sum(ints(0, 10), ints(20, 10), {.start = ints(29, 1)});
  });
  test::require_error("total overlaps output", [&] {
    lw::inclusive_sum(ints(0, 10), ints(20, 10), {.total = ints(29, 1)});
  });
  test::require_error("axis 1 is out of range",
                      [&] { lw::inclusive_sum(ints(0, 10), ints(20, 10), {.axis = 1}); });
}

TEST_CASE("scan tiles fit each GPU, and scratch stays under 1%") {
  const lw::device_facts devices[] = {{75, 40, 1024, 64 << 10, 64 << 10, 4 << 20},
                                      {86, 84, 1536, 99 << 10, 100 << 10, 6 << 20},
                                      {90, 132, 2048, 227 << 10, 228 << 10, 50 << 20}};
  test::random rng(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const lw::device_facts& device = devices[trial % 3];
    const std::size_t size = rng.extent(std::size_t{1} << 36);
    const std::size_t bytes = 1 + rng.below(64);
    const auto plan = lw::detail::plan_scan(size, {.threads = 256}, bytes, bytes, 1024, device);
    CAPTURE(size, bytes, device.compute_capability);
    REQUIRE(plan.tiles == lw::detail::ceil_div(size, 256 * plan.items));
    REQUIRE(plan.items / lw::detail::pack_size(bytes) % 2 == 1);
    REQUIRE(256 * plan.items * bytes + 1024 <= device.shared_per_block);
    if (size >= 1 << 24)
      REQUIRE(lw::detail::look_back<double>::bytes(plan.tiles) * 100 < size * bytes);
  }
  const auto wide = lw::detail::plan_scan(1 << 24, {.threads = 128}, 256, 256, 3072, devices[2]);
  CHECK(lw::detail::look_back<test::record<64>>::bytes(wide.tiles) * 100 < std::size_t{256} << 24);
}
