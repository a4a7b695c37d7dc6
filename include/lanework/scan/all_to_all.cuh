// A look-back for grids of few tiles, where latency is all that counts. Each tile sends its total
// to every later one, so a block polls slots that are its own and wipes them as it reads: one trip
// through L2, with no contention and no counter. It has the members of `look_back`.
#pragma once

#include <lanework/block/reduce.cuh>
#include <lanework/block/signal.cuh>
#include <lanework/core/scratch.cuh>

namespace lanework::detail {

template <class T>
class all_to_all {
 public:
  static constexpr std::size_t bytes(std::size_t tiles) { return inbox(tiles) * sizeof(slot); }

  /// Whether a mailbox holds the slots, with a thread for each tile.
  static constexpr bool serves(std::size_t tiles, std::size_t threads) {
    return tiles <= threads && bytes(tiles) <= mailbox_bytes;
  }

  all_to_all(const scratch& memory, std::size_t /*tiles*/) : slots_(memory.as<slot>()) {}

  struct result {
    T before;
  };

  template <int Threads, class Op>
  [[nodiscard]] LANEWORK_DEVICE result prefix(unsigned tiles, const T& total, const Op& op) const {
    const unsigned tile = blockIdx.x;
    const unsigned other = threadIdx.x;
    if (other > tile && other < tiles) slots_[inbox(other) + tile].send(total);
    if (tile == 0) return {total};
    T value = total;
    if (other < tile) {
      value = slots_[inbox(tile) + other].receive();
      slots_[inbox(tile) + other].clear();
    }
    return {block::reduce<Threads>(value, op, static_cast<int>(tile))};
  }

  LANEWORK_DEVICE void finish(unsigned /*tiles*/, const result& /*found*/) const {}

 private:
  using slot = signal<T, 8>;

  /// Tile t has t slots.
  template <class Index>
  LANEWORK_HOST_DEVICE static constexpr Index inbox(Index tile) {
    return tile * (tile - 1) / 2;
  }

  slot* slots_;
};

}  // namespace lanework::detail
