// How the sums of a piece of K pass from a helper to the block that owns the tile. Each warp deals
// with its counterpart alone, and sums travel in the order in which they lie in the registers.
#pragma once

#include <lanework/arch/flag.cuh>
#include <lanework/core/pack.cuh>
#include <lanework/gemm/hopper/job.cuh>

namespace lanework::detail {

/// A warp's rows of one piece, in parts of 64 columns.
template <class Sum>
class handover {
 public:
  LANEWORK_DEVICE handover(const hopper_job& job, unsigned piece) {
    // Worked out anew, so that nothing takes up registers through the other tiles.
    const unsigned thread = held(threadIdx.x) - warpgroup_size;
    const unsigned blocks = job.plan.cluster();
    const unsigned block = piece * blocks + (held(blockIdx.x) & (blocks - 1));
    const unsigned warp = block * (job.plan.rows / 16) + thread / warp_size;
    flag_ = job.flags + warp;
    own_ = static_cast<four*>(job.piece_sums) + (warp * 4 * job.plan.columns + thread % warp_size);
  }

  LANEWORK_DEVICE void give(int part, const pack<Sum, 32>& sums) const {
    four* const first = place(part);
#pragma unroll
    for (int i = 0; i < 32; i += 4)
      __stcg(first + i / 4 * warp_size, four{sums[i], sums[i + 1], sums[i + 2], sums[i + 3]});
  }

  LANEWORK_DEVICE void announce() const {
    __syncwarp();
    if (elect_one()) raise_flag(flag_);
  }

  /// Helpers start before the owners and wait for nobody, so this ends. It lowers the flag again.
  LANEWORK_DEVICE void wait() const {
    wait_for_flag(flag_);
    __syncwarp();
    if (elect_one()) *flag_ = 0;
  }

  LANEWORK_DEVICE void add_to(int part, pack<Sum, 32>& sums) const {
    const four* const first = place(part);
    const auto given = make_pack<8>([&](int j) { return __ldcg(first + j * warp_size); });
#pragma unroll
    for (int i = 0; i < 32; i += 4) {
      const auto [x, y, z, w] = given[i / 4];
      sums[i] += x, sums[i + 1] += y, sums[i + 2] += z, sums[i + 3] += w;
    }
  }

 private:
  using four = std::conditional_t<std::is_same_v<Sum, float>, float4, int4>;

  [[nodiscard]] LANEWORK_DEVICE four* place(int part) const {
    return held(own_ + 8 * part * warp_size);
  }

  unsigned* flag_;
  four* own_;
};

}  // namespace lanework::detail
