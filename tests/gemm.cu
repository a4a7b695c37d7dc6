#include <catch2/catch_template_test_macros.hpp>
#include <lanework/gemm/hopper.cuh>
#include <set>
#include <support/ordeal.cuh>

namespace {

using namespace lw::detail;

/// Depends on the position, so that a misplaced result shows.
struct mark_position {
  __host__ __device__ float operator()(float sum, int row, int column) const {
    return sum + static_cast<float>(row % 5 - column % 7);
  }
};

}  // namespace

TEST_CASE("the schedule takes every tile once, and tiles in flight stay close") {
  for (unsigned rows = 1; rows <= 20; ++rows) {
    for (unsigned columns = 1; columns <= 20; ++columns) {
      const tile_schedule schedule{.rows = rows, .columns = columns};
      std::vector<int> visits(schedule.size());
      for (unsigned turn = 0; turn < schedule.size(); ++turn) {
        const auto [row, column] = schedule[turn];
        if (row >= rows || column >= columns) FAIL("turn " << turn << " is outside");
        ++visits[row * columns + column];
      }
      REQUIRE(visits == std::vector<int>(schedule.size(), 1));
    }
  }
  const tile_schedule large{.rows = 64, .columns = 64};
  for (unsigned first = 0; first + 66 <= large.size(); first += 66) {
    std::set<unsigned> operands;
    for (unsigned turn = first; turn < first + 66; ++turn)
      operands.insert({large[turn].row, 64 + large[turn].column});
    REQUIRE(operands.size() <= 25);  // row-major order needs 66
  }
}

TEST_CASE("accumulators fill a swizzled tile once, with no bank conflict") {
  using tile = swizzled_tile<__half, 64>;
  std::set<int> offsets;
  for (int i = 0; i < 32; ++i) {
    std::set<int> banks_by_warp;
    for (int thread = 0; thread < warpgroup_size; ++thread) {
      const int offset = tile::offset(accumulator_row(thread, i), accumulator_column(thread, i));
      offsets.insert(offset);
      banks_by_warp.insert(thread / 32 * 32 + offset / 2 % 32);
    }
    REQUIRE(banks_by_warp.size() == warpgroup_size);
  }
  CHECK(offsets.size() == 64 * 64);
  CHECK(*offsets.rbegin() == 64 * 64 - 1);
}

TEMPLATE_TEST_CASE("the Hopper kernel multiplies exactly", "", __half, __nv_bfloat16) {
  test::trials(24, [](test::trial& t) {
    if (t.size() % 3 != 0) return;  // the other trials misalign their arrays
    const bool many_tiles = t.size() == 21;
    const std::size_t m = many_tiles ? 2500 : t.rng().extent(600);
    const std::size_t n = 8 * (many_tiles ? 251 : t.rng().extent(80));
    const std::size_t k = 8 * (many_tiles ? 9 : t.rng().extent(80));
    CAPTURE(m, n, k);
    const test::whole_numbers small{-2, 2};  // so that every sum is exact in float
    const auto a = t.input<TestType>(m * k, small);
    const auto b = t.input<TestType>(n * k, small);
    const auto d = t.output<TestType>(m * n);
    t.run(
        [&](cudaStream_t stream) {
          if (!try_hopper_gemm<TestType>("gemm", {a.data(), m, k, k}, {b.data(), n, k, k},
                                         {d.data(), m, n, n}, mark_position{}, stream)) {
            SKIP("needs an sm_90a build and GPU");
          }
        },
        [&] {
          const std::vector<float> left(a.host().begin(), a.host().end());
          const std::vector<float> right(b.host().begin(), b.host().end());
          test::require_equal(d.host(), test::tabulate(m * n, [&](std::size_t i) {
                                float sum = 0;
                                for (std::size_t j = 0; j < k; ++j)
                                  sum += left[i / n * k + j] * right[i % n * k + j];
                                return TestType(mark_position{}(sum, static_cast<int>(i / n),
                                                                static_cast<int>(i % n)));
                              }));
        });
  });
}
