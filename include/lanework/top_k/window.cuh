// A range of keys, narrowed by histograms to the part that holds the key of some rank.
#pragma once

#include <lanework/block/scan.cuh>
#include <lanework/sort/keys.cuh>

namespace lanework::detail {

LANEWORK_DEVICE int width_of(unsigned long long x) {
  return 64 - __clzll(static_cast<long long>(x));
}
LANEWORK_DEVICE int width_of(__uint128_t x) {
  const auto high = static_cast<unsigned long long>(x >> 64);
  return high != 0 ? 64 + width_of(high) : width_of(static_cast<unsigned long long>(x));
}

/// The keys from `low` to `high`, among which is the one sought.
template <class Key, class Count>
struct rank_window {
  Key low, high;
  Count below;  ///< keys before the window
  Count count;  ///< keys in it

  [[nodiscard]] LANEWORK_DEVICE bool holds(Key key) const { return key >= low && key <= high; }
  /// A key's bin is (key - low) >> shift.
  [[nodiscard]] LANEWORK_DEVICE int shift(int bin_bits) const {
    return greater(width_of(high - low) - bin_bits, 0);
  }
};

inline constexpr int bins_per_thread = 4;

/// Given each thread's bins of the histogram of `range`, one thread stores in `result` the bin that
/// holds the key of this rank. The rank must exist.
template <class Key, class Count>
LANEWORK_DEVICE void pick_bin(const rank_window<Key, Count>& range, int shift,
                              const pack<Count, bins_per_thread>& bins, Count rank,
                              rank_window<Key, Count>& result) {
  const Count own = bins[0] + bins[1] + bins[2] + bins[3];
  const auto sums = scan_threads<1024>(own, cuda::std::plus<>{}, static_cast<int>(blockDim.x));
  Count below = range.below + sums.inclusive - own;
#pragma unroll
  for (int b = 0; b < bins_per_thread; ++b) {
    if (below <= rank && rank - below < bins[b]) {
      const Key low = range.low + (Key{threadIdx.x * bins_per_thread + b} << shift);
      result = {low, low + lesser(range.high - low, (Key{1} << shift) - 1), below, bins[b]};
    }
    below += bins[b];
  }
}

}  // namespace lanework::detail
