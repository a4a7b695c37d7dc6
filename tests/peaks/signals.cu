#include <array>
#include <cstdlib>
#include <fstream>
#include <lanework/peaks.cuh>
#include <numeric>
#include <support/ordeal.cuh>

#include "reference.hpp"

namespace {

using reference::conditions;
using reference::peak;
using indices_t = std::vector<std::int64_t>;

/// Signals that stress different paths. Half have a few NaNs and infinities, if the type does.
struct shapes {
  std::size_t kind;

  template <class T>
  void operator()(std::span<T> x, test::random& rng) const {
    double level = 0;
    double slope = 0;
    std::size_t left = 0;
    const std::size_t longest = rng.extent(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (left-- == 0) {
        left = rng.extent(longest);
        slope = rng.between(-1, 1) * 300 / static_cast<double>(x.size());
        if (kind % 5 == 3) level = static_cast<double>(rng.below(9));
      }
      const double noise = rng.between(-9, 9);
      const std::array choices = {
          noise, std::round(noise / 4),                         // many short plateaus
          level += kind % 5 == 2 ? noise / 9 : 0,               // a random walk
          level,                                                // long plateaus
          (level += kind % 5 == 4 ? slope : 0) + 4.0 * (i % 2)  // staircases
      };
      x[i] = static_cast<T>(choices[kind % 5]);
    }
    if constexpr (std::is_floating_point_v<T>) {
      const std::array<T, 3> odd = {NAN, INFINITY, -INFINITY};
      for (std::size_t k = 0; kind % 2 == 1 && k < x.size() / 3000; ++k)
        x[rng.below(x.size())] = odd[k % 3];
    }
  }
};

/// Long signals get a window, because the reference is quadratic without.
conditions draw_conditions(std::size_t length, test::random& rng) {
  const auto range = [&](double low, double high) {
    reference::range drawn;
    if (rng.below(4) == 0) drawn.min = low;
    if (rng.below(8) == 0) drawn.max = high;
    return drawn;
  };
  conditions drawn{range(rng.between(-2, 2), 8), range(1, 12), 1, range(1 + rng.below(4), 15),
                   range(1.25, 50)};
  if (rng.below(2) == 0) drawn.distance = rng.extent(rng.below(3) == 0 ? 2 * length + 1 : 40);
  if (length > 9000 || rng.below(2) == 0) drawn.wlen = 1 + rng.extent(length > 50'000 ? 300 : 3000);
  drawn.rel_height = std::array{0.5, 0.0, 1.0, 0.3, 1.5}[rng.below(5)];
  if (rng.below(2) == 0) drawn.plateau_size = range(2, 5);
  return drawn;
}

lw::find_peaks_options as_options(const conditions& given) {
  const auto range = [](reference::range r) { return lw::peak_range{r.min, r.max}; };
  return {range(given.height),     range(given.threshold),   given.distance,
          range(given.prominence), range(given.width),       given.wlen,
          given.rel_height,        range(given.plateau_size)};
}

/// The indices and every property, of which a call asks for none, the cheap ones, or all.
class outputs {
 public:
  outputs(test::trial& t, std::size_t capacity)
      : indices(t.output<int>(capacity)), asked_(t.rng().below(4)) {
    for (int k = 0; k < 5; ++k) whole_.push_back(t.output<std::int64_t>(capacity));
    for (int k = 0; k < 8; ++k) real_.push_back(t.output<double>(capacity));
  }

  [[nodiscard]] lw::find_peaks_options options(const conditions& given) const {
    lw::find_peaks_options result = as_options(given);
    lw::peak_properties& p = result.properties;
    if (asked_ > 0) {
      p = {whole_[0].span(), whole_[1].span(), whole_[2].span(),
           real_[0].span(),  real_[1].span(),  real_[2].span()};
    }
    if (asked_ > 1) {
      std::tie(p.left_bases, p.right_bases) = std::pair(whole_[3].span(), whole_[4].span());
      std::tie(p.prominences, p.widths, p.width_heights, p.left_ips, p.right_ips) = std::tuple(
          real_[3].span(), real_[4].span(), real_[5].span(), real_[6].span(), real_[7].span());
    }
    return result;
  }

  /// Exactly, since the arithmetic is SciPy's. What is not written stays -1 or NaN.
  void require(const std::vector<peak>& peaks) const {
    for (std::size_t i = 0; i < indices.size(); ++i) {
      const peak p = i < peaks.size() ? peaks[i] : peak{-1, 0, 0, 0, {}, {}};
      const std::size_t written = i < peaks.size() ? asked_ : 0;
      const std::array whole = {p.plateau_size(), p.left.edge, p.right.edge, p.left.base,
                                p.right.base};
      const std::array real = {p.height,  p.left.threshold, p.right.threshold, p.prominence,
                               p.width(), p.width_height,   p.left.ip,         p.right.ip};
      if (indices.host()[i] != p.index)
        FAIL("peak " << i << " is at " << indices.host()[i] << ", not " << p.index);
      for (std::size_t k = 0; k < real.size(); ++k) {
        const bool set = written > (k < 3 ? 0 : 1);
        if (!test::close(real_[k].host()[i], set ? real[k] : NAN, 0)) {
          FAIL("real property " << k << " at " << p.index << " is " << real_[k].host()[i]
                                << ", not " << real[k]);
        }
        if (k < whole.size() && whole_[k].host()[i] != (set ? whole[k] : -1)) {
          FAIL("whole property " << k << " at " << p.index << " is " << whole_[k].host()[i]
                                 << ", not " << whole[k]);
        }
      }
    }
  }

  test::array<int> indices;

 private:
  std::size_t asked_;
  std::vector<test::array<std::int64_t>> whole_;
  std::vector<test::array<double>> real_;
};

template <class T>
std::vector<peak> expected(std::span<const T> x, const conditions& given) {
  return reference::find_peaks(std::vector<double>(x.begin(), x.end()), given);
}

void check_signal(test::trial& t, std::size_t size, std::size_t kind, const conditions& given) {
  const auto x = t.input<float>(size, shapes{kind});
  const outputs out(t, size / (t.rng().below(4) == 0 ? 20 : 2) / (given.distance / 2 + 1));
  const auto count = t.output<int>(1);
  t.run(
      [&](cudaStream_t stream) {
        lw::find_peaks(x.span(), out.indices.span(), count.data(), out.options(given), stream);
      },
      [&] {
        const auto wanted = expected(x.host(), given);
        out.require(wanted);
        REQUIRE(count.host()[0] == std::ssize(wanted));
      });
}

/// Zeros, and then an array.
struct delayed {
  const double* x;
  std::int64_t delay;

  __device__ double operator()(std::int64_t i) const { return i < delay ? 0 : x[i - delay]; }
};

indices_t found(const std::vector<float>& host, const lw::find_peaks_options& options = {}) {
  lw::buffer x(host);
  lw::buffer indices(indices_t(host.size() / 2, -1));
  lw::buffer<std::int64_t> count(1);
  lw::find_peaks(x, indices, count, options);
  indices_t result = indices.to_host();
  result.resize(count.value());
  return result;
}

indices_t indices_of(const std::vector<peak>& peaks) {
  return test::tabulate(peaks.size(), [&](std::size_t i) { return peaks[i].index; });
}

/// Sums over the peaks that SciPy 1.17 finds.
struct scipy_sums {
  std::int64_t count, indices, plateau_sizes, base_spans;
  double prominences, widths;

  void require(const std::vector<peak>& peaks) const {
    scipy_sums sums{std::ssize(peaks), 0, 0, 0, 0, 0};
    for (const peak& p : peaks) {
      sums.indices += p.index;
      sums.plateau_sizes += p.plateau_size();
      sums.base_spans += p.right.base - p.left.base;
      sums.prominences += p.prominence;
      sums.widths += p.width();
    }
    CHECK(indices_t{sums.count, sums.indices, sums.plateau_sizes, sums.base_spans} ==
          indices_t{count, indices, plateau_sizes, base_spans});
    const double rounding = 2 * test::roundoff<double> * static_cast<double>(count);
    CHECK(test::close(sums.prominences, prominences, rounding * prominences));
    CHECK(test::close(sums.widths, widths, rounding * widths));
  }
};

/// Record 208 of the MIT-BIH Arrhythmia Database, in millivolts.
std::vector<double> read_ecg() {
  const char* folder = std::getenv("LANEWORK_DATA_DIR");
  if (folder == nullptr) SKIP("LANEWORK_DATA_DIR is not set");
  std::vector<std::uint16_t> raw(108'000);
  std::ifstream file(std::string(folder) + "/signal/ecg_mitbih208.u16", std::ios::binary);
  REQUIRE(file.read(reinterpret_cast<char*>(raw.data()), 2 * std::ssize(raw)));
  return test::tabulate(raw.size(), [&](std::size_t i) { return (raw[i] - 1024) / 200.0; });
}

const conditions ecg_beats{.prominence = {1}, .width = {.max = 40}, .wlen = 361};

}  // namespace

TEST_CASE("the reference finds SciPy's peaks in random walks") {
  const auto walk = [](std::uint64_t seed, std::int64_t steps) {
    test::random rng(seed);
    std::int64_t level = 0;
    return test::tabulate(20'000, [&](std::size_t) {
      level += static_cast<std::int64_t>(rng.below(steps)) - steps / 2;
      return static_cast<double>(level);
    });
  };
  using reference::find_peaks;
  scipy_sums{3311, 33055201, 4934, 2614847, 8113, 24691}.require(find_peaks(walk(1, 3), {}));
  scipy_sums{1116, 11260417, 2659, 3790, 1036, 3375}.require(
      find_peaks(walk(2, 3), {.wlen = 4, .rel_height = 1, .plateau_size = {2, 4}}));
  scipy_sums{1471, 13688948, 1471, 286323, 6317, 5126.541666666659}.require(
      find_peaks(walk(3, 9), {.height = {-100, 100}, .threshold = {1, 3}}));
  scipy_sums{355, 3564383, 355, 195335, 1899674852, 10186.696261719364}.require(
      find_peaks(walk(4, 2'000'001), {.distance = 25, .prominence = {2e6}}));
  scipy_sums{863, 8551017, 1097, 34640, 10726, 4326.416666666641}.require(find_peaks(
      walk(5, 9), {.prominence = {3, 40}, .width = {2, 30}, .wlen = 101, .rel_height = 0.3}));
}

TEST_CASE("the reference finds SciPy's peaks in an ECG") {
  const std::vector<double> ecg = read_ecg();
  CHECK(reference::find_peaks(ecg, {}).size() == 14'778);
  CHECK(reference::find_peaks(ecg, {.plateau_size = {.max = 1}}).size() == 12'287);
  scipy_sums{501, 26252008, 522, 88137, 947.9650000000004, 6509.281122501908}.require(
      reference::find_peaks(ecg, ecg_beats));
}

TEST_CASE("find_peaks gives the results in SciPy's manual for an ECG") {
  test::require_gpu();
  const std::vector<double> host = read_ecg();
  const lw::buffer ecg(host);
  lw::buffer prominences(std::vector<double>(host.size() / 2, NAN));
  const auto search = [&](std::int64_t first, std::int64_t size,
                          const lw::find_peaks_options& options) {
    lw::buffer indices(indices_t(prominences.size(), -1));
    const lw::buffer length(std::vector{size});
    const auto x = lw::map(lw::iota(first, first + size), delayed{ecg.data(), 0});
    lw::buffer<int> total(1);
    lw::find_peaks(lw::take(x, length), indices, total, options);
    indices_t result = indices.to_host();
    result.resize(total.value());
    return result;
  };
  indices_t spacings = search(2000, 2000, {.distance = 150});
  std::adjacent_difference(spacings.begin(), spacings.end(), spacings.begin());
  CHECK(spacings == indices_t{65, 186, 180, 177, 171, 177, 169, 167, 164, 158, 162, 172});
  CHECK(search(17'000, 1000,
               {.prominence = {1}, .width = {20}, .properties = {.prominences = prominences}})
            .size() == 2);
  CHECK(test::close(prominences.to_host()[0], 1.495, 1e-15));
  CHECK(test::close(prominences.to_host()[1], 2.3, 1e-15));
  CHECK(search(0, 108'000, {}).size() == 14'778);
  CHECK(search(0, 108'000, as_options(ecg_beats)) ==
        indices_of(reference::find_peaks(host, ecg_beats)));
}

TEST_CASE("find_peaks at every size") {
  test::ordeal(
      [](test::trial& t) {
        check_signal(t, t.size(), t.rng().below(10), draw_conditions(t.size(), t.rng()));
      },
      300'000);
}

TEST_CASE("find_peaks with random conditions") {
  test::trials(100, [](test::trial& t) {
    const std::size_t size = 1 + t.rng().below(8000);
    check_signal(t, size, t.size(), draw_conditions(size, t.rng()));
  });
}

TEST_CASE("the distance filter alone") {
  test::trials(50, [](test::trial& t) {
    check_signal(
        t, 30'000, t.size(),
        {.distance = static_cast<std::int64_t>(2 + t.rng().extent(t.size() < 35 ? 30 : 9000)),
         .wlen = 20});
  });
}

TEST_CASE("find_peaks in each row of a matrix of integers") {
  test::trials(50, [](test::trial& t) {
    const std::size_t length =
        t.size() == 7 ? 0 : t.rng().extent(9000) * (t.size() % 2 == 0 ? 1 : 4);
    const std::size_t rows = t.size() == 8   ? 0
                             : t.size() == 9 ? 70'000 / (length + 1)
                                             : 1 + t.rng().below(30'000 / (length + 1) + 1);
    const std::size_t pitch = length + 4 * t.rng().below(2);
    const conditions given = draw_conditions(length, t.rng());
    const auto x = t.input<std::int16_t>(rows * pitch, shapes{t.size()});
    const outputs out(t, rows * length / (t.size() % 3 == 0 ? 20 : 2));
    const auto offsets = t.output<std::int64_t>(rows + 1);
    t.run(
        [&](cudaStream_t stream) {
          lw::find_peaks(lw::matrix(x.span(), rows, length, pitch), out.indices.span(),
                         offsets.span(), out.options(given), stream);
        },
        [&] {
          std::vector<peak> wanted;
          indices_t starts{0};
          for (std::size_t row = 0; row < rows; ++row) {
            std::ranges::copy(expected(x.host().subspan(row * pitch, length), given),
                              std::back_inserter(wanted));
            starts.push_back(std::ssize(wanted));
          }
          test::require_equal(offsets.host(), starts);
          out.require(wanted);
        });
  });
}

TEST_CASE("find_peaks in a lazy signal whose length is on the device") {
  test::trials(20, [](test::trial& t) {
    const std::size_t size = 8000;
    const conditions given = draw_conditions(size, t.rng());
    const auto x = t.input<double>(size, shapes{t.size()});
    const auto length = t.input<std::int64_t>(1, test::whole_numbers{0, t.size() == 1 ? 0 : 8000});
    const outputs out(t, size / 2);
    const auto count = t.output<int>(1);
    t.run(
        [&](cudaStream_t stream) {
          lw::find_peaks(lw::take(lw::map(lw::iota(size), delayed{x.data(), 0}), length.span()),
                         out.indices.span(), count.span(), out.options(given), stream);
        },
        [&] {
          const auto wanted = expected(x.host().first(length.host()[0]), given);
          out.require(wanted);
          REQUIRE(count.host()[0] == std::ssize(wanted));
        });
  });
}

TEST_CASE("find_peaks on small hard cases") {
  test::require_gpu();
  CHECK(found({0, 5, 0, 5, 0, 5, 0, 5, 0}, {.distance = 3}) == indices_t{1, 5});
  CHECK(found({9, 1, 4, 1, 2}) == indices_t{2});
  CHECK(found({3, 3, 1, 2, 2, 2, 2, 1, 3, 3}) == indices_t{4});
  CHECK(found({0, 1, NAN, 1, 0, INFINITY, 0}) == indices_t{5});
  CHECK(found({0, 0.1F, 0, 0.7F, 0}, {.height = {0.1}}) == indices_t{1, 3});  // 0.1F is above 0.1
  CHECK(found({0, 0.1F, 0, 0.7F, 0}, {.height = {0.7}}).empty());             // and 0.7F below 0.7
  CHECK(found({0, 5, 0, 4, 0}, {.distance = 2.1}) == indices_t{1});
  CHECK(found({0, 4, 5, 4, 0}, {.prominence = {2}, .wlen = 3}).empty());
  CHECK(found({0, 4, 5, 4, 0}, {.prominence = {2}, .wlen = 3.1}) == indices_t{2});
  const lw::buffer floors(std::vector<float>{9, 3, 9, 3, 9});
  lw::buffer widths(std::vector<float>(2));
  CHECK(found({0, 2, 0, 4, 0}, {.height = {floors}, .properties = {.widths = widths}}) ==
        indices_t{3});
  CHECK(widths.to_host() == std::vector<float>{1, 0});
  const lw::buffer limits(std::vector<double>{9, 1, 9, 3, 9, 3, 9});
  CHECK(found({0, 2, 0, 2, 0, 4, 0}, {.height = {.min = limits}}) == indices_t{1, 5});
  CHECK(found({0, 2, 0, 2, 0, 4, 0}, {.prominence = {.max = limits}}) == indices_t{3});
}

TEST_CASE("long saw-teeth, staircases and plateaus take no quadratic time") {
  test::require_large_gpu();
  const std::int64_t teeth = 1 << 21;
  auto x = test::tabulate(2 * teeth + 1,
                          [](std::size_t i) { return static_cast<float>((i >> 1) + 2 * (i % 2)); });
  lw::buffer<std::int64_t> bases(teeth);
  CHECK(std::ssize(found(x, {.prominence = {0.5}, .properties = {.left_bases = bases}})) == teeth);
  test::require_equal(bases.to_host(), indices_t(teeth, 0));

  for (const std::int64_t distance : {3, 1001, 1 << 20}) {
    const std::int64_t step = (distance + 1) / 2 * 2;
    const auto stay = static_cast<std::size_t>((2 * teeth - 2) / step + 1);
    test::require_equal(found(x, {.distance = distance}), test::tabulate(stay, [&](std::size_t k) {
                          return 2 * teeth - 1 - step * static_cast<std::int64_t>(stay - 1 - k);
                        }));
    test::require_equal(found({x.rbegin(), x.rend()}, {.distance = distance}),
                        test::tabulate(stay, [&](std::size_t k) {
                          return 1 + step * static_cast<std::int64_t>(k);
                        }));
  }

  std::ranges::fill(x, 1.F);
  CHECK(found(x).empty());
  x.back() = 0;
  CHECK(found(x).empty());
  x.front() = 0;
  CHECK(found(x, {.prominence = {1}, .width = {2.0 * teeth - 1}}) == indices_t{teeth});
}

TEST_CASE("find_peaks past 2^32 samples") {
  test::require_large_gpu(std::size_t{12} << 30);
  const std::int64_t delay = std::int64_t{1} << 32;
  const lw::buffer x(std::vector<double>{-1, 1, 0, 3, 3, 3, 1, 4, 0});
  const lw::buffer length(std::vector{delay + 9});
  lw::buffer<std::int64_t> indices(2);
  lw::buffer<std::int64_t> bases(2);
  lw::buffer<std::int64_t> count(1);
  lw::find_peaks(lw::take(lw::map(lw::iota(delay + 9), delayed{x.data(), delay}), length), indices,
                 count, {.prominence = {2}, .properties = {.left_bases = bases}});
  CHECK(count.value() == 2);
  CHECK(indices.to_host() == indices_t{delay + 4, delay + 7});
  CHECK(bases.to_host() == indices_t{delay, delay});
}

TEST_CASE("find_peaks names bad arguments") {
  const cuda::std::span x(test::address<float>(), 100);
  const cuda::std::span indices(test::address<int>(), 50);
  const cuda::std::span reals(test::address<double>(), 50);
  int* const count = test::address<int>(50);
  const auto rejects = [&](const std::string& words, const lw::find_peaks_options& options) {
    test::require_error(words, [&] { lw::find_peaks(x, indices, count, options); });
  };
  rejects("find_peaks: distance is -3", {.distance = -3});
  rejects("distance is 0", {.distance = 0});
  rejects("distance is nan", {.distance = NAN});
  rejects("wlen is 1", {.wlen = 1});
  rejects("rel_height is -1", {.rel_height = -1});
  rejects("is reversed", {.height = {2, 1}});
  rejects("a limit of width is NaN", {.width = {NAN}});
  rejects("a limit of threshold has 50 items but a signal has 100", {.threshold = {reals}});
  rejects("widths has 49 items but indices has 50", {.properties = {.widths = reals.first(49)}});
  rejects("widths overlaps prominences", {.properties = {.prominences = reals, .widths = reals}});
  test::require_error("count overlaps indices",
                      [&] { lw::find_peaks(x, indices, indices.data()); });
  test::require_error("signal is null", [&] {
    lw::find_peaks(cuda::std::span<float>(static_cast<float*>(nullptr), 9), indices, count);
  });
  test::require_error("32-bit indices cannot hold", [&] {
    lw::find_peaks(cuda::std::span(x.data(), 1UL << 32), indices, count);
  });
  test::require_error("offsets has 1 item but the result has 5", [&] {
    lw::find_peaks(lw::matrix(test::address<std::int16_t>(), 4, 9, 9), indices, count);
  });
}

TEST_CASE("the tiles of find_peaks fit every GPU and a thread's mask") {
  for (const std::size_t shared : {64 << 10, 100 << 10, 228 << 10}) {
    const lw::device_facts device{90, 132, 2048, shared - 1024, shared, 50 << 20};
    for (const std::size_t size : {1UL, 100'000UL, 1UL << 33}) {
      for (const std::size_t bytes : {4, 8}) {
        const auto plan = lw::detail::plan_peaks(size, {.threads = 256}, bytes, 64, device);
        CHECK(plan.items < 64);
        CHECK(plan.items * bytes % 32 == 16);
        CHECK(plan.tiles * 256 * plan.items >= size);
        CHECK(3 * (plan.shared_bytes + 1024) <= shared);
      }
    }
  }
}
