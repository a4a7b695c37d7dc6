// Transforms whose length is given at run time.
#include <thread>
#include <utility>

#include "harness.cuh"

namespace {

using namespace fft_test;
namespace fourier = lw::detail::fourier;

constexpr kind kinds[] = {kind::forward, kind::inverse, kind::from_real, kind::to_real};

/// Hands `checker` the call that the task describes.
template <class T>
void with_call(const task& job, const auto& checker) {
  using C = cuda::std::complex<T>;
  const lw::fftn_options options{.n = job.n, .axes = job.axes, .norm = job.norm};
  if (job.what == kind::forward) {
    checker(call<C, C>([&](auto x, auto y, cudaStream_t on) { lw::fftn(x, y, options, on); }));
  } else if (job.what == kind::inverse) {
    checker(call<C, C>([&](auto x, auto y, cudaStream_t on) { lw::ifftn(x, y, options, on); }));
  } else if (job.what == kind::from_real) {
    checker(call<T, C>([&](auto x, auto y, cudaStream_t on) { lw::rfftn(x, y, options, on); }));
  } else {
    checker(call<C, T>([&](auto x, auto y, cudaStream_t on) { lw::irfftn(x, y, options, on); }));
  }
}

std::function<void()> started(test::random& rng, const task& job, bool in_double) {
  std::function<void()> verify;
  const auto checker = [&](const auto& run) { verify = start(rng, job, run); };
  in_double ? with_call<double>(job, checker) : with_call<float>(job, checker);
  return verify;
}

void once(test::random& rng, const task& job, bool in_double) { started(rng, job, in_double)(); }

std::size_t smooth_from(std::size_t n) {
  while (!fourier::is_smooth(n)) ++n;
  return n;
}

/// While it lives, a small batch is planned as one that fills the GPU and overflows its cache.
class one_multiprocessor {
 public:
  one_multiprocessor() {
    device_.multiprocessors = 1;
    device_.l2_bytes = 0;
  }
  one_multiprocessor(const one_multiprocessor&) = delete;
  one_multiprocessor& operator=(const one_multiprocessor&) = delete;
  ~one_multiprocessor() { device_ = real_; }

 private:
  lw::device_facts& device_ = lw::detail::facts("test");
  lw::device_facts real_ = device_;
};

}  // namespace

TEST_CASE("the reference agrees with the definition", "[fft]") {
  test::random rng(1);
  for (const std::size_t n : {1, 2, 3, 16, 17, 60, 101}) {
    const line x = test::tabulate(
        n, [&](std::size_t) { return reference::number(rng.between(-1, 1), rng.between(-1, 1)); });
    REQUIRE(reference::distance(reference::forward(x), reference::by_definition(x)) < 1e-17L * n);
  }
  REQUIRE(reference::distance(reference::forward({0, 1, 0, 0}), {1, {0, -1}, -1, {0, 1}}) < 1e-18L);
}

TEST_CASE("every route fits the GPU, and smooth ones need no more scratch than the data", "[fft]") {
  test::random rng(2);
  for (int k = 0; k < 3000; ++k) {
    std::size_t n = k == 0 ? fourier::longest_transform : rng.extent(fourier::longest_transform);
    if (k % 2 == 1) {
      const std::size_t most = n;
      const std::size_t primes[] = {13, 11, 7, 5, 3, 2};
      const std::size_t choices = 1 + rng.below(6);
      for (n = 1; 13 * n <= most;) n *= primes[rng.below(choices)];
    }
    const fourier::chip on{std::size_t{k % 3 == 0   ? 64U
                                       : k % 3 == 1 ? 99U
                                                    : 227U}
                               << 10,
                           8U << rng.below(2)};
    const kind what = k % 10 == 1 ? kind::convolve : kinds[rng.below(4)];
    const fourier::route plan = fourier::plan_route(what, n, on, rng.below(2) == 0);
    CAPTURE(n, on.shared_bytes, on.item_bytes, what);
    for (int s = 0; s < plan.count; ++s) {
      REQUIRE(on.holds(plan.steps[s].length, 0, (plan.steps[s].tasks & fourier::filters) != 0));
    }
    REQUIRE(plan.work_items <= (fourier::is_smooth(n) ? 1 : 2.4) * n);
  }
}

TEST_CASE("transforms of every length up to 1024", "[fft]") {
  test::require_gpu();
  test::random rng(3);
  std::vector<std::function<void()>> checks;
  for (std::size_t n = 1; n <= 1024; n += test::small_run() ? 1 + n / 2 : 1) {
    for (const kind what : kinds) {
      checks.push_back(started(rng,
                               task::whole(what, {1,
                                                  n < 64       ? 37U
                                                  : n % 7 == 0 ? 3U
                                                               : 1U,
                                                  n}),
                               false));
      checks.push_back(started(rng, task::whole(what, {1, 1, n}), true));
    }
  }
  for (const auto& verify : checks) verify();
}

TEST_CASE("transforms of seeded longer lengths", "[fft]") {
  test::require_gpu();
  test::random rng(4);
  for (int k = 0; k < (test::small_run() ? 8 : 64); ++k) {
    const std::size_t drawn = 1024 * rng.extent(k % 8 < 4 ? 60 : 30) + rng.below(1024);
    const std::size_t n = k % 8 < 4 ? smooth_from(drawn) : drawn;
    once(rng, task::whole(kinds[k % 4], {1, 1, n}), k % 3 == 0);
  }
  for (const kind what : kinds) {
    once(rng, task::whole(what, {1, 2, 16384}), false);
    once(rng, task::whole(what, {1, 8192, 5}, 1), false);
    once(rng, task::whole(what, {1, 2503, 4}, 1), true);
    // Two direct primes; a chirp in the rows; both.
    for (const std::size_t n : {2 * 67 * 127, 15 * 613, 34 * 331})
      once(rng, task::whole(what, {1, 2, n}), false);
  }
}

TEST_CASE("chirps of each padded length that stays on chip, in rows and in columns", "[fft]") {
  test::require_gpu();
  test::random rng(9);
  std::vector<std::function<void()>> checks;
  const fourier::chip roomy{.shared_bytes = 227 << 10, .item_bytes = 8, .longest_chirp = 8192};
  for (std::size_t power = 64; power <= (test::small_run() ? 256 : 1024); power *= 2) {
    for (std::size_t padded = 5 * power; padded <= 8 * power; padded += power) {
      // The longest prime line with this padding. 257 reaches past its middle.
      std::size_t n = padded / 2 + 1;
      while (fourier::least_prime_factor(static_cast<int>(n)) != static_cast<int>(n)) --n;
      REQUIRE(fourier::plan_route(kind::forward, n, roomy, false).padded == padded);
      for (const bool in_double : {false, true}) {
        const kind what = kinds[rng.below(4)];
        const std::size_t length = what >= kind::from_real ? n << rng.below(2) : n;
        checks.push_back(started(rng, task::whole(what, {1, 3, length}), in_double));
        checks.push_back(started(rng, task::whole(what, {1, length, 9}, 1), !in_double));
      }
    }
  }
  for (const auto& verify : checks) verify();
}

TEST_CASE("batches that fill the GPU", "[fft]") {
  test::require_gpu();
  const one_multiprocessor busy;
  test::random rng(7);
  for (const kind what : kinds) {
    // Short lines, which a block moves together, and each number of pairs in a prime stage.
    for (const std::size_t n : {5, 8, 17, 23, 31, 34, 36, 56, 62, 75, 97, 112, 17 * 9}) {
      if (test::small_run() && n != 8 && n != 23 && n != 56 && n != 62) continue;
      task job = task::whole(what, {1, 270, n});
      once(rng, job, n % 4 == 1);
      job.extent[2] -= 2;
      once(rng, job, n % 4 == 0);
    }
    if (test::small_run()) continue;
    once(rng, task::whole(what, {1, 127, 70}, 1), false);
    once(rng, task::whole(what, {1, 1, 16384}), false);
    once(rng, task::whole(what, {1, 1, 8192}), true);
  }
}

TEST_CASE("blocks that take several groups of lines, and columns that are prefetched", "[fft]") {
  test::require_gpu();
  const one_multiprocessor busy;
  test::random rng(8);
  for (const kind what : kinds) {
    if (test::small_run() && what != kind::from_real) continue;
    once(rng, task::whole(what, {1, 541, 131}), true);
    once(rng, task::whole(what, {1, 420, 262}), false);
    once(rng, task::whole(what, {1, 262, 420}, 1), false);
    once(rng, task::whole(what, {2, 512, 75}, 1), false);
    once(rng, task::whole(what, {1, 1000, 37}, 1), true);
  }
}

TEST_CASE("large batches of chirps, in narrow blocks and in the general kernel", "[fft]") {
  test::require_gpu();
  const one_multiprocessor busy;
  test::random rng(10);
  for (const kind what : kinds) {
    if (test::small_run() && what != kind::forward) continue;
    for (const bool in_double : {false, true}) {
      for (const std::size_t n : {163, 331, 709, 1009})
        once(rng, task::whole(what, {1, n, 45}, 1), in_double);
      once(rng, task::whole(what, {1, 3, 15 * 613}), in_double);
    }
    for (const std::size_t n : {1327, 1607, 2039}) once(rng, task::whole(what, {1, 5, n}), true);
  }
}

TEST_CASE("a line whose items are over 4 GB apart", "[fft]") {
  test::require_large_gpu(std::size_t{5} << 30);
  constexpr std::size_t pitch = (std::size_t{1} << 29) + 1;
  lw::buffer<cfloat> x(pitch + 1);
  cfloat ends[] = {{1, 2}, {3, 5}};
  for (const int k : {0, 1}) {
    test::cuda(cudaMemcpy(x.data() + k * pitch, ends + k, sizeof(cfloat), cudaMemcpyDefault));
  }
  lw::fft(lw::matrix(x.data(), 2, 1, pitch), lw::matrix(x.data(), 2, 1, pitch), {.axis = 0});
  for (const int k : {0, 1}) {
    test::cuda(cudaMemcpy(ends + k, x.data() + k * pitch, sizeof(cfloat), cudaMemcpyDefault));
  }
  REQUIRE(ends[0] == cfloat(4, 7));
  REQUIRE(ends[1] == cfloat(-2, -3));
}

TEST_CASE("transforms of any axes, layouts, padding and norms", "[fft]") {
  test::require_gpu();
  test::trials(120, [](test::trial& t) {
    test::random& rng = t.rng();
    task job{kinds[t.size() % 4],
             layout3::draw_extents(6000, rng),
             {0, 1, 2},
             {},
             static_cast<lw::fft_norm>(rng.below(3))};
    std::ranges::rotate(job.axes, job.axes.begin() + rng.below(3));
    job.axes.resize(1 + rng.below(3));
    for (const int axis : job.axes) {
      job.n.push_back(rng.below(2) == 0 ? job.extent[axis] : 1 + rng.below(2 * job.extent[axis]));
    }
    const auto checker = [&](const auto& run) { check(t, job, true, run); };
    t.size() % 3 == 0 ? with_call<double>(job, checker) : with_call<float>(job, checker);
  });
  test::trials(8, [](test::trial& t) {
    const task job = task::whole(kinds[t.size() % 4], {2, t.size() < 4 ? 32768U : 8209U, 1}, 1);
    with_call<float>(job, [&](const auto& run) { check(t, job, true, run); });
  });
}

TEST_CASE("real transforms in place, where a chirp meets padded rows", "[fft]") {
  test::require_gpu();
  for (const auto& [rows, n] :
       {std::pair<std::size_t, std::size_t>{4, 34}, {512, 510}, {3, 51}, {2, 40000}}) {
    if (test::small_run() && rows > 4) continue;
    const std::size_t bins = n / 2 + 1;
    std::vector<cfloat> impulse(rows * bins);
    impulse[0] = {0, 1};
    lw::buffer memory(impulse);
    const auto samples = lw::matrix(reinterpret_cast<float*>(memory.data()), rows, n, 2 * bins);
    const auto spectrum = lw::matrix(memory, rows, bins);
    const double bound = (roundings(rows) + roundings(n)) * test::roundoff<float>;
    CAPTURE(rows, n);

    lw::rfft2(samples, spectrum);
    const line wanted =
        test::tabulate(memory.size(), [&](std::size_t i) { return reference::root(i % bins, n); });
    require_near<cfloat>(memory.to_host(), packed({1, rows, bins}), {{1, rows, bins}, wanted},
                         bound * reference::l2(wanted));

    lw::irfft2(spectrum, samples);
    const std::vector<cfloat> back = memory.to_host();
    cube got = gather(std::span(reinterpret_cast<const float*>(back.data()), 2 * back.size()),
                      {{1, rows, n}, {1, 2 * bins, 1}, 0});
    got.items[1] -= 1;
    REQUIRE(reference::l2(got.items) <= 2 * bound);
  }
}

TEST_CASE("very long transforms in place, and batches in several pieces", "[fft]") {
  test::require_large_gpu(std::size_t{6} << 30);
  test::random rng(5);
  for (const auto& [lines, n] : {std::pair<std::size_t, std::size_t>{1, 1 << 27},
                                 {1, 14348907},
                                 {1, 10000019},
                                 {1, 1009 * 8500},
                                 {1, 17 * 19 * 23 * 2048},
                                 {700, 100003}}) {
    // The last line has three impulses, so each bin is a sum of three roots.
    const std::size_t last = (lines - 1) * n;
    const std::size_t places[] = {rng.below(100), n / 2 - rng.below(n / 4),
                                  n - 1 - rng.below(n / 4)};
    lw::buffer<cfloat> x(lines * n);
    const auto sample = [&](const cfloat* from) {
      cfloat z;
      test::cuda(cudaMemcpy(&z, from, sizeof z, cudaMemcpyDefault));
      return reference::number(z.real(), z.imag());
    };
    test::cuda(cudaMemset(x.data(), 0, x.size() * sizeof(cfloat)));
    const cfloat one = 1;
    for (const std::size_t j : places) {
      test::cuda(cudaMemcpy(x.data() + last + j, &one, sizeof one, cudaMemcpyDefault));
    }
    lw::buffer<cfloat> bins(n / 2 + 1);
    lw::buffer<float> real(n);
    test::cuda(cudaMemset(real.data(), 0, n * sizeof(float)));
    for (const std::size_t j : places) {
      test::cuda(cudaMemcpy(real.data() + j, &one, sizeof(float), cudaMemcpyDefault));
    }
    lw::fft(lw::matrix(x, lines, n), lw::matrix(x, lines, n));
    lw::rfft(real, bins);
    const double bound = 3 * roundings(n) * test::roundoff<float>;
    for (int probe = 0; probe < 100; ++probe) {
      const std::size_t k = rng.below(n);
      reference::number wanted = 0;
      for (const std::size_t j : places) wanted += reference::root(j * k, n);
      CAPTURE(n, k);
      REQUIRE(abs(sample(x.data() + last + k) - wanted) <= bound);
      if (k <= n / 2) REQUIRE(abs(sample(bins.data() + k) - wanted) <= bound);
    }
    lw::irfft(bins, real);
    for (const std::size_t j : places) {
      float pair[2];
      test::cuda(cudaMemcpy(pair, real.data() + std::max<std::size_t>(j, 1) - 1, sizeof pair,
                            cudaMemcpyDefault));
      REQUIRE(std::hypot(pair[j == 0], pair[j != 0] - 1) <= 2 * bound);
    }
  }
}

TEST_CASE("long columns in several pieces, and a batch past 2^32 items", "[fft]") {
  test::require_large_gpu(std::size_t{36} << 30);
  for (const auto& [rows, columns, axis] :
       {std::tuple<std::size_t, std::size_t, int>{30000, 2500, 0}, {4300000, 1000, 1}}) {
    // The last line ends in an impulse.
    lw::buffer<cfloat> x(rows * columns);
    cfloat z = 1;
    test::cuda(cudaMemset(x.data(), 0, x.size() * sizeof z));
    test::cuda(cudaMemcpy(x.data() + x.size() - 1, &z, sizeof z, cudaMemcpyDefault));
    lw::fft(lw::matrix(x, rows, columns), lw::matrix(x, rows, columns), {.axis = axis});
    const std::size_t n = axis == 0 ? rows : columns;
    for (const std::size_t k : {std::size_t{0}, n / 3, n - 1}) {
      const std::size_t at = x.size() - 1 - (n - 1 - k) * (axis == 0 ? columns : 1);
      test::cuda(cudaMemcpy(&z, x.data() + at, sizeof z, cudaMemcpyDefault));
      REQUIRE(abs(reference::number(z.real(), z.imag()) - reference::root(n - k, n)) <=
              roundings(n) * test::roundoff<float>);
    }
  }
}

TEST_CASE("threads share a plan, and get the bits that they get without one", "[fft]") {
  test::require_gpu();
  test::random rng(6);
  for (const std::size_t n : {1009, 10007}) {
    const lw::buffer x(test::tabulate(n, [&](std::size_t) { return test::draw<cfloat>(rng); }));
    lw::buffer<cfloat> alone(n);
    lw::fft(x, alone);
    const std::vector<cfloat> wanted = alone.to_host();

    const lw::fft_plan plan;
    std::vector<cfloat> got[4];
    {
      std::vector<std::jthread> threads;
      for (auto& result : got) {
        threads.emplace_back([&] {
          const lw::stream stream;
          lw::buffer<cfloat> y(n, stream);
          lw::fft(x, y, {.plan = &plan}, stream);
          result = y.to_host();
        });
      }
    }
    for (const auto& result : got) test::require_equal(result, wanted);
    REQUIRE(plan.bytes() >= 3 * (n - 1) * sizeof(cfloat));
    REQUIRE(plan.bytes() <= 4 * n * sizeof(cfloat));

    const lw::fft_plan fresh;
    const lw::stream stream;
    lw::buffer<cfloat> y(n, stream);
    const test::graph captured(stream.get(), [&] { lw::fft(x, y, {.plan = &fresh}, stream); });
    captured.launch(stream.get());
    test::require_equal(y.to_host(), wanted);
  }
}

TEST_CASE("an empty input is padded to zeros", "[fft]") {
  test::require_gpu();
  lw::buffer y(std::vector<cfloat>(12, 1));
  lw::fft2(lw::matrix(test::address<cfloat>(), 0, 3), lw::matrix(y, 4, 3), {.n = {4, 3}});
  REQUIRE(std::ranges::count(y.to_host(), cfloat(0)) == 12);
}

TEST_CASE("bad transforms are named errors, and an empty batch is none", "[fft]") {
  const auto c = [](std::size_t rows, std::size_t columns, std::size_t from = 0) {
    return lw::matrix(test::address<cfloat>(from), rows, columns);
  };
  const auto r = lw::matrix(test::address<float>(), 3, 8);
  using test::require_error;
  require_error("fft: output has shape 3 x 7 but the result has shape 3 x 8",
                [&] { lw::fft(c(3, 8), c(3, 7, 99)); });
  require_error("rfft: output has shape 3 x 8 but the result has shape 3 x 5",
                [&] { lw::rfft(r, c(3, 8)); });
  require_error("irfft: input has 4 bins along axis 1 but 8 samples have 5",
                [&] { lw::irfft(c(3, 4), r); });
  require_error("axis 2 is out of range", [&] { lw::ifft(c(3, 8), c(3, 8), {.axis = 2}); });
  require_error("axis -1 is repeated", [&] { lw::fft2(c(3, 8), c(3, 8), {.axes = {1, -1}}); });
  require_error("n has 1 entries but the transform has 2 axes",
                [&] { lw::fft2(c(3, 8), c(3, 8), {.n = {8}}); });
  require_error("output overlaps input", [&] { lw::fft(c(3, 8), c(3, 8, 1)); });
  require_error("output overlaps input", [&] { lw::fft(c(8, 8), lw::transposed(c(8, 8))); });
  require_error("output overlaps input", [&] {
    lw::rfft(lw::matrix(reinterpret_cast<float*>(test::address<cfloat>()), 3, 8), c(3, 5));
  });
  require_error("is 0; it must be from 1 to 2^28", [&] { lw::fft(c(3, 0), c(3, 0)); });
  require_error("is 268435457; it must be", [&] { lw::fft(c(1, 268435457), c(1, 268435457)); });
  require_error("input is null",
                [&] { lw::fft(lw::matrix(static_cast<cfloat*>(nullptr), 3, 8), c(3, 8)); });
  require_error("the hop 0 must be positive", [&] { std::ignore = lw::frames(r, 4, 0); });
  REQUIRE_NOTHROW(lw::fft(c(0, 8), c(0, 8)));
}
