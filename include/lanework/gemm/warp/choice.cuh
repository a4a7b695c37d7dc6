// Choosing among the kernels that multiply warp by warp, and launching one.
#pragma once

#include <cmath>
#include <lanework/gemm/split_k.cuh>
#include <lanework/gemm/warp/kernel.cuh>

namespace lanework::detail {

template <class T, class Output>
struct warp_choice {
  warp_cut cut{};
  bool needs_copy = false;  ///< it cannot load the operands as they lie
  /// Null if there is nothing to choose from.
  void (*run)(const gemm_inputs<T>&, const Output&, std::size_t parts, const executor&) = nullptr;
};

inline namespace LANEWORK_BUILD {

template <class Shape, class T, class Output>
void run_warp_gemm(const gemm_inputs<T>& in, const Output& output, std::size_t parts,
                   const executor& where) {
  constexpr warp_tiling tiling = Shape::tiling;
  const warp_plan plan(in.size, {tiling.rows, tiling.columns}, line_items<T>, parts);
  const int steps = plan.depth / line_items<T>;
  // Blocks that start early are spread unevenly, which costs more than it saves if they are long.
  const bool early = steps <= 16'000 / tiling.clocks.step;
  with_split_k(output, static_cast<unsigned>(plan.splits.value()), where, [&](const Output& to) {
    for (std::size_t first = 0; first < plan.jobs(); first += INT_MAX) {
      launch<warp_gemm_kernel<Shape, T, Output>>(
          gemm_name,
          {.blocks = lesser<std::size_t>(plan.jobs() - first, INT_MAX),
           .threads = tiling.threads(),
           .shared_bytes = warp_memory<Shape>::bytes(steps),
           .early = early},
          where, in, plan, first, to);
    }
  });
}

/// Of the Shapes that this build has, the nearest to the tile asked for, and of those the quickest.
/// A Shape that needs a copy of the operands pays `copy_clocks`, which may be infinite.
template <class Output, class... Shapes, class T>
warp_choice<T, Output> choose_warp_gemm(const gemm_inputs<T>& in, gemm_tiling asked,
                                        double copy_clocks) {
  const device_facts& device = facts(gemm_name);
  warp_choice<T, Output> best;
  int least_distance = INT_MAX;
  const auto consider = [&]<class Shape>() {
    using memory = warp_memory<Shape>;
    constexpr warp_tiling tiling = Shape::tiling;
    static_assert(memory::ring_bytes <= 99 * 1024, "the most that sm_86 gives a block");
    if (compiled<warp_gemm_kernel<Shape, T, Output>>(gemm_name).maxThreadsPerBlock !=
            tiling.threads() ||
        memory::ring_bytes > device.shared_per_block)
      return;
    const std::size_t resident = std::clamp<std::size_t>(
        device.shared_per_multiprocessor / memory::ring_bytes, 1, tiling.blocks);
    warp_cut cut = cut_k(in.size, tiling, line_items<T>, sizeof(gemm_sum_t<T>), resident,
                         device.multiprocessors);
    constexpr bool transposes = Shape::product::transposes;
    const bool needs_copy =
        !memory::a_operand::accepts(in.a, lines_run_along_k<transposes>(in.a)) ||
        !memory::b_operand::accepts(in.b, lines_run_along_k<transposes>(in.b));
    if (needs_copy) cut.clocks += copy_clocks;
    const int distance = (asked.rows > 0 ? std::abs(asked.rows - tiling.rows) : 0) +
                         (asked.columns > 0 ? std::abs(asked.columns - tiling.columns) : 0);
    if (std::isinf(cut.clocks) ||
        std::pair(distance, cut.clocks) >= std::pair(least_distance, best.cut.clocks))
      return;
    least_distance = distance;
    best = {cut, needs_copy, run_warp_gemm<Shape, T, Output>};
  };
  (consider.template operator()<Shapes>(), ...);
  return best;
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
