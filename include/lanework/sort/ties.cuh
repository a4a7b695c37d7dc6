// A code forgets the sign of a zero and the bits of a NaN. Those keys tie, so a stable sort leaves
// them in the input's order, from which they are restored if any has lost something.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/block/reduce.cuh>
#include <lanework/block/scan.cuh>
#include <lanework/block/signal.cuh>
#include <lanework/core.cuh>
#include <lanework/sort/bisect.cuh>
#include <lanework/sort/order.cuh>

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

inline namespace LANEWORK_BUILD {

/// Each block takes one chunk of the input, and learns from those before it where its ties go.
/// Restoring a key leaves its code as it was, so other blocks may search the output meanwhile.
template <class T, class In>
LANEWORK_KERNEL(restore_threads)
void restore_ties_kernel(In in, array_view<T> out, key_order<T> encode, std::size_t size,
                         restore_state* state) {
  wait_for_previous_kernel();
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
    next = {count_before(size, [&](std::size_t i) { return encode(out.get(i)) < encode.zero(); }),
            count_before(size, [&](std::size_t i) { return encode(out.get(i)) < encode.nan(); })};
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

template <class T, class In>
void restore_ties(const char* operation, const In& keys, T* sorted, key_order<T> encode,
                  std::size_t size, restore_state* state, const executor& where) {
  const std::size_t blocks = lesser<std::size_t>(ceil_div(size, 4096), restore_threads);
  launch<restore_ties_kernel<T, In>>(operation,
                                     {.blocks = blocks, .threads = restore_threads, .early = true},
                                     where, keys, array_view<T>(sorted, size), encode, size, state);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
