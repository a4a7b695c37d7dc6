// A list of blocks of the matrix. The pairs of all blocks are numbered in a row and shared out
// equally, so that no mix of small and large blocks leaves lanes idle.
#pragma once

#include <lanework/block/scan.cuh>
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

  /// The size of the block before start b, or 0 if there is none.
  template <class Start>
  [[nodiscard]] LANEWORK_DEVICE Start entries_before(std::size_t b,
                                                     std::size_t pair_entries) const {
    const pair_block block = b > 0 ? (*this)[b - 1] : pair_block{};
    return static_cast<Start>(pair_entries * (block.target_end - block.target_begin) *
                              (block.source_end - block.source_begin));
  }
};

/// The block from `low` on that holds this entry, which lies below starts[high].
template <class Start>
LANEWORK_DEVICE std::size_t find_block(const Start* starts, std::size_t low, std::size_t high,
                                       std::size_t entry) {
  while (high - low > 1) {
    const std::size_t middle = (low + high) / 2;
    (static_cast<std::size_t>(starts[middle]) <= entry ? low : high) = middle;
  }
  return low;
}

}  // namespace lanework::detail::pairs

namespace lanework::detail::inline LANEWORK_BUILD {

template <class List, class Start>
LANEWORK_KERNEL(256)
void pairwise_sizes_kernel(List list, std::size_t pair_entries, Start* starts) {
  const std::size_t b = std::size_t{blockIdx.x} * 256 + threadIdx.x;
  if (b <= list.blocks.size) starts[b] = list.template entries_before<Start>(b, pair_entries);
}

/// A warp takes 32 * `items` consecutive pairs, and a lane has the loads of a Batch in flight. A
/// list with fewer blocks than Threads needs no kernel ahead: each block works out its starts.
template <int Threads, int Batch, class List, class Lists, class F>
LANEWORK_KERNEL(Threads)
void pairwise_blocks_kernel(List list, Lists out, F f, int items) {
  constexpr std::size_t entries = pair_rows<F> * pair_columns<F>;
  using Start = value_t<decltype(out.starts)>;
  __shared__ Start own_starts[Threads];
  array_view<Start> starts = out.starts;
  if (list.blocks.size < Threads) {
    const Start size = list.template entries_before<Start>(threadIdx.x, entries);
    const Start mine = scan_threads<Threads>(size, cuda::std::plus<Start>{}).inclusive;
    own_starts[threadIdx.x] = mine;
    if (blockIdx.x == 0 && threadIdx.x < starts.size) starts.set(threadIdx.x, mine);
    starts.data = own_starts;
    __syncthreads();
  }
  const auto start = [&](std::size_t b) { return static_cast<std::size_t>(starts.get(b)); };
  const std::size_t warp = std::size_t{blockIdx.x} * (Threads / warp_size) + warp_index();
  const std::size_t begin = warp * warp_size * items;
  std::size_t end = lesser(begin + warp_size * items, start(list.blocks.size) / entries);
  if constexpr (entries == 1) end = lesser<std::size_t>(end, out.capacity);
  if (begin >= end) return;
  const boundaries<decltype(out.starts)> bounds{starts, starts.size, SIZE_MAX};
  const auto reach = bounds.template within<0>(begin * entries + 1, end * entries);

  std::size_t b = reach.first - 1;
  for (std::size_t pair = begin + lane_index(); pair < end;) {
    b = pairs::find_block(starts.data, b, reach.last, pair * entries);
    const pair_block block = list[b];
    const std::size_t height = block.target_end - block.target_begin;
    const std::size_t width = block.source_end - block.source_begin;
    const std::size_t within = pair - start(b) / entries;
    if (within >= height * width) return;  // only if the starts overflowed

    // A lane steps 32 pairs at a time, and divides only on entering a block. It counts in 32 bits,
    // so it enters a very wide block anew in each row.
    constexpr unsigned widest = 1 << 30;
    const std::size_t top = within / width;
    const std::size_t left = width > widest ? within - top * width : 0;
    const auto span = static_cast<unsigned>(lesser<std::size_t>(width, widest));
    const std::size_t ahead = width > widest ? width - left : height * width - within;
    const auto steps = static_cast<int>(ceil_div(lesser(ahead, end - pair), warp_size));
    const unsigned down = span > warp_size ? 0 : warp_size / span;
    const unsigned across = warp_size - down * span;
    const std::size_t first_target = block.target_begin + top;
    const std::size_t first_source = block.source_begin + left;
    const std::size_t first = start(b) + top * width * entries + left * pair_columns<F>;
    const std::size_t pitch = width * pair_columns<F>;
    unsigned i = 0;
    auto j = static_cast<unsigned>(within - top * width - left);
    const auto next_value = [&](int /*k*/) {
      const auto value =
          call_pair(f, list.targets[first_target + i], list.sources[first_source + j]);
      i += down;
      j += across;
      if (j >= span) {
        j -= span;
        ++i;
      }
      return value;
    };
    int step = 0;
    if constexpr (Batch > 1) {
#pragma unroll 1
      for (; step + Batch <= steps; step += Batch) {
        const auto values = make_pack<Batch>(next_value);
#pragma unroll
        for (int k = 0; k < Batch; ++k)
          out.items.set(pair + step * warp_size + k * warp_size, values[k]);
      }
    }
#pragma unroll 1
    for (; step < steps; ++step) {
      const std::size_t corner =
          entries == 1 ? pair + step * warp_size
                       : first + i * pitch * pair_rows<F> + std::size_t{j} * pair_columns<F>;
      for_each_pair_entry<F>(next_value(0), [&](int row, int column, const auto& entry) {
        const std::size_t at = corner + row * pitch + column;
        if (at < out.capacity) out.items.set(at, entry);
      });
    }
    pair += steps * warp_size;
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
  if (blocks.size >= tile.threads) {
    launch<pairwise_sizes_kernel<list, Start>>(
        operation, {.blocks = ceil_div(blocks.size + 1, 256), .threads = 256}, where,
        list{targets, sources, blocks}, entries, output.starts.data);
    lanework::inclusive_sum(output.starts, output.starts, where);
  }

  // Where the room ends inside a target's rows, any of that target's pairs may reach into it.
  const std::size_t most = ceil_div(output.capacity, entries) +
                           (pair_rows<F> > 1 ? lesser(sources.size, output.capacity) : 0);
  const std::size_t threads = std::size_t{light ? 512 : 4096} * facts(operation).multiprocessors;
  const auto items =
      static_cast<int>(std::clamp<std::size_t>(ceil_div(most, threads), 1, tile.items));
  launch<pairwise_blocks_kernel<tile.threads, batch, list, lists_view<Start, Items>, F>>(
      operation,
      {.blocks = greater<std::size_t>(ceil_div(most, tile.threads * items), 1),
       .threads = tile.threads},
      where, list{targets, sources, blocks}, output, f, items);
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
