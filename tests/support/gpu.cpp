#include <catch2/matchers/catch_matchers_string.hpp>
#include <cstdlib>
#include <lanework/core/device.cuh>
#include <support/gpu.cuh>

namespace test {
namespace {

int setting(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr || *value == '\0' ? 0 : std::stoi(value);
}

}  // namespace

void require_gpu() {
  if (!lw::has_device()) {
    if (setting("LANEWORK_REQUIRE_GPU") != 0) FAIL("no CUDA device");
    SKIP("no CUDA device");
  }
  if (const std::size_t kilobytes = setting("LANEWORK_TEST_SHARED_KB"); kilobytes > 0) {
    lw::device_facts& device = lw::detail::facts("test");
    device.shared_per_block = device.shared_per_multiprocessor = kilobytes << 10;
  }
}

void require_large_gpu(std::size_t bytes) {
  require_gpu();
  if (small_run()) SKIP("too large for a small run");
  std::size_t free = 0;
  std::size_t total = 0;
  cuda(cudaMemGetInfo(&free, &total));
  if (free < bytes) SKIP("needs " << bytes << " bytes of GPU memory");
}

bool small_run() { return setting("LANEWORK_TEST_SMALL") != 0; }

void cuda(cudaError_t status) {
  if (status != cudaSuccess) FAIL("CUDA error: " << cudaGetErrorString(status));
}

void require_error(const std::string& words, const std::function<void()>& call, lw::errc code) {
  try {
    call();
  } catch (const lw::error& error) {
    REQUIRE_THAT(error.what(), Catch::Matchers::ContainsSubstring(words));
    REQUIRE(error.code() == code);
    return;
  }
  FAIL("no error was thrown; expected: " << words);
}

graph::graph(cudaStream_t stream, const std::function<void()>& enqueue) {
  cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  try {
    enqueue();
  } catch (...) {
    cudaStreamEndCapture(stream, &graph_);
    throw;
  }
  cuda(cudaStreamEndCapture(stream, &graph_));
  cuda(cudaGraphInstantiate(&executable_, graph_));
}

graph::~graph() {
  cudaGraphExecDestroy(executable_);
  cudaGraphDestroy(graph_);
}

void graph::launch(cudaStream_t stream) const { cuda(cudaGraphLaunch(executable_, stream)); }

}  // namespace test
