// Sorts lines that fit in shared memory, several to a block, in one pass over memory.
#pragma once

#include <bit>
#include <lanework/sort/keys.cuh>
#include <lanework/sort/order.cuh>
#include <lanework/sort/radix.cuh>

namespace lanework::detail {

inline constexpr int short_line_threads = 512;

/// The keys that one block sorts: 32 KB of them.
template <class T>
inline constexpr unsigned short_line_tile = (16 << 10) / sizeof(typename key_order<T>::code);

inline namespace LANEWORK_BUILD {

/// In shared memory, each line is padded to 2^line_bits keys.
template <class T, class Keys, class Values, class OutKeys, class OutValues>
LANEWORK_KERNEL(short_line_threads)
void sort_short_lines_kernel(Keys keys, Values values, OutKeys out_keys, OutValues out_values,
                             key_order<T> encode, key_format<typename key_order<T>::code> key_of,
                             std::size_t lines, unsigned length, int line_bits) {
  using key = typename decltype(key_of)::key;
  __shared__ key tile[short_line_tile<T>];
  const unsigned padded = 1U << line_bits;
  const unsigned lines_per_block = short_line_tile<T> >> line_bits;
  const std::size_t first_line = std::size_t{blockIdx.x} * lines_per_block;
  const unsigned count = count_within(lines, first_line, lines_per_block) << line_bits;
  const auto start_of = [&](unsigned slot) { return (first_line + (slot >> line_bits)) * length; };

#pragma unroll 4
  for (unsigned slot = threadIdx.x; slot < count; slot += short_line_threads) {
    const unsigned i = slot & (padded - 1);
    const auto code = encode(keys.get(start_of(slot) + lesser(i, length - 1)));
    tile[slot] = i < length ? key_of(code, i) : ~key{0};
  }
  __syncthreads();
  sort_keys(tile, count, padded);

  for (unsigned slot = threadIdx.x; slot < count; slot += short_line_threads) {
    const unsigned i = slot & (padded - 1);
    if (i >= length) continue;
    const std::size_t start = start_of(slot);
    const auto from = key_of.position(tile[slot]);
    out_keys.set(start + i, keys.get(start + from));
    if constexpr (std::is_same_v<Values, own_positions>) {
      out_values.set(start + i, from);
    } else if constexpr (!std::is_same_v<Values, no_values>) {
      out_values.set(start + i, values.get(start + from));
    }
  }
}

template <class T, class Keys, class Values, class OutKeys, class OutValues>
void sort_short_lines(const char* operation, key_order<T> encode, std::size_t lines,
                      std::size_t length, const Keys& keys, const Values& values,
                      const OutKeys& out_keys, const OutValues& out_values, const executor& where) {
  const int line_bits = static_cast<int>(std::bit_width(length - 1));
  launch<sort_short_lines_kernel<T, Keys, Values, OutKeys, OutValues>>(
      operation,
      {.blocks = ceil_div(lines, short_line_tile<T> >> line_bits), .threads = short_line_threads},
      where, keys, values, out_keys, out_values, encode,
      key_format<typename key_order<T>::code>(32), lines, static_cast<unsigned>(length), line_bits);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
