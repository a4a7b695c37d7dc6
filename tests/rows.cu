#include <lanework/norm.cuh>
#include <lanework/softmax.cuh>
#include <memory>
#include <numeric>
#include <support/layout.cuh>
#include <support/ordeal.cuh>

namespace {

using bf16 = __nv_bfloat16;
using test::layout3;
using numbers = std::vector<long double>;

enum class kind : std::uint8_t { softmax, log_softmax, layer_norm, rms_norm };

/// Of the type in which a T is computed, and of T itself.
struct rounding {
  double computed, stored, least;
};
template <class T>
constexpr rounding rounding_of{std::is_same_v<T, double> ? 0x1p-53 : 0x1p-24, test::roundoff<T>,
                               std::is_same_v<T, __half> ? 0x1p-25 : 0x1p-125};

/// A sum passes through a thread's items, its rounds and three trees.
constexpr double depth = 96;

std::vector<test::bounded> softmax_of(const numbers& x, bool logarithm, rounding u) {
  const long double top = *std::ranges::max_element(x);
  long double sum = 0;
  for (const long double item : x) sum += std::exp(item - top);
  return test::tabulate(x.size(), [&](std::size_t i) -> test::bounded {
    if (std::isinf(x[i]) && !std::isnan(sum)) return {logarithm ? x[i] : 0, 0};
    const long double log = x[i] - top - std::log(sum);
    const long double error = (depth + 4 * std::abs(log)) * u.computed;
    if (logarithm) return {log, error + u.stored * std::abs(log) + u.least};
    return {std::exp(log), std::exp(log) * (error + u.stored) + u.least};
  });
}

std::vector<test::bounded> norm_of(const numbers& x, bool centred, double epsilon,
                                   const numbers& weight, const numbers& bias, rounding u) {
  const long double mean = centred ? std::reduce(x.begin(), x.end()) / x.size() : 0;
  long double squares = 0;
  for (const long double item : x) squares += (item - mean) * (item - mean);
  const long double scale = 1 / std::sqrt(squares / x.size() + epsilon);
  // Each of the few means on the way is rounded, which a large mean makes felt.
  const long double shift = 8 * u.computed * std::abs(mean) * scale;
  return test::tabulate(x.size(), [&](std::size_t i) -> test::bounded {
    const long double unit = (x[i] - mean) * scale, w = weight.empty() ? 1 : weight[i];
    const long double y = unit * w + (bias.empty() ? 0 : bias[i]);
    return {y, (depth * u.computed + shift) * (1 + std::abs(unit)) * std::abs(w) +
                   (u.stored + u.computed) * std::abs(y) + u.least};
  });
}

template <class T>
numbers widen(std::span<const T> items) {
  return test::tabulate(items.size(), [&](std::size_t i) { return test::exact(items[i]); });
}

layout3 pitched(std::size_t rows, std::size_t width, std::size_t padding = 0) {
  const std::size_t pitch = width + padding;
  return {{1, rows, width}, {rows * pitch, pitch, 1}, rows * pitch};
}

struct problem {
  layout3 in, out = in;
  int axis = 2;
  bool in_place = false;
  std::function<double(test::index3, test::random&)> item = [](test::index3, test::random& rng) {
    return rng.between(-4, 6);
  };
};

/// Compares each line along the axis with `wanted(its items)`. Padding must still be NaN.
void compare(const problem& p, const std::function<long double(test::index3)>& input, numbers got,
             const std::function<std::vector<test::bounded>(const numbers&)>& wanted) {
  INFO(p.in.extent[0] << " x " << p.in.extent[1] << " x " << p.in.extent[2] << ", axis " << p.axis);
  p.in.for_each([&](test::index3 at) {
    if (at[p.axis] > 0) return;
    numbers x, y;
    for (; at[p.axis] < p.in.extent[p.axis]; ++at[p.axis]) {
      x.push_back(input(at));
      y.push_back(std::exchange(got[p.out.offset(at)], NAN));
    }
    test::require_close(y, wanted(x));
  });
  REQUIRE(std::ranges::all_of(got, [](long double rest) { return std::isnan(rest); }));
}

/// Norms draw whether they have a weight, a bias, or floats for them.
template <kind Kind, class T, lw::tiling Tile = lw::tiling{}>
void check(test::trial& t, const problem& p) {
  const auto fill = [&](std::span<T> items, test::random& rng) {
    p.in.for_each([&](test::index3 at) { items[p.in.offset(at)] = T(p.item(at, rng)); });
  };
  const auto x = p.in_place ? t.input_output<T>(p.in.span, fill) : t.input<T>(p.in.span, fill);
  const auto y = p.in_place ? x : t.output<T>(p.out.span);

  const std::size_t width = p.in.extent[p.axis];
  const auto narrow = t.input<T>(2 * width);
  const auto wide = t.input<lw::detail::widened_t<T>>(2 * width);
  const bool is_wide = t.rng().below(3) == 0;
  const bool weighted = t.rng().below(4) > 0, biased = t.rng().below(4) > 0;
  lw::norm_options<T> options{.axis = p.axis};
  const auto attach = [&](const auto& both) {
    if (weighted) options.weight = both.span().first(width);
    if (biased) options.bias = both.span().last(width);
  };
  is_wide ? attach(wide) : attach(narrow);
  if (t.rng().below(2) == 0) options.epsilon = 0.25;

  t.run(
      [&](cudaStream_t stream) {
        const auto in = p.in.over(x.data()), out = p.out.over(y.data());
        if constexpr (Kind == kind::softmax) lw::softmax<Tile>(in, out, {p.axis - 3}, stream);
        if constexpr (Kind == kind::log_softmax) lw::log_softmax<Tile>(in, out, {p.axis}, stream);
        if constexpr (Kind == kind::layer_norm) lw::layer_norm<Tile>(in, out, options, stream);
        if constexpr (Kind == kind::rms_norm) lw::rms_norm<Tile>(in, out, options, stream);
      },
      [&] {
        const rounding u = rounding_of<T>;
        const numbers both = is_wide ? widen(wide.host()) : widen(narrow.host());
        const numbers weight(both.begin(), both.begin() + (weighted ? width : 0));
        const numbers bias(both.end() - (biased ? width : 0), both.end());
        const bool centred = Kind == kind::layer_norm;
        const double epsilon = options.epsilon.value_or(centred ? 1e-5 : 2 * u.computed);
        compare(
            p, [&](test::index3 at) { return test::exact(x.before()[p.in.offset(at)]); },
            widen(y.host()),
            [&](const numbers& row) {
              if (Kind < kind::layer_norm) return softmax_of(row, Kind == kind::log_softmax, u);
              return norm_of(row, centred, epsilon, weight, bias, u);
            });
      });
}

/// Widths for every size of team, and then for a cluster, for parked rounds, and for a split.
template <kind Kind, class T, lw::tiling Tile = lw::tiling{}>
void check_widths(std::size_t widest) {
  std::vector<std::size_t> widths{1, 8, 64, 200, 1024, 4104, 20'000, 70'000, 150'000, 1'200'000};
  std::erase_if(widths, [&](std::size_t w) { return w > (test::small_run() ? 70'000 : widest); });
  test::require_gpu();
  unsigned number = 0;
  for (const std::size_t width : widths) {
    // Aligned, then with the same shift in every array, then with different ones.
    for (int placement = 0; placement < 3; ++placement) {
      test::trial t(0, number++);
      if (placement == 2 && width > 20'000) continue;
      const std::size_t rows = width > 100'000 ? 1 : width > 1000 ? 2 : 37;
      const std::size_t odd = placement == 1 ? 2 * t.rng().below(4) + 1 : 0;
      check<Kind, T, Tile>(t, {.in = pitched(rows, width + odd, 8 * t.rng().below(2)),
                               .in_place = placement < 2 && t.rng().below(2) == 0});
    }
  }
}

template <kind Kind, class T>
void check_layouts() {
  test::trials(18, [](test::trial& t) {
    const test::index3 extent = layout3::draw_extents(8000, t.rng());
    const layout3 in = layout3::draw(extent, t.rng());
    check<Kind, T>(t, {.in = in,
                       .out = t.rng().below(3) == 0 ? layout3::draw(extent, t.rng()) : in,
                       .axis = static_cast<int>(std::min<std::size_t>(t.rng().below(4), 2))});
  });
}

/// Scales by the row's temperature and by a scalar, adds a bias, and hides every third column.
struct prepare {
  __host__ __device__ float operator()(bf16 x, float heat, bf16 bias, std::int64_t column,
                                       float gain) const {
    if (column % 3 == 1) return -INFINITY;
    return static_cast<float>(x) * heat * gain + static_cast<float>(bias);
  }
};

/// Numbers from 0 to 3 that depend on the column alone.
struct ramp {
  __device__ float operator()(std::int64_t i) const { return static_cast<float>(i % 4); }
};

}  // namespace

TEST_CASE("softmax at every width") {
  check_widths<kind::softmax, bf16>(1'200'000);
  check_widths<kind::softmax, double>(20'000);
}
TEST_CASE("log_softmax at every width") { check_widths<kind::log_softmax, float>(150'000); }
TEST_CASE("layer_norm at every width") {
  check_widths<kind::layer_norm, bf16>(150'000);
  check_widths<kind::layer_norm, float>(1'200'000);
}
TEST_CASE("rms_norm at every width") { check_widths<kind::rms_norm, __half>(150'000); }

TEST_CASE("short rows with edges share a warp") {
  test::trials(12, [](test::trial& t) {
    const std::size_t widths[] = {65, 197, 33, 71, 263, 264}, width = widths[t.size() % 6];
    check<kind::softmax, bf16>(t, {pitched(19, width, t.size() / 6)});
    check<kind::layer_norm, float>(t, {pitched(19, width, t.size() / 6)});
  });
}

TEST_CASE("rows that overflow the cache prefetch later ones") {
  test::require_gpu();
  auto& cache_bytes = lw::detail::facts("test").l2_bytes;
  const auto restore = [real = cache_bytes](auto* bytes) { *bytes = real; };
  const std::unique_ptr<std::remove_reference_t<decltype(cache_bytes)>, decltype(restore)> pretence(
      &cache_bytes, restore);
  cache_bytes = 1 << 16;
  test::trials(2, [](test::trial& t) {
    check<kind::log_softmax, float>(t, {t.size() == 0 ? pitched(11, 1000) : pitched(3, 5001)});
  });
}

TEST_CASE("a small tiling parks and splits short rows") {
  check_widths<kind::layer_norm, double, lw::tiling{.threads = 64, .items = 4}>(20'000);
}

TEST_CASE("rows lie along any axis of any layout") {
  check_layouts<kind::softmax, bf16>();
  check_layouts<kind::layer_norm, float>();
}

TEST_CASE("a scale and a mask fuse into softmax") {
  test::trials(12, [](test::trial& t) {
    const std::size_t widths[] = {4096, 333, 24, 40'000};
    const std::size_t rows = 3, width = widths[t.size() % 4];
    const problem p{pitched(rows, width)};
    const test::whole_numbers small{-3, 3};  // so that the functor is exact
    const auto x = t.input<bf16>(rows * width, small), bias = t.input<bf16>(width, small);
    const auto heat = t.input<float>(rows, small);
    const auto y = t.output<float>(rows * width);
    t.run(
        [&](cudaStream_t stream) {
          const auto all =
              lw::zip(lw::matrix(x.data(), rows, width), lw::matrix(heat.data(), rows, 1),
                      bias.span(), lw::iota(width), lw::broadcast(0.25F));
          lw::softmax(lw::map(all, prepare{}), lw::matrix(y.data(), rows, width), stream);
        },
        [&] {
          const auto input = [&](test::index3 at) {
            return prepare{}(x.host()[p.in.offset(at)], heat.host()[at[1]], bias.host()[at[2]],
                             at[2], 0.25F);
          };
          compare(p, input, widen(y.host()),
                  [](const numbers& row) { return softmax_of(row, false, rounding_of<float>); });
        });
  });
}

TEST_CASE("a slice of nothing but minus infinity gives zeros") {
  test::trials(3, [](test::trial& t) {
    const problem p{.in = pitched(1, 70'000), .item = [](test::index3 at, test::random&) {
                      return at[2] == 40'000 || at[2] == 69'999 ? 3 : -HUGE_VAL;
                    }};
    check<kind::softmax, bf16>(t, p);
  });
  test::trials(1, [](test::trial& t) {
    check<kind::log_softmax, float>(
        t, {.in = pitched(2, 3000), .item = [](test::index3 at, test::random&) {
              return at[2] % 1000 == 7 ? 3e38 : at[2] % 2 == 0 ? -HUGE_VAL : 1e38;
            }});
  });
}

TEST_CASE("NaN and infinity spoil their own row and no other") {
  const auto item = [](test::index3 at, test::random& rng) {
    if (at[1] == 1) return -HUGE_VAL;
    if (at[1] == 2 && at[2] == 5) return HUGE_VAL;
    return at[1] == 3 && at[2] == 17 ? NAN : rng.between(-1, 1);
  };
  test::trials(6, [&](test::trial& t) {
    const problem p{.in = pitched(5, t.size() % 2 == 0 ? 24 : 3000), .item = item};
    t.size() < 3 ? check<kind::softmax, bf16>(t, p) : check<kind::layer_norm, float>(t, p);
  });
}

TEST_CASE("rows after the first start unaligned") {
  test::require_gpu();
  const std::size_t rows = 3, widest = test::small_run() ? 20 : 4097;
  const auto first_of = [](std::size_t width) { return 2 * width * (width - 1); };  // aligned
  lw::buffer zeros(std::vector<double>(rows * widest));
  lw::buffer y(std::vector<double>(first_of(widest + 1), NAN));
  for (std::size_t width = 1; width <= widest; ++width) {
    const layout3 shape = pitched(rows, width);
    lw::softmax(shape.over(zeros.data()), shape.over(y.data() + first_of(width)));
  }
  const std::vector<double> got = y.to_host();
  for (std::size_t width = 1; width <= widest; ++width) {
    const auto items = std::span(got).subspan(first_of(width), rows * width);
    REQUIRE(std::ranges::count(items, 1.0 / width) == std::ssize(items));
  }
}

TEST_CASE("a large mean does not cancel the variance") {
  test::trials(6, [](test::trial& t) {
    check<kind::layer_norm, float>(
        t, {.in = pitched(3, t.size() < 3 ? 1000 : 50'000),
            .item = [](test::index3, test::random& rng) { return 5000 + rng.between(-1, 1); }});
  });
  lw::buffer x(std::vector<float>(2 * 7001, 1234.567F));
  lw::layer_norm(pitched(2, 7001).over(x.data()), pitched(2, 7001).over(x.data()));
  test::require_equal(x.to_host(), std::vector<float>(x.size()));
}

TEST_CASE("empty arrays, many rows, and a row past 2^32 items") {
  test::trials(2, [](test::trial& t) {
    check<kind::softmax, bf16>(t, {t.size() == 0 ? pitched(0, 5) : pitched(5, 0)});
  });
  const std::size_t size = (std::size_t{1} << 32) + 4;
  test::require_large_gpu(2 * size + (1 << 28));
  test::trials(1, [](test::trial& t) { check<kind::rms_norm, __half>(t, {pitched(70'000, 3)}); });

  lw::buffer<__half> y(size);
  lw::rms_norm<lw::tiling{.threads = 256}>(lw::map(lw::iota(size), ramp{}), y);
  for (const std::size_t first : {std::size_t{0}, size / 8 * 4, size - 4}) {
    __half got[4];
    test::cuda(cudaMemcpy(got, y.data() + first, sizeof(got), cudaMemcpyDefault));
    for (int k = 0; k < 4; ++k)
      CHECK(test::close(test::exact(got[k]), k / std::sqrt(3.5), 0x1p-10));
  }
}

TEST_CASE("plans hold a row on chip wherever it fits") {
  using lw::detail::rowwise::plan;
  const auto plan_for = [](std::size_t rows, std::size_t width, bool clusters, std::size_t kb) {
    return lw::detail::rowwise::plan_rows(rows, width, {{256, 32}, 2, clusters},
                                          {90, 132, 2048, kb << 10, kb << 10, 0});
  };
  CHECK(plan_for(1000, 100, true, 227) == plan{.team = 4});
  CHECK(plan_for(1000, 3000, true, 227) == plan{.team = 96});
  CHECK(plan_for(1000, 65'536, true, 227) == plan{.team = 256, .slices = 8});
  CHECK(plan_for(1000, 262'144, true, 227) == plan{.team = 256, .slices = 8, .rounds = 4});
  CHECK(plan_for(1000, 32'768, false, 64) == plan{.team = 256, .rounds = 4});
  CHECK(plan_for(1000, 65'536, false, 64).split);
  CHECK(plan_for(1, 500'000, true, 227).split);
  for (std::size_t width = 1; width <= lw::detail::rowwise::max_width; width += width / 7 + 1) {
    const plan cut = plan_for(1000, width, width % 2 == 0, 99);
    REQUIRE(std::size_t{32} * cut.team * cut.slices * cut.rounds >= width);
    REQUIRE(cut.team <= 256);
  }
}

TEST_CASE("bad arguments are named") {
  const auto at = [](std::size_t first, std::size_t rows, std::size_t width) {
    return pitched(rows, width).over(test::address<bf16>(first));
  };
  const auto x = at(0, 4, 8), y = at(100, 4, 8);
  const auto items = [](std::size_t first, std::size_t size) {
    return cuda::std::span(test::address<bf16>(first), size);
  };
  const auto rejects = [&](const char* words, const lw::norm_options<bf16>& options) {
    test::require_error(words, [&] { lw::layer_norm(x, y, options); });
  };
  test::require_error("softmax: output has shape 1 x 4 x 9",
                      [&] { lw::softmax(x, at(100, 4, 9)); });
  test::require_error("axis 3 is out of range", [&] { lw::softmax(x, y, {.axis = 3}); });
  test::require_error("output overlaps input", [&] { lw::softmax(x, at(8, 4, 8)); });
  test::require_error("output is null", [&] { lw::softmax(x, pitched(4, 8).over<bf16>(nullptr)); });
  const auto endless = at(0, 1, (std::size_t{1} << 40) + 1);
  test::require_error("the limit is 2^40", [&] { lw::softmax(endless, endless); });
  rejects("the weight has 7 items but a row has 8", {.weight = items(200, 7)});
  rejects("the bias has 8 items but a row has 4", {.bias = items(200, 8), .axis = 1});
  rejects("output overlaps the weight", {.weight = items(100, 8)});
  rejects("one type",
          {.weight = items(200, 8), .bias = cuda::std::span(test::address<float>(), 8)});
  rejects("epsilon must be", {.epsilon = -1});
}
