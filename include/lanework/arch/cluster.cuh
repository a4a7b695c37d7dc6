// Thread block clusters, from sm_90. A host must check `compiled<Kernel>().ptxVersion` before it
// launches one: below 90 these functions trap.
#pragma once

#include <lanework/core/config.cuh>

namespace lanework::detail {

/// The largest cluster that every GPU with clusters can run.
inline constexpr int max_cluster = 8;

/// Announces that this thread is running, and orders no memory.
LANEWORK_DEVICE void cluster_arrive_relaxed() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
#else
  __trap();
#endif
}

/// Makes this thread's earlier writes visible to those that then wait.
LANEWORK_DEVICE void cluster_arrive() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.arrive.release;" ::: "memory");
#else
  __trap();
#endif
}

/// Waits until every thread of the cluster has arrived or exited.
LANEWORK_DEVICE void cluster_wait() {
#if __CUDA_ARCH__ >= 900
  asm volatile("barrier.cluster.wait.acquire;" ::: "memory");
#else
  __trap();
#endif
}

/// The same shared variable in another block of the cluster, which must be running.
template <class T>
LANEWORK_DEVICE T* in_block(T* shared, [[maybe_unused]] unsigned rank) {
#if __CUDA_ARCH__ >= 900
  asm("mapa.u64 %0, %0, %1;" : "+l"(shared) : "r"(rank));
#else
  __trap();
#endif
  return shared;
}

}  // namespace lanework::detail
