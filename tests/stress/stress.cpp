// The library among other work. LANEWORK_STRESS_SECONDS sets how long the threads run.
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <future>
#include <lanework/core/buffer.cuh>
#include <lanework/core/pool.cuh>
#include <memory>
#include <stress/trials.hpp>
#include <support/gpu.cuh>
#include <thread>
#include <vector>

namespace {

using std::chrono::steady_clock;

constexpr int threads = 8;

const std::vector<stress::trial>& trials() {
  static const auto all = [] {
    std::vector<stress::trial> both;
    for (const auto some : {stress::integer_trials(), stress::float_trials()}) {
      both.insert(both.end(), some.begin(), some.end());
    }
    return both;
  }();
  return all;
}

/// Runs drawn trials on a stream of its own while `goes_on(count)`. Returns the first wrong one.
std::string first_fault(unsigned seed, const auto& goes_on) {
  std::mt19937 random(seed);
  const lw::stream stream(cudaStreamNonBlocking);
  std::uniform_real_distribution<double> bits(0, test::small_run() ? 14 : 22);
  for (int count = 0; goes_on(count); ++count) {
    const stress::trial& trial = trials()[random() % trials().size()];
    const stress::setting at{static_cast<std::size_t>(std::exp2(bits(random))), random() % 8,
                             stream.get(), random};
    if (!trial.is_right(at)) {
      return lw::detail::text(trial.name, " of ", at.size, " items at offset ", at.offset,
                              ", trial ", count, " of seed ", seed);
    }
  }
  return "";
}

void require_right(const stress::trial& trial, std::size_t size, const lw::stream& stream) {
  CAPTURE(trial.name, size);
  std::mt19937 random(size);
  REQUIRE(trial.is_right({size, 1, stream.get(), random}));
}

std::size_t scratch_in_use() {
  test::cuda(cudaDeviceSynchronize());
  return lw::detail::pool::current("test").bytes(cudaMemPoolAttrUsedMemCurrent);
}

}  // namespace

TEST_CASE("eight threads call drawn operations on their own streams") {
  test::require_gpu();
  const char* seconds = std::getenv("LANEWORK_STRESS_SECONDS");
  const auto end =
      steady_clock::now() + std::chrono::seconds(seconds == nullptr ? 2 : std::stoi(seconds));
  const std::size_t before = scratch_in_use();

  std::vector<std::future<std::string>> faults;
  faults.reserve(threads);
  for (unsigned seed = 0; seed < threads; ++seed) {
    faults.push_back(std::async(std::launch::async, [=] {
      return first_fault(seed, [&](int count) { return count < 10 || steady_clock::now() < end; });
    }));
  }
  for (auto& fault : faults) CHECK(fault.get() == "");  // NOLINT(readability-container-size-empty)
  CHECK(scratch_in_use() <= before + threads * lw::detail::mailbox_bytes);
}

TEST_CASE("repeating the same calls takes no more memory") {
  test::require_large_gpu();
  const lw::stream stream;
  const auto held_after_a_round = [&] {
    for (const stress::trial& trial : trials()) require_right(trial, 300'007, stream);
    stream.wait();
    return lw::scratch_bytes();
  };
  const std::size_t held = held_after_a_round();
  const std::size_t in_use = scratch_in_use();
  for (int round = 0; round < 10; ++round) REQUIRE(held_after_a_round() <= held);
  CHECK(scratch_in_use() == in_use);
}

TEST_CASE("blocks that wait for each other finish while most multiprocessors are taken") {
  test::require_large_gpu();
  const lw::stream stream(cudaStreamNonBlocking);
  const lw::stream other(cudaStreamNonBlocking);
  const auto run_each = [&] {
    for (const stress::trial& trial : trials()) {
      if (!trial.waits_for_blocks) continue;
      for (const std::size_t size : {70'001, 1'000'003, 5'000'011})
        require_right(trial, size, stream);
    }
  };
  run_each();  // loading a kernel would wait for the other one to end

  int* flags = nullptr;
  test::cuda(cudaMallocHost(&flags, 2 * sizeof(int)));
  const std::unique_ptr<int, decltype(&cudaFreeHost)> owner(flags, cudaFreeHost);
  const std::atomic_ref holding(flags[0] = 0);
  const std::atomic_ref release(flags[1] = 0);
  const int taken = lw::detail::facts("test").multiprocessors - 2;
  stress::hold_multiprocessors(taken, flags, flags + 1, other.get());
  test::cuda(cudaGetLastError());
  while (holding < taken && cudaStreamQuery(other.get()) == cudaErrorNotReady) {
    std::this_thread::yield();
  }
  run_each();
  CHECK(holding == taken);
  release = 1;
  other.wait();
}

TEST_CASE("on a nearly full GPU a call is right or out of memory, and the next one works") {
  test::require_large_gpu();
  const lw::stream stream;
  for (const stress::trial& trial : trials()) require_right(trial, 1000, stream);
  stream.wait();
  lw::trim_scratch();

  std::vector<std::unique_ptr<void, decltype(&cudaFree)>> ballast;
  void* spare = nullptr;  // room for the small calls, but not for the large
  test::cuda(cudaMalloc(&spare, 72 << 20));
  for (std::size_t bytes = std::size_t{1} << 36; bytes >= 1 << 21; bytes /= 2) {
    for (void* data = nullptr; cudaMalloc(&data, bytes) == cudaSuccess;) {
      ballast.emplace_back(data, cudaFree);
    }
  }
  cudaGetLastError();
  test::cuda(cudaFree(spare));

  int refused = 0;
  for (const stress::trial& trial : trials()) {
    for (const std::size_t size : {1000, 20'000'003}) {
      try {
        std::mt19937 random(size);
        const bool right = trial.is_right({size, 1, stream.get(), random});  // CHECK would catch
        CHECK(right);
      } catch (const lw::error& error) {
        CHECK(error.code() == lw::errc::out_of_memory);
        ++refused;
      }
    }
  }
  CHECK(refused > 0);

  ballast.clear();
  for (const stress::trial& trial : trials()) require_right(trial, 1'000'003, stream);
}
