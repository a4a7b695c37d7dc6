// The Hopper kernel's loops along K. Each is compiled for every width and layout, and picked per
// tile: the loops are tiny, so one kernel with one epilogue serves them all.
#pragma once

#include <lanework/gemm/hopper/job.cuh>

namespace lanework::detail {

/// A consumer's view of the ring of stages.
struct stage_reader {
  const hopper_job& job;
  hopper_shared& shared;
  std::uint64_t first_a, first_b;  ///< descriptors in stage 0
  ring_position at{};

  struct tiles {
    std::uint64_t a, b;
    int stage;
  };

  LANEWORK_DEVICE tiles acquire() {
    const unsigned offset = static_cast<unsigned>(at.stage * job.stage_bytes) / 16;
    const tiles next{first_a + offset, first_b + offset, at.stage};
    shared.full[at.stage].wait(at.parity);
    at.advance(job.stages);
    return next;
  }

  /// Tells every producer of the cluster, since each may write to this block's stage.
  LANEWORK_DEVICE void release(int stage) const {
    const int lane = static_cast<int>(threadIdx.x % warp_size);
    if (lane < job.plan.cluster()) shared.empty[stage].arrive_in_block(lane);
  }
};

/// Adds up on the tensor cores, which keep one step in flight while the last one's stage is freed.
template <class T, int N, along MajorA, along MajorB, class Sum>
LANEWORK_DEVICE void multiply_through(Sum* sums, stage_reader& reader, int steps) {
  int previous = 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    const auto [a, b, stage] = reader.acquire();
    begin_products();
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      start_product<T, N, MajorA, MajorB>(sums, a + k * descriptor_step<MajorA>,
                                          b + k * descriptor_step<MajorB>, step > 0 || k > 0);
    }
    commit_products();
    wait_for_products<1>();
    if (step > 0) reader.release(previous);
    previous = stage;
  }
  wait_for_products<0>();
  reader.release(previous);
}

/// Starts one step's products from zero, for N columns.
template <class T, factors Factors, int N>
LANEWORK_DEVICE void start_step(float* sums, std::uint64_t a, std::uint64_t b) {
  const auto product = [&](int a_quarter, int b_quarter, bool accumulate) {
    start_product<T, N>(sums, a + a_quarter * descriptor_step<along::k>,
                        b + b_quarter * descriptor_step<along::k>, accumulate);
  };
  begin_products();
  if constexpr (Factors == factors::in_parts) {  // the small terms first
    product(0, 2, false), product(1, 3, true), product(2, 0, true), product(3, 1, true);
    product(0, 0, true), product(1, 1, true);
  } else {
    product(0, 0, false), product(1, 1, true), product(2, 2, true), product(3, 3, true);
  }
  commit_products();
}

/// Tensor cores truncate as they add, and keep only 14 bits of a sum of fp8 products. So this adds
/// the steps up on the CUDA cores, 128 columns at a time, while the other consumer's products run.
template <class T, factors Factors, int N>
LANEWORK_DEVICE void multiply_stepwise(float* sums, stage_reader& reader, int steps) {
  constexpr int first = lesser(N, 128);
  float part[first / 2];
#pragma unroll
  for (int i = 0; i < N / 2; ++i) sums[i] = 0;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    const auto [a, b, stage] = reader.acquire();
    const auto add = [&, a = a, b = b, stage = stage]<int From, int Count>() {
      start_step<T, Factors, Count>(part, a, b + From * tile_row_bytes / 16);
      wait_for_products<0>();
      pin<Count / 2>(part);
      if constexpr (From + Count == N) reader.release(stage);
#pragma unroll
      for (int i = 0; i < Count / 2; ++i) sums[From / 2 + i] += part[i];
      pin<Count / 2>(sums + From / 2);
    };
    add.template operator()<0, first>();
    if constexpr (N > first) add.template operator()<first, N - first>();
  }
}

template <class T, factors Factors, int N, class Sum>
LANEWORK_DEVICE void multiply_columns(Sum* sums, stage_reader& reader, int steps) {
  using enum along;
  if constexpr (Factors == factors::in_parts || std::is_same_v<T, __nv_fp8_e4m3>) {
    multiply_stepwise<T, Factors, N>(sums, reader, steps);
  } else if constexpr (!half_float<T>) {
    multiply_through<T, N, k, k>(sums, reader, steps);
  } else if (reader.job.operands[0].major == k) {
    if (reader.job.operands[1].major == k) return multiply_through<T, N, k, k>(sums, reader, steps);
    multiply_through<T, N, k, mn>(sums, reader, steps);
  } else {
    if (reader.job.operands[1].major == k)
      return multiply_through<T, N, mn, k>(sums, reader, steps);
    multiply_through<T, N, mn, mn>(sums, reader, steps);
  }
}

/// Leaves the sums of a warpgroup's 64 rows and first 64 * `parts` columns.
template <class T, factors Factors, class Sum>
LANEWORK_DEVICE void multiply_tile(Sum (&sums)[128], stage_reader& reader, int parts, int steps) {
  if (parts >= 4) {
    multiply_columns<T, Factors, 256>(sums, reader, steps);
  } else if (parts == 3) {
    multiply_columns<T, Factors, 192>(sums, reader, steps);
  } else if (parts == 2) {
    multiply_columns<T, Factors, 128>(sums, reader, steps);
  } else {
    multiply_columns<T, Factors, 64>(sums, reader, steps);
  }
  pin<128>(sums);  // once, since every loop's own would be slow to compile
}

}  // namespace lanework::detail
