// Gives each block of a grid the combined totals of all blocks before it, within one kernel.
//
// Totals form a tree of radix 32. Level 0 holds each tile's; the last tile of 32 also sends theirs
// up to level 1, and so on. A tile's index, written in base 32, then says how many totals it needs
// from each level, and one warp per level fetches them. Unlike a look-back that stops at whichever
// predecessor happens to be done, this always groups the same way, so floats repeat bit for bit;
// and no tile waits for another's look-back, so delays do not pile up.
#pragma once

#include <climits>
#include <lanework/block/signal.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/core/scratch.cuh>

namespace lanework::detail {

template <class T>
class look_back {
 public:
  /// The scratch that `tiles` tiles need, to be taken as scratch::contents::signals.
  static constexpr std::size_t bytes(std::size_t tiles) {
    return tiles <= 1 ? 0 : slots(tiles) * sizeof(slot);
  }

  look_back(const scratch& memory, std::size_t tiles)
      : slots_(memory.as<slot>()),
        capacity_(static_cast<unsigned>(tiles)),
        wipe_(memory.is_mailbox()) {}

  /// What `prefix` returns. Hand it to `finish` as the kernel's last step.
  struct result {
    T before;  ///< unspecified in tile 0
    unsigned arrived_before;
  };

  /// Called once by all threads of each of the first `tiles` blocks, with the block's total.
  template <int Threads, class Op>
  LANEWORK_DEVICE result prefix(unsigned tiles, const T& total, const Op& op) const {
    if (tiles == 1) return {total, UINT_MAX};
    __shared__ shared_items<T, most_levels> from_level;
    const unsigned tile = blockIdx.x;
    const unsigned lane = lane_index();
    const bool awaited = tile + 1 < tiles;
    if (threadIdx.x == 0 && awaited) at(0, tile).send(total);

#pragma unroll 1
    for (int level = warp_index(); level < most_levels; level += Threads / warp_size) {
      const unsigned node = tile >> (5 * level);
      if (node == 0) break;
      const unsigned digit = node % 32;
      const bool closes = awaited && __ffs(static_cast<int>(tile + 1)) > 5 * (level + 1);
      const unsigned needed = closes ? 32 : digit;
      T value = total;
      if (lane < needed) value = at(level, node - digit + lane).receive();
      value = scan_lanes(value, op, static_cast<int>(needed));
      if (closes && lane == 31) at(level + 1, node / 32).send(value);
      if (lane + 1 == digit) from_level[level] = value;
    }
    __syncthreads();

    result found{total, UINT_MAX};
    if (wipe_ && threadIdx.x == 0) found.arrived_before = fetch_and_increment(counter());
    bool any = false;
#pragma unroll 1
    for (unsigned level = 0, node = tile; node > 0;
         ++level, node /= 32) {  // small totals first, to round least
      if (node % 32 == 0) continue;
      found.before = any ? combine(op, from_level[level], found.before) : from_level[level];
      any = true;
    }
    return found;
  }

  /// The last block to have read its prefix wipes a mailbox for the next kernel. Every signal that
  /// was sent has been received by then, so none can land after the wipe.
  LANEWORK_DEVICE void finish(unsigned tiles, const result& found) const {
    if (warp_index() != 0 || shuffle(found.arrived_before, 0) != tiles - 1) return;
#pragma unroll 1
    for (unsigned i = lane_index(); i < slots(capacity_); i += warp_size) slots_[i].clear();
  }

 private:
  static constexpr int most_levels = 7;  // for 2^31 tiles

  using slot = signal<T>;

  // The counter comes first, then the levels from the top. Those above a level fit in a sixteenth
  // of its size.
  LANEWORK_HOST_DEVICE static constexpr std::size_t slots(std::size_t tiles) {
    return 1 + tiles / 16 + tiles;
  }
  [[nodiscard]] LANEWORK_DEVICE slot& at(int level, unsigned node) const {
    return slots_[1 + (capacity_ / 16 >> (5 * level)) + node];
  }
  [[nodiscard]] LANEWORK_DEVICE unsigned* counter() const {
    return reinterpret_cast<unsigned*>(slots_);
  }

  slot* slots_;
  unsigned capacity_;
  bool wipe_;
};

}  // namespace lanework::detail
