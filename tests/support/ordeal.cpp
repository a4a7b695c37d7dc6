#include <algorithm>
#include <cstring>
#include <support/ordeal.cuh>

namespace test {
namespace {

constexpr std::byte poison{0xff};

void download(guarded_bytes& memory) {
  std::vector<std::byte> guards(memory.front + memory.back);
  const std::byte* items = memory.allocation + memory.front;
  const std::size_t bytes = memory.before.size();
  memory.after.resize(bytes);
  cuda(cudaMemcpy(guards.data(), memory.allocation, memory.front, cudaMemcpyDefault));
  cuda(cudaMemcpy(memory.after.data(), items, bytes, cudaMemcpyDefault));
  cuda(cudaMemcpy(guards.data() + memory.front, items + bytes, memory.back, cudaMemcpyDefault));
  if (std::ranges::count(guards, poison) != std::ssize(guards)) FAIL("a guard zone was written");
  if (memory.role == guarded_bytes::use::input && memory.after != memory.before) {
    FAIL("an input was changed");
  }
}

}  // namespace

trial::trial(std::size_t size, unsigned number) : size_(size), number_(number), rng_(number + 1) {
  cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
}

trial::~trial() {
  for (const guarded_bytes& memory : arrays_) cudaFreeAsync(memory.allocation, stream_);
  cudaStreamDestroy(stream_);
}

guarded_bytes& trial::add(guarded_bytes::use role, std::size_t count, std::size_t item_bytes,
                          generator generate) {
  const std::size_t shifts[] = {0, 1 + 2 * (number_ % 4), rng_.below(8)};
  const std::size_t guard = small_run() ? 0 : 1024;  // the sanitizer sees the true ends instead
  guarded_bytes& memory = arrays_.emplace_back();
  memory.role = role;
  memory.generate = std::move(generate);
  memory.before.assign(count * item_bytes, poison);
  memory.front = guard + shifts[number_ % 3] * item_bytes;
  memory.back = guard;
  const std::size_t bytes = std::max<std::size_t>(memory.front + count * item_bytes + guard, 1);
  cuda(cudaMallocAsync(&memory.allocation, bytes, stream_));
  cuda(cudaMemsetAsync(memory.allocation, 0xff, bytes, stream_));
  return memory;
}

void trial::generate() {
  for (guarded_bytes& memory : arrays_) {
    if (memory.generate) memory.generate(memory.before.data(), rng_);
  }
}

void trial::execute(const std::function<void()>& enqueue) {
  for (const guarded_bytes& memory : arrays_) {
    cuda(cudaMemcpyAsync(memory.allocation + memory.front, memory.before.data(),
                         memory.before.size(), cudaMemcpyDefault, stream_));
  }
  enqueue();
  cuda(cudaStreamSynchronize(stream_));
  cuda(cudaGetLastError());
  for (guarded_bytes& memory : arrays_) download(memory);
}

void trial::run(const std::function<void(cudaStream_t)>& call, const std::function<void()>& verify,
                repeats how) {
  generate();
  execute([&] { call(stream_); });
  verify();
  if (small_run()) return;

  std::vector<std::vector<std::byte>> first;
  first.reserve(arrays_.size());
  for (guarded_bytes& memory : arrays_) first.push_back(std::move(memory.after));
  execute([&] { call(stream_); });
  if (how == repeats::roughly) {
    verify();
  } else if (!std::ranges::equal(first, arrays_, {}, {}, &guarded_bytes::after)) {
    FAIL("a second run gave other bits");
  }

  INFO("replayed as a graph");
  const graph captured(stream_, [&] { call(stream_); });
  execute([&] { captured.launch(stream_); });
  generate();
  execute([&] { captured.launch(stream_); });
  verify();
}

void ordeal(const std::function<void(trial&)>& body, std::size_t largest) {
  require_gpu();
  // Threes, so that each range of sizes meets each placement.
  std::vector<std::size_t> sizes = {0,    1,    2,    33,   31,     32,     1024,  1025,
                                    1023, 8193, 8191, 8192, 40'000, 65'537, 70'001};
  if (small_run()) {
    sizes = {0, 1, 33, 20'004, 1025, 8191, 70'000};
  } else {
    random rng(largest);
    for (const std::size_t top : {std::size_t{5000}, largest / 8}) {
      for (int k = 0; k < 3; ++k) sizes.push_back(1 + rng.below(top));
    }
    sizes.insert(sizes.end(), {largest, largest / 2 + 1, largest / 3 + 2});
  }
  unsigned number = 0;
  for (const std::size_t size : sizes) {
    trial each(std::min(size, largest), number++);
    INFO("trial " << number - 1 << " of size " << each.size());
    body(each);
  }
}

void trials(unsigned count, const std::function<void(trial&)>& body) {
  require_gpu();
  for (unsigned number = 0; number < (small_run() ? std::min(count, 6U) : count); ++number) {
    trial each(number, number);
    INFO("trial " << number);
    body(each);
  }
}

}  // namespace test
