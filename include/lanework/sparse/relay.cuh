// Passing the sum of an unfinished row to the tile in which the row ends, within one kernel.
//
// Each part has one reader, which wipes it, so the signals are all zero again when the kernel ends.
// A tile waits only for those that share its first row, which is usually just the one before.
#pragma once

#include <lanework/block/signal.cuh>
#include <lanework/segmented/boundaries.cuh>

namespace lanework::detail {

template <class T>
struct row_relay {
  struct part {
    T sum;
    bool is_first;  ///< of its row
  };

  signal<part>* parts = nullptr;  ///< one for each tile, in scratch::contents::signals

  /// A later tile must collect it.
  LANEWORK_DEVICE void send(unsigned tile, const part& mine) const { parts[tile].send(mine); }

  /// The sum of the parts before `tile`, back to the first of their row. A whole warp calls it.
  template <class Add>
  LANEWORK_DEVICE T collect(unsigned tile, const T& zero, const Add& add) const {
    const unsigned lane = lane_index();
    T sum = zero;
    for (bool complete = false; !complete; tile -= warp_size) {
      // Lanes look back one tile each. Those that see past the row cannot wait, as another reader
      // may have wiped what they look at.
      signal<part>& slot = parts[tile - lesser(lane + 1, tile)];
      words<part> seen;
      int count = 0;
      for (int ready = 0; !complete && ready < warp_size;) {
        ready = leading_lanes(__ballot_sync(all_lanes, peek(slot, seen)));
        count = leading_lanes(__ballot_sync(all_lanes, !seen.value().is_first)) + 1;
        complete = count <= ready;
      }
      count = lesser(count, warp_size);
      if (static_cast<int>(lane) < count) slot.clear();
      const T in_order = shuffle(seen.value().sum, greater(count - 1 - static_cast<int>(lane), 0));
      sum = combine(add, warp::reduce(in_order, add, count), sum);
    }
    return sum;
  }

 private:
  LANEWORK_DEVICE static bool peek(const signal<part>& slot, words<part>& seen) {
    std::uint64_t flags = signal<part>::ready;
#pragma unroll
    for (int w = 0; w < seen.count; ++w) {
      const std::uint64_t word = load_relaxed(slot.word + w);
      seen.word[w] = static_cast<std::uint32_t>(word);
      flags &= word;
    }
    return flags != 0;
  }
};

}  // namespace lanework::detail
