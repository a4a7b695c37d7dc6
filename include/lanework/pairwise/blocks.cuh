// A list of blocks of the matrix. The pairs of all blocks are numbered in a row and shared out
// equally, so that no mix of small and large blocks leaves lanes idle.
//
// Integer arithmetic in 64 bits would cost more than a short functor does. So one thread for each
// block works out the piece of it that falls in a share, and the lanes then count in 32 bits.
#pragma once

#include <lanework/block/early.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/lists/build.cuh>
#include <lanework/pairwise/functor.cuh>
#include <lanework/pairwise/sets.cuh>
#include <lanework/segmented/boundaries.cuh>

namespace lanework::detail::pairs {

/// The blocks, clamped to the sets. Those past a `take` are empty.
template <class Targets, class Sources, class Blocks>
struct block_list {
  Targets targets;
  Sources sources;
  Blocks blocks;

  [[nodiscard]] LANEWORK_DEVICE pair_block operator[](std::size_t b) const {
    return b < blocks.count() ? clamped(blocks[b], targets.count(), sources.count()) : pair_block{};
  }
};

LANEWORK_DEVICE std::size_t pairs_in(const pair_block& block) {
  return static_cast<std::size_t>(block.target_end - block.target_begin) *
         (block.source_end - block.source_begin);
}

/// The most blocks whose pieces are worked out at once.
LANEWORK_HOST_DEVICE constexpr int pieces_at_once(int threads) { return lesser(threads, 256); }

/// The pairs of a block that are numbers `begin` up to `end` of a share. Pair p is in row
/// (p + shift) / span of the piece, and the remainder is its column.
struct block_piece {
  int begin, end;
  unsigned span, shift;
  unsigned down;               ///< whole rows in 32 pairs
  unsigned last_row;           ///< of the block, or one past the share
  bool is_wide;                ///< too much so for 32 bits: the piece ends with its first row
  std::size_t target, source;  ///< of row 0 and column 0
  std::size_t corner, pitch;   ///< the same as an entry of the output, and the entries in a line
};

/// For a block that starts at pair `start` of the list, and the share of `length` from `first`.
template <class F>
LANEWORK_DEVICE block_piece cut_piece(const pair_block& block, std::size_t start, std::size_t first,
                                      int length) {
  constexpr std::size_t widest = 1 << 30;
  block_piece piece{.begin = count_within(start, first, length),
                    .end = count_within(start + pairs_in(block), first, length)};
  if (piece.begin >= piece.end) return piece;
  const std::size_t width = block.source_end - block.source_begin;
  const std::size_t within = first + piece.begin - start;
  const std::size_t top = within / width;
  const std::size_t column = within - top * width;
  piece.is_wide = width > widest;
  const std::size_t left = piece.is_wide ? column : 0;
  if (piece.is_wide) piece.end = piece.begin + count_within(width, left, piece.end - piece.begin);
  piece.span = static_cast<unsigned>(lesser(width - left, widest));
  piece.shift = static_cast<unsigned>(column - left) - piece.begin;
  piece.down = piece.span > warp_size ? 0 : warp_size / piece.span;
  piece.last_row = count_within(block.target_end - block.target_begin, top + 1, length);
  piece.target = block.target_begin + top;
  piece.source = block.source_begin + left;
  piece.corner = ((start + top * width) * pair_rows<F> + left) * pair_columns<F>;
  piece.pitch = width * pair_columns<F>;
  return piece;
}

/// Writes every 32nd pair of a piece, from p up to `end`, with the loads of a Batch in flight.
template <int Batch, class List, class Lists, class F>
LANEWORK_DEVICE void write_piece(const block_piece& piece, std::size_t first, int p, int end,
                                 const List& list, const Lists& out, const F& f) {
  const auto target = list.targets.from(piece.target);
  const auto source = list.sources.from(piece.source);
  const unsigned span = piece.span;
  const unsigned across = warp_size - piece.down * span;
  unsigned i = (p + piece.shift) / span;
  unsigned j = p + piece.shift - i * span;
  // A batch may run past the end. It then reads other pairs of the block, and drops their values.
  const auto next_value = [&](int k) {
    const auto value = call_pair(f, target(k == 0 ? i : lesser(i, piece.last_row)), source(j));
    j += across;
    i += piece.down + (j >= span);
    j = lesser(j, j - span);
    return value;
  };
#pragma unroll 1
  for (; p < end; p += Batch * warp_size) {
    if constexpr (block_valued<F>) {
      const std::size_t corner =
          piece.corner + i * piece.pitch * pair_rows<F> + std::size_t{j} * pair_columns<F>;
      for_each_pair_entry<F>(next_value(0), [&](int row, int column, const auto& entry) {
        const std::size_t at = corner + row * piece.pitch + column;
        if (at < out.capacity) out.items.set(at, entry);
      });
    } else {
      const auto values = make_pack<Batch>(next_value);
#pragma unroll
      for (int k = 0; k < Batch; ++k) {
        if (k * warp_size < end - p) out.items.set(first + p + k * warp_size, values[k]);
      }
    }
  }
}

/// The sum of `size` over the threads before this one. Only the first `count` threads have one, and
/// the other warps leave the integer units to those.
template <int Threads>
LANEWORK_DEVICE std::size_t sum_before(std::size_t size, int count) {
  __shared__ std::size_t totals[Threads / warp_size];
  const bool busy = warp_index() * warp_size < count;
  std::size_t sum = size;
  if (busy) {
    sum = scan_lanes(size, cuda::std::plus<std::size_t>{}, warp_size);
    if (lane_index() == warp_size - 1) totals[warp_index()] = sum;
  }
  __syncthreads();
  if (!busy) return 0;
#pragma unroll
  for (int warp = 0; warp < Threads / warp_size - 1; ++warp) {
    if (warp < warp_index()) sum += totals[warp];
  }
  return sum - size;
}

}  // namespace lanework::detail::pairs

namespace lanework::detail::inline LANEWORK_BUILD {

template <class List, class Start>
LANEWORK_KERNEL(256)
void pairwise_sizes_kernel(List list, std::size_t pair_entries, Start* starts) {
  take_turn();
  const std::size_t b = std::size_t{blockIdx.x} * 256 + threadIdx.x;
  if (b > list.blocks.size) return;
  starts[b] = static_cast<Start>(b > 0 ? pair_entries * pairs::pairs_in(list[b - 1]) : 0);
}

/// A share is Threads * `items` pairs. A list that is seen all at once needs no kernel ahead: each
/// block of threads works out its starts. Unless told that one block is enough, the assembler saves
/// registers by waiting for each load of a batch in turn.
template <int Threads, int Batch, class List, class Lists, class F>
LANEWORK_KERNEL(Threads, Batch > 1 ? 1 : 0)
void pairwise_blocks_kernel(List list, Lists out, F f, int items) {
  constexpr std::size_t entries = pair_rows<F> * pair_columns<F>;
  constexpr int slots = pairs::pieces_at_once(Threads);
  using Start = value_t<decltype(out.starts)>;
  __shared__ pairs::block_piece pieces[slots];
  const int slot = static_cast<int>(threadIdx.x);
  const bool is_short = list.blocks.size <= slots;
  std::size_t first = std::size_t{blockIdx.x} * Threads * items;
  int length = count_within(entries == 1 ? out.capacity : SIZE_MAX, first, Threads * items);
  take_turn();

  for (;;) {
    // Cut the blocks, from the one that holds the first pair.
    std::size_t b = 0;
    if (!is_short) {
      const boundaries<decltype(out.starts)> bounds{out.starts, out.starts.size, SIZE_MAX};
      b = bounds.template within<0>(first * entries + 1, first * entries + 1).first - 1;
    }
    const int count = count_within(list.blocks.size, b, slots);
    const pair_block block = slot < count ? list[b + slot] : pair_block{};
    std::size_t start = 0;
    if (is_short) {
      start = pairs::sum_before<slots>(pairs::pairs_in(block), count);
      if (blockIdx.x == 0 && slot == 0) out.starts.set(0, Start{0});
      if (blockIdx.x == 0 && slot < count) {
        out.starts.set(slot + 1, static_cast<Start>((start + pairs::pairs_in(block)) * entries));
      }
    } else if (slot < count) {
      start = static_cast<std::size_t>(out.starts.get(b + slot)) / entries;
    }
    pairs::block_piece mine{};
    if (slot < count) pieces[slot] = mine = pairs::cut_piece<F>(block, start, first, length);
    int low = __syncthreads_count(slot < count && mine.end == 0);
    int high = __syncthreads_count(slot < count && mine.begin < length);
    if (low >= high) return;
    const bool is_wide = pieces[low].is_wide;
    if (is_wide) high = low + 1;
    const int covered = pieces[high - 1].end;

    // Each warp takes a stretch of what they cover.
    const int stretch = (covered + Threads - 1) / Threads * warp_size;
    const int end = lesser((warp_index() + 1) * stretch, covered);
    for (int p = warp_index() * stretch + lane_index(); p < end;) {
      for (int above = high; above - low > 1;) {
        const int middle = (low + above) / 2;
        (pieces[middle].begin <= p ? low : above) = middle;
      }
      const pairs::block_piece piece = pieces[low];
      if (p < piece.begin || p >= piece.end) break;  // only if the starts overflowed
      const int stop = lesser(piece.end, end);
      pairs::write_piece<Batch>(piece, first, p, stop, list, out, f);
      p += (stop - p + warp_size - 1) & -warp_size;
    }

    if (covered == 0 || covered == length || (is_short && !is_wide)) return;
    first += covered;
    length -= covered;
    __syncthreads();
  }
}

template <tiling Asked, class TargetView, class SourceView, class BlockView, class Start,
          class Items, class F>
void pairwise_blocks(const TargetView& target_view, const SourceView& source_view,
                     const BlockView& block_view, const lists_view<Start, Items>& output,
                     const F& f, const executor& where) {
  constexpr const char* operation = "pairwise_blocks";
  operands inputs;
  auto targets = pairs::make_set(operation, "targets", target_view, inputs);
  auto sources = pairs::make_set(operation, "sources", source_view, inputs);
  auto blocks = pairs::make_set(operation, "blocks", block_view, inputs);
  operands outputs;
  output.describe(outputs);
  check_arrays(operation, outputs);
  check_output_shape(operation, describe("starts", output.starts),
                     {.rank = 1, .extent = {blocks.size + 1}});
  check_overlap(operation, inputs, outputs, in_place::forbidden);

  using list = pairs::block_list<decltype(targets), decltype(sources), decltype(blocks)>;
  constexpr std::size_t entries = pair_rows<F> * pair_columns<F>;
  // Small items go with short functors, for which finding a block is much of the work.
  constexpr bool light =
      !block_valued<F> && pairs::item_bytes<TargetView> + pairs::item_bytes<SourceView> <= 32;
  constexpr tiling tile = or_default<Asked>({.threads = 256, .items = light ? 64 : 16});
  constexpr int batch = light && tile.items >= 4 ? 4 : 1;
  const bool is_short = blocks.size <= pairs::pieces_at_once(tile.threads);
  if (!is_short) {
    launch<pairwise_sizes_kernel<list, Start>>(
        operation, {.blocks = ceil_div(blocks.size + 1, 256), .threads = 256, .early = true}, where,
        list{targets, sources, blocks}, entries, output.starts.data);
    lanework::inclusive_sum(output.starts, output.starts, where);
  }

  // Where the room ends inside a target's rows, any of that target's pairs may reach into it.
  const std::size_t most = ceil_div(output.capacity, entries) +
                           (pair_rows<F> > 1 ? lesser(sources.size, output.capacity) : 0);
  const std::size_t each = !light ? 4096 : is_short ? 512 : 1024;
  const std::size_t threads = each * facts(operation).multiprocessors;
  const auto items =
      static_cast<int>(std::clamp<std::size_t>(ceil_div(most, threads), 1, tile.items));
  launch<pairwise_blocks_kernel<tile.threads, batch, list, lists_view<Start, Items>, F>>(
      operation,
      {.blocks = greater<std::size_t>(ceil_div(most, tile.threads * items), 1),
       .threads = tile.threads,
       .early = true},
      where, list{targets, sources, blocks}, output, f, items);
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
