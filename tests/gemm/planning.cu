// What can be checked on the host: schedules, swizzles, plans and activations.
#include <catch2/catch_template_test_macros.hpp>
#include <lanework/gemm/epilogues.cuh>
#include <lanework/gemm/hopper/job.cuh>
#include <lanework/gemm/warp/plan.cuh>
#include <lanework/gemm/warp/shifted.cuh>
#include <lanework/gemm/warp/swizzled.cuh>
#include <set>
#include <support/compare.cuh>
#include <support/gpu.cuh>

using namespace lw::detail;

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

TEST_CASE("a plan has no empty split, little scratch, and only clusters that fit") {
  test::random rng(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const hopper_task task{
        .size = {rng.extent(100), rng.extent(50'000), rng.extent(50'000), rng.extent(1'000'000)},
        .item_bytes = std::size_t{1} << rng.below(3),
        .result_bytes = 4,
        .resident = trial % 2 == 0 ? std::array{132U, 66U, 30U} : std::array{14U, 7U, 0U}};
    const hopper_plan plan = plan_hopper(task, {});
    CAPTURE(task.size.batches, task.size.m, task.size.n, task.size.k);
    REQUIRE(task.clusters(plan) > 0);
    REQUIRE(plan.stages() >= 4);
    REQUIRE((plan.splits - 1) * ceil_div(task.steps(), plan.splits) < task.steps());
    if (plan.pieces > 0) {
      REQUIRE((plan.splits == 1 && plan.tiles(task.size) % task.clusters(plan) > 0));
      REQUIRE((plan.piece_steps > 0 && std::size_t{plan.pieces} * plan.piece_steps < task.steps()));
    }
    REQUIRE((plan.splits == 1 || plan.tiles(task.size) * plan.splits <= task.clusters(plan)));
  }
  const hopper_task long_k{
      .size = {1, 64, 64, 100'000}, .item_bytes = 2, .result_bytes = 2, .resident = {132, 66, 30}};
  CHECK(plan_hopper(long_k, {}).splits > 16);
  hopper_task partial_wave = long_k;
  partial_wave.size = {1, 2560, 2048, 8192};
  CHECK(plan_hopper(partial_wave, {.rows = 128, .columns = 256}).pieces > 0);
  CHECK(plan_hopper(long_k, {.rows = 128, .columns = 192}).columns == 192);
}

TEST_CASE("the activations follow their definitions") {
  for (int eighths = -80; eighths <= 80; ++eighths) {
    const float item = static_cast<float>(eighths) / 8;
    const long double x = item;
    const long double inner = std::sqrt(2 / std::acos(-1.L)) * (x + 0.044715L * x * x * x);
    const long double bound = std::abs(x) * 0x1p-21;  // a few roundings of a factor up to 1
    CAPTURE(item);
    REQUIRE(lw::relu{}(item) == std::max(item, 0.F));
    REQUIRE(test::close(lw::gelu{}(item), x / 2 * (1 + std::erf(x / std::sqrt(2.L))), bound));
    REQUIRE(test::close(lw::gelu_tanh{}(item), x / 2 * (1 + std::tanh(inner)), bound));
  }
  CHECK(std::isnan(lw::relu{}(NAN)));
  CHECK(lw::gelu_tanh{}(-1e20F) == 0);
  CHECK(lw::gelu_tanh{}(1e20F) == 1e20F);
}

TEST_CASE("a warp plan's jobs cover the product once, and its parts need little scratch") {
  test::random rng(2);
  const warp_tiling tiling{.rows = 32,
                           .columns = 64,
                           .warp_rows = 16,
                           .warp_columns = 32,
                           .stages = 4,
                           .blocks = 3,
                           .clocks = {500, 600, 400}};
  for (int trial = 0; trial < 300; ++trial) {
    const gemm_size size{rng.extent(4), rng.extent(700), rng.extent(700), rng.extent(100'000)};
    const warp_plan plan(size, {32, 64}, 16, cut_k(size, tiling, 16, 8, 3, 132).parts);
    CAPTURE(size.batches, size.m, size.n, size.k);
    std::set<std::array<std::size_t, 4>> corners;
    std::size_t products = 0;
    for (std::size_t number = 0; number < plan.jobs(); ++number) {
      const auto [at, first_k, rows, columns, depth] = plan[number];
      if (at.batch >= size.batches || std::min({rows, columns, depth}) == 0)
        FAIL(number << " is outside");
      corners.insert({at.batch, at.row, at.column, first_k});
      products += std::size_t{1} * rows * columns * depth;
    }
    REQUIRE(corners.size() == plan.jobs());
    REQUIRE(products == size.batches * size.m * size.n * size.k);
    REQUIRE((plan.splits.value() == 1 || plan.jobs() <= 3 * 132));
  }
}

TEMPLATE_TEST_CASE("the eight lines that a warp loads together lie in different banks", "",
                   (swizzled_operand<__half, 64, 128, 16>), shifted_operand<__half>) {
  for (int item = 0; item < 64; item += 8) {
    std::set<unsigned> along_k;
    std::set<unsigned> across_k;
    for (int line = 0; line < 8; ++line) {
      along_k.insert(TestType::offset(true, line, item) / 16 % 8);
      across_k.insert(TestType::offset(false, item, line) / 16 % 8);
    }
    CHECK(along_k.size() == 8);
    CHECK(across_k.size() == 8);
  }
}
