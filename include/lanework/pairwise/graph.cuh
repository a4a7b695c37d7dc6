// The graph of the pairs within a sliding window that meet a predicate.
//
// Counting and then writing would test each pair four times: twice from each end. Here a pair is
// tested once, into a tile of bits, whose transpose serves the other end. After a scan of the
// counts, a second kernel turns bits into lists.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/lists/build.cuh>
#include <lanework/pairwise/band.cuh>
#include <lanework/pairwise/functor.cuh>
#include <lanework/pairwise/sets.cuh>

namespace lanework::detail::pairs {

/// Bit b of word k says whether earlier[b] and later[k] meet the predicate.
template <int N, class Item, class Predicate>
LANEWORK_DEVICE pack<std::uint32_t, N> test_tiles(const staged<Item>* earlier,
                                                  const pack<Item, N>& later,
                                                  const Predicate& predicate) {
  // Bits enter at the top, so that each is a constant in a loop that is only partly unrolled.
  constexpr int step = sizeof(Item) <= 32 ? 8 : 1;
  pack<std::uint32_t, N> found{};
#pragma unroll 1
  for (int first = 0; first < warp_size; first += step) {
#pragma unroll
    for (int k = 0; k < N; ++k) found[k] >>= step;
#pragma unroll
    for (int b = 0; b < step; ++b) {
      const Item item = earlier[first + b].value();
#pragma unroll
      for (int k = 0; k < N; ++k) {
        if (call_pair(predicate, item, later[k])) found[k] |= 1U << (warp_size - step + b);
      }
    }
  }
  return found;
}

/// Appends the set bits of each lane's words, counted from their columns, to that lane's list at
/// lists[next], and returns its new end. `shared` has room for all the warp's words.
template <int N, class Index>
LANEWORK_DEVICE unsigned append_tiles(const pack<std::uint32_t, N>& words,
                                      const pack<Index, N>& columns, Index* lists, unsigned next,
                                      unsigned room, uint2* shared) {
  const int lane = lane_index();
  unsigned end = next;
#pragma unroll
  for (int k = 0; k < N; ++k) end += __popc(words[k]);
  if (!__any_sync(all_lanes, end - next > 4 * N) || __any_sync(all_lanes, end > room)) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
#pragma unroll 1
      for (std::uint32_t word = words[k]; word != 0 && next < room; word &= word - 1) {
        lists[next++] = columns[k] + __ffs(word) - 1;
      }
    }
    return end;
  }

  // Too many for scattered stores: the warp writes one row at a time, with a lane for each bit.
  // Taking that row from several tiles completes its cache lines before L2 has to evict them.
  __syncwarp();
#pragma unroll
  for (int k = 0; k < N; ++k) {
    shared[k * warp_size + lane] = {words[k], next};
    next += __popc(words[k]);
  }
  __syncwarp();
  const std::uint32_t bit = 1U << lane;
#pragma unroll 2
  for (int row = 0; row < warp_size; row += 2) {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      for (const uint2 part : load_pack<2>(shared + k * warp_size + row).item) {
        const unsigned at = part.y + __popc(part.x & (bit - 1));
        if ((part.x & bit) != 0) lists[at] = columns[k] + lane;
      }
    }
  }
  return end;
}

}  // namespace lanework::detail::pairs

namespace lanework::detail::inline LANEWORK_BUILD {

/// A warp has one group in shared memory, and each lane an item of `Items` later groups at a time.
template <int Threads, int Items, class Set, class Predicate>
LANEWORK_KERNEL(Threads)
void pairwise_test_kernel(Set items, Predicate predicate, pairs::band batch,
                          pairs::span_order order) {
  using staged = pairs::staged<decltype(items[0])>;
  __shared__ staged groups[Threads];
  const int lane = lane_index();
  const std::size_t number = std::size_t{blockIdx.x} * (Threads / warp_size) + warp_index();
  if (number >= order.size()) return;
  const pairs::tile_span span = order[number];

  // Positions count from the first item of the span's group.
  const std::size_t origin = (batch.first_group + span.group) * warp_size;
  const int count = count_within(items.count(), origin, warp_size + batch.window);
  const int end = lesser(span.end - span.group, (count + warp_size - 1) / warp_size);
  int ahead = span.begin - span.group;
  if (ahead >= end) return;
  const auto item = [&](int group) {
    return items[origin + lesser(group * warp_size + lane, count - 1)];
  };
  groups[threadIdx.x] = staged::of(item(0));
  __syncwarp();

  const auto keep = [&](int group, std::uint32_t backward) {
    if (!__any_sync(all_lanes, backward != 0)) return;
    const int j = group * warp_size + lane;
    backward &= j < count ? pairs::bits_below(j) & ~pairs::bits_below(j - batch.window) : 0;
    std::uint32_t forward = pairs::transpose_bits(backward);
    if (batch.symmetric && group == 0) {
      forward |= backward;
    } else if (batch.symmetric && span.group + group < batch.groups) {
      batch.store(span.group + group, batch.own_slot() - group, backward);
    }
    if (span.group >= 0) batch.store(span.group, batch.own_slot() + group, forward);
  };
  const auto advance = [&]<int N>(std::integral_constant<int, N>) {
#pragma unroll 1
    for (; ahead + N <= end; ahead += N) {
      const auto found =
          pairs::test_tiles(groups + warp_index() * warp_size,
                            make_pack<N>([&](int k) { return item(ahead + k); }), predicate);
#pragma unroll
      for (int k = 0; k < N; ++k) keep(ahead + k, found[k]);
    }
  };
  advance(std::integral_constant<int, Items>{});
  if constexpr (Items > 1) advance(std::integral_constant<int, 1>{});
}

/// A warp for each segment of a group, and a lane for each row. The counts have been scanned.
template <class Start, class Index>
LANEWORK_KERNEL(128)
void pairwise_lists_kernel(pairs::band batch, array_view<Start> starts, array_view<Index> lists) {
  constexpr int run = 4;  // tiles at a time
  __shared__ __align__(16) uint2 rows[128 * run];
  const int lane = lane_index();
  const unsigned warp = blockIdx.x * (128 / warp_size) + warp_index();
  const int group = warp / batch.segments;
  const int segment = warp % batch.segments;
  if (group >= batch.groups) return;

  const std::size_t first_row = batch.first_group * warp_size;
  const std::size_t earlier = first_row > 0 ? static_cast<std::size_t>(starts.get(first_row)) : 0;
  const std::size_t row = static_cast<std::size_t>(group) * warp_size + lane;
  const std::uint64_t* const offsets = batch.counts + row * batch.segments;
  if (segment == 0 && first_row + row + 1 < starts.size) {
    if (first_row + row == 0) starts.set(0, 0);
    starts.set(first_row + row + 1, earlier + offsets[batch.segments]);
  }
  const std::size_t mine = earlier + offsets[segment];
  const std::size_t base = shuffle(mine, 0);
  if (base >= lists.size) return;
  const auto room = static_cast<unsigned>(lesser<std::size_t>(lists.size - base, UINT_MAX));
  auto next = static_cast<unsigned>(mine - base);
  Index* const out = held(lists.data + base);  // so that an address takes one instruction
  __builtin_assume(__isGlobal(out));

  const std::size_t first_tile = static_cast<std::size_t>(group) * batch.slots;
  const int end = lesser((segment + 1) * pairs::segment_slots, batch.slots);
  for (int first = segment * pairs::segment_slots; first < end; first += warp_size) {
    const std::uint32_t* const tiles = batch.tiles + (first_tile + first) * warp_size;
    const bool stored = first + lane < end && batch.stored[first_tile + first + lane] != 0;
    if (stored) prefetch_l2(tiles + lane * warp_size);
    for (unsigned left = __ballot_sync(all_lanes, stored); left != 0;) {
      pack<std::uint32_t, run> words;
      pack<Index, run> columns;
#pragma unroll
      for (int k = 0; k < run; ++k, left &= left - 1) {
        const int slot = __ffs(left) - 1;
        const std::size_t other = batch.first_group + (group + first + slot - batch.own_slot());
        words[k] = left != 0 ? tiles[slot * warp_size + lane] : 0;
        columns[k] = static_cast<Index>(other * warp_size);
      }
      next = pairs::append_tiles(words, columns, out, next, room,
                                 rows + warp_index() * warp_size * run);
    }
  }
}

template <tiling Asked, class View, class Start, class Items, class Predicate>
void pairwise_graph(const View& view, const lists_view<Start, Items>& output,
                    const Predicate& predicate, const pairwise_graph_options& options,
                    const executor& where) {
  constexpr const char* operation = "pairwise_graph";
  using index = value_t<Items>;
  static_assert(std::is_same_v<Items, array_view<index>>,
                "lanework: the neighbours of a graph are a buffer or span of integers");
  operands inputs;
  auto items = pairs::make_set(operation, "items", view, inputs);
  const operands starts = describe("starts", output.starts);
  const operands outputs = starts + describe("neighbours", output.items);
  check_arrays(operation, outputs);
  check_output_shape(operation, starts, {.rank = 1, .extent = {items.size + 1}});
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  const auto clear = [&](void* data, std::size_t bytes) {
    check(cudaMemsetAsync(data, 0, bytes, where.stream()), operation, "clearing counts");
  };
  if (items.size == 0) return clear(output.starts.data, sizeof(Start));
  check_index_type<index>(operation, "neighbours", items.size - 1);

  pairs::band batch = pairs::plan_band(operation, items.size, options);
  const std::size_t full = batch.groups;
  const std::size_t tiles = full * batch.slots;
  const std::size_t counts = 1 + full * warp_size * batch.segments;
  const std::size_t cleared = counts * sizeof(std::uint64_t) + tiles;
  const scratch memory(operation, tiles * warp_size * sizeof(std::uint32_t) + cleared, where);
  batch.tiles = memory.as<std::uint32_t>();
  batch.counts = reinterpret_cast<std::uint64_t*>(batch.tiles + tiles * warp_size);
  batch.stored = reinterpret_cast<std::uint8_t*>(batch.counts + counts);

  constexpr std::size_t bytes = pairs::item_bytes<View>;
  constexpr tiling tile =
      or_default<Asked>({.threads = bytes <= 256 ? 128 : 32, .items = bytes <= 32 ? 4 : 1});
  static_assert(tile.items <= pairs::span_tiles, "lanework: a graph's tiling.items is up to 16");
  const std::size_t groups = ceil_div(items.size, warp_size);
  for (; batch.first_group < groups; batch.first_group += full) {
    batch.groups = count_within(groups, batch.first_group, batch.groups);
    const pairs::span_order order(batch);
    clear(batch.counts, cleared);
    launch<pairwise_test_kernel<tile.threads, tile.items, decltype(items), Predicate>>(
        operation,
        {.blocks = ceil_div(order.size(), tile.threads / warp_size), .threads = tile.threads},
        where, items, predicate, batch, order);
    const array_view<std::uint64_t> offsets(batch.counts, counts);
    lanework::inclusive_sum(offsets, offsets, where);
    const std::size_t warps = static_cast<std::size_t>(batch.groups) * batch.segments;
    launch<pairwise_lists_kernel<Start, index>>(
        operation, {.blocks = ceil_div(warps, 128 / warp_size), .threads = 128}, where, batch,
        output.starts, output.items);
  }
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
