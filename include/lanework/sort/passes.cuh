// The kernels of the radix sort. One counts every digit of every key. Each of the others then moves
// the keys once, into the order of one digit, from the least significant up.
//
// The first pass encodes keys as it reads them, and the last decodes them as it writes.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/arch/vote.cuh>
#include <lanework/block/early.cuh>
#include <lanework/block/scan.cuh>
#include <lanework/sort/digit_chain.cuh>
#include <lanework/sort/order.cuh>

namespace lanework::detail {

inline constexpr int sort_pass_threads = 512;
inline constexpr int radix_warps = sort_pass_threads / warp_size;
inline constexpr int digit_count_threads = 1024;
inline constexpr int digit_count_items = 16;

/// What one pass reads and writes. Between passes, the keys' arrays hold codes.
template <class T>
struct radix_pass {
  using word = typename key_order<T>::word;

  const word* keys;
  const unsigned* payloads;  ///< null stands for the keys' positions
  word* moved_keys;
  unsigned* moved_payloads;
  std::size_t size;
  key_order<T> order;
  int number;
  bool is_last;
  const unsigned long long* digit_counts;  ///< of all keys
  bool* lossy;  ///< if not null, is set when some code does not give back its key

  /// A lane's codes and payloads, a warp's width apart from `first` on. Past the `left` that are
  /// real come codes that stay last.
  template <bool HasPayloads, class Code, int Items>
  LANEWORK_DEVICE void read(std::size_t first, int left, pack<Code, Items>& codes,
                            pack<unsigned, Items>& loaded) const {
    const auto each = [&](const auto& f) {
#pragma unroll
      for (int k = 0; k < Items; ++k) {
        if (k * warp_size < left) f(k, first + k * warp_size);
      }
    };
    codes = make_pack<Items>([](int) { return ~Code{0}; });
    loaded = {};
    each([&](int k, std::size_t i) { codes[k] = keys[i]; });
    if (HasPayloads && payloads != nullptr) {
      each([&](int k, std::size_t i) { loaded[k] = payloads[i]; });
    } else {
      each([&](int k, std::size_t i) { loaded[k] = static_cast<unsigned>(i); });
    }
    if (number > 0) return;
    bool forgets = false;
    each([&](int k, std::size_t /*i*/) {
      const T key = key_order<T>::from_bits(codes[k]);
      forgets |= key_order<T>::forgets(key);
      codes[k] = order(key);
    });
    if (forgets && lossy != nullptr) *lossy = true;
  }
};

template <class Code>
LANEWORK_DEVICE unsigned digit_of(Code code, int pass) {
  if constexpr (sizeof(Code) == 4) return __byte_perm(code, 0, 0x4440 + pass);
  return static_cast<unsigned>(code >> (pass * digit_bits)) % digit_values;
}

/// A block's shared memory.
template <class Code, bool HasPayloads, int Items>
struct radix_tile {
  static constexpr int size = sort_pass_threads * Items;

  std::size_t shift[digit_values];           ///< from a place in the tile to one in the output
  unsigned next[radix_warps][digit_values];  ///< a warp's count of each digit, then its next place
  Code codes[size];
  unsigned payloads[HasPayloads ? size : 1];

  /// Puts a warp's keys in their places. Lanes with the same digit take places in their order.
  LANEWORK_DEVICE void place(const pack<Code, Items>& own_codes,
                             const pack<unsigned, Items>& own_payloads, int pass) {
    const unsigned earlier_lanes = (1U << lane_index()) - 1;
    const unsigned later_lanes = ~1U << lane_index();
    unsigned* const places = next[warp_index()];
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      const unsigned digit = digit_of(own_codes[k], pass);
      const unsigned alike = lanes_with_byte(digit);
      const unsigned at = places[digit] + __popc(alike & earlier_lanes);
      __syncwarp();
      if ((alike & later_lanes) == 0) places[digit] = at + 1;
      __syncwarp();
      codes[at] = own_codes[k];
      if constexpr (HasPayloads) payloads[at] = own_payloads[k];
    }
  }

  /// Writes the first `count` keys out. L2 sets the pace, and a sector that two stores share costs
  /// it twice. So a warp looks at 32 keys, and stores those whose sector ends among the last 24.
  template <bool Decodes, class T>
  LANEWORK_DEVICE void write(const radix_pass<T>& pass, unsigned count) const {
    constexpr int sector = 8;
    constexpr int stride = warp_size - sector;
    constexpr int step = stride * radix_warps;
    constexpr int rounds = (size + sector + step - 1) / step;
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const unsigned i = round * step + stride * warp_index() + lane_index() - sector;
      const unsigned at =
          round == 0 || (round + 1) * step > size ? lesser<unsigned>(i, size - 1) : i;
      const Code code = codes[at];
      const unsigned payload = payloads[HasPayloads ? at : 0];
      const std::size_t to = shift[digit_of(code, pass.number)] + i;
      const bool mine = i < count && lane_index() - 1 - static_cast<unsigned>(to) % sector < stride;
      const Code key = Decodes ? key_order<T>::bits_of(pass.order.decode(code)) : code;
      if (mine) pass.moved_keys[to] = static_cast<typename key_order<T>::word>(key);
      if (HasPayloads && mine) pass.moved_payloads[to] = payload;
    }
  }
};

inline namespace LANEWORK_BUILD {

/// Shared memory holds `copies` of each counter, which keep lanes out of each other's banks.
template <class T>
LANEWORK_KERNEL(digit_count_threads)
void count_digits_kernel(const T* keys, std::size_t size, key_order<T> order, int passes,
                         unsigned copies, unsigned long long* digit_counts) {
  constexpr int threads = digit_count_threads;
  constexpr int tile = threads * digit_count_items;
  admit_next_kernel();
  auto* const counters = dynamic_shared<unsigned>();
  const unsigned bins = passes * digit_values;
  for (unsigned i = threadIdx.x; i < bins * copies; i += threads) counters[i] = 0;
  __syncthreads();

  unsigned* const mine = counters + (threadIdx.x & (copies - 1));
  const auto count = [&](const T& key) {
    const auto code = order(key);
#pragma unroll
    for (int pass = 0; pass < static_cast<int>(sizeof(T)); ++pass) {
      if (pass < passes) atomicAdd(mine + (pass * digit_values + digit_of(code, pass)) * copies, 1);
    }
  };
  const std::size_t tiles = size / tile / gridDim.x * gridDim.x;
#pragma unroll 1
  for (std::size_t t = blockIdx.x; t < tiles; t += gridDim.x) {
    const T* const first = keys + t * tile + threadIdx.x;
    const auto batch = make_pack<digit_count_items>([&](int k) { return first[k * threads]; });
#pragma unroll
    for (const T& key : batch.item) count(key);
  }
  const std::size_t step = std::size_t{gridDim.x} * threads;
#pragma unroll 1
  for (std::size_t i = tiles * tile + blockIdx.x * threads + threadIdx.x; i < size; i += 4 * step) {
    const auto batch = make_pack<4>([&](int k) { return keys[lesser(i + k * step, size - 1)]; });
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      if (i + k * step < size) count(batch[k]);
    }
  }
  __syncthreads();

  for (unsigned bin = threadIdx.x; bin < bins; bin += threads) {
    unsigned sum = 0;
    for (unsigned c = 0; c < copies; ++c)
      sum += counters[bin * copies + ((bin + c) & (copies - 1))];
    if (sum > 0) atomicAdd(digit_counts + bin, sum);
  }
}

/// A block orders its tile in shared memory, so that each digit's keys leave as one run. A grid of
/// one block needs neither the digits' counts nor the chain.
template <class T, bool HasPayloads, int Items>
LANEWORK_KERNEL(sort_pass_threads, 2)
void radix_pass_kernel(radix_pass<T> pass, digit_chain chain) {
  using code = typename key_order<T>::code;
  using tile_type = radix_tile<code, HasPayloads, Items>;
  constexpr cuda::std::plus<> plus;
  auto& tile = *dynamic_shared<tile_type>();
  unsigned* const counts = tile.next[warp_index()];
#pragma unroll
  for (int d = 0; d < digit_values; d += warp_size) counts[d + lane_index()] = 0;
  take_turn();

  // Each warp reads a run of keys, and counts their digits.
  const std::size_t first = std::size_t{blockIdx.x} * tile_type::size;
  const int count = count_within(pass.size, first, tile_type::size);
  const int own = warp_index() * warp_size * Items + lane_index();
  pack<code, Items> codes;
  pack<unsigned, Items> payloads;
  if (count == tile_type::size) {  // compiled apart, with no tests of the count
    pass.template read<HasPayloads>(first + own, tile_type::size, codes, payloads);
  } else {
    pass.template read<HasPayloads>(first + own, count - own, codes, payloads);
  }
  __syncwarp();
#pragma unroll
  for (int k = 0; k < Items; ++k) atomicAdd(counts + digit_of(codes[k], pass.number), 1);
  __syncthreads();

  // A thread for each digit sends the tile's count now, so that it has arrived when it is needed.
  const bool has_digit = threadIdx.x < digit_values;
  const bool chained = gridDim.x > 1;
  unsigned total = 0;
#pragma unroll
  for (int w = 0; has_digit && w < radix_warps; ++w) total += tile.next[w][threadIdx.x];
  if (chained && has_digit) chain.send(total);
  if (chained && blockIdx.x == 0) {
    const unsigned long long all = has_digit ? pass.digit_counts[threadIdx.x] : 0;
    const auto before = scan_threads<sort_pass_threads>(all, plus).inclusive - all;
    if (has_digit) chain.seed(before);
  }

  // Turn the warps' counts into places, and order the tile.
  const unsigned start = scan_threads<sort_pass_threads>(total, plus).inclusive - total;
  if (has_digit) {
    unsigned place = start;
#pragma unroll
    for (int w = 0; w < radix_warps; ++w) {
      const unsigned of_warp = tile.next[w][threadIdx.x];
      tile.next[w][threadIdx.x] = place;
      place += of_warp;
    }
  }
  __syncthreads();
  tile.place(codes, payloads, held(pass.number));  // digits are found again, not kept in registers

  // Look back for where each digit's run goes, and write the runs.
  if (has_digit) tile.shift[threadIdx.x] = chained ? chain.start(total) - start : 0;
  __syncthreads();
  if (pass.is_last) {
    tile.template write<true>(pass, count);
  } else {
    tile.template write<false>(pass, count);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
