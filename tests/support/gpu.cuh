// What a test needs before it touches a GPU. Environment variables:
//
//   LANEWORK_REQUIRE_GPU=1       a missing GPU is a failure and not a skip
//   LANEWORK_TEST_SHARED_KB=64   pretend that a multiprocessor has only this much shared memory
//   LANEWORK_TEST_SMALL=1        few and small cases with no guard zones, for compute-sanitizer
#pragma once

#include <cuda_runtime.h>

#include <catch2/catch_test_macros.hpp>
#include <cstddef>
#include <functional>
#include <lanework/core/error.cuh>
#include <string>

namespace lw = lanework;

namespace test {

/// Skips the test if there is no GPU.
void require_gpu();

/// Also skips it in a small run, or if the GPU has less than `bytes` free.
void require_large_gpu(std::size_t bytes = 0);

bool small_run();

/// Fails the test on a CUDA error.
void cuda(cudaError_t status);

/// Requires `call` to throw a lanework::error of this kind whose message contains `words`.
void require_error(const std::string& words, const std::function<void()>& call,
                   lw::errc code = lw::errc::invalid_argument);

/// A device address that is never dereferenced, for checks that fail before any launch.
template <class T>
T* address(std::size_t items_in = 0) {
  alignas(256) static T nowhere[4096]{};
  return nowhere + items_in;
}

/// The work that `enqueue` puts on the stream, captured.
class graph {
 public:
  graph(cudaStream_t stream, const std::function<void()>& enqueue);
  ~graph();
  graph(const graph&) = delete;
  graph& operator=(const graph&) = delete;

  [[nodiscard]] cudaGraph_t get() const { return graph_; }
  void launch(cudaStream_t stream) const;

 private:
  cudaGraph_t graph_ = nullptr;
  cudaGraphExec_t executable_ = nullptr;
};

}  // namespace test
