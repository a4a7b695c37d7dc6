// Barriers in shared memory and across a cluster. Only code built for sm_90 or later may call
// these.
#pragma once

#include <cstdint>
#include <lanework/core/config.cuh>

namespace lanework::detail {

LANEWORK_DEVICE std::uint32_t shared_address(const void* shared) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
}

/// True in one lane of a converged warp, always the same. The compiler then knows that it is alone.
LANEWORK_DEVICE bool elect_one() {
  unsigned elected = 0;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected != 0;
}

/// Completes a phase once its arrivals, and all bytes that they announced, have come.
struct mbarrier {
  std::uint64_t state;

  LANEWORK_DEVICE void init(unsigned arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                 "r"(arrivals)
                 : "memory");
  }

  LANEWORK_DEVICE void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  LANEWORK_DEVICE void arrive_expecting(unsigned bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  /// Arrives at this barrier's twin in a block of the cluster.
  LANEWORK_DEVICE void arrive_in_block(unsigned rank) {
    asm volatile(
        "{ .reg .b32 twin;\n"
        "mapa.shared::cluster.u32 twin, %0, %1;\n"
        "mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(shared_address(this)),
        "r"(rank)
        : "memory");
  }

  /// Waits for the latest phase of this parity. A new barrier counts as past a phase of parity 1.
  LANEWORK_DEVICE void wait(unsigned parity) const {
    asm volatile(
        "{ .reg .pred done;\n"
        "again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
        "@!done bra again; }" ::"r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }
};

/// A place in a ring of stages, and the parity of the lap.
struct ring_position {
  int stage = 0;
  unsigned parity = 0;

  LANEWORK_HOST_DEVICE void advance(int stages) {
    if (++stage < stages) return;
    stage = 0;
    parity ^= 1;
  }
};

/// Makes this thread's new mbarriers visible to the cluster and the copy engine.
LANEWORK_DEVICE void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// A barrier for all threads of the cluster, which orders no ordinary memory access.
LANEWORK_DEVICE void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

/// A barrier for all threads of the cluster.
LANEWORK_DEVICE void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/// A barrier for some warps of a block. Number 0 is that of __syncthreads.
LANEWORK_DEVICE void sync_named(unsigned number, unsigned threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

/// The same for a whole block whose warps come to it at different places in the code.
LANEWORK_DEVICE void sync_apart(unsigned number, unsigned threads) {
  asm volatile("barrier.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

/// Counts toward such a barrier, and does not wait.
LANEWORK_DEVICE void arrive_named(unsigned number, unsigned threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

}  // namespace lanework::detail
