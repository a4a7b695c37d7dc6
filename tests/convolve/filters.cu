#include <numeric>

#include "problem.cuh"

namespace {

using enum lw::convolve_mode;
using numbers = std::vector<double>;
using std::uint8_t;
using test::doubles;

/// Mostly small, and sometimes so large that it needs several passes.
std::size_t draw_taps(test::trial& t, std::size_t large) {
  return t.size() % 5 == 4   ? large / 2 + t.rng().below(large / 2)
         : t.size() % 3 == 0 ? 3 + 2 * t.rng().below(4)
                             : t.rng().extent(40);
}

/// Small odd squares have kernels of their own.
std::size_t draw_width(test::trial& t, std::size_t height, std::size_t large) {
  return t.size() % 3 == 0 && height < 10 ? height : draw_taps(t, large);
}

/// Every other image has several tiles each way, and the rest have random shapes.
test::index3 image_for(test::trial& t) {
  if (t.size() % 2 != 0) return {};
  return {1 + t.rng().below(2), 70 + t.rng().below(40),
          4 * (70 + t.rng().below(70)) + t.rng().below(4) / 3};
}

template <class In, class Out, lw::tiling Tile = lw::tiling{}>
void dense_on_device(unsigned count) {
  test::trials(count, [](test::trial& t) {
    const std::size_t height = draw_taps(t, 160);
    const auto layout = test::layout3::draw({1, height, draw_width(t, height, 160)}, t.rng());
    const auto taps = t.input<float>(layout.span);
    const auto [one, rows, columns] = layout.extent;
    const auto matrix = lw::detail::strided_mdspan<2>(
        taps.data(), lw::detail::extents<2>(rows, columns), {layout.stride[1], layout.stride[2]});
    test::filter_problem(t, layout.extent, {}, image_for(t)).run_with<In, Out, Tile>(matrix, [&] {
      numbers values;
      layout.for_each([&](test::index3 at) { values.push_back(taps.host()[layout.offset(at)]); });
      return values;
    });
  });
}

template <class In, class Out>
void separable_on_device(unsigned count) {
  test::trials(count, [](test::trial& t) {
    const auto down = t.input<float>(draw_taps(t, 400));
    const auto across = t.input<float>(draw_width(t, down.size(), 200));
    test::filter_problem problem(t, {1, down.size(), across.size()}, {}, image_for(t));
    problem.roundings = static_cast<double>(down.size() + across.size() + 1);
    problem.run_with<In, Out>(lw::separable(down.span(), across.span()), [&] {
      return reference::outer(doubles(down.host()), doubles(across.host()));
    });
  });
}

template <std::size_t N>
std::array<float, N> draw_array(test::random& rng) {
  std::array<float, N> taps{};
  test::any_values{}(std::span<float>(taps), rng);
  return taps;
}

template <class In, class Out, std::size_t Rows, std::size_t Columns>
void dense_by_value(unsigned count) {
  test::trials(count, [](test::trial& t) {
    std::array<std::array<float, Columns>, Rows> taps{};
    numbers values;
    for (auto& row : taps) {
      row = draw_array<Columns>(t.rng());
      values.insert(values.end(), row.begin(), row.end());
    }
    test::filter_problem(t, {1, Rows, Columns}, {}, image_for(t)).run_with<In, Out>(taps, [&] {
      return values;
    });
  });
}

/// Pixels of 2 to 9 channels. Most images have several tiles each way.
template <class In, class Out>
void interleaved(test::trial& t, test::index3 window, const auto& taps, const numbers& values) {
  const std::size_t channels = 2 + t.size() % 8;
  const std::size_t shrink = t.size() % 5 == 4 ? 1 + t.rng().below(40) : 1;
  test::filter_problem problem(t, window, {},
                               {channels, (70 + t.rng().below(20)) / shrink,
                                (400 + t.rng().below(200)) / channels / shrink});
  problem.interleaved = true;
  problem.run_with<In, Out>(taps, [&] { return values; });
}

template <class In, class Out, std::size_t Rows, std::size_t Columns>
void interleaved_by_value(unsigned count) {
  test::trials(count, [](test::trial& t) {
    const auto values = draw_array<Rows * Columns>(t.rng());
    const auto taps = std::bit_cast<std::array<std::array<float, Columns>, Rows>>(values);
    interleaved<In, Out>(t, {1, Rows, Columns}, taps, doubles(values));
  });
}

/// A filter whose answer came from SciPy 1.17.
struct known_answer {
  test::index3 extent;
  numbers input;
  reference::filter filter;
  numbers output;
};

std::vector<known_answer> known_answers() {
  const numbers digits = {1, 10, 100, 1000};
  const numbers longer = {1, 0, 2, 0, 3, 0, 4, 9};
  const numbers longest = {1, 0, 2, 0, 3, 0, 4, 9, 5, 0, 6, 0, 7};
  const auto signal = [](reference::filter filter, numbers output) {
    filter.extent = {1, 1, filter.taps.size()};
    return known_answer{{1, 1, 5}, {1, 2, 3, 5, 8}, filter, std::move(output)};
  };
  const auto image = [&](bool correlates, lw::convolve_mode mode, lw::border border,
                         numbers output) {
    return known_answer{{1, 2, 3},
                        {1, 2, 3, 5, 8, 13},
                        {{1, 2, 2}, digits, correlates, mode, border},
                        std::move(output)};
  };
  using enum lw::border;
  return {
      // signal.convolve, signal.correlate and signal.lfilter
      signal({{}, digits, false, full}, {1, 12, 123, 1235, 2358, 3580, 5800, 8000}),
      signal({{}, digits, false, same}, {12, 123, 1235, 2358, 3580}),
      signal({{}, digits, false, valid}, {1235, 2358}),
      signal({{}, digits, false, causal}, {1, 12, 123, 1235, 2358}),
      signal({{}, digits, true, full}, {1000, 2100, 3210, 5321, 8532, 853, 85, 8}),
      signal({{}, digits, true, same}, {2100, 3210, 5321, 8532, 853}),
      signal({{}, longer, false, same}, {9, 17, 16, 29, 32}),
      signal({{}, longer, false, valid}, {17, 16, 29, 32}),
      signal({{}, longer, true, valid}, {98, 43, 19, 31}),
      image(false, same, constant, {1, 12, 23, 105, 1258, 2393}),
      image(true, same, constant, {1000, 2100, 3200, 5010, 8521, 13832}),
      // signal.convolve2d with boundary "symm"
      image(false, full, reflect,
            {1111, 1212, 2323, 3333, 1155, 1258, 2393, 3443, 5555, 5858, 9393, 14443}),
      // ndimage.correlate1d and ndimage.convolve1d
      signal({{}, longest, true, same, constant, 7}, {176, 193, 212, 245, 239}),
      signal({{}, longest, true, same, clamp}, {147, 170, 207, 245, 260}),
      signal({{}, longest, true, same, wrap}, {126, 118, 159, 196, 104}),
      signal({{}, longest, true, same, reflect}, {144, 146, 153, 168, 161}),
      signal({{}, longest, true, same, mirror}, {134, 125, 139, 158, 133}),
      signal({{}, digits, true, same, reflect, 0, {0, 0, -1}}, {3211, 5321, 8532, 8853, 5885}),
      signal({{}, digits, false, same, reflect, 0, {0, 0, 1}}, {1123, 1235, 2358, 3588, 5885}),
      signal({{}, {1, 10, 100}, false, same, reflect, 0, {0, 0, 1}}, {123, 235, 358, 588, 885}),
  };
}

}  // namespace

TEST_CASE("the reference gives SciPy's answers") {
  for (const auto& [extent, input, filter, output] : known_answers()) {
    const reference::convolution result(filter, {extent, {0, extent[2], 1}, input.size()}, input);
    numbers got;
    test::layout3{filter.result_extent(extent), {}, 0}.for_each(
        [&](test::index3 at) { got.push_back(static_cast<double>(result(at).value)); });
    REQUIRE(got == output);
  }
}

TEST_CASE("signals of every length") {
  test::ordeal(
      [](test::trial& t) {
        const auto x = t.input<float>(t.size(), test::whole_numbers{-9, 9});
        const auto taps = t.input<float>(t.rng().extent(70), test::whole_numbers{-9, 9});
        const auto y = t.output<float>(lw::convolved_size(x.size(), taps.size()));
        t.run([&](cudaStream_t stream) { lw::convolve(x.span(), taps.span(), y.span(), stream); },
              [&] {
                std::vector<float> wanted(x.size() == 0 ? 0 : x.size() + taps.size() - 1);
                for (std::size_t k = 0; k < taps.size(); ++k) {
                  for (std::size_t i = 0; i < x.size(); ++i)
                    wanted[i + k] += x.host()[i] * taps.host()[k];
                }
                test::require_equal(y.host(), wanted);
              });
      },
      600'000);
}

TEST_CASE("long taps with few outputs") {
  test::trials(9, [](test::trial& t) {
    const auto taps = t.input<float>(t.rng().extent(test::small_run() ? 9'000 : 300'000) + 2000,
                                     test::whole_numbers{-3, 3});
    const auto y = t.output<float>(t.rng().extent(100));
    const auto x = t.input<float>(taps.size() + y.size() - 1, test::whole_numbers{-3, 3});
    t.run(
        [&](cudaStream_t stream) {
          lw::correlate(x.span(), taps.span(), y.span(), {.mode = valid}, stream);
        },
        [&] {
          test::require_equal(y.host(), test::tabulate(y.size(), [&](std::size_t lag) {
                                return std::inner_product(taps.host().begin(), taps.host().end(),
                                                          &x.host()[lag], 0.F);
                              }));
        });
  });
}

TEST_CASE("one-dimensional taps along any axis") {
  test::trials(60, [](test::trial& t) {
    const auto taps = t.input<float>(draw_taps(t, t.size() % 2 == 0 ? 9000 : 600));
    const auto axis = static_cast<int>(t.rng().below(3));
    test::index3 extent = {1, 1, 1};
    extent[axis] = taps.size();
    const auto input = test::layout3::draw_extents(taps.size() > 40 ? 300 : 60'000, t.rng());
    test::filter_problem(t, extent, axis, input).run_with<float, float>(taps.span(), [&] {
      return doubles(taps.host());
    });
  });
}

TEST_CASE("two-dimensional taps on the device") {
  dense_on_device<float, float>(60);
  dense_on_device<uint8_t, uint8_t>(20);
  dense_on_device<double, double, lw::tiling{.threads = 96, .items = 8}>(15);
}

TEST_CASE("separable taps on the device") {
  separable_on_device<float, float>(50);
  separable_on_device<uint8_t, uint8_t>(15);
}

TEST_CASE("taps by value") {
  dense_by_value<float, float, 3, 3>(30);
  dense_by_value<float, float, 7, 7>(20);
  dense_by_value<float, float, 17, 17>(20);
  dense_by_value<uint8_t, uint8_t, 5, 5>(20);
  dense_by_value<std::int16_t, __nv_bfloat16, 2, 6>(10);
  dense_by_value<double, double, 4, 12>(10);
  test::trials(15, [](test::trial& t) {
    const auto down = draw_array<4>(t.rng());
    const auto across = draw_array<5>(t.rng());
    test::filter_problem(t, {1, 4, 5}, {}, image_for(t))
        .run_with<uint8_t, std::int16_t>(lw::separable(down, across), [&] {
          return reference::outer(doubles(down), doubles(across));
        });
  });
}

TEST_CASE("interleaved channels") {
  interleaved_by_value<uint8_t, uint8_t, 5, 5>(32);
  interleaved_by_value<float, float, 3, 3>(16);
  interleaved_by_value<std::int16_t, __nv_bfloat16, 2, 6>(16);
  test::trials(16, [](test::trial& t) {
    const auto down = draw_array<4>(t.rng());
    const auto across = draw_array<5>(t.rng());
    interleaved<uint8_t, std::int16_t>(t, {1, 4, 5}, lw::separable(down, across),
                                       reference::outer(doubles(down), doubles(across)));
  });
}

TEST_CASE("a batch of interleaved images") {
  test::require_gpu();
  constexpr int images = 3, channels = 3, rows = 70, columns = 132;
  constexpr int row = columns * channels, image = rows * row + 1;
  const auto pixels = test::tabulate(
      images * image, [](std::size_t i) { return static_cast<uint8_t>(i * 37 / 5); });
  const lw::buffer x(pixels);
  lw::buffer y(pixels);
  const auto view = [](auto* data) {
    return lw::detail::strided_mdspan<4>(
        data, lw::detail::extents<4>(images, channels, rows, columns), {image, 1, row, channels});
  };
  const std::array<std::array<float, 5>, 5> from_the_left{{{}, {}, {0, 1}}};
  lw::correlate(view(x.data()), from_the_left, view(y.data()), {.mode = same});
  test::require_equal(y.to_host(), test::tabulate(pixels.size(), [&](std::size_t i) -> uint8_t {
                        if (i % image == image - 1) return pixels[i];
                        return i % image % row < channels ? 0 : pixels[i - channels];
                      }));
}

TEST_CASE("channels_last gives what a view with the channels first does") {
  test::require_gpu();
  constexpr int images = 2, rows = 37, columns = 52, channels = 3;
  const lw::buffer x(
      test::tabulate(std::size_t{images} * rows * columns * channels,
                     [](std::size_t i) { return static_cast<uint8_t>(i * 37 / 5); }));
  lw::buffer<uint8_t> got(x.size());
  lw::buffer<uint8_t> wanted(x.size());
  const auto last = [](auto& all) { return lw::tensor(all, images, rows, columns, channels); };
  const auto first = [](auto& all) {
    return lw::detail::strided_mdspan<4>(
        all.data(), lw::detail::extents<4>(images, channels, rows, columns),
        {rows * columns * channels, 1, columns * channels, channels});
  };
  const auto compare = [&] { test::require_equal(got.to_host(), wanted.to_host()); };
  for (const double sigma : {0.5, 3.0}) {
    lw::gaussian_filter(last(x), last(got), sigma, {.channels_last = true});
    lw::gaussian_filter(first(x), first(wanted), sigma);
    compare();
  }
  lw::uniform_filter1d(last(x), last(got), 5, {.channels_last = true});
  lw::uniform_filter1d(first(x), first(wanted), 5);
  compare();
  const std::array<std::array<float, 5>, 5> from_the_left{{{}, {}, {0, 1}}};
  lw::correlate(last(x), from_the_left, last(got), {.mode = same, .channels_last = true});
  lw::correlate(first(x), from_the_left, first(wanted), {.mode = same});
  compare();
}

TEST_CASE("Gaussian and box filters") {
  test::trials(24, [](test::trial& t) {
    const bool blurs = t.size() % 2 == 0;
    const lw::axis_pair<double> sigma(t.rng().between(0.5, 4),
                                      t.rng().between(0.5, t.size() % 6 == 0 ? 30 : 4));
    const lw::axis_pair<std::ptrdiff_t> size(t.rng().extent(30), t.rng().extent(300));
    const auto box = [](std::ptrdiff_t n) { return numbers(n, 1 / static_cast<double>(n)); };
    const numbers down = blurs ? reference::gaussian(sigma.vertical) : box(size.vertical);
    const numbers across = blurs ? reference::gaussian(sigma.horizontal) : box(size.horizontal);
    test::filter_problem problem(t, {1, down.size(), across.size()});
    problem.keep_size(!blurs);
    // A tap is exp(-u^2 / 2) for u up to 5, and u^2 has been rounded five times.
    problem.roundings =
        static_cast<double>(down.size() + across.size()) + (blurs ? 2 * (63 + 7) : 3);
    const auto [mode, border, fill, origin, axis, channels_last] = problem.options();
    problem.run<float, float>(
        [&](auto input, auto output, cudaStream_t stream) {
          blurs
              ? lw::gaussian_filter(input, output, sigma, {.border = border, .fill = fill}, stream)
              : lw::uniform_filter(input, output, size,
                                   {.border = border, .fill = fill, .origin = origin}, stream);
        },
        [&] { return reference::outer(down, across); });
  });
}

TEST_CASE("ready-made filters give SciPy's answers") {
  test::require_gpu();
  const lw::buffer signal(std::vector<float>{1, 2, 3, 5, 8});
  const lw::buffer pixels(std::vector<float>{1, 2, 3, 5, 8, 13});
  lw::buffer<float> five(5);
  lw::buffer<float> six(6);
  // Under 32 roundings of products whose magnitudes sum to less than 32.
  const auto require = [](const lw::buffer<float>& got, const numbers& wanted) {
    test::require_close(got.to_host(), test::tabulate(wanted.size(), [&](std::size_t i) {
                          return test::bounded{wanted[i], 32 * 32 * test::roundoff<float>};
                        }));
  };
  const numbers by_order[] = {{1.2966861, 2.0464651, 3.2953639, 5.2265477, 7.1349372},
                              {0.4293372, 0.9997458, 1.5639565, 2.2027598, 1.2092119},
                              {0.7934395, 0.4126456, 0.7656583, 0.1626954, -2.1419848},
                              {-0.3821418, 0.0025339, 0.2800770, -1.7772762, -1.6726775}};
  for (int order = 0; order < 4; ++order) {
    lw::gaussian_filter1d(signal, five, 0.8, {.order = order});
    require(five, by_order[order]);
  }
  lw::convolve(signal, lw::gaussian(0.8, 1), five, {.mode = same, .border = lw::border::reflect});
  require(five, by_order[1]);

  const auto image = lw::matrix(pixels, 2, 3);
  const auto result = lw::matrix(six, 2, 3);
  lw::gaussian_filter(image, result, {0.5, 1.5}, {.order = {0, 1}});
  require(six, {0.2316259, 0.4651094, 0.2334834, 0.6399575, 1.2954208, 0.6554633});
  lw::gaussian_filter(image, result, 0);
  require(six, {1, 2, 3, 5, 8, 13});
  lw::uniform_filter(image, result, {3, 2}, {.origin = {1, 0}});
  require(six, {14. / 6, 19. / 6, 31. / 6, 14. / 6, 19. / 6, 31. / 6});
  lw::uniform_filter1d(image, result, 4, {.border = lw::border::wrap, .origin = -1, .axis = 1});
  require(six, {2.25, 1.75, 2, 9.75, 7.75, 8.5});
}

TEST_CASE("a NaN spoils only the outputs whose window holds it") {
  test::require_gpu();
  const lw::buffer x(std::vector<float>{1, NAN, 1, 1, 1, 1});
  lw::buffer<float> y(7);
  lw::convolve(x, std::array{1.F, 1.F}, y);
  test::require_close(y.to_host(), {{1, 0}, {NAN, 0}, {NAN, 0}, {2, 0}, {2, 0}, {2, 0}, {1, 0}});
}

TEST_CASE("bytes are rounded to even and clamped") {
  test::require_gpu();
  const lw::buffer x(std::vector<uint8_t>{1, 3, 5, 101, 103, 255, 0, 7});
  lw::buffer<uint8_t> y(8);
  const auto scaled = [&](float tap) {
    const lw::buffer taps(std::vector{tap});
    lw::convolve(lw::matrix(x, 2, 4), lw::matrix(taps, 1, 1), lw::matrix(y, 2, 4));
    return y.to_host();
  };
  REQUIRE(scaled(2.5F) == std::vector<uint8_t>{2, 8, 12, 252, 255, 255, 0, 18});
  REQUIRE(scaled(-1) == std::vector<uint8_t>(8, 0));
  REQUIRE(scaled(NAN) == std::vector<uint8_t>(8, 0));
}

TEST_CASE("streams with different taps do not interfere") {
  test::require_gpu();
  constexpr int side = 200;
  constexpr int rounds = 8;
  const lw::buffer ones(std::vector<float>(std::size_t{side} * side, 1));
  const lw::buffer on_device(
      test::tabulate(rounds, [](std::size_t k) { return static_cast<float>(k); }));
  const lw::stream streams[2];
  std::vector<lw::buffer<float>> results;
  results.reserve(rounds);
  for (int k = 0; k < rounds; ++k) results.emplace_back(ones.size(), streams[k % 2]);
  for (int k = 0; k < rounds; ++k) {
    const auto convolve = [&](const auto& taps) {
      lw::convolve(lw::matrix(ones, side, side), taps, lw::matrix(results[k], side, side),
                   {.mode = same, .border = lw::border::wrap}, streams[k % 2]);
    };
    const float by_value[3][3] = {{}, {static_cast<float>(k)}};
    k < rounds / 2 ? convolve(by_value) : convolve(lw::matrix(on_device.data() + k, 1, 1));
  }
  for (int k = 0; k < rounds; ++k) {
    test::require_equal(results[k].to_host(), std::vector(ones.size(), static_cast<float>(k)));
  }
}

TEST_CASE("a long mean stays accurate") {
  test::require_large_gpu();
  const lw::buffer ones(std::vector<float>(100'000, 1));
  lw::buffer<float> means(ones.size());
  lw::uniform_filter1d(ones, means, 1'000'000);
  // A pass adds up to 4096 products, and there are 245 passes.
  test::require_close(
      means.to_host(),
      std::vector(ones.size(), test::bounded{1, (4096 + 245 + 1) * test::roundoff<float>}));
}

TEST_CASE("each filter of a chain waits for the one before") {
  test::require_gpu();
  const std::size_t side = test::small_run() ? 64 : 1500;
  const auto start =
      test::tabulate(side * side, [](std::size_t i) { return static_cast<float>(i); });
  const lw::stream stream;
  lw::buffer a(start, stream);
  lw::buffer<float> b(a.size(), stream);
  const lw::buffer back(std::vector<float>{0, 0, 0, 0, 0, 0, 0, 0, 1}, stream);
  const float forth[3][3] = {{1}};
  const lw::convolve_options torus{.mode = same, .border = lw::border::wrap};
  for (int round = 0; round < 10; ++round) {
    lw::convolve(lw::matrix(a, side, side), forth, lw::matrix(b, side, side), torus, stream);
    lw::convolve(lw::matrix(b, side, side), lw::matrix(back, 3, 3), lw::matrix(a, side, side),
                 torus, stream);
  }
  test::require_equal(a.to_host(), start);
}

TEST_CASE("more than 2^32 items, in more than 65535 images") {
  constexpr std::size_t images = 70'000;
  constexpr std::size_t rows = 100;
  constexpr std::size_t columns = 640;
  constexpr std::size_t area = rows * columns;
  test::require_large_gpu(2 * images * area);
  lw::buffer<uint8_t> x(images * area);
  lw::buffer<uint8_t> y(x.size());
  test::cuda(cudaMemset(x.data(), 1, x.size() - area));
  test::cuda(cudaMemset(x.data() + x.size() - area, 2, area));
  const lw::buffer three(std::vector<float>(3, 1));
  const float by_value[5][5] = {{1, 2, 3}};
  const auto require = [&](const auto& taps, int gain) {
    lw::convolve(lw::tensor(x, images, rows, columns), taps, lw::tensor(y, images, rows, columns),
                 {.mode = same, .border = lw::border::clamp});
    std::vector<uint8_t> tail(2 * area);
    test::cuda(
        cudaMemcpy(tail.data(), y.data() + y.size() - tail.size(), tail.size(), cudaMemcpyDefault));
    test::require_equal(tail, test::tabulate(tail.size(), [&](std::size_t i) {
                          return static_cast<uint8_t>(gain * (1 + i / area));
                        }));
  };
  require(by_value, 6);
  require(lw::matrix(three, 3, 1), 3);
  require(lw::separable(three, three), 9);

  lw::convolve(lw::matrix(x, 1, x.size()), lw::matrix(three, 1, 2), lw::matrix(y, 1, y.size()),
               {.mode = causal});
  std::vector<uint8_t> step(3);
  test::cuda(cudaMemcpy(step.data(), y.data() + y.size() - area - 1, 3, cudaMemcpyDefault));
  REQUIRE(step == std::vector<uint8_t>{2, 3, 4});
}

TEST_CASE("bad filters are named errors") {
  using cuda::std::span;
  float* const memory = test::address<float>();
  const span x(memory, 10);
  const span taps(memory + 100, 4);
  const span y(memory + 200, 10);
  const auto image = lw::matrix(memory, 4, 6);
  const auto result = lw::matrix(memory + 200, 4, 6);
  const auto fails = [](const char* words, const std::function<void()>& call) {
    test::require_error(words, call);
  };
  const auto signal_fails = [&](const char* words, const lw::convolve_options& options) {
    test::require_error(words, [&] { lw::convolve(x, taps, y, options); });
  };
  signal_fails("leaves no axis for the channels", {.mode = same, .channels_last = true});
  signal_fails("convolve: output has 10 items but the result has 13 items", {});
  signal_fails("origin 3 is outside the filter, whose 4 taps allow -1 to 2",
               {.mode = same, .origin = 3});
  signal_fails("origin is 1 but the mode is not same", {.mode = causal, .origin = 1});
  signal_fails("axis 1 is out of range", {.mode = same, .axis = 1});
  signal_fails("border::fixed is for stencils only", {.mode = same, .border = lw::border::fixed});
  signal_fails("border::halo is for stencils only", {.mode = same, .border = lw::border::halo});
  fails("correlate: the filter is empty", [&] { lw::correlate(x, taps.first(0), y); });
  fails("the filter is null",
        [&] { lw::convolve(x, span<float>(static_cast<float*>(nullptr), 4), y); });
  fails("output overlaps input", [&] { lw::convolve(x, taps, x, {.mode = same}); });
  fails("output overlaps the filter", [&] { lw::convolve(x, y.first(3), y, {.mode = same}); });
  fails("cover the other",
        [&] { lw::convolve(image, lw::matrix(taps.data(), 5, 2), result, {.mode = valid}); });
  fails("the filter has two axes", [&] { lw::gaussian_filter(image, result, 1, {.axis = 0}); });
  fails("gaussian_filter: sigma is -1", [&] { lw::gaussian_filter(image, result, -1); });
  fails("up to 16777216 taps", [&] { lw::gaussian_filter1d(x, y, 1e30); });
  signal_fails("origin has two values but the filter has one axis",
               {.mode = same, .origin = {1, 0}});
  fails("order has two values", [&] { lw::gaussian_filter1d(x, y, 1, {.order = {1, 0}}); });
  fails("order is 4", [&] { lw::gaussian_filter1d(x, y, 1, {.order = 4}); });
  fails("uniform_filter: size is 0", [&] { lw::uniform_filter(image, result, {3, 0}); });
  fails("fill is 256", [&] {
    lw::convolve(lw::matrix(test::address<uint8_t>(), 4, 6), lw::matrix(taps, 2, 2),
                 lw::matrix(test::address<uint8_t>(100), 4, 6), {.mode = same, .fill = 256});
  });
}
