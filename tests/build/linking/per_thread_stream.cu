// Built with per-thread default streams: a call with no stream must use the calling thread's.
#include <lanework/reduce.cuh>
#include <lanework/transform.cuh>

#include <algorithm>
#include <cstdio>
#include <future>
#include <stdexcept>
#include <vector>

namespace lw = lanework;

namespace {

constexpr int n = 1'000'000;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

bool fills_and_sums(int value) {
  lw::buffer<int> x(n);
  lw::buffer<int> total(1);
  lw::fill(x, value);
  lw::sum(x, total);
  return total.value() == n * value;
}

bool four_threads_are_right() {
  std::vector<std::future<bool>> results;
  for (const int value : {1, 2, 3, 4}) {
    results.push_back(std::async(std::launch::async, fills_and_sums, value));
  }
  return std::ranges::all_of(results, [](auto& result) { return result.get(); });
}

}  // namespace

int main() {
  if (!lw::has_device()) {
    std::puts("no CUDA device");
    return 0;
  }

  // While a blocking stream is being captured, any use of the legacy stream, from any thread, is an
  // error and invalidates the capture.
  cudaStream_t watcher{};
  cudaGraph_t graph{};
  check(cudaStreamCreate(&watcher));
  check(cudaStreamBeginCapture(watcher, cudaStreamCaptureModeRelaxed));
  const bool right = four_threads_are_right();
  check(cudaStreamEndCapture(watcher, &graph));
  check(cudaGraphDestroy(graph));

  // The watch itself must notice work on the legacy stream.
  lw::buffer<int> x(1, cudaStreamPerThread);
  check(cudaStreamBeginCapture(watcher, cudaStreamCaptureModeRelaxed));
  const bool watched = cudaMemsetAsync(x.data(), 0, sizeof(int), cudaStreamLegacy) != cudaSuccess &&
                       cudaStreamEndCapture(watcher, &graph) != cudaSuccess;

  std::printf("sums are %s, and the legacy stream was %s\n", right ? "right" : "wrong",
              watched ? "unused" : "not watched");
  return right && watched ? 0 : 1;
}
