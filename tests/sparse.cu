#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <lanework/sparse.cuh>
#include <numeric>
#include <support/ordeal.cuh>

namespace {

/// Each call draws one kind of rows over `entries`: even, skewed, or nearly all empty. Half of the
/// time they leave entries unused at both ends.
struct rising_starts {
  std::size_t entries;

  template <class Start>
  void operator()(std::span<Start> starts, test::random& rng) const {
    const std::size_t kind = rng.below(3);
    std::vector<double> sums(starts.size());
    for (std::size_t i = 1; i < sums.size(); ++i) {
      const double skewed = std::pow(rng.between(1e-4, 1), -1.5);
      sums[i] = sums[i - 1] + (kind == 0 ? 1 : kind == 1 || rng.below(3000) == 0 ? skewed : 0);
    }
    const std::size_t unused = rng.below(2) * rng.below(entries / 3);
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const double share = sums[i] / std::max(sums.back(), 1.);
      starts[i] =
          unused + static_cast<std::size_t>(share * static_cast<double>(entries - 2 * unused));
    }
  }
};

/// A random matrix, with a few columns that are out of range.
template <class Start, class Column, class Value>
struct random_matrix {
  std::size_t rows, width;
  test::array<Start> starts;
  test::array<Column> columns;
  test::array<Value> values;

  explicit random_matrix(test::trial& t)
      : rows(t.rng().below(2) == 0 ? t.rng().extent(2 * t.size() + 3) - 1 : t.size() / 5 + 1),
        width(t.rng().extent(5000)),
        starts(t.input<Start>(rows + 1, rising_starts{t.size()})),
        columns(
            t.input<Column>(t.size(), test::whole_numbers{-1, static_cast<std::int64_t>(width)})),
        values(t.input<Value>(t.size())) {}

  [[nodiscard]] auto view() const {
    return lw::csr(starts.span(), columns.span(), values.span(), width);
  }
  /// Calls f(value, column) for a row's valid entries.
  void for_each(std::size_t row, const auto& f) const {
    for (auto e = starts.host()[row]; e < starts.host()[row + 1]; ++e) {
      const auto column = static_cast<std::size_t>(columns.host()[e]);
      if (column < width) f(values.host()[e], column);
    }
  }
  /// A product is rounded once, and then in at most 64 additions on its way up the tree of sums.
  template <class X>
  [[nodiscard]] test::bounded dot(std::size_t row, std::span<const X> x, double roundoff) const {
    test::bounded sum{0, 0};
    int terms = 0;
    for_each(row, [&](Value value, std::size_t column) {
      sum.value += test::exact(value) * test::exact(x[column]);
      sum.bound += std::abs(test::exact(value) * test::exact(x[column]));
      ++terms;
    });
    return {sum.value, sum.bound * roundoff * std::min(terms + 1, 65)};
  }
};

struct make_affine {
  __host__ __device__ test::affine operator()(std::uint32_t value, std::uint32_t item) const {
    return {value | 1, item};
  }
};

struct low_bits {
  __device__ int operator()(std::int64_t i) const { return static_cast<int>(i % 1000); }
};

struct above_two {
  __device__ bool operator()(float x) const { return x > 2; }
};

/// Zeros of both signs, with as many numbers as each call draws, and some NaNs.
struct mostly_zeros {
  void operator()(std::span<float> items, test::random& rng) const {
    const std::size_t period = rng.extent(2000);
    for (float& item : items) {
      const float number = rng.below(20) == 0 ? NAN : static_cast<float>(rng.between(1, 3));
      item = rng.below(period) == 0 ? number : rng.below(2) == 0 ? 0.F : -0.F;
    }
  }
};

/// In half of the trials the GPU seems so small that a product of over 16 tiles takes three
/// kernels.
class either_path {
 public:
  explicit either_path(test::trial& t) {
    if (t.rng().below(2) == 0) count_ = 1;
  }
  ~either_path() { count_ = real_; }
  either_path(const either_path&) = delete;
  either_path& operator=(const either_path&) = delete;

 private:
  int& count_ = lw::detail::facts("test").multiprocessors;
  int real_ = count_;
};

template <class T>
cuda::std::span<T> nowhere(std::size_t first, std::size_t size) {
  return {test::address<T>(first), size};
}

}  // namespace

TEST_CASE("sparse calls reject bad arguments") {
  const auto starts = nowhere<int>(0, 4);
  const auto columns = nowhere<int>(10, 5);
  const auto values = nowhere<float>(0, 5);
  const auto a = lw::csr(starts, columns, values, 2);
  test::require_error("starts has 0 items",
                      [&] { (void)lw::csr(starts.first(0), columns, values, 2); });
  test::require_error("values has 4 items but columns has 5",
                      [&] { (void)lw::csr(starts, columns, values.first(4), 2); });
  test::require_error("32-bit columns cannot hold",
                      [&] { (void)lw::csr(starts, columns, values, std::size_t{1} << 32); });
  test::require_error("starts is null", [&] {
    (void)lw::csr(cuda::std::span<int>{static_cast<int*>(nullptr), 4}, columns, values, 2);
  });
  test::require_error("x has 3 items but the matrix has 2 columns",
                      [&] { lw::spmv(a, nowhere<float>(10, 3), nowhere<float>(20, 3)); });
  test::require_error("y has 2 items but the matrix has 3 rows",
                      [&] { lw::spmv(a, nowhere<float>(10, 2), nowhere<float>(20, 2)); });
  test::require_error("y overlaps x",
                      [&] { lw::spmv(a, nowhere<float>(10, 2), nowhere<float>(10, 3)); });
  test::require_error("y overlaps values",
                      [&] { lw::spmv(a, nowhere<float>(10, 2), nowhere<float>(4, 3)); });
  test::require_error("input has shape 2 x 3 but output has shape 3 x 2",
                      [&] { lw::dense_to_csr(lw::matrix(test::address<float>(10), 2, 3, 3), a); });
  test::require_error("values overlaps input",
                      [&] { lw::dense_to_csr(lw::matrix(test::address<float>(2), 3, 2, 2), a); });
}

TEST_CASE("spmv of floats") {
  test::ordeal(
      [](test::trial& t) {
        const either_path path(t);
        const random_matrix<int, int, float> a(t);
        const auto x = t.input<float>(a.width);
        const auto y = t.output<float>(a.rows);
        t.run([&](cudaStream_t stream) { lw::spmv(a.view(), x.span(), y.span(), stream); },
              [&] {
                test::require_close(y.host(), test::tabulate(a.rows, [&](std::size_t row) {
                                      return a.dot(row, x.host(), test::roundoff<float>);
                                    }));
              });
      },
      800'000);
}

TEST_CASE("a table of popular items is planned only where it can pay and fits") {
  const auto places = [](std::size_t entries, std::size_t width, std::size_t shared_kb) {
    const lw::device_facts device{90, 132, 2048, (shared_kb - 1) << 10, shared_kb << 10, 50 << 20};
    return lw::detail::plan_places(entries, width, 48 << 10, device);
  };
  CHECK(places(1 << 26, 1 << 22, 228) > 10'000);
  CHECK(8 * places(1 << 26, 1 << 22, 164) + (48 << 10) < 163 << 10);
  CHECK(places(1 << 26, 1 << 22, 100) == 0);
  CHECK(places(1 << 26, 1 << 22, 64) == 0);
  CHECK(places(1 << 20, 1 << 16, 228) == 0);
  CHECK(places(1 << 26, 1 << 24, 228) == 0);
  CHECK(places(1 << 26, 1 << 10, 228) == 0);
}

TEST_CASE("spmv of a large matrix, whose columns are popular or even") {
  test::require_large_gpu();
  constexpr std::size_t entries = (1 << 24) + 77;
  constexpr std::size_t rows = 300'007;
  constexpr std::size_t width = 1'000'003;
  for (const bool popular : {true, false}) {
    test::trial t(0, popular);
    const auto starts = t.input<int>(rows + 1, rising_starts{entries});
    // Each doubling of the column is as likely as the last. A few columns are out of range.
    const auto columns = t.input<int>(entries, [=](std::span<int> all, test::random& rng) {
      for (int& column : all) {
        const std::size_t draw = rng.below(20 << 20);
        column = static_cast<int>(draw % (1 << 20) >> (popular ? draw >> 20 : 0)) - 1;
      }
    });
    // Sums of these stay whole and small, so any order of additions is exact.
    const auto values = t.input<float>(entries, [](std::span<float> all, test::random& rng) {
      for (float& value : all) value = rng.below(2) == 0 ? -1 : 1;
    });
    const auto x = t.input<float>(width, [](std::span<float> all, test::random& rng) {
      for (float& item : all) item = static_cast<float>(rng.below(200));
    });
    const auto y = t.output<float>(rows);
    const auto a = lw::csr(starts.span(), columns.span(), values.span(), width);
    const auto dot = [&](std::size_t row) {
      float sum = 0;
      for (int e = starts.host()[row]; e < starts.host()[row + 1]; ++e) {
        const auto column = static_cast<std::size_t>(columns.host()[e]);
        if (column < width) sum += values.host()[e] * x.host()[column];
      }
      return sum;
    };
    t.run([&](cudaStream_t stream) { lw::spmv(a, x.span(), y.span(), stream); },
          [&] { test::require_equal(y.host(), test::tabulate(rows, dot)); });
  }
}

TEST_CASE("spmv with weights, 64-bit indices and mixed types") {
  test::ordeal(
      [](test::trial& t) {
        const either_path path(t);
        const random_matrix<std::int64_t, std::int64_t, __half> a(t);
        const double beta = t.rng().below(2) == 0 ? 0 : -0.5;  // 0 must hide the NaNs of an output
        const auto x = t.input<double>(a.width);
        const auto alpha = t.input<double>(1);
        const auto y = beta == 0 ? t.output<double>(a.rows) : t.input_output<double>(a.rows);
        t.run(
            [&](cudaStream_t stream) {
              lw::spmv(a.view(), x.span(), y.span(), {.alpha = alpha.data(), .beta = beta}, stream);
            },
            [&] {
              test::require_close(y.host(), test::tabulate(a.rows, [&](std::size_t row) {
                                    const auto [sum, bound] = a.dot(row, x.host(), 0x1p-53);
                                    const long double old = beta == 0 ? 0 : beta * y.before()[row];
                                    return test::bounded{alpha.host()[0] * sum + old,
                                                         2 * bound + 0x1p-52 * std::abs(old)};
                                  }));
            });
      },
      100'000);
}

TEST_CASE("spmv keeps the order of an addition that does not commute") {
  test::ordeal(
      [](test::trial& t) {
        const either_path path(t);
        const random_matrix<std::size_t, unsigned, std::uint32_t> a(t);
        const auto x = t.input<std::uint32_t>(a.width);
        const auto y = t.output<test::affine>(a.rows);
        const lw::semiring ring{test::affine{1, 0}, test::compose{}, make_affine{}};
        t.run(
            [&](cudaStream_t stream) {
              lw::spmv<lw::tiling{.threads = 64, .items = 3}>(a.view(), x.span(), y.span(), ring,
                                                              stream);
            },
            [&] {
              test::require_equal(y.host(), test::tabulate(a.rows, [&](std::size_t row) {
                                    test::affine sum = ring.zero;
                                    a.for_each(row, [&](std::uint32_t value, std::size_t column) {
                                      sum = ring.add(sum, ring.multiply(value, x.host()[column]));
                                    });
                                    return sum;
                                  }));
            });
      },
      200'000);
}

TEST_CASE("spmv of all ones gives n, in buffers of exact size") {
  test::require_gpu();
  for (int n = 1; n <= 300; n += test::small_run() ? 59 : 1) {
    lw::buffer starts(
        test::tabulate(n + 1, [&](std::size_t i) { return static_cast<int>(i) * n; }));
    lw::buffer columns(
        test::tabulate(n * n, [&](std::size_t i) { return static_cast<int>(i) % n; }));
    lw::buffer values(std::vector<float>(n * n, 1));
    lw::buffer x(std::vector<float>(n, 1));
    lw::buffer<float> y(n);
    lw::spmv(lw::csr(starts, columns, values, n), x, y);
    test::require_equal(y.to_host(), std::vector<float>(n, n));
  }
}

TEST_CASE("spmv relays rows in order through many tiles, and leaves its signals clear") {
  test::trials(6, [](test::trial& t) {
    const std::size_t entries = test::small_run() ? 20'000 : 200'000;
    const std::size_t rows = 1 + 2 * t.size();
    const auto starts = t.input<std::size_t>(rows + 1, rising_starts{entries});
    const auto columns = t.input<unsigned>(entries, test::whole_numbers{0, 99});
    const auto values = t.input<std::uint32_t>(entries);
    const auto x = t.input<std::uint32_t>(100);
    const auto y = t.output<test::affine>(rows);
    const lw::semiring ring{test::affine{1, 0}, test::compose{}, make_affine{}};
    const auto fold = [&](std::size_t row) {
      test::affine sum = ring.zero;
      for (std::size_t e = starts.host()[row]; e < starts.host()[row + 1]; ++e) {
        sum = ring.add(sum, ring.multiply(values.host()[e], x.host()[columns.host()[e]]));
      }
      return sum;
    };
    t.run(
        [&](cudaStream_t stream) {
          lw::spmv<lw::tiling{.threads = 64, .items = 3}>(
              lw::csr(starts.span(), columns.span(), values.span(), 100), x.span(), y.span(), ring,
              stream);
        },
        [&] { test::require_equal(y.host(), test::tabulate(rows, fold)); });
  });
}

TEST_CASE("spmv keeps infinity and NaN in their own rows, and takes a matrix of no columns") {
  test::require_gpu();
  lw::buffer starts(std::vector{0, 1, 2, 2, 3, 99});
  lw::buffer columns(std::vector{0, 1, 2, 1});
  lw::buffer values(std::vector<float>{1, 2, 3, 4});
  lw::buffer x(std::vector<float>{INFINITY, 5, NAN});
  lw::buffer<float> y(5);
  lw::spmv(lw::csr(starts, columns, values, 3), x, y);
  test::require_close(y.to_host(), {{INFINITY, 0}, {10, 0}, {0, 0}, {NAN, 0}, {20, 0}});
  lw::spmv(lw::csr(starts, columns, values, 0), x.span(0, 0), y);
  test::require_equal(y.to_host(), std::vector<float>(5));
}

TEST_CASE("spmv reads all 64 bits of a column") {
  test::require_gpu();
  constexpr std::int64_t far = std::int64_t{1} << 32;
  lw::buffer starts(std::vector<std::int64_t>{0, 1, 2, 3, 4});
  lw::buffer columns(std::vector<std::int64_t>{5, far - 1, far + 5, 5 - far});
  lw::buffer<int> y(4);
  const auto product = [&](std::size_t width) {
    lw::spmv(lw::csr(starts, columns, lw::broadcast(1), width),
             lw::map(lw::iota(width), low_bits{}), y);
    return y.to_host();
  };
  test::require_equal(product(far - 1), {5, 0, 0, 0});
  test::require_equal(product(2 * far), {5, (far - 1) % 1000, (far + 5) % 1000, 0});
}

TEST_CASE("spmv stays in bounds with starts in any order") {
  test::trials(24, [](test::trial& t) {
    const either_path path(t);
    const auto entries = static_cast<std::int64_t>(t.rng().extent(50'000));
    const std::size_t rows = t.rng().extent(50'000) + t.size() % 2 * 100'000;
    const auto starts = t.input<int>(rows + 1, test::whole_numbers{-entries / 8, entries * 9 / 8});
    const auto columns = t.input<int>(entries, test::whole_numbers{-10, 110});
    const auto values = t.input<float>(entries);
    const auto x = t.input<float>(100);
    const auto y = t.input_output<float>(rows);
    const auto a = lw::csr(starts.span(), columns.span(), values.span(), 100);
    // The guard zones are NaN, so a stray read would show.
    t.run([&](cudaStream_t stream) { lw::spmv(a, x.span(), y.span(), stream); },
          [&] { CHECK(std::ranges::all_of(y.host(), [](float v) { return std::isfinite(v); })); });
  });
}

TEST_CASE("spmv of lazy values and a lazy vector, past 2^32 entries") {
  test::require_gpu();
  const auto run = [](std::size_t entries) {
    lw::buffer<std::uint8_t> columns(entries);
    test::cuda(cudaMemset(columns.data(), 7, entries));
    lw::buffer starts(std::vector<std::size_t>{0, 3, 3, entries - 5, entries});
    lw::buffer<std::int64_t> y(4);
    lw::spmv(lw::csr(starts, columns, lw::broadcast(2), 8), lw::map(lw::iota(8), low_bits{}), y);
    test::require_equal(y.to_host(), {42, 0, 14 * static_cast<std::int64_t>(entries - 8), 70});
  };
  run(10'000);
  test::require_large_gpu(std::size_t{5} << 30);
  run((std::size_t{1} << 32) + 10'000);
}

TEST_CASE("dense_to_csr") {
  test::trials(30, [](test::trial& t) {
    const std::size_t most = test::small_run() ? 20'000 : 300'000;
    const std::size_t rows = t.size() == 7 ? 0 : t.size() == 1 ? 64 : t.rng().extent(most);
    const std::size_t width = t.size() == 8   ? 0
                              : t.size() == 1 ? 64
                                              : 1 + t.rng().below(most / (rows + 1));
    const std::size_t pitch = width + t.rng().below(2);
    const bool own_test = t.rng().below(2) == 0;
    const std::size_t capacity = t.size() % 3 == 0 ? t.rng().extent(most) - 1 : rows * width;
    const auto dense = t.input<float>(rows * pitch, mostly_zeros{});
    const auto starts = t.output<int>(rows + 1);
    const auto columns = t.input_output<int>(capacity);
    const auto values = t.input_output<float>(capacity);
    const auto in = lw::matrix(dense.data(), rows, width, pitch);
    const auto out = lw::csr(starts.span(), columns.span(), values.span(), width);
    t.run(
        [&](cudaStream_t stream) {
          if (own_test) return lw::dense_to_csr(in, out, above_two{}, stream);
          lw::dense_to_csr(in, out, stream);
        },
        [&] {
          std::vector<int> wanted_starts{0};
          std::vector wanted_columns(columns.before().begin(), columns.before().end());
          std::vector wanted_values(values.before().begin(), values.before().end());
          std::size_t count = 0;
          for (std::size_t row = 0; row < rows; ++row) {
            for (std::size_t column = 0; column < width; ++column) {
              const float item = dense.host()[row * pitch + column];
              if (!(own_test ? item > 2 : item != 0) || count++ >= capacity) continue;
              wanted_columns[count - 1] = static_cast<int>(column);
              wanted_values[count - 1] = item;
            }
            wanted_starts.push_back(static_cast<int>(count));
          }
          test::require_equal(starts.host(), wanted_starts);
          test::require_equal(columns.host(), wanted_columns);
          test::require_equal(values.host(), wanted_values);
        });
  });
}
