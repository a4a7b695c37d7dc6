#include <catch2/catch_template_test_macros.hpp>
#include <cuda/std/complex>
#include <lanework/transform.cuh>
#include <support/layout.cuh>
#include <support/ordeal.cuh>

namespace {

using complex = cuda::std::complex<float>;

struct split_mixed {
  __device__ auto operator()(std::uint8_t a, double b, std::int64_t position) const {
    return cuda::std::tuple(a + position, b < 0, a);
  }
};

struct count_calls {
  unsigned* calls;

  __device__ int operator()(int x) const {
    atomicAdd(calls, 1);
    return ~x;
  }
};

struct point {
  float x, y;

  __device__ friend point operator*(float s, point p) { return {s * p.x, s * p.y}; }
  __device__ friend point operator+(point a, point b) { return {a.x + b.x, a.y + b.y}; }
};

void affine_by_lambda(const lw::buffer<float>& a, const lw::buffer<float>& b,
                      lw::buffer<float>& c) {
  lw::transform(lw::zip(a, b), c, [] __device__(float x, float y) { return 2 * x + y; });
}

}  // namespace

TEMPLATE_TEST_CASE("add", "", std::int8_t, std::uint16_t, std::uint64_t, __half, __nv_bfloat16,
                   float, cuda::std::complex<double>, test::record<3>, test::record<40>) {
  test::ordeal(
      [](test::trial& t) {
        const auto a = t.input<TestType>(t.size());
        const auto b = t.input<TestType>(t.size());
        const auto c = t.output<TestType>(t.size());
        t.run([&](cudaStream_t stream) { lw::add(a.span(), b.span(), c.span(), stream); },
              [&] {
                test::require_equal(c.host(), test::tabulate(t.size(), [&](std::size_t i) {
                                      return static_cast<TestType>(a.host()[i] + b.host()[i]);
                                    }));
              });
      },
      sizeof(TestType) > 16 ? 10'000 : 100'000);
}

TEST_CASE("transform takes and gives any number of mixed arrays") {
  test::ordeal(
      [](test::trial& t) {
        const std::size_t n = t.size();
        const auto a = t.input<std::uint8_t>(n);
        const auto b = t.input<double>(n);
        const auto sum = t.output<int>(n);
        const auto negative = t.output<bool>(n);
        t.run(
            [&](cudaStream_t stream) {
              lw::transform<lw::tiling{.threads = 96, .items = 6}>(
                  lw::zip(a.span(), b.span(), lw::iota(-5, static_cast<std::int64_t>(n) - 5)),
                  lw::zip(sum.span(), negative.span(), lw::discard<int>()), split_mixed{}, stream);
            },
            [&] {
              for (std::size_t i = 0; i < n; ++i) {
                if (sum.host()[i] != a.host()[i] + static_cast<int>(i) - 5) FAIL("sum " << i);
                if (negative.host()[i] != (b.host()[i] < 0)) FAIL("sign " << i);
              }
            });
      },
      200'000);
}

TEST_CASE("transform works in place, up to a count on the device, calling once per item") {
  test::ordeal(
      [](test::trial& t) {
        const auto n = static_cast<int>(t.size());
        const auto x = t.input_output<int>(n);
        const auto count = t.input<int>(1, test::whole_numbers{-2 - n / 8, n + n / 8 + 2});
        const auto calls = t.input_output<unsigned>(1, test::whole_numbers{0, 0});
        t.run(
            [&](cudaStream_t stream) {
              lw::transform(lw::take(x.span(), count.data()), x.span(), count_calls{calls.data()},
                            stream);
            },
            [&] {
              const std::size_t taken = std::clamp(count.host()[0], 0, n);
              REQUIRE(calls.host()[0] == taken);
              test::require_equal(x.host(), test::tabulate(n, [&](std::size_t i) {
                                    return i < taken ? ~x.before()[i] : x.before()[i];
                                  }));
            });
      },
      100'000);
}

TEST_CASE("axpy takes alpha from the host or the device") {
  test::ordeal(
      [](test::trial& t) {
        const test::whole_numbers small{-100, 100};  // so that every product is exact
        const auto alpha = t.input<float>(1, small);
        const auto x = t.input<__half>(t.size(), small);
        const auto y = t.input_output<float>(t.size(), small);
        const auto z = t.output<complex>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::axpy(alpha.span(), x.span(), y.span(), stream);
              lw::fill(z.span(), complex(1, 2), stream);
              lw::axpy(complex(0, 1), z.span(), z.span(), stream);
            },
            [&] {
              test::require_close(y.host(), test::tabulate(t.size(), [&](std::size_t i) {
                                    return test::bounded{
                                        alpha.host()[0] * test::exact(x.host()[i]) + y.before()[i],
                                        0};
                                  }));
              test::require_equal(z.host(), std::vector(t.size(), complex(-1, 3)));
            });
      },
      100'000);
}

TEST_CASE("axpy scales every member of a struct") {
  test::require_gpu();
  lw::buffer points(std::vector<point>{{1, 2}});
  lw::axpy(2.F, points, points);
  test::require_equal(points.to_host(), {{3, 6}});
}

TEST_CASE("strided operands broadcast to the output") {
  test::trials(90, [](test::trial& t) {
    const auto to = test::layout3::draw(test::layout3::draw_extents(60'000, t.rng()), t.rng());
    test::index3 extent = to.extent;
    for (std::size_t& each : extent) each = t.rng().below(3) == 0 ? 1 : each;
    const auto from = test::layout3::draw(extent, t.rng());
    const auto x = t.input<unsigned>(from.span);
    const auto bias = t.input<std::uint16_t>(to.extent[2]);
    const auto y = t.input_output<unsigned>(to.span);
    t.run(
        [&](cudaStream_t stream) {
          lw::add(from.over(x.data()), bias.span(), to.over(y.data()), stream);
        },
        [&] {
          std::vector wanted(y.before().begin(), y.before().end());
          to.for_each([&](test::index3 at) {
            wanted[to.offset(at)] = x.host()[from.offset(at)] + bias.host()[at[2]];
          });
          test::require_equal(y.host(), wanted);
        });
  });
}

TEST_CASE("a matrix may be updated in place or from a disjoint block, but not from its transpose") {
  test::require_gpu();
  lw::buffer a(std::vector{1, 2, 3, 4});
  const auto m = lw::matrix(a, 2, 2);
  test::require_error("output overlaps input 1", [&] { lw::add(m, lw::transposed(m), m); });
  CHECK(a.to_host() == std::vector{1, 2, 3, 4});
  lw::add(m, m, m);
  const auto left = lw::matrix(a.data(), 2, 1, 2);
  lw::add(left, left, lw::matrix(a.data() + 1, 2, 1, 2));
  CHECK(a.to_host() == std::vector{2, 4, 6, 12});
}

TEST_CASE("a device lambda needs no return type, and add widens to its output") {
  test::require_gpu();
  const lw::buffer a(std::vector<float>{1, 2});
  lw::buffer<float> c(2);
  affine_by_lambda(a, a, c);
  CHECK(c.to_host() == std::vector<float>{3, 6});
  const lw::buffer bytes(std::vector<std::uint8_t>{200, 255});
  lw::add(bytes, bytes, c);
  CHECK(c.to_host() == std::vector<float>{400, 510});
}

TEST_CASE("copy reaches item 2^32") {
  const std::size_t n = (std::size_t{1} << 32) + 1;
  test::require_large_gpu(n);
  lw::buffer<std::uint8_t> x(n);
  lw::fill(x, 0);
  lw::copy(lw::iota(7, 7 + static_cast<std::int64_t>(n)), x);
  lw::buffer<std::uint8_t> end(3);
  lw::copy(x.span(n - 3), end);
  CHECK(end.to_host() == std::vector<std::uint8_t>{5, 6, 7});
}

TEST_CASE("bad elementwise arguments are named") {
  const auto floats = [](std::size_t first, std::size_t size) {
    return cuda::std::span(test::address<float>(first), size);
  };
  const cuda::std::span<float> null(static_cast<float*>(nullptr), 10);
  test::require_error("add: input 1 has 9 items but output has 10 items",
                      [&] { lw::add(floats(0, 10), floats(20, 9), floats(40, 10)); });
  test::require_error("input 0 has 1 item but",
                      [&] { lw::add(floats(0, 1), floats(20, 10), floats(40, 10)); });
  test::require_error("add: output overlaps input 0 without being the same items",
                      [&] { lw::add(floats(0, 10), floats(20, 10), floats(1, 10)); });
  test::require_error("add: input 1 is null",
                      [&] { lw::add(floats(0, 10), null, floats(40, 10)); });
  test::require_error("overflows", [&] { lw::fill(floats(0, SIZE_MAX / 8), 0.F); });
  test::require_error("the scalar has 2 items but must have 1",
                      [&] { lw::fill(floats(0, 10), floats(20, 2)); });
  test::require_error("output overlaps the scalar", [&] { lw::fill(floats(0, 10), floats(3, 1)); });
  const auto matrix = [](std::size_t first, int rows, int columns) {
    return lw::matrix(test::address<int>(first), rows, columns);
  };
  test::require_error("input 0 has shape 3 x 4 but output has shape 4 x 3",
                      [&] { lw::add(matrix(0, 3, 4), matrix(20, 4, 3), matrix(40, 4, 3)); });
  test::require_error("output has shape 1 x 3 but the result has shape 4 x 3",
                      [&] { lw::add(matrix(0, 4, 3), matrix(20, 4, 3), matrix(40, 1, 3)); });
  const auto big = matrix(0, 1024, 1024);
  test::require_error("overlaps input 1", [&] { lw::add(big, lw::transposed(big), big); });
  test::require_error("overlaps input 1", [&] { lw::add(big, matrix(0, 1, 1024), big); });
  CHECK_NOTHROW(lw::add(null.first(0), null.first(0), null.first(0)));
  CHECK_NOTHROW(lw::add(matrix(0, 0, 3), matrix(0, 1, 3), matrix(0, 0, 3)));
}

TEST_CASE("elementwise geometry covers the items after the head") {
  using lw::detail::elementwise_geometry;
  const lw::tiling tile{.threads = 128, .items = 8};
  CHECK(elementwise_geometry(0, 0, tile).blocks == 0);
  CHECK(elementwise_geometry(5, 31, tile).blocks == 1);
  CHECK(elementwise_geometry(1024 + 31, 31, tile).blocks == 1);
  CHECK(elementwise_geometry(1025, lw::detail::no_packs, tile).blocks == 2);
  test::require_error("blocks; the limit is 2147483647", [] {
    lw::fill(cuda::std::span(test::address<float>(), std::size_t{1} << 50), 0.F);
  });
}
