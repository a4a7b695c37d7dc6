// The ways in which a block keeps counters in shared memory. Each has three steps, with a barrier
// between them: `clear`, `add` for every pack, and `flush` to the totals.
#pragma once

#include <lanework/block/warp.cuh>
#include <lanework/core.cuh>
#include <lanework/histogram/bins.cuh>

namespace lanework::detail {

/// The keys that one block counts. It numbers them from 0, and drops those from `size` up.
struct key_window {
  std::size_t first;
  unsigned size;
};

/// The weights as Cells. Adding any but a 32-bit integer is a loop of compare-and-swap, which a
/// popular key would stall, so a warp first merges the items that share one of two sampled keys.
template <class Cell, class Weight, int N>
LANEWORK_DEVICE pack<Cell, N> merged_weights(pack<unsigned, N>& key,
                                             const pack<Weight, N>& weight) {
  static_assert(std::is_floating_point_v<Cell> || std::is_integral_v<Weight>,
                "lanework: a histogram of fractional weights needs an output of float or double");
  auto cell = make_pack<N>([&](int k) { return convert<Cell>(weight[k]); });
  const bool merges = !std::is_same_v<Cell, unsigned> && __activemask() == all_lanes;
#pragma unroll
  for (int lane = 0; merges && lane < warp_size; lane += warp_size / 2) {
    const unsigned popular = shuffle(key[0], lane);
    if (__popc(__ballot_sync(all_lanes, key[0] == popular)) < 4) continue;
    Cell sum = 0;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (key[k] != popular) continue;
      sum += cell[k];
      key[k] = dropped;
    }
    sum = warp::reduce(sum, cuda::std::plus<Cell>{});
    if (lane_index() == lane) {
      key[0] = popular;
      cell[0] = sum;
    }
  }
  return cell;
}

/// A counter for each key in up to 32 copies, which lanes take in turn. With 32, each lane has a
/// bank to itself, and no distribution of the keys can cause a conflict.
template <class Cell, class Totals>
struct replicated_counters {
  Totals totals;
  unsigned copies;  ///< a power of two

  LANEWORK_DEVICE void clear(key_window keys) const {
    for (unsigned i = threadIdx.x; i < keys.size * copies; i += blockDim.x) cells()[i] = 0;
  }

  template <class Weight, int N>
  LANEWORK_DEVICE void add(key_window keys, pack<unsigned, N> key,
                           const pack<Weight, N>& weights) const {
    const auto weight = merged_weights<Cell>(key, weights);
    Cell* const mine = cells() + (threadIdx.x & (copies - 1));
#pragma unroll
    for (int k = 0; k < N; ++k) {
      // A spare counter is cheaper than a branch, but only where the addition is one instruction.
      if (std::is_same_v<Cell, unsigned> || key[k] < keys.size) {
        atomicAdd(mine + lesser(key[k], keys.size) * copies, weight[k]);
      }
    }
  }

  LANEWORK_DEVICE void flush(key_window keys) const {
    for (unsigned key = threadIdx.x; key < keys.size; key += blockDim.x) {
      Cell sum = 0;
      for (unsigned copy = 0; copy < copies; ++copy) {
        sum += cells()[key * copies + ((key + copy) & (copies - 1))];  // staggered over the banks
      }
      if (sum != 0) totals.add(keys.first + key, sum);
    }
  }

 private:
  LANEWORK_DEVICE static Cell* cells() { return dynamic_shared<Cell>(); }
};

/// Two 16-bit counters in each word. They are left to wrap, and the thread that sees it happen
/// makes up for it in the totals.
template <class Totals>
struct packed_counters {
  Totals totals;

  LANEWORK_DEVICE void clear(key_window keys) const {
    for (unsigned i = threadIdx.x; 2 * i < keys.size; i += blockDim.x) pairs()[i] = 0;
  }

  template <int N>
  LANEWORK_DEVICE void add(key_window keys, pack<unsigned, N> key, pack<unsigned, N> amount) const {
    // These additions queue up on a popular key, so those to the pack's first key are merged. What
    // is merged or dropped goes to a spare word for each lane.
    const unsigned spare = keys.size + keys.size % 2 + 2 * lane_index();
#pragma unroll
    for (int k = N - 1; k >= 0; --k) {
      const bool repeats = k > 0 && key[k] == key[0];
      if (repeats) ++amount[0];
      key[k] = repeats ? spare : lesser(key[k], spare);
    }

    unsigned high_water = 0;
    const auto old = make_pack<N>([&](int k) {
      const unsigned pair = atomicAdd(pairs() + key[k] / 2, amount[k] << (key[k] % 2 * 16));
      high_water |= pair;
      return pair;
    });
    static_assert(N <= 16);
    if ((~high_water & 0xfff0) != 0 && (~high_water & 0xfff00000) != 0) return;
#pragma unroll
    for (int k = 0; k < N; ++k) make_up_for_wrap(keys, key[k], amount[k], old[k]);
  }

  LANEWORK_DEVICE void flush(key_window keys) const {
    for (unsigned key = threadIdx.x; key < keys.size; key += blockDim.x) {
      const unsigned count = dynamic_shared<std::uint16_t>()[key];
      if (count != 0) totals.add(keys.first + key, count);
    }
  }

 private:
  static constexpr unsigned wrap = 1 << 16;

  LANEWORK_DEVICE static unsigned* pairs() { return dynamic_shared<unsigned>(); }

  LANEWORK_DEVICE void make_up_for_wrap(key_window keys, unsigned key, unsigned amount,
                                        unsigned old) const {
    const bool low = key % 2 == 0;
    if (key >= keys.size || (low ? old % wrap : old / wrap) + amount < wrap) return;
    totals.add(keys.first + key, wrap);
    if (low && key + 1 < keys.size) {  // the carry went to the neighbour, and may have wrapped it
      totals.add(keys.first + key + 1, value_t<Totals>{old / wrap == wrap - 1 ? wrap : 0} - 1);
    }
  }
};

/// Adds straight to the totals, but for keys that have claimed a slot in a small table. Popular
/// keys tend to come first, and they are the ones that would queue up in global memory.
template <class Cell, class Totals>
struct cached_counters {
  static constexpr int slot_bits = 12;
  static constexpr unsigned slots = 1 << slot_bits;
  static constexpr std::size_t shared_bytes = slots * (sizeof(Cell) + sizeof(unsigned));

  Totals totals;

  LANEWORK_DEVICE void clear(key_window /*keys*/) const {
    for (unsigned slot = threadIdx.x; slot < slots; slot += blockDim.x) {
      cells()[slot] = 0;
      owners()[slot] = nobody;
    }
  }

  template <class Weight, int N>
  LANEWORK_DEVICE void add(key_window keys, pack<unsigned, N> key,
                           const pack<Weight, N>& weights) const {
    const auto weight = merged_weights<Cell>(key, weights);
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (key[k] >= keys.size) continue;
      const unsigned slot = key[k] * 0x9e3779b1U >> (32 - slot_bits);
      const unsigned owner = atomicCAS(owners() + slot, nobody, key[k]);
      if (owner == nobody || owner == key[k]) {
        atomicAdd(cells() + slot, weight[k]);
      } else {
        totals.add(keys.first + key[k], weight[k]);
      }
    }
  }

  LANEWORK_DEVICE void flush(key_window keys) const {
    for (unsigned slot = threadIdx.x; slot < slots; slot += blockDim.x) {
      if (owners()[slot] != nobody) totals.add(keys.first + owners()[slot], cells()[slot]);
    }
  }

 private:
  static constexpr unsigned nobody = ~0U;

  LANEWORK_DEVICE static Cell* cells() { return dynamic_shared<Cell>(); }
  LANEWORK_DEVICE static unsigned* owners() { return reinterpret_cast<unsigned*>(cells() + slots); }
};

}  // namespace lanework::detail
