#include <lanework/peaks.cuh>
#include <support/layout.cuh>
#include <support/ordeal.cuh>

namespace {

using indices_t = std::vector<std::int64_t>;

/// Folds an index back, one end at a time.
std::int64_t folded(lw::border mode, std::int64_t i, std::int64_t size) {
  while (i < 0 || i >= size) {
    if (mode == lw::border::constant) return -1;
    if (mode == lw::border::clamp || size == 1) return i < 0 ? 0 : size - 1;
    if (mode == lw::border::wrap) i += i < 0 ? size : -size;
    if (mode == lw::border::reflect) i = i < 0 ? -1 - i : 2 * size - 1 - i;
    if (mode == lw::border::mirror) i = i < 0 ? -i : 2 * size - 2 - i;
  }
  return i;
}

/// A stack of images in any layout, on the host.
struct stack {
  test::layout3 layout;
  std::span<const float> items;

  [[nodiscard]] std::int64_t rows() const { return layout.extent[1]; }
  [[nodiscard]] std::int64_t columns() const { return layout.extent[2]; }
  [[nodiscard]] double at(std::size_t image, std::size_t row, std::size_t column) const {
    return items[layout.offset({image, row, column})];
  }
  /// The row and column of the first greatest pixel.
  [[nodiscard]] std::array<std::int64_t, 2> top(std::size_t image, bool magnitude) const {
    const auto strength = [&](std::int64_t i) {
      const double x = at(image, i / columns(), i % columns());
      return magnitude ? std::abs(x) : x;
    };
    std::int64_t best = 0;
    for (std::int64_t i = 0; i < rows() * columns(); ++i)
      best = strength(i) > strength(best) ? i : best;
    return {best / columns(), best % columns()};
  }
};

indices_t plain_maxima(const stack& x, const lw::local_maxima_options& options, bool signal) {
  indices_t maxima;
  std::int64_t index = 0;
  const std::int64_t down = signal ? 0 : options.radius;
  x.layout.for_each([&](test::index3 p) {
    const double value = x.at(p[0], p[1], p[2]);
    const std::pair<std::int64_t, std::int64_t> own(p[1], p[2]);
    bool best = value >= options.height;
    for (std::int64_t i = -down; best && i <= down; ++i) {
      for (std::int64_t j = -options.radius; best && j <= options.radius; ++j) {
        const std::pair other(folded(options.border, own.first + i, x.rows()),
                              folded(options.border, own.second + j, x.columns()));
        const bool outside = other.first < 0 || other.second < 0;
        const double rival = outside ? options.fill : x.at(p[0], other.first, other.second);
        best = (i == 0 && j == 0) || value > rival ||
               (value == rival && !options.strict && !outside && own < other);
      }
    }
    if (best) maxima.push_back(index);
    ++index;
  });
  return maxima;
}

lw::local_maxima_options draw_options(test::random& rng) {
  return {.radius = static_cast<std::int64_t>(rng.extent(6)),
          .height = rng.below(2) == 0 ? -HUGE_VAL : 20,
          .strict = rng.below(2) == 0,
          .border = static_cast<lw::border>(rng.below(5)),
          .fill = 25};
}

void ties_and_nans(std::span<float> x, test::random& rng) {
  for (float& item : x) item = rng.below(500) == 0 ? NAN : static_cast<float>(rng.below(40));
}

void require_list(std::span<const std::int64_t> got, int count, indices_t wanted) {
  REQUIRE(count == std::ssize(wanted));
  wanted.resize(got.size(), -1);
  test::require_equal(got, wanted);
}

/// The type that the trials use, so that no more kernels are built.
auto one_image(float* data, std::size_t rows, std::size_t columns) {
  return test::layout3{
      {1, rows, columns}, {rows * columns + 1, columns + (columns == 0 ? 1 : 0), 1}, 0}
      .over(data);
}

}  // namespace

TEST_CASE("borders extend an axis as SciPy does") {
  const auto extended = [](lw::border mode) {
    std::string text;
    for (int i = -9; i < 13; ++i) text += "kabcd"[1 + lw::detail::border_index(mode, i, 4)];
    return text;
  };
  CHECK(extended(lw::border::constant) == "kkkkkkkkkabcdkkkkkkkkk");
  CHECK(extended(lw::border::clamp) == "aaaaaaaaaabcdddddddddd");
  CHECK(extended(lw::border::wrap) == "dabcdabcdabcdabcdabcda");
  CHECK(extended(lw::border::reflect) == "aabcddcbaabcddcbaabcdd");
  CHECK(extended(lw::border::mirror) == "dcbabcdcbabcdcbabcdcba");
  for (int each = 0; each < 5; ++each) {
    const auto mode = static_cast<lw::border>(each);
    for (const std::int64_t size : {1L, 2L, 3L, 1L << 40}) {
      for (std::int64_t i = -20; i < 20; ++i) {
        REQUIRE(lw::detail::border_index(mode, size + i, size) == folded(mode, size + i, size));
        REQUIRE(lw::detail::border_index(mode, i, size) == folded(mode, i, size));
      }
    }
  }
}

TEST_CASE("local maxima of a signal wrap only when asked") {
  test::require_gpu();
  lw::buffer x(std::vector<float>{9, 1, 4, 1, 2});
  lw::buffer indices(indices_t(3, -1));
  lw::buffer<int> count(1);
  lw::local_maxima(x, indices, count);
  require_list(indices.to_host(), count.value(), {2});
  lw::local_maxima(x, indices, count, {.border = lw::border::wrap});
  require_list(indices.to_host(), count.value(), {0, 2});
}

TEST_CASE("local maxima of signals") {
  test::ordeal(
      [](test::trial& t) {
        const auto options = draw_options(t.rng());
        const auto x = t.input<float>(t.size(), ties_and_nans);
        const auto indices = t.output<std::int64_t>(t.size() / 4);
        const auto count = t.output<int>(1);
        t.run(
            [&](cudaStream_t stream) {
              lw::local_maxima(x.span(), indices.span(), count.span(), options, stream);
            },
            [&] {
              const stack host{{{1, 1, t.size()}, {0, 0, 1}, t.size()}, x.host()};
              require_list(indices.host(), count.host()[0], plain_maxima(host, options, true));
            });
      },
      100'000);
}

TEST_CASE("local maxima of stacks of images") {
  test::trials(100, [](test::trial& t) {
    const auto layout = test::layout3::draw(test::layout3::draw_extents(20'000, t.rng()), t.rng());
    const auto options = draw_options(t.rng());
    const auto x = t.input<float>(layout.span, ties_and_nans);
    const auto indices = t.output<std::int64_t>(layout.size() / 4);
    const auto count = t.output<int>(1);
    t.run(
        [&](cudaStream_t stream) {
          lw::local_maxima(layout.over(x.data()), indices.span(), count.span(), options, stream);
        },
        [&] {
          require_list(indices.host(), count.host()[0],
                       plain_maxima({layout, x.host()}, options, false));
        });
  });
}

TEST_CASE("sub-pixel offsets are exact for their own shapes") {
  using lw::detail::subpixel_offset;
  const auto parabola = [](double x) { return 3 - (x - 0.25) * (x - 0.25); };
  const auto bell = [&](double x) { return std::exp(parabola(x)); };
  CHECK(subpixel_offset(lw::subpixel::parabolic, parabola(-1), parabola(0), parabola(1)) == 0.25);
  CHECK(test::close(subpixel_offset(lw::subpixel::gaussian, bell(-1), bell(0), bell(1)), 0.25,
                    1e-15));
  CHECK(subpixel_offset(lw::subpixel::gaussian, -1, 2, 1) == 0.25);
  CHECK(subpixel_offset(lw::subpixel::none, -1, 2, 1) == 0);
  CHECK(subpixel_offset(lw::subpixel::parabolic, 1, 1, 1) == 0);
  CHECK(subpixel_offset(lw::subpixel::parabolic, 1, INFINITY, 0) == 0);
  CHECK(subpixel_offset(lw::subpixel::parabolic, 5, 1, 0) == 0);
}

TEST_CASE("the global peak of each image") {
  test::trials(30, [](test::trial& t) {
    const auto layout = test::layout3::draw(test::layout3::draw_extents(100'000, t.rng()), t.rng());
    const lw::global_peak_options options{
        .magnitude = t.size() % 2 == 0, .border = static_cast<lw::border>(t.size() % 5), .fill = 0};
    const auto x = t.input<float>(layout.span);
    const std::size_t images = layout.extent[0];
    const std::array out = {t.output<double>(images), t.output<double>(images),
                            t.output<double>(images)};
    t.run(
        [&](cudaStream_t stream) {
          lw::global_peak(layout.over(x.data()),
                          lw::zip(out[0].span(), out[1].span(), out[2].span()), options, stream);
        },
        [&] {
          const stack host{layout, x.host()};
          std::array<std::vector<test::bounded>, 3> wanted;
          for (std::size_t image = 0; image < images; ++image) {
            const auto top = host.top(image, options.magnitude);
            const long double b = host.at(image, top[0], top[1]);
            const long double sign = options.magnitude && b < 0 ? -1 : 1;
            wanted[0].push_back({b, 0});
            for (const int axis : {0, 1}) {
              const auto neighbour = [&](int step) {
                auto p = top;
                p[axis] = folded(options.border, p[axis] + step, layout.extent[1 + axis]);
                return p[axis] < 0 ? 0 : host.at(image, p[0], p[1]);
              };
              const long double a = neighbour(-1);
              const long double c = neighbour(1);
              const bool summit = sign * b >= std::max(sign * a, sign * c) && (a != b || c != b);
              wanted[1 + axis].push_back(
                  {top[axis] + (summit ? (a - c) / (2 * (a - 2 * b + c)) : 0),
                   test::roundoff<double> * (top[axis] + 4)});
            }
          }
          for (int k = 0; k < 3; ++k) test::require_close(out[k].host(), wanted[k]);
        });
  });
}

TEST_CASE("a global peak written to integers is its pixel") {
  test::require_gpu();
  lw::buffer x(std::vector<float>{0, 4, 0, 4, 5, 0, 0, 0, 0});  // the summit is at (2/3, 2/3)
  lw::buffer<double> value(1);
  lw::buffer<int> place(2);
  lw::global_peak(one_image(x.data(), 3, 3), lw::zip(value, place.span(0, 1), place.span(1, 1)));
  CHECK(place.to_host() == std::vector{1, 1});
}

TEST_CASE("peak-to-correlation energy, at the peak and at a shift") {
  test::trials(20, [](test::trial& t) {
    const auto layout = test::layout3::draw(
        {t.rng().extent(5), 10 + t.rng().extent(150), 11 + t.rng().extent(150)}, t.rng());
    lw::peak_to_correlation_energy_options options{.radius = t.size() % 3 == 0 ? 1 : 5};
    if (t.size() % 2 == 0) options.shift = {-3, 1000};
    const auto x = t.input<float>(layout.span, [](std::span<float> items, test::random& rng) {
      test::any_values{}(items, rng);
      items[rng.below(items.size())] *= 1e20F;  // would swamp a total from which it is subtracted
    });
    const std::size_t images = layout.extent[0];
    const auto scores = t.output<double>(images);
    const std::array place = {t.output<int>(images), t.output<int>(images)};
    t.run(
        [&](cudaStream_t stream) {
          lw::peak_to_correlation_energy(layout.over(x.data()),
                                         lw::zip(scores.span(), place[0].span(), place[1].span()),
                                         options, stream);
        },
        [&] {
          const stack host{layout, x.host()};
          const auto wrap = [](std::int64_t i, std::int64_t n) {
            return folded(lw::border::wrap, i, n);
          };
          test::require_close(
              scores.host(), test::tabulate(images, [&](std::size_t image) {
                const auto [row, column] =
                    options.shift ? std::array{wrap(-3, host.rows()), wrap(1000, host.columns())}
                                  : host.top(image, true);
                REQUIRE(indices_t{place[0].host()[image], place[1].host()[image]} ==
                        indices_t{row, column});
                long double energy = 0;
                int outside = 0;
                for (std::int64_t i = -options.radius; i < host.rows() - options.radius; ++i) {
                  for (std::int64_t j = -options.radius; j < host.columns() - options.radius; ++j) {
                    if (i <= options.radius && j <= options.radius) continue;
                    energy += std::pow(host.at(image, wrap(row + i, host.rows()),
                                               wrap(column + j, host.columns())),
                                       2);
                    ++outside;
                  }
                }
                const long double value = host.at(image, row, column);
                const long double score = value * std::abs(value) / (energy / outside);
                return test::bounded{score,
                                     std::abs(score) * test::roundoff<double> * (outside + 3)};
              }));
        });
  });
}

TEST_CASE("a pattern rolled by (3, 7) correlates there") {
  test::require_gpu();
  constexpr std::size_t side = 32;
  test::random rng(1);
  const auto y = test::tabulate(side * side, [&](std::size_t) { return test::draw<float>(rng); });
  const auto moved = [](std::size_t p, std::size_t s) {
    return (p / side + s / side) % side * side + (p + s) % side;
  };
  std::vector<float> x(y.size());
  for (std::size_t p = 0; p < y.size(); ++p) x[moved(p, 3 * side + 7)] = y[p];
  lw::buffer correlation(test::tabulate(y.size(), [&](std::size_t s) {
    float sum = 0;
    for (std::size_t p = 0; p < y.size(); ++p) sum += x[moved(p, s)] * y[p];
    return sum;
  }));
  lw::buffer<double> score(1);
  lw::buffer<int> place(2);
  lw::peak_to_correlation_energy(one_image(correlation.data(), side, side),
                                 lw::zip(score, place.span(0, 1), place.span(1, 1)));
  CHECK(place.to_host() == std::vector{3, 7});
  CHECK(score.value() > 60);
}

TEST_CASE("the image peak finders name bad arguments") {
  float* const x = test::address<float>();
  const cuda::std::span indices(test::address<std::int64_t>(), 50);
  int* const count = test::address<int>();
  const auto real = [](std::size_t at, std::size_t size = 1) {
    return cuda::std::span(test::address<double>(at), size);
  };
  const auto scored = lw::zip(real(0), cuda::std::span(count, 1), cuda::std::span(count + 1, 1));
  test::require_error("local_maxima: radius is 0",
                      [&] { lw::local_maxima(one_image(x, 9, 9), indices, count, {.radius = 0}); });
  test::require_error("height is NaN", [&] {
    lw::local_maxima(one_image(x, 9, 9), indices, count, {.height = NAN});
  });
  test::require_error("an empty image has no peak", [&] {
    lw::global_peak(one_image(x, 0, 9), lw::zip(real(0), real(1), real(2)));
  });
  test::require_error("output 2 has 2 items", [&] {
    lw::global_peak(one_image(x, 9, 9), lw::zip(real(0), real(1), real(2, 2)));
  });
  test::require_error("too small for a radius of 5",
                      [&] { lw::peak_to_correlation_energy(one_image(x, 11, 11), scored); });
  test::require_error("too small for a radius of 5",
                      [&] { lw::peak_to_correlation_energy(one_image(x, 99, 10), scored); });
  test::require_error("radius is -1", [&] {
    lw::peak_to_correlation_energy(one_image(x, 20, 20), scored, {.radius = -1});
  });
}
