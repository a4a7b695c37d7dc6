// Which kernel takes which product.
#pragma once

#include <lanework/gemm/batched.cuh>
#include <lanework/gemm/fp64.cuh>
#include <lanework/gemm/gemv.cuh>
#include <lanework/gemm/hopper/kernel.cuh>
#include <lanework/gemm/in_parts.cuh>
#include <lanework/gemm/mma.cuh>
#include <lanework/gemm/options.cuh>
#include <lanework/gemm/simt.cuh>
#include <lanework/gemm/tiny.cuh>

namespace lanework::detail::inline LANEWORK_BUILD {

/// Returns false, having launched nothing, if this build has no tensor-core kernel for it.
template <gemm_tiling Tile, factors Factors, class T, class Output>
bool try_tensor_cores(const gemm_inputs<T>& inputs, const Output& output, const executor& where) {
  using hopper = hopper_gemm<T, Factors, Output>;
  if (!hopper::takes(inputs.size)) return try_mma_gemm<Tile, Factors>(inputs, output, where);
  const hopper_plan plan = hopper::plan(inputs, Tile);
  // Where the Hopper kernel needs a copy of the operands, doing without one may be quicker.
  if (Tile == gemm_tiling{} && repack_clocks(inputs) > 0) {
    if (try_mma_gemm<Tile, Factors>(inputs, output, where, plan.clocks)) return true;
  }
  with_loadable(inputs, where, [&](const gemm_inputs<T>& loadable) {
    hopper::run(loadable, output, plan, hopper::task(loadable).clusters(plan), where);
  });
  return true;
}

template <precision Precision, gemm_tiling Tile, class T, class Output>
void dispatch_gemm(const gemm_inputs<T>& inputs, const Output& output, const executor& where) {
  if (inputs.size.k == 0) return sum_splits(output, 0, where);
  if constexpr (Tile == gemm_tiling{}) {
    if constexpr (half_float<T>) {
      if (try_batched_gemm(inputs, output, where)) return;
    }
    if (try_tiny_gemm(inputs, output, where) || try_gemv(inputs, output, where)) return;
  }
  if constexpr (Precision == precision::split && Output::scales) {
    // Four launches and two passes over the operands pay only for a product of some size.
    const auto [batches, m, n, k] = inputs.size;
    const bool pays = Tile != gemm_tiling{} ||
                      (std::min({m, n, k}) >= 64 &&
                       static_cast<double>(batches * m * n) * static_cast<double>(k) >= 0x1p28);
    bool done = false;
    if (pays && compiled<magnitudes_kernel<256>>(gemm_name).ptxVersion >= 80) {
      with_parts(inputs, output, where,
                 [&](const gemm_inputs<__half>& parts, const Output& scaled) {
                   done = try_tensor_cores<Tile, factors::in_parts>(parts, scaled, where);
                 });
    }
    if (done) return;
  } else if constexpr (half_float<T> || byte_factor<T> || Precision == precision::tf32) {
    if (try_tensor_cores<Tile, factors::whole>(inputs, output, where)) return;
  } else {
    if (try_fp64_gemm<Tile>(inputs, output, where)) return;
  }
  simt_gemm<Tile>(inputs, output, where);
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
