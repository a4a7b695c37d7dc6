#include <catch2/catch_template_test_macros.hpp>
#include <lanework/transpose.cuh>
#include <numeric>
#include <support/ordeal.cuh>

namespace {

template <class Part, int Parts>
struct item {
  Part part[Parts];

  static item draw(test::random& rng) {
    item result{};
    for (Part& each : result.part) each = test::draw<Part>(rng);
    return result;
  }
};
using rgb = item<std::uint8_t, 3>;
using half_pair = item<std::uint16_t, 2>;
using point = item<float, 3>;
using kilobyte = item<float, 256>;
struct alignas(16) wide : item<std::uint64_t, 2> {
  static wide draw(test::random& rng) { return {item::draw(rng)}; }
};

template <std::size_t Rank>
using sizes = cuda::std::array<std::size_t, Rank>;

template <std::size_t Rank>
std::vector<int> shuffled_axes(test::random& rng) {
  std::vector<int> axes(Rank);
  std::iota(axes.begin(), axes.end(), 0);
  for (std::size_t k = 1; k < Rank; ++k) std::swap(axes[k], axes[rng.below(k + 1)]);
  return axes;
}

/// Row-major, or with gaps: between items, between rows, or both.
template <std::size_t Rank>
struct layout {
  sizes<Rank> extent;
  sizes<Rank> stride{};
  std::size_t span = 1;

  explicit layout(const sizes<Rank>& extents, test::random* gaps = nullptr) : extent(extents) {
    if (gaps != nullptr && gaps->below(3) == 0) span += gaps->extent(40);
    for (std::size_t axis = Rank; axis-- > 0;) {
      stride[axis] = span;
      span = span * extent[axis] + (gaps != nullptr && gaps->below(2) == 0 ? gaps->extent(40) : 0);
    }
  }

  template <class T>
  [[nodiscard]] auto over(T* data) const {
    return lw::detail::strided_mdspan<Rank>(data, lw::detail::extents<Rank>(extent), stride);
  }
};

/// Checks every item, and that the output's gaps are left alone.
template <class T, lw::tiling Tile = lw::tiling{}, std::size_t Rank>
void check_permutation(test::trial& t, const sizes<Rank>& extent, const std::vector<int>& axes,
                       bool gaps = false) {
  sizes<Rank> permuted{};
  for (std::size_t k = 0; k < Rank; ++k) permuted[k] = extent[axes[k]];
  const layout<Rank> from(extent, gaps ? &t.rng() : nullptr);
  const layout<Rank> to(permuted, gaps ? &t.rng() : nullptr);
  CAPTURE(from.extent, from.stride, to.stride, axes);
  const auto x = t.input<T>(from.span);
  const auto y = t.output<T>(to.span);
  t.run(
      [&](cudaStream_t stream) {
        lw::permute<Tile>(from.over(static_cast<const T*>(x.data())), to.over(y.data()), axes,
                          stream);
      },
      [&] {
        std::vector wanted(y.before().begin(), y.before().end());
        const auto copy = [&](auto& self, std::size_t k, const T* source, T* target) -> void {
          for (std::size_t i = 0; i < permuted[k]; ++i) {
            if (k + 1 == Rank) *target = *source;
            if (k + 1 < Rank) self(self, k + 1, source, target);
            source += from.stride[axes[k]];
            target += to.stride[k];
          }
        };
        copy(copy, 0, x.host().data(), wanted.data());
        test::require_equal(y.host(), wanted);
      });
}

/// Of up to `most` items in all, with a fair share of powers of two.
template <std::size_t Rank>
sizes<Rank> draw_extents(std::size_t most, test::random& rng) {
  sizes<Rank> extent{};
  const bool round = rng.below(3) == 0;
  std::size_t left = Rank;
  for (const int axis : shuffled_axes<Rank>(rng)) {
    const auto even_share = static_cast<std::size_t>(std::pow(most, 2.0 / left--));
    const std::size_t drawn = left == 0 ? 1 + rng.below(most) : rng.extent(even_share);
    extent[axis] = round ? std::bit_floor(drawn) : drawn;
    most = std::max<std::size_t>(most / extent[axis], 1);
  }
  return extent;
}

std::size_t test_bytes() { return test::small_run() ? 60'000 : 600'000; }

/// The tiles of a large array, on a small one.
template <class T>
constexpr lw::tiling full_tiles() {
  return {.items = sizeof(T) == 1 ? 128 : static_cast<int>(lw::detail::ceil_div(64, sizeof(T)))};
}

__host__ __device__ std::uint8_t pattern(std::size_t i) {
  return static_cast<std::uint8_t>(i * 0x9e3779b97f4a7c15 >> 56);
}

__global__ void fill_pattern(std::uint8_t* x, std::size_t size) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) x[i] = pattern(i);
}

__global__ void count_misplaced(const std::uint8_t* y, std::size_t rows, std::size_t columns,
                                unsigned* misplaced) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < rows * columns && y[i] != pattern(i % rows * columns + i / rows)) atomicAdd(misplaced, 1);
}

}  // namespace

TEST_CASE("a batch of two matrices, written out") {
  test::require_gpu();
  const lw::buffer x(std::vector{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  lw::buffer<int> y(12);
  lw::transpose(lw::tensor(x, 2, 2, 3), lw::tensor(y, 2, 3, 2));
  test::require_equal(y.to_host(), {1, 4, 2, 5, 3, 6, 7, 10, 8, 11, 9, 12});
  lw::permute(lw::tensor(x, 2, 2, 3), lw::tensor(y, 3, 2, 2), {-1, 0, 1});
  test::require_equal(y.to_host(), {1, 4, 7, 10, 2, 5, 8, 11, 3, 6, 9, 12});
  lw::transpose(lw::transposed(lw::matrix(x, 3, 4)), lw::matrix(y, 3, 4));
  test::require_equal(y.to_host(), x.to_host());
}

TEST_CASE("thin matrices of any length") {
  test::ordeal(
      [](test::trial& t) {
        const std::size_t width = 1 + t.rng().below(5);
        const sizes<2> extent =
            t.rng().below(2) ? sizes<2>{t.size(), width} : sizes<2>{width, t.size()};
        check_permutation<std::uint8_t>(t, extent, {1, 0});
      },
      test_bytes());
}

TEMPLATE_TEST_CASE("batches of matrices", "", std::uint8_t, __half, rgb, float, half_pair, double,
                   point, wide, kilobyte) {
  test::trials(12, [](test::trial& t) {
    auto extent = draw_extents<3>(test_bytes() / sizeof(TestType), t.rng());
    if (t.size() % 4 < 2) {  // about square
      const auto side = static_cast<std::size_t>(std::sqrt(test_bytes() / sizeof(TestType)));
      extent = {1, side / 2 + t.rng().below(side), side / 2 + t.rng().below(side)};
    }
    if (t.size() % 2 == 0) return check_permutation<TestType>(t, extent, {0, 2, 1});
    check_permutation<TestType, full_tiles<TestType>()>(t, extent, {0, 2, 1});
  });
}

TEMPLATE_TEST_CASE("stacks of matrices whose rows are whole words", "", std::uint8_t, __half,
                   float) {
  test::trials(test::small_run() ? 4 : 18, [](test::trial& t) {
    const auto side = [&] { return 128 * (1 + t.rng().below(2)) - 4 * t.rng().below(7); };
    const sizes<4> extent = {1 + t.rng().below(2), side(), 1 + t.rng().below(2), side()};
    check_permutation<TestType>(
        t, extent, t.size() % 2 == 0 ? std::vector{0, 3, 2, 1} : std::vector{2, 0, 3, 1});
  });
}

TEMPLATE_TEST_CASE("stacks of matrices whose output rows are a few whole words", "", std::uint8_t,
                   __half) {
  test::trials(test::small_run() ? 6 : 30, [](test::trial& t) {
    constexpr std::size_t per_word = 4 / sizeof(TestType);
    const std::size_t words = t.size() == 0 ? 1 : t.size() == 3 ? 256 : t.rng().extent(256);
    const sizes<3> extent = {1 + t.rng().below(3), per_word * words,
                             per_word * ((1500 + t.rng().below(6000)) / words)};
    check_permutation<TestType>(t, extent, {0, 2, 1});
  });
}

TEMPLATE_TEST_CASE("NCHW to NHWC and back", "", std::uint8_t, __half, float) {
  test::trials(16, [](test::trial& t) {
    constexpr std::size_t channel_counts[] = {3, 4, 64, 33};
    const std::size_t c = channel_counts[t.size() / 2 % 4];
    const auto [n, h, w] = draw_extents<3>(test_bytes() / sizeof(TestType) / c, t.rng());
    if (t.size() % 2 == 0) {
      check_permutation<TestType, full_tiles<TestType>()>(t, sizes<4>{n, c, h, w}, {0, 2, 3, 1});
    } else {
      check_permutation<TestType, full_tiles<TestType>()>(t, sizes<4>{n, h, w, c}, {0, 3, 1, 2});
    }
  });
}

TEMPLATE_TEST_CASE("any permutation, with gaps in either array", "", std::uint8_t, rgb, float) {
  test::trials(60, [](test::trial& t) {
    const bool gaps = t.size() % 2 == 0;
    const std::size_t most = test_bytes() / sizeof(TestType) / (gaps ? 32 : 2);
    if (t.rng().below(3) == 0) {
      const auto extent = draw_extents<8>(most, t.rng());
      check_permutation<TestType>(t, extent, shuffled_axes<8>(t.rng()));
    } else {
      const auto extent = draw_extents<3>(most, t.rng());
      check_permutation<TestType>(t, extent, shuffled_axes<3>(t.rng()), gaps);
    }
  });
}

TEMPLATE_TEST_CASE("output rows that are too short to cut", "", __half, float) {
  test::trials(12, [](test::trial& t) {
    const sizes<3> extent = {9 + t.rng().below(100), 2 + t.rng().below(12), 40 + t.rng().below(90)};
    check_permutation<TestType, full_tiles<TestType>()>(t, extent, {2, 1, 0});
  });
}

TEST_CASE("tilings from one warp with one item to the largest") {
  test::trials(12, [](test::trial& t) {
    const auto extent = draw_extents<3>(test_bytes() / 4, t.rng());
    if (t.size() % 2 == 0) {
      check_permutation<float, lw::tiling{.threads = 32, .items = 1}>(t, extent, {0, 2, 1});
    } else {
      check_permutation<float, lw::tiling{.threads = 1024, .items = 1024}>(t, extent, {0, 2, 1});
    }
  });
}

TEST_CASE("one block of a matrix is transposed into another") {
  test::trials(3, [](test::trial& t) {
    constexpr std::size_t n = 101;
    const auto a = t.input_output<std::uint8_t>(2 * n * n);
    t.run(
        [&](cudaStream_t stream) {
          lw::transpose(lw::matrix(a.data(), n, n, 2 * n), lw::matrix(a.data() + n, n, n, 2 * n),
                        stream);
        },
        [&] {
          test::require_equal(
              a.host(), test::tabulate(a.size(), [&](std::size_t i) {
                const std::size_t column = i % (2 * n);
                return a.before()[column < n ? i : (column - n) * 2 * n + i / (2 * n)];
              }));
        });
  });
}

TEST_CASE("more than 2^32 items") {
  constexpr std::size_t most = (std::size_t{1} << 32) + (1 << 24);
  test::require_large_gpu(2 * most);
  lw::buffer<std::uint8_t> x(most);
  lw::buffer<std::uint8_t> y(most);
  fill_pattern<<<most / 256, 256>>>(x.data(), most);
  for (const std::size_t rows : {std::size_t{2}, std::size_t{65'537}, most / 3}) {
    const std::size_t columns = most / rows;
    lw::buffer misplaced(std::vector{0U});
    lw::transpose(lw::matrix(x, rows, columns), lw::matrix(y, columns, rows));
    count_misplaced<<<most / 256, 256>>>(y.data(), rows, columns, misplaced.data());
    CHECK(misplaced.value() == 0);
  }
}

TEST_CASE("bad shapes, axes and overlaps are named") {
  float* const p = test::address<float>();
  const auto x = lw::tensor(p, 2, 3, 4);
  const auto y = lw::tensor(p + 24, 2, 4, 3);
  test::require_error("transpose: output has shape 2 x 3 x 4 but the result has shape 2 x 4 x 3",
                      [&] { lw::transpose(x, lw::tensor(p + 24, 2, 3, 4)); });
  test::require_error("output overlaps input",
                      [&] { lw::transpose(lw::tensor(p, 1, 2, 2), lw::tensor(p, 1, 2, 2)); });
  test::require_error("output overlaps input",
                      [&] { lw::transpose(x, lw::tensor(p + 23, 2, 4, 3)); });
  test::require_error("input is null",
                      [&] { lw::transpose(lw::tensor(static_cast<float*>(nullptr), 2, 3, 4), y); });
  test::require_error("permute: 2 axes were given for an input of rank 3",
                      [&] { lw::permute(x, y, {1, 2}); });
  test::require_error("axis 3 is out of range", [&] { lw::permute(x, y, {0, 3, 1}); });
  test::require_error("axis 2 is given twice", [&] { lw::permute(x, y, {0, 2, -1}); });
  REQUIRE_NOTHROW(lw::transpose(lw::tensor(p, 0, 3, 4), lw::tensor(p, 0, 4, 3)));
}

TEST_CASE("a digit map agrees with division") {
  lw::detail::digit_map<3, unsigned> map;
  map.push(3, 1000);
  map.push(4099, 7);
  map.push(5, 1);
  test::require_equal(test::tabulate(1 << 16, [&](unsigned i) { return map.at(i); }),
                      test::tabulate(1 << 16, [](unsigned i) {
                        return i % 3 * 1000 + i / 3 % 4099 * 7 + i / (3 * 4099);
                      }));
}

TEST_CASE("tiles fit the device, and have long runs on both sides") {
  const auto copy_of = [](std::size_t batch, std::size_t rows, std::size_t columns) {
    const lw::detail::shape extents{.rank = 3, .extent = {batch, columns, rows}};
    const auto array = [&](std::size_t column_stride, std::size_t row_stride) {
      return lw::detail::operand{.data = test::address<float>(),
                                 .item_bytes = 4,
                                 .extents = extents,
                                 .stride = {rows * columns, column_stride, row_stride}};
    };
    return lw::detail::as_strided_copy(array(1, columns), array(rows, 1), 4);
  };
  CHECK(copy_of(5, 1, 7).axes.size() == 1);

  test::random rng(1);
  for (int k = 0; k < 2000; ++k) {
    const auto [batch, rows, columns] = draw_extents<3>(std::size_t{1} << 30, rng);
    CAPTURE(batch, rows, columns);
    const auto copy = copy_of(batch, rows, columns);
    const auto tile = lw::detail::grow_tile(copy, 16 << 10, 24 << 10);
    REQUIRE(tile.shared_bytes() <= 24 << 10);
    REQUIRE(tile.bytes() >= std::min<std::size_t>(copy.bytes(), 8 << 10));
    REQUIRE(std::min(tile.input().bytes, tile.output().bytes) >= 128);
  }
}
