// The product that takes every type, stride and size: its choice of tile, and its launch.
#pragma once

#include <algorithm>
#include <array>
#include <lanework/gemm/simt_kernel.cuh>
#include <lanework/gemm/split_k.cuh>

namespace lanework::detail {

template <class Shape>
warp_cut cut_for_simt(const gemm_size& size, const device_facts& device) {
  // The clocks of a step, fitted to an H100. Small tiles are bound by shared memory.
  constexpr int arithmetic = Shape::multiply_adds * sizeof(real_t<typename Shape::sum>) / 4;
  constexpr int busy = greater(arithmetic * 13 / 10 + 70, arithmetic + 320);
  // The largest blocks finish and are replaced in pairs. Any two of the others hide each other's
  // latency, so those that wait for their turn count as resident.
  constexpr bool in_pairs = Shape::resident == 2;
  warp_tiling tiling{};
  tiling.rows = Shape::rows;
  tiling.columns = Shape::columns;
  tiling.clocks = {.step = busy,
                   .lone_step = in_pairs ? 2 * busy : busy + greater(200, busy / 5),
                   .tile = 600 + Shape::rows * Shape::columns / 3};
  return cut_k(size, tiling, simt_depth, sizeof(typename Shape::sum), in_pairs ? 2 : 16,
               device.multiprocessors);
}

inline namespace LANEWORK_BUILD {

/// Whether this build has code for a GPU without the tensor cores of sm_80.
#ifdef __CUDA_ARCH_LIST__
inline constexpr bool builds_before_sm_80 = std::min({__CUDA_ARCH_LIST__}) < 800;
#else
inline constexpr bool builds_before_sm_80 = true;
#endif

template <class Shape, class T, class Output>
void launch_simt(const gemm_inputs<T>& in, const Output& output, std::size_t parts,
                 const executor& where) {
  const auto contiguous = [](const matrices<const T>& x) {
    return x.row_stride == 1 || x.column_stride == 1;
  };
  const simt_plan plan{.grid = {in.size, {Shape::rows, Shape::columns}, simt_depth, parts},
                       .contiguous = contiguous(in.a) && contiguous(in.b),
                       .a_in_runs = in.a.transposed().rows_align(16),
                       .b_in_runs = in.b.transposed().rows_align(16)};
  // Blocks that start early crowd onto the multiprocessors that have room, so only short ones do.
  const geometry grid{.blocks = plan.grid.jobs(),
                      .threads = simt_threads,
                      .shared_bytes = Shape::shared_bytes,
                      .early = plan.grid.depth <= 2 * simt_depth};
  with_split_k(output, static_cast<unsigned>(plan.grid.splits.value()), where,
               [&](const Output& to) {
                 launch<simt_kernel<Shape, T, Output>>(gemm_name, grid, where, in, plan, to);
               });
}

/// Launches whichever of the Tiles promises to be fastest.
template <gemm_tiling... Tiles, class T, class Output>
void launch_best_simt(const gemm_inputs<T>& in, const Output& output, const executor& where) {
  const device_facts& device = facts(gemm_name);
  const std::array cuts{cut_for_simt<simt_shape<T, Tiles.rows, Tiles.columns>>(in.size, device)...};
  const std::array launches{&launch_simt<simt_shape<T, Tiles.rows, Tiles.columns>, T, Output>...};
  const auto best = std::ranges::min_element(cuts, {}, &warp_cut::clocks);
  launches[best - cuts.begin()](in, output, best->parts, where);
}

template <gemm_tiling Tile, class T, class Output>
void simt_gemm(const gemm_inputs<T>& in, const Output& output, const executor& where) {
  using tile = gemm_tiling;
  if constexpr (std::is_same_v<T, float> && Tile != tile{}) {
    launch_best_simt<tile{Tile.rows == 64 ? 64 : 128, Tile.columns == 64 ? 64 : 128}>(in, output,
                                                                                      where);
  } else if constexpr (std::is_same_v<T, float>) {
    launch_best_simt<tile{128, 128}, tile{128, 64}, tile{64, 64}, tile{32, 64}, tile{16, 128},
                     tile{128, 16}>(in, output, where);
  } else if constexpr (complex_number<T> && sizeof(T) == 8) {
    launch_best_simt<tile{64, 64}, tile{32, 32}>(in, output, where);
  } else if constexpr (builds_before_sm_80) {
    launch_best_simt<tile{complex_number<T> ? 32 : 64, 64}>(in, output, where);
  } else {  // the tensor cores take every product of the other types
    reject(gemm_name, "no kernel of this build suits this device");
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
