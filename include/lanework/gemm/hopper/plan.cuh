// How the Hopper kernel cuts up a product. One kernel runs every plan.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <lanework/gemm/hopper/tiles.cuh>
#include <lanework/gemm/schedule.cuh>

namespace lanework::detail {

inline constexpr int hopper_ring_bytes = 192 * 1024;
inline constexpr int hopper_max_stages = 12;

struct hopper_plan {
  int rows = 128;     ///< of a block's tile: 64 for each consumer
  int columns = 256;  ///< a multiple of 64
  /// Blocks of a cluster down D, which share their tiles of B, and across it, which share A.
  int down = 1, across = 1;
  unsigned splits = 1;
  /// Clusters that a last, partial wave would leave idle help the others: they take so many pieces
  /// from the end of each tile's K, of so many steps.
  unsigned pieces = 0;
  int piece_steps = 0;
  unsigned band = 8;
  double clocks = HUGE_VAL;  ///< estimated

  [[nodiscard]] LANEWORK_HOST_DEVICE int cluster() const { return down * across; }
  [[nodiscard]] LANEWORK_HOST_DEVICE int stage_bytes() const {
    return (rows + columns) * tile_row_bytes;
  }
  [[nodiscard]] int stages() const {
    return lesser(hopper_ring_bytes / stage_bytes(), hopper_max_stages);
  }
  /// Clusters' tiles down and across one batch.
  [[nodiscard]] std::size_t tiles_down(const gemm_size& size) const {
    return ceil_div(size.m, std::size_t{1} * rows * down);
  }
  [[nodiscard]] std::size_t tiles_across(const gemm_size& size) const {
    return ceil_div(size.n, std::size_t{1} * columns * across);
  }
  [[nodiscard]] std::size_t tiles(const gemm_size& size) const {
    return size.batches * tiles_down(size) * tiles_across(size);
  }
};

/// What the planner knows of a product and of the device.
struct hopper_task {
  gemm_size size;
  std::size_t item_bytes, result_bytes;
  /// The cost to L2 of 128 bytes of each operand, from `line_cost`.
  double a_cost = 1, b_cost = 1;
  std::array<unsigned, 3> resident;  ///< clusters of 1, 2 and 4 blocks that run at once

  [[nodiscard]] std::size_t steps() const { return ceil_div(size.k * item_bytes, tile_row_bytes); }
  [[nodiscard]] unsigned clusters(const hopper_plan& plan) const {
    return resident[plan.cluster() / 2];
  }
};

/// Rows that straddle cache lines, or even sectors, take L2 longer.
template <class T>
double line_cost(const matrices<const T>& x) {
  const auto aligns = [&](std::size_t bytes) {
    return x.rows_align(bytes) || x.transposed().rows_align(bytes);
  };
  if (aligns(128) || !aligns(16)) return 1;  // the latter are copied to whole lines
  return aligns(32) ? 2.06 : 3.53;
}

/// How many pieces the busiest helper takes.
inline std::size_t pieces_per_helper(const hopper_plan& plan, const hopper_task& task) {
  const std::size_t owners = plan.tiles(task.size) % task.clusters(plan);
  return ceil_div(plan.pieces * owners, task.clusters(plan) - owners);
}

/// The length of piece at which helpers finish just before the owners. It may be 0 or less.
inline int balanced_piece_steps(const hopper_plan& plan, const hopper_task& task) {
  const auto each = static_cast<double>(pieces_per_helper(plan, task));
  const double handover = 3 + 38'400.0 / (plan.rows * plan.columns);  // in steps
  return static_cast<int>((static_cast<double>(task.steps()) - each * handover) /
                          (each + plan.pieces));
}

/// Estimates a plan's clocks, less the launch. The constants are fitted to an H100.
inline double hopper_clocks(const hopper_plan& plan, const hopper_task& task) {
  const auto real = [](std::size_t count) { return static_cast<double>(count); };
  const auto [batches, m, n, k] = task.size;
  const std::size_t down = plan.tiles_down(task.size);
  const std::size_t across = plan.tiles_across(task.size);
  const std::size_t jobs = batches * down * across * plan.splits;
  const double waves = real(ceil_div(jobs, task.clusters(plan)));
  const double steps =
      waves * real(ceil_div(task.steps(), plan.splits)) - real(plan.pieces) * plan.piece_steps;
  const double tile = plan.rows * real(lesser<std::size_t>(plan.columns, round_up(n, 64)));
  const double results = real(batches * m * n);
  const double bytes =
      real(batches * (m + n) * k * task.item_bytes) + results * real(task.result_bytes);

  // Four limits, none of which wholly hides the others.
  const double tensor_cores = 0.031 * steps * tile;
  const double intake = (plan.cluster() > 1 ? 2.14 : 1.68) * steps * (plan.rows + plan.columns);
  const double l2 = 0.0083 * real(batches * task.steps()) *
                    (task.a_cost * real(m * across) + task.b_cost * real(n * down));
  const double memory = 6.1e-4 * bytes * std::clamp(bytes / 2e7 - 1, 0.0, 1.0);
  double powers = 0;
  for (const double limit : {tensor_cores, intake, l2, memory}) {
    const double fourth = limit * limit * limit * limit;
    powers += fourth * fourth;
  }
  double clocks = std::sqrt(std::sqrt(std::sqrt(powers))) + (0.42 + 0.16 / waves) * l2 +
                  waves * (380 + 0.06 * real(greater<std::size_t>(task.result_bytes, 2)) * tile) +
                  2770 * lesser(real(jobs * (1 + plan.pieces)) / task.clusters(plan), 1.0);
  if (plan.splits > 1) clocks += 3030 + 0.0038 * results * plan.splits;
  if (plan.pieces > 0)
    clocks += 1260 + 0.124 * tile * (plan.pieces + 0.44 * real(pieces_per_helper(plan, task)));
  return clocks;
}

/// Calls `consider` with the ways to keep clusters from idling, where `plan` would leave some.
inline void for_shared_k(const hopper_plan& plan, const hopper_task& task, const auto& consider) {
  const std::size_t steps = task.steps();
  const std::size_t tiles = plan.tiles(task.size);
  const std::size_t most = lesser(task.clusters(plan) / tiles, steps);
  for (const std::size_t splits : {most, most / 2}) {
    if (splits < 2) break;
    hopper_plan split = plan;
    split.splits = static_cast<unsigned>(ceil_div(steps, ceil_div(steps, splits)));
    consider(split);
  }
  const std::size_t owners = tiles % task.clusters(plan);
  hopper_plan helped = plan;
  for (helped.pieces = 1; owners > 0 && helped.pieces <= 3; ++helped.pieces) {
    if (helped.pieces > 1 && pieces_per_helper(helped, task) > 1) break;
    helped.piece_steps = balanced_piece_steps(helped, task);
    if (helped.piece_steps < 6) break;
    consider(helped);
  }
}

/// The plan of least estimated time, among those with the tile asked for.
inline hopper_plan plan_hopper(const hopper_task& task, gemm_tiling asked) {
  hopper_plan best;
  const auto consider = [&](hopper_plan plan) {
    plan.clocks = hopper_clocks(plan, task);
    if (plan.clocks < best.clocks) best = plan;
  };
  const auto suits = [](int side, int wanted, std::size_t extent) {
    return wanted > 0 ? side == wanted : static_cast<std::size_t>(side) < extent + 64;
  };
  for (const int rows : {64, 128}) {
    if (!suits(rows, lesser(asked.rows, 128), task.size.m)) continue;
    for (const int columns : {256, 192, 128, 64}) {
      if (!suits(columns, asked.columns, task.size.n)) continue;
      // In one wave of aligned operands, L2 keeps up and clusters only cost time.
      const bool clusters_help = task.a_cost + task.b_cost > 2 ||
                                 hopper_plan{rows, columns}.tiles(task.size) > task.resident[0];
      for (const auto& [down, across] : {std::pair{1, 1}, {2, 1}, {1, 2}, {2, 2}}) {
        hopper_plan plan{.rows = rows, .columns = columns, .down = down, .across = across};
        const bool idle_blocks =
            (down - 1UL) * rows >= task.size.m || (across - 1UL) * columns >= task.size.n;
        if (plan.cluster() > 1 && (!clusters_help || idle_blocks || task.clusters(plan) == 0))
          continue;
        // Clusters of four leave some multiprocessors out, which a long product cannot make up for.
        if (plan.cluster() == 4 && plan.tiles(task.size) > 3UL * task.clusters(plan)) continue;
        if (!clusters_help) plan.band = 4;
        consider(plan);
        for_shared_k(plan, task, consider);
      }
    }
  }
  return best;
}

}  // namespace lanework::detail
