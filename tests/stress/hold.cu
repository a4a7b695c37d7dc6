// A kernel that keeps others off most of the GPU.
#include <cuda/atomic>
#include <cuda/std/chrono>
#include <stress/trials.hpp>

namespace stress {
namespace {

__global__ void hold(int* holding, int* release) {
  using clock = cuda::std::chrono::system_clock;
  const auto end = clock::now() + cuda::std::chrono::seconds(10);
  atomicAdd_system(holding, 1);
  while (cuda::atomic_ref(*release).load() == 0 && clock::now() < end) __nanosleep(10'000);
  atomicSub_system(holding, 1);
}

}  // namespace

void hold_multiprocessors(int count, int* holding, int* release, cudaStream_t stream) {
  int bytes = 0;
  cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
  cudaFuncSetAttribute(hold, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
  hold<<<count, 1, bytes, stream>>>(holding, release);
}

}  // namespace stress
