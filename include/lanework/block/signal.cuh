// Passing a value from one block of a running grid to others.
#pragma once

#include <cstdint>
#include <lanework/arch/memory.cuh>
#include <lanework/core/pack.cuh>

namespace lanework::detail {

/// A slot that starts as zeros and is written once. Every 8-byte word carries 4 bytes of the value
/// and its own ready flag, so a value of any size needs no fence and arrives in one trip to L2.
/// By default slots do not share a sector, whose writes L2 would serialise with the reads of those
/// polling it.
template <class T, std::size_t Spacing = 32>
struct alignas(Spacing) signal {
  static constexpr int count = words<T>::count;
  static constexpr std::uint64_t ready = std::uint64_t{1} << 32;

  std::uint64_t word[count];

  LANEWORK_DEVICE void send(const T& value) {
    const auto raw = words<T>::of(value);
#pragma unroll
    for (int w = 0; w < count; ++w) store_relaxed(word + w, ready | raw.word[w]);
  }

  /// Spins until the value is there. The sender must be a block with a lower index, or this one:
  /// GPUs start blocks in order, so those are running or done.
  [[nodiscard]] LANEWORK_DEVICE T receive() const {
    words<T> raw;
    std::uint64_t flags = 0;
    while (flags == 0) {
      flags = ready;
#pragma unroll
      for (int w = 0; w < count; ++w) {
        const std::uint64_t seen = load_relaxed(word + w);
        raw.word[w] = static_cast<std::uint32_t>(seen);
        flags &= seen;
      }
    }
    return raw.value();
  }

  LANEWORK_DEVICE void clear() {
#pragma unroll
    for (int w = 0; w < count; ++w) store_relaxed(word + w, 0);
  }
};

}  // namespace lanework::detail
