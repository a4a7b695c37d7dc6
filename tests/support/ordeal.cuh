// The ordeal that every operation goes through.
//
//   test::ordeal([](test::trial& t) {
//     const auto x = t.input<int>(t.size());
//     const auto y = t.output<int>(t.size());
//     t.run([&](cudaStream_t stream) { lw::copy(x.span(), y.span(), stream); },
//           [&] { test::require_equal(y.host(), x.host()); });
//   });
#pragma once

#include <cstddef>
#include <cstdint>
#include <cuda/std/span>
#include <deque>
#include <functional>
#include <span>
#include <support/compare.cuh>
#include <support/gpu.cuh>
#include <support/values.cuh>
#include <vector>

namespace test {

/// Device memory between guard zones of NaN, and its mirror on the host.
struct guarded_bytes {
  enum class use : std::uint8_t { input, output, both };

  use role;
  std::function<void(void*, random&)> generate;  // none for an output, which is poisoned
  std::vector<std::byte> before, after;
  std::byte* allocation = nullptr;
  std::size_t front = 0, back = 0;  // guard bytes
};

template <class T>
class array {
 public:
  explicit array(const guarded_bytes& memory) : memory_(&memory) {}

  [[nodiscard]] T* data() const {
    return reinterpret_cast<T*>(memory_->allocation + memory_->front);
  }
  [[nodiscard]] std::size_t size() const { return memory_->before.size() / sizeof(T); }
  [[nodiscard]] cuda::std::span<T> span() const { return {data(), size()}; }
  /// The items as they are after the call, and as they were before it.
  [[nodiscard]] std::span<const T> host() const { return mirror(memory_->after); }
  [[nodiscard]] std::span<const T> before() const { return mirror(memory_->before); }

 private:
  [[nodiscard]] std::span<const T> mirror(const std::vector<std::byte>& bytes) const {
    return {reinterpret_cast<const T*>(bytes.data()), size()};
  }
  const guarded_bytes* memory_;
};

enum class repeats : std::uint8_t { bit_for_bit, roughly };

/// One size and one placement of the arrays. Trials take turns to align all arrays, to shift them
/// all by one odd number of items, and to shift each by its own.
class trial {
 public:
  trial(std::size_t size, unsigned number);
  ~trial();
  trial(const trial&) = delete;
  trial& operator=(const trial&) = delete;

  [[nodiscard]] std::size_t size() const { return size_; }
  /// For choices that stay fixed during the trial, such as shapes and options.
  random& rng() { return rng_; }

  /// `fill(std::span<T>, random&)` is called anew for the graph's replay. The call must not change
  /// it.
  template <class T, class Fill = any_values>
  array<T> input(std::size_t count, Fill fill = {}) {
    return array<T>(add(guarded_bytes::use::input, count, sizeof(T), erase<T>(count, fill)));
  }
  template <class T, class Fill = any_values>
  array<T> input_output(std::size_t count, Fill fill = {}) {
    return array<T>(add(guarded_bytes::use::both, count, sizeof(T), erase<T>(count, fill)));
  }
  /// Poisoned with 0xff bytes: NaN, or -1.
  template <class T>
  array<T> output(std::size_t count) {
    return array<T>(add(guarded_bytes::use::output, count, sizeof(T), nullptr));
  }

  /// Runs `call` on a stream of its own, again on the same input, and as a graph on new input.
  /// Each time it checks the guards and the inputs, and has `verify` check the outputs.
  void run(const std::function<void(cudaStream_t)>& call, const std::function<void()>& verify,
           repeats how = repeats::bit_for_bit);

 private:
  using generator = std::function<void(void*, random&)>;

  template <class T, class Fill>
  static generator erase(std::size_t count, Fill fill) {
    return [=](void* items, random& rng) { fill(std::span(static_cast<T*>(items), count), rng); };
  }
  guarded_bytes& add(guarded_bytes::use role, std::size_t count, std::size_t item_bytes,
                     generator generate);
  void generate();
  void execute(const std::function<void()>& enqueue);

  std::size_t size_;
  unsigned number_;
  random rng_;
  cudaStream_t stream_ = nullptr;
  std::deque<guarded_bytes> arrays_;
};

/// Runs `body` for 0, 1, sizes around warp and tile edges, and seeded random sizes, up to
/// `largest`.
void ordeal(const std::function<void(trial&)>& body, std::size_t largest = 1'500'000);

/// Runs `body` for `count` trials that draw their own shapes; size() is the trial's number.
void trials(unsigned count, const std::function<void(trial&)>& body);

}  // namespace test
