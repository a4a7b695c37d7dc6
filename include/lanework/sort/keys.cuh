// Keys that are an item's code followed by its position, and a block's sort of them. No two are
// equal, so ties need no more thought.
#pragma once

#include <lanework/core.cuh>

namespace lanework::detail {

/// Each half of a key is a Half. The position is at the top of its half, so that no run of zeros
/// wastes a pass.
template <class Half>
struct key_format {
  using key = std::conditional_t<sizeof(Half) == 4, unsigned long long, __uint128_t>;
  static constexpr int half_bits = 8 * sizeof(Half);

  int spare_bits;

  explicit key_format(int position_bits) : spare_bits(half_bits - position_bits) {}

  LANEWORK_DEVICE key operator()(Half code, Half position) const {
    return first_of(code) | static_cast<Half>(position << spare_bits);
  }
  [[nodiscard]] LANEWORK_DEVICE Half position(key k) const {
    return static_cast<Half>(k) >> spare_bits;
  }
  LANEWORK_DEVICE static Half code(key k) { return static_cast<Half>(k >> half_bits); }
  LANEWORK_DEVICE static key first_of(Half code) { return key{code} << half_bits; }
  LANEWORK_DEVICE static key last_of(Half code) { return first_of(code) | ~Half{0}; }
};

/// A bitonic sort in shared memory, with a barrier at its end. Every exchange moves the lesser key
/// down, so the keys need no padding to a power of two. It sorts each run of `length`, a power of
/// two or else `count`.
template <class Key>
LANEWORK_DEVICE void sort_keys(Key* keys, unsigned count, unsigned length) {
  for (unsigned run = 1; run < length; run *= 2) {
    for (unsigned step = run; step > 0; step /= 2) {
      for (unsigned pair = threadIdx.x;; pair += blockDim.x) {
        const unsigned i = 2 * pair - (pair & (step - 1));
        const unsigned j = step == run ? i ^ (2 * run - 1) : i + step;
        if (i >= count) break;
        if (j >= count) continue;
        const Key a = keys[i];
        const Key b = keys[j];
        keys[i] = lesser(a, b);
        keys[j] = greater(a, b);
      }
      // Short steps stay within a warp's own 64 keys.
      if (step > warp_size || (step == 1 && run >= warp_size)) {
        __syncthreads();
      } else {
        __syncwarp();
      }
    }
  }
  __syncthreads();
}

}  // namespace lanework::detail
