// Low-rank blocks of a matrix, and where their factors lie.
#pragma once

#include <cstdint>
#include <lanework/block/scan.cuh>
#include <lanework/core.cuh>

namespace lanework {

enum class low_rank_status : std::int32_t {
  converged,
  rank_limit,  ///< the terms are valid, but the last one was not below the tolerance
  not_finite,  ///< an entry was infinite or NaN; the terms before it are kept
  no_room,     ///< the factors were too short for this block, which has no terms
};

/// The sum of `rank` products u v^T. Term k starts at factors[start + k * (rows + columns)], with
/// the `rows` entries of u and then the `columns` entries of v.
struct low_rank_block {
  std::int64_t first_row, first_column;  ///< in the whole matrix
  std::int64_t start;
  std::int32_t rows, columns, rank;
  low_rank_status status;
  double error;  ///< the last term's norm, which estimates the Frobenius error; 0 if none is left
};

struct cross_approximation_options {
  /// A block is finished by a term whose Frobenius norm is below this.
  double tolerance = 0;
  /// Or below this fraction of the norm of the block's largest term.
  double relative_tolerance = 0;
  /// Up to 1024. A block also stops at half its rows or columns, where it would save nothing.
  int max_rank = 64;
  /// Chooses the first reference rows and columns.
  std::uint64_t seed = 0;
};

struct low_rank_multiply_add_options {
  /// Gives the same bits on every run. It reads the factors twice, and takes 24 bytes of scratch
  /// for each real output item.
  bool repeatable = false;
};

namespace detail {

template <class Block, class T>
struct low_rank_view {
  static_assert(std::is_same_v<std::remove_const_t<Block>, low_rank_block>,
                "lanework: low_rank takes an array of low_rank_block, and then the factors");
  static_assert(std::is_floating_point_v<real_t<std::remove_const_t<T>>>,
                "lanework: factors must be float or double, real or complex");

  array_view<Block> blocks;
  array_view<T> factors;

  [[nodiscard]] operands arrays(const char* blocks_role, const char* factors_role) const {
    return {table(blocks.data, blocks.size, blocks_role),
            table(factors.data, factors.size, factors_role)};
  }
};

namespace aca {

inline constexpr int most_terms = 1024;
inline constexpr int place_threads = 512;

LANEWORK_HOST_DEVICE constexpr std::int64_t term_size(const low_rank_block& block) {
  return std::int64_t{block.rows} + block.columns;
}

/// Whether `count` items from `first` lie within `size`.
LANEWORK_DEVICE bool within(std::int64_t first, std::int64_t count, std::size_t size) {
  return static_cast<std::size_t>(first) <= size && static_cast<std::size_t>(count) <= size - first;
}

/// Descriptions are device data, so one that makes no sense is passed over.
LANEWORK_DEVICE bool has_terms(const low_rank_block& block, std::size_t factors) {
  return block.rows > 0 && block.columns > 0 && block.rank > 0 && block.rank <= most_terms &&
         within(block.start, block.rank * term_size(block), factors);
}

inline namespace LANEWORK_BUILD {

/// describe(b) gives block b with its size in place of its start. This lays them end to end.
template <class Describe>
LANEWORK_KERNEL(place_threads)
void place_kernel(Describe describe, array_view<low_rank_block> blocks, std::size_t capacity,
                  std::int64_t* needed) {
  std::int64_t total = 0;
  for (std::size_t first = 0; first < blocks.size; first += place_threads) {
    const std::size_t b = first + threadIdx.x;
    low_rank_block block = b < blocks.size ? describe(b) : low_rank_block{};
    const std::int64_t size = block.start;
    const auto sums = block::scan<place_threads>(size, total, cuda::std::plus<>{});
    total = sums.total;
    block.start = sums.exclusive;
    if (size > 0 && !within(block.start, size, capacity)) {
      block.rank = 0;
      block.status = low_rank_status::no_room;
    }
    if (b < blocks.size) blocks.data[b] = block;
  }
  if (threadIdx.x == 0 && needed != nullptr) *needed = total;
}

/// Checks the output against the inputs, and queues the placing of its blocks.
template <class T, class Describe>
void place(const char* operation, const operands& inputs, std::size_t blocks,
           const low_rank_view<low_rank_block, T>& output, device_item<std::int64_t> needed,
           const Describe& describe, const executor& where) {
  static_assert(!std::is_const_v<T>, "lanework: the factors of an output must be writable");
  operands outputs = output.arrays("the output's blocks", "the output's factors");
  needed.describe("needed", outputs);
  check_arrays(operation, inputs + outputs);
  if (output.blocks.size != blocks) {
    reject(operation, "the output has ", output.blocks.size, " blocks but the input has ", blocks);
  }
  if (blocks > INT_MAX) reject(operation, "there are ", blocks, " blocks; the limit is ", INT_MAX);
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  launch<place_kernel<Describe>>(operation, {.threads = place_threads}, where, describe,
                                 output.blocks, output.factors.size, needed.get());
}

}  // namespace LANEWORK_BUILD
}  // namespace aca
}  // namespace detail
}  // namespace lanework
