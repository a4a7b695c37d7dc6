// Low-rank approximation of blocks of the matrix f(target, source), from a few rows and columns.
//
// Targets, sources, functors and lists of blocks are as in pairwise.cuh. A wrong length or option,
// null data or any overlap throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/low_rank/cross.cuh>
#include <lanework/low_rank/use.cuh>

namespace lanework {

/// Low-rank blocks of one matrix: a buffer or span of `low_rank_block`, and one of their factors.
template <detail::contiguous_data Blocks, detail::contiguous_data Factors>
[[nodiscard]] auto low_rank(Blocks&& blocks, Factors&& factors) {
  const auto list = detail::as_view(blocks);
  const auto entries = detail::as_view(factors);
  return detail::low_rank_view<std::remove_pointer_t<decltype(list.data)>,
                               std::remove_pointer_t<decltype(entries.data)>>{list, entries};
}

inline namespace LANEWORK_BUILD {

/// Approximates each `pair_block` of `blocks` by adaptive cross approximation (ACA+), and reports
/// how it ended. Each block takes room in the factors for its rank limit and some work. `needed`
/// receives the true total, and blocks that do not fit say so; pass no factors to learn it. The
/// result repeats bit for bit, and a block's does not depend on the others in the list.
template <tiling Tile = tiling{}, class Targets, class Sources, class Blocks, class T, class F>
void cross_approximation(Targets&& targets, Sources&& sources, Blocks&& blocks,
                         const detail::low_rank_view<low_rank_block, T>& output,
                         device_item<std::int64_t> needed, const F& f,
                         const cross_approximation_options& options, const executor& where = {}) {
  constexpr const char* operation = "cross_approximation";
  detail::aca::approximate<Tile>(detail::as_sequence(operation, "targets", targets),
                                 detail::as_sequence(operation, "sources", sources),
                                 detail::as_sequence(operation, "blocks", blocks), output, needed,
                                 f, options, where);
}

/// Copies the blocks, with their terms end to end and no room between. `needed` is as above.
template <class Block, class Factor, class T>
void pack_low_rank(const detail::low_rank_view<Block, Factor>& input,
                   const detail::low_rank_view<low_rank_block, T>& output,
                   device_item<std::int64_t> needed, const executor& where = {}) {
  static_assert(std::is_same_v<const Factor, const T>, "lanework: packing keeps the factors' type");
  constexpr const char* operation = "pack_low_rank";
  const low_rank_block* blocks = input.blocks.data;
  detail::aca::place(operation, input.arrays("the input's blocks", "the input's factors"),
                     input.blocks.size, output, needed,
                     detail::aca::trimmed{blocks, input.factors.size}, where);
  detail::launch<detail::aca::pack_kernel<T>>(
      operation, {.blocks = input.blocks.size, .threads = detail::aca::use_threads}, where, blocks,
      input.factors.data, output.blocks.data, output.factors.data);
}

/// y += A x, where A is the sum of the blocks. x has an item for each column of the whole matrix
/// and y, a buffer or span, for each row; a block that reaches past either adds nothing. It uses
/// atomics, so where blocks share rows, the rounding differs from run to run.
template <class Block, class T, class X, detail::contiguous_data Y>
void low_rank_multiply_add(const detail::low_rank_view<Block, T>& a, X&& x, Y&& y,
                           const executor& where = {}) {
  constexpr const char* operation = "low_rank_multiply_add";
  detail::aca::multiply_add<false>(operation, a, detail::as_sequence(operation, "x", x),
                                   detail::as_output(y), where);
}

template <class Block, class T, class X, detail::contiguous_data Y>
void low_rank_multiply_add(const detail::low_rank_view<Block, T>& a, X&& x, Y&& y,
                           const low_rank_multiply_add_options& options,
                           const executor& where = {}) {
  constexpr const char* operation = "low_rank_multiply_add";
  if (!options.repeatable) return lanework::low_rank_multiply_add(a, x, y, where);
  detail::aca::multiply_add<true>(operation, a, detail::as_sequence(operation, "x", x),
                                  detail::as_output(y), where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
