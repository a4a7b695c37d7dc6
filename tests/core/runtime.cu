// Buffers, scratch, graphs and errors, through the operations that use them.
#include <thrust/device_vector.h>

#include <atomic>
#include <lanework/reduce.cuh>
#include <lanework/scan.cuh>
#include <lanework/transform.cuh>
#include <support/compare.cuh>
#include <support/gpu.cuh>
#include <thread>

namespace {

lw::buffer<int> ones(std::size_t size, const lw::executor& where) {
  lw::buffer<int> x(size, where);
  lw::fill(x, 1, where);
  return x;
}

int last_of(const lw::buffer<int>& x, cudaStream_t stream) {
  lw::buffer<int> last(1, stream);
  lw::copy(x.span(x.size() - 1), last, stream);
  return last.value();
}

std::size_t scratch_in_use() {
  test::cuda(cudaDeviceSynchronize());
  lw::trim_scratch();
  return lw::detail::pool::current("test").bytes(cudaMemPoolAttrUsedMemCurrent);
}

}  // namespace

// First in the file, so that it is also the first call when the whole program runs in one process.
TEST_CASE("the first call may be captured, and the graph holds only kernels") {
  test::require_gpu();
  const lw::stream stream;
  const lw::buffer x(std::vector<int>(1'000'000, 1), stream);
  lw::buffer<int> total(1, stream);
  const test::graph graph(stream.get(), [&] { lw::sum(x, total, stream); });

  std::size_t nodes = 0;
  test::cuda(cudaGraphGetNodes(graph.get(), nullptr, &nodes));
  CHECK(nodes == 1);
  cudaGraph_t clone = nullptr;
  test::cuda(cudaGraphClone(&clone, graph.get()));
  test::cuda(cudaGraphDestroy(clone));
  graph.launch(stream.get());
  CHECK(total.value() == 1'000'000);
}

TEST_CASE("a graph keeps its scratch through later calls, and frees it when destroyed") {
  test::require_large_gpu();
  const lw::stream stream;
  const auto x = ones(100'000, stream);
  const auto huge = ones(100'000'000, stream);
  lw::buffer<int> sums(huge.size(), stream);
  lw::buffer<int> total(1, stream);
  lw::sum(huge, total, stream);
  const std::size_t before = scratch_in_use();
  {
    const test::graph graph(stream.get(), [&] {
      for (int repeat = 0; repeat < 50; ++repeat) lw::inclusive_sum(huge, sums, stream);
      lw::sum(x, total, stream);
    });
    CHECK(scratch_in_use() - before < huge.size() * sizeof(int) / 100);  // 50 calls share one block
    lw::inclusive_sum(huge, sums, stream);
    const auto guard = ones(1'000'000, stream);
    graph.launch(stream.get());
    CHECK(total.value() == 100'000);
    CHECK(last_of(sums, stream.get()) == 100'000'000);
    test::require_equal(guard.to_host(), std::vector<int>(guard.size(), 1));
  }
  for (int tries = 0; tries < 200 && scratch_in_use() > before; ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));  // CUDA tells us from its own thread
  }
  CHECK(scratch_in_use() == before);
}

TEST_CASE("a named allocator serves all scratch, which is under 1% of a large input") {
  test::require_large_gpu();
  const lw::stream stream;
  const std::size_t side = 4096;
  const auto x = ones(side * side, stream);
  lw::buffer<int> y(x.size(), stream);
  lw::buffer<int> total(1, stream);
  lw::buffer<int> dirty(x.size() / 100, stream);
  lw::fill(dirty, -1, stream);
  lw::arena arena(dirty.data(), dirty.size() * sizeof(int));
  const std::size_t before = scratch_in_use();

  lw::sum(x, total, {stream, arena});
  CHECK(total.value() == side * side);
  lw::sum(lw::matrix(x, side, side), y.span(0, side), {.axis = 0}, {stream, arena});
  CHECK(y.to_host()[side - 1] == side);
  const test::graph graph(stream.get(), [&] { lw::inclusive_sum(x, y, {stream.get(), arena}); });
  graph.launch(stream.get());
  graph.launch(stream.get());
  CHECK(last_of(y, stream.get()) == side * side);
  CHECK(arena.peak() > 0);
  CHECK(scratch_in_use() == before);
}

TEST_CASE("running out of memory is named, touches nothing, and leaves the library usable") {
  test::require_gpu();
  const lw::stream stream;
  const auto x = ones(1'000'000, stream);
  lw::buffer total(std::vector{7}, stream);
  lw::buffer<std::byte> little(16, stream);
  lw::arena arena(little.data(), little.size());
  test::require_error(
      "out of memory", [&] { lw::sum(x, total, {stream, arena}); }, lw::errc::out_of_memory);
  test::require_error(
      "allocating 4503599627370496 bytes failed: out of memory",
      [&] { const lw::buffer<int> huge(std::size_t{1} << 50, stream); }, lw::errc::out_of_memory);
  test::require_error(
      "of scratch failed: out of memory",
      [&] { const lw::detail::scratch huge("test", std::size_t{1} << 50, stream); },
      lw::errc::out_of_memory);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  CHECK(total.value() == 7);
  lw::sum(x, total, stream);
  CHECK(total.value() == 1'000'000);
}

TEST_CASE("a stale CUDA error is not ours") {
  test::require_gpu();
  const lw::buffer x(std::vector{1, 2, 3});
  lw::buffer<int> total(1);
  cudaDeviceProp properties{};
  for (const bool first : {true, false}) {
    REQUIRE(cudaGetDeviceProperties(&properties, 9999) == cudaErrorInvalidDevice);
    lw::sum(x, total);
    CHECK(total.value() == 6);
    // The runtime itself may drop the error during a process's first call.
    const cudaError_t pending = cudaGetLastError();
    CHECK((pending == cudaErrorInvalidDevice || (first && pending == cudaSuccess)));
  }
}

TEST_CASE("without a GPU, calls say so") {
  if (lw::has_device()) SKIP("there is a GPU");
  const cuda::std::span<int> x(test::address<int>(), 100);
  test::require_error(
      "buffer: no CUDA device", [] { const lw::buffer<int> b(1); }, lw::errc::no_device);
  test::require_error("fill: no CUDA device", [&] { lw::fill(x, 1); }, lw::errc::no_device);
  test::require_error(
      "sum: no CUDA device", [&] { lw::sum(x, test::address<int>(200)); }, lw::errc::no_device);
}

TEST_CASE("buffers copy, move and check sizes") {
  test::require_gpu();
  lw::buffer x(std::vector{1, 2, 3});
  x.copy_from(std::vector{4, 5, 6});
  lw::buffer<int> y;
  y = std::move(x);
  std::vector<int> host(3);
  y.copy_to(host);
  CHECK(host == std::vector{4, 5, 6});
  CHECK(lw::buffer<int>(0).to_host().empty());
  test::require_error("has 2 items but the buffer has 3", [&] { y.copy_from(std::vector{1, 2}); });
  test::require_error("has 3 items, not 1", [&] { (void)y.value(); });
  test::require_error("2 items from 2 of a buffer of 3", [&] { (void)y.span(2, 2); });
  test::require_error("overflow", [] { const lw::buffer<int> b(SIZE_MAX / 2); });
}

TEST_CASE("a thrust::device_vector is an input and an output") {
  test::require_gpu();
  const thrust::device_vector<int> x(std::vector{1, 2, 3});
  thrust::device_vector<int> y(3);
  lw::inclusive_sum(x, y);
  CHECK(y[2] == 6);
}

TEST_CASE("host threads share streams, and outnumber the mailboxes") {
  test::require_large_gpu();
  const lw::stream shared;
  std::atomic<int> right = 0;
  const auto work = [&](int thread) {
    for (int round = 0; round < 80; ++round) {
      const lw::stream own;
      cudaStream_t stream = round % 2 == 0 ? own.get() : shared.get();
      const int size = 300'000 + 1000 * round + thread;
      auto x = ones(size, stream);
      lw::buffer<int> total(1, stream);
      lw::sum(x, total, stream);
      lw::inclusive_sum(x, x, stream);
      right += total.value() == size && last_of(x, stream) == size ? 1 : 0;
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(8);
    for (int thread = 0; thread < 8; ++thread) threads.emplace_back(work, thread);
  }
  CHECK(right == 8 * 80);
}

TEST_CASE("each device has its own state") {
  test::require_large_gpu();
  int devices = 0;
  test::cuda(cudaGetDeviceCount(&devices));
  if (devices < 2) SKIP("needs two GPUs");
  for (const int device : {0, 1, 0}) {
    test::cuda(cudaSetDevice(device));
    auto x = ones(10'000'000, {});  // large enough for tiles past 48 KB
    lw::inclusive_sum(x, x);
    CHECK(last_of(x, nullptr) == 10'000'000);
  }
}
