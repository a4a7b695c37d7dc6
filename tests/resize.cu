#include <catch2/catch_template_test_macros.hpp>
#include <lanework/resize.cuh>
#include <limits>
#include <support/ordeal.cuh>

namespace {

using mode = lw::interpolation;

constexpr lw::resize_options all_options[] = {
    {}, {.align_corners = true}, {.antialias = true}, {mode::nearest}, {mode::nearest_exact}};

constexpr lw::tiling tall{.threads = 32, .items = 13};

struct tap {
  std::size_t source;
  long double weight;
};

/// The input pixels that make pixel i along one axis, with weights that add up to 1.
std::vector<tap> taps_of(std::size_t i, std::size_t from, std::size_t to,
                         const lw::resize_options& options) {
  if (options.mode != mode::bilinear) {  // PyTorch defines these by their rounding in float
    const float position = static_cast<float>(i) + (options.mode == mode::nearest ? 0.F : 0.5F);
    const float scale = static_cast<float>(from) / static_cast<float>(to);
    return {{std::min(static_cast<std::size_t>(position * scale), from - 1), 1}};
  }
  const long double scale = static_cast<long double>(from) / to;
  const long double reach = options.antialias ? std::max(scale, 1.L) : 1;
  const long double centre = options.align_corners ? i * (from - 1.L) / std::max(to - 1.L, 1.L)
                                                   : (i + 0.5L) * scale - 0.5L;
  std::vector<tap> taps;
  long double total = 0;
  for (auto j = static_cast<std::size_t>(std::max(centre - reach, 0.L));
       j < from && j < centre + reach; ++j) {
    taps.push_back({j, std::max(1 - std::abs(j - centre) / reach, 0.L)});
    total += taps.back().weight;
  }
  for (tap& each : taps) each.weight /= total;
  return taps;
}

using index4 = cuda::std::array<std::size_t, 4>;

/// Images shaped (batch, channels, height, width), planar or interleaved in memory.
struct images {
  index4 extent;
  index4 stride{};
  std::size_t span = 1;

  images(const index4& extents, bool interleaved, std::size_t padding) : extent(extents) {
    for (const int axis : interleaved ? std::array{1, 3, 2, 0} : std::array{3, 2, 1, 0}) {
      stride[axis] = span;
      span = span * extent[axis] + (axis == 3 ? padding : 0);
    }
  }

  [[nodiscard]] std::size_t offset(const index4& at) const {
    return at[0] * stride[0] + at[1] * stride[1] + at[2] * stride[2] + at[3] * stride[3];
  }

  template <class T>
  [[nodiscard]] auto over(T* data, bool channels_last) const {
    const auto ordered = [&](const index4& v) {
      return channels_last ? index4{v[0], v[2], v[3], v[1]} : v;
    };
    return lw::detail::strided_mdspan<4>(data, lw::detail::extents<4>(ordered(extent)),
                                         ordered(stride));
  }
};

struct problem {
  images from, to;
  lw::resize_options options;

  static problem draw(std::size_t number, test::random& rng) {
    const std::size_t side = test::small_run() ? 40 : 150;
    index4 before = {1 + rng.below(2), 1 + rng.below(4), rng.extent(side), rng.extent(3 * side)};
    if (number % 7 == 0) before = {1, rng.extent(200), rng.extent(20), rng.extent(20)};
    index4 after = before;
    for (const int axis : {2, 3})
      after[axis] = rng.extent(3) * before[axis] / rng.extent(number % 4 == 0 ? 60 : 9) + 1;
    if (rng.below(2) == 0) after[3] = lw::detail::round_up(after[3], 4);
    lw::resize_options options = all_options[number % std::size(all_options)];
    options.channels_last = rng.below(2) == 0;
    const auto place = [&](const index4& extents) {
      const bool interleaved = options.channels_last != (rng.below(5) == 0);
      return images(extents, interleaved, rng.below(3) == 0 ? 1 + rng.below(8) : 0);
    };
    return {place(before), place(after), options};
  }

  /// Rows of several tiles, whose sides shrink by a factor from `least` to `most`.
  static problem draw_wide(test::random& rng, const lw::resize_options& options, double least,
                           double most) {
    const std::size_t channels = 1 + rng.below(4);
    const std::size_t items = 300 + rng.below(test::small_run() ? 400 : 3000);
    const index4 before = {2, channels, 2 + rng.below(test::small_run() ? 40 : 70),
                           items / channels};
    index4 after = before;
    for (const int axis : {2, 3}) {
      const double factor = least * std::pow(most / least, rng.between(0, 1));
      after[axis] = static_cast<std::size_t>(std::ceil(static_cast<double>(before[axis]) / factor));
    }
    if (rng.below(2) == 0) after[3] = lw::detail::round_up(after[3], 4);
    const bool interleaved = rng.below(3) > 0;
    return {images(before, interleaved, rng.below(2) * rng.below(8)),
            images(after, interleaved != (rng.below(6) == 0), rng.below(2) * rng.below(8)),
            options};
  }

  /// Overwrites the pixels of `y`, for arithmetic with a relative error of `roundoff`.
  void solve(const std::vector<long double>& x, std::vector<test::bounded>& y,
             long double roundoff) const {
    const auto taps_along = [&](int axis) {
      return test::tabulate(to.extent[axis], [&](std::size_t i) {
        return taps_of(i, from.extent[axis], to.extent[axis], options);
      });
    };
    const auto down = taps_along(2);
    const auto across = taps_along(3);
    long double largest = 0;
    for (const long double value : x) largest = std::max(largest, std::abs(value));
    // A position is off by two roundings of the side, on a slope of up to twice the largest pixel.
    // Each tap adds a rounding, and an axis has no more taps than pixels.
    const long double bound =
        options.mode != mode::bilinear
            ? 0
            : (5 * (from.extent[2] + from.extent[3]) + 8) * roundoff * largest;
    for (std::size_t plane = 0; plane < to.extent[0] * to.extent[1]; ++plane) {
      const std::size_t n = plane / to.extent[1];
      const std::size_t c = plane % to.extent[1];
      for (std::size_t i = 0; i < down.size(); ++i) {
        for (std::size_t j = 0; j < across.size(); ++j) {
          long double sum = 0;
          for (const tap& row : down[i]) {
            for (const tap& column : across[j]) {
              sum += row.weight * column.weight * x[from.offset({n, c, row.source, column.source})];
            }
          }
          y[to.offset({n, c, i, j})] = {sum, bound};
        }
      }
    }
  }
};

/// Checks every pixel, and that the output's padding is left alone.
template <class In, class Out, lw::tiling Tile = lw::tiling{}>
void check_resize(test::trial& t, const problem& p) {
  CAPTURE(p.from.extent, p.from.stride, p.to.extent, p.to.stride, p.options.mode,
          p.options.align_corners, p.options.antialias);
  const auto x = t.input<In>(p.from.span);
  const auto y = t.output<Out>(p.to.span);
  const bool last = p.options.channels_last;
  t.run(
      [&](cudaStream_t stream) {
        lw::resize<Tile>(p.from.over(x.data(), last), p.to.over(y.data(), last), p.options, stream);
      },
      [&] {
        auto wanted = test::tabulate(
            y.size(), [&](std::size_t i) { return test::bounded{test::exact(y.before()[i]), 0}; });
        p.solve(test::tabulate(x.size(), [&](std::size_t i) { return test::exact(x.host()[i]); }),
                wanted, sizeof(Out) == 8 || std::is_same_v<Out, std::int32_t> ? 0x1p-53 : 0x1p-24);
        for (auto& [value, bound] : wanted) {
          if (bound == 0) continue;
          bound += std::is_integral_v<Out> ? 0.5 : test::roundoff<Out> * (std::abs(value) + bound);
          if (std::is_same_v<Out, __half>) bound += 0x1p-25;  // subnormals
        }
        test::require_close(y.host(), wanted);
      });
}

/// Makes small images take the paths of large ones.
class one_multiprocessor {
 public:
  one_multiprocessor() : real_(std::exchange(lw::detail::facts("test").multiprocessors, 1)) {}
  ~one_multiprocessor() { lw::detail::facts("test").multiprocessors = real_; }
  one_multiprocessor(const one_multiprocessor&) = delete;
  one_multiprocessor& operator=(const one_multiprocessor&) = delete;

 private:
  int real_;
};

template <class Out = float, class In>
std::vector<Out> resized(const std::vector<In>& pixels, std::size_t rows, std::size_t new_rows,
                         std::size_t new_columns, const lw::resize_options& options = {}) {
  lw::buffer x(pixels);
  lw::buffer<Out> y(new_rows * new_columns);
  lw::resize(lw::matrix(x, rows, pixels.size() / rows), lw::matrix(y, new_rows, new_columns),
             options);
  return y.to_host();
}

}  // namespace

TEST_CASE("small images, written out") {
  test::require_gpu();
  const std::vector<float> square = {1, 2, 3, 4};
  test::require_equal(resized(square, 2, 4, 4), {1, 1.25, 1.75, 2, 1.5, 1.75, 2.25, 2.5,  //
                                                 2.5, 2.75, 3.25, 3.5, 3, 3.25, 3.75, 4});
  test::require_equal(resized(square, 2, 3, 3, {.align_corners = true}),
                      {1, 1.5, 2, 2, 2.5, 3, 3, 3.5, 4});
  test::require_equal(resized(square, 1, 1, 2, {mode::nearest}), {1, 3});
  test::require_equal(resized(square, 1, 1, 2, {mode::nearest_exact}), {2, 4});
  const std::vector<float> spike = {0, 0, 7, 0};
  test::require_equal(resized(spike, 1, 1, 2), {0, 3.5});
  test::require_close(resized(spike, 1, 1, 2, {.antialias = true}), {{1, 1e-6}, {3, 1e-6}});
}

TEMPLATE_TEST_CASE("every mode, planar or interleaved, with padding", "", std::uint8_t,
                   std::int16_t, std::int32_t, __half, float, double) {
  test::trials(40, [](test::trial& t) {
    check_resize<TestType, TestType>(t, problem::draw(t.size(), t.rng()));
  });
}

TEST_CASE("wide images of bytes, by moderate factors") {
  test::trials(40, [](test::trial& t) {
    const auto p = problem::draw_wide(t.rng(), all_options[t.size() % 2], 0.5, 3);
    t.size() % 5 == 0  ? check_resize<std::uint8_t, float, tall>(t, p)
    : t.size() % 5 < 4 ? check_resize<std::uint8_t, std::uint8_t, tall>(t, p)
                       : check_resize<std::uint8_t, std::uint8_t>(t, p);
  });
}

TEST_CASE("rows of bytes that end just around a warp's share") {
  test::trials(test::small_run() ? 6 : 24, [](test::trial& t) {
    const std::size_t width = 252 * (1 + t.size() % 2) + t.size() / 2 - 3;
    check_resize<std::uint8_t, std::uint8_t, tall>(
        t, {images({2, 1, 11, 300}, false, 0),
            images({2, 1, 17, width}, false, t.rng().below(3)),
            {}});
  });
}

TEST_CASE("wide images of bytes, by moderate factors, with antialiasing") {
  static constexpr lw::tiling tallest{.items = 100};
  test::trials(40, [](test::trial& t) {
    const auto p = problem::draw_wide(t.rng(), {.antialias = true}, 0.8, 4);
    t.size() % 4 == 0  ? check_resize<std::uint8_t, float, tall>(t, p)
    : t.size() % 4 < 3 ? check_resize<std::uint8_t, std::uint8_t, tallest>(t, p)
                       : check_resize<std::uint8_t, std::uint8_t>(t, p);
  });
}

TEMPLATE_TEST_CASE("wide images shrink with antialiasing", "", std::uint8_t, std::int16_t, __half,
                   float, double) {
  test::require_gpu();
  const one_multiprocessor pretence;
  test::trials(12, [](test::trial& t) {
    check_resize<TestType, TestType>(t, problem::draw_wide(t.rng(), {.antialias = true}, 1, 12));
  });
}

TEST_CASE("bytes to floats, in tall strips") {
  test::trials(30, [](test::trial& t) {
    check_resize<std::uint8_t, float, tall>(t, problem::draw(t.size(), t.rng()));
  });
}

TEST_CASE("integer outputs are rounded to even and clamped") {
  test::require_gpu();
  const float nan = std::numeric_limits<float>::quiet_NaN();
  const std::vector pixels = {0.5F, 1.5F, -2.5F, 2.51F, -300.F, 127.6F, 1e30F, nan};
  test::require_equal(resized<std::int8_t>(pixels, 1, 1, 8), {0, 2, -2, 3, -128, 127, 127, 0});
}

TEST_CASE("infinite and huge pixels stay so, and do not spread through weights of 0") {
  test::require_gpu();
  const float inf = std::numeric_limits<float>::infinity();
  test::require_equal(resized(std::vector{inf, 1.F, 3.F, 5.F}, 1, 1, 4), {inf, 1, 3, 5});
  test::require_equal(resized(std::vector{inf, 1.F, 3.F, 5.F, 7.F, 9.F, 0.F, 0.F}, 2, 1, 2),
                      {inf, 2});
  const std::vector<float> rows = {1, inf, 3, inf};
  test::require_equal(resized(rows, 2, 1, 2), {2, inf});
  test::require_equal(resized(rows, 2, 1, 2, {.antialias = true}), {2, inf});
  test::require_equal(resized(rows, 4, 7, 1, {.align_corners = true}),
                      {1, inf, inf, inf, 3, inf, inf});
  test::require_equal(resized(std::vector{3e38F, -3e38F}, 1, 1, 1), {0});
}

TEST_CASE("an infinite row of a wide image reaches only the rows that weigh it") {
  test::require_gpu();
  const one_multiprocessor pretence;
  constexpr std::size_t width = 256;
  const auto image = [](std::size_t rows, std::size_t columns, std::size_t infinite) {
    return test::tabulate(rows * columns, [&](std::size_t i) {
      return i / columns == infinite ? std::numeric_limits<float>::infinity() : 0.F;
    });
  };
  test::require_equal(resized(image(9, width, 4), 9, 3, width / 2, {.antialias = true}),
                      image(3, width / 2, 1));
}

TEST_CASE("more than 2^32 pixels") {
  constexpr std::size_t side = 1 << 16;
  constexpr std::size_t rows = side + 1024;
  test::require_large_gpu(rows * side);
  const auto pixels = test::tabulate(65 * 64, [](std::size_t i) { return std::uint8_t(i * 37); });
  lw::buffer small(pixels);
  lw::buffer<std::uint8_t> large(rows * side);
  lw::buffer<std::uint8_t> back(pixels.size());
  lw::resize(lw::matrix(small, 65, 64), lw::matrix(large, rows, side), {mode::nearest_exact});
  lw::resize(lw::matrix(large, rows, side), lw::matrix(back, 65, 64));
  test::require_equal(back.to_host(), pixels);
}

TEST_CASE("bad shapes, options and overlaps are named") {
  float* const p = test::address<float>();
  const auto x = lw::tensor(p, 1, 2, 3, 4);
  const auto y = lw::tensor(p + 24, 1, 2, 5, 6);
  test::require_error(
      "resize: input has shape 1 x 2 x 3 x 4 but output has shape 1 x 2 x 5 x 6: only the height "
      "and the width, axes 1 and 2, may differ",
      [&] { lw::resize(x, y, {.channels_last = true}); });
  test::require_error("channels_last needs three or more axes", [&] {
    lw::resize(lw::matrix(p, 2, 2), lw::matrix(p + 4, 2, 2), {.channels_last = true});
  });
  test::require_error("mode 7 is unknown",
                      [&] { lw::resize(x, y, {std::bit_cast<mode>(std::uint8_t{7})}); });
  test::require_error("antialias is only for the bilinear mode",
                      [&] { lw::resize(x, y, {.mode = mode::nearest, .antialias = true}); });
  test::require_error("cannot be used together",
                      [&] { lw::resize(x, y, {.align_corners = true, .antialias = true}); });
  test::require_error("output overlaps input", [&] { lw::resize(x, x); });
  test::require_error("nothing to fill", [&] { lw::resize(lw::tensor(p, 1, 2, 0, 4), y); });
  test::require_error("output has a side of 8388609 pixels",
                      [&] { lw::resize(x, lw::tensor(p + 24, 1, 2, 1, (1 << 23) + 1)); });
  test::require_error("spreads a row over 2147483649 items; the limit is 2^31", [&] {
    lw::resize(lw::transposed(lw::matrix(p + 4, 3, 2, 1 << 30)), lw::matrix(p, 2, 2));
  });
  REQUIRE_NOTHROW(lw::resize(x, lw::tensor(p + 24, 1, 2, 0, 6)));
}

TEST_CASE("small quotients agree with division") {
  constexpr unsigned limit = 1U << 31;
  test::random rng(1);
  for (int k = 0; k < 20'000; ++k) {
    const unsigned d = k < 64 ? std::min((1U << k / 2) + k % 2, limit) : rng.extent(limit);
    const unsigned multiple = (limit - 1) / d * d;
    for (const unsigned n : {limit - 1, multiple, (multiple - 1) % limit, d - 1}) {
      if (lw::detail::divisor(d).small_quotient(n) != n / d) FAIL(n << " / " << d);
    }
  }
  CHECK(lw::detail::divisor(1).small_quotient(limit - 1) == limit - 1);
}
