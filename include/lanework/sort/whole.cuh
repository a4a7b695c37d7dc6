// Sorts a whole array: encodes the keys, sorts the codes and decodes them.
//
// A code forgets the sign of a zero and the bits of a NaN. Those keys tie, so a stable sort leaves
// them in the input's order, from which they are restored if any has lost something.
#pragma once

#include <lanework/block/reduce.cuh>
#include <lanework/block/scan.cuh>
#include <lanework/block/signal.cuh>
#include <lanework/sort/bisect.cuh>
#include <lanework/sort/order.cuh>
#include <lanework/sort/radix.cuh>

namespace lanework::detail {

inline constexpr int restore_threads = 512;

struct tie_counts {
  std::size_t zeros, nans;

  LANEWORK_DEVICE tie_counts operator+(tie_counts b) const {
    return {zeros + b.zeros, nans + b.nans};
  }
};

/// It starts as zeros.
struct restore_state {
  signal<tie_counts> of_block[restore_threads];
  bool needed;
};

template <class T>
struct encode_noting_loss {
  key_order<T> encode;
  restore_state* state;

  LANEWORK_DEVICE auto operator()(const auto& item) const {
    const T key = convert<T>(item);
    const auto code = encode(key);
    if (key_order<T>::bits_of(encode.decode(code)) != key_order<T>::bits_of(key))
      state->needed = true;
    return code;
  }
};

template <class T>
struct decode_key {
  key_order<T> coding;

  LANEWORK_DEVICE T operator()(typename key_order<T>::code code) const {
    return coding.decode(code);
  }
};

inline namespace LANEWORK_BUILD {

/// Each block takes one chunk of the input, and learns from those before it where its ties go.
template <class T, class In, class Out>
LANEWORK_KERNEL(restore_threads)
void restore_ties_kernel(In in, Out out, key_order<T> encode,
                         const typename key_order<T>::code* sorted, std::size_t size,
                         restore_state* state) {
  if (!state->needed) return;
  constexpr cuda::std::plus<> plus;
  const std::size_t chunk = round_up(ceil_div(size, gridDim.x), restore_threads);
  const std::size_t first = blockIdx.x * chunk;
  const std::size_t last = lesser(first + chunk, size);
  const auto ties_at = [&](std::size_t i) {
    const auto code = encode(in.get(i));
    return tie_counts{code == encode.zero() ? 1U : 0U, code == encode.nan() ? 1U : 0U};
  };

  tie_counts own{};
#pragma unroll 4
  for (std::size_t i = first + threadIdx.x; i < last; i += restore_threads) own = own + ties_at(i);
  own = block::reduce<restore_threads>(own, plus);
  if (threadIdx.x == 0) state->of_block[blockIdx.x].send(own);
  if (own.zeros + own.nans == 0) return;

  tie_counts next{};
  if (threadIdx.x < blockIdx.x) next = state->of_block[threadIdx.x].receive();
  if (threadIdx.x == blockIdx.x) {
    next = {count_before(size, [&](std::size_t i) { return sorted[i] < encode.zero(); }),
            count_before(size, [&](std::size_t i) { return sorted[i] < encode.nan(); })};
  }
  next = block::reduce<restore_threads>(next, plus);

  for (std::size_t i = first + threadIdx.x; i - threadIdx.x < last; i += restore_threads) {
    const tie_counts tie = i < last ? ties_at(i) : tie_counts{};
    const auto sums =
        block::scan<restore_threads>(static_cast<unsigned>(tie.zeros | tie.nans << 16), plus);
    if (tie.zeros > 0) out.set(next.zeros + (sums.inclusive & 0xffff) - 1, in.get(i));
    if (tie.nans > 0) out.set(next.nans + (sums.inclusive >> 16) - 1, in.get(i));
    next = next + tie_counts{sums.total & 0xffff, sums.total >> 16};
  }
}

template <tiling Tile, class T, class Keys, class Values, class OutKeys, class OutValues>
void sort_whole(const char* operation, key_order<T> encode, std::size_t size, const Keys& keys,
                const Values& values, const OutKeys& out_keys, const OutValues& out_values,
                const executor& where) {
  constexpr bool keeps_keys = OutKeys::rank > 0;
  constexpr bool restores = keeps_keys && key_order<T>::is_lossy;
  radix_sorter<typename key_order<T>::code, !std::is_same_v<Values, no_values>> sorter(operation,
                                                                                       size, where);
  const scratch memory(operation, restores ? sizeof(restore_state) : 0, where);
  auto* const state = memory.as<restore_state>();

  if constexpr (restores) {
    check(cudaMemsetAsync(state, 0, sizeof(restore_state), where.stream()), operation,
          "clearing scratch");
    transform_arranged<Tile>(operation, keys, sorter.codes(), encode_noting_loss<T>{encode, state},
                             size, where);
  } else {
    transform_arranged<Tile>(operation, keys, sorter.codes(), encode, size, where);
  }
  sort_with_values<Tile>(operation, sorter, key_order<T>::bits, values, out_values, where);
  if constexpr (keeps_keys) {
    transform_arranged<Tile>(operation, sorter.codes(), out_keys, decode_key<T>{encode}, size,
                             where);
  }
  if constexpr (restores) {
    const std::size_t blocks = lesser<std::size_t>(ceil_div(size, 4096), restore_threads);
    launch<restore_ties_kernel<T, Keys, OutKeys>>(
        operation, {.blocks = blocks, .threads = restore_threads}, where, keys, out_keys, encode,
        sorter.codes().data, size, state);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
