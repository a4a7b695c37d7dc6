// Top-k for a k that fits in shared memory: one pass over the input, whatever its values.
//
// The pass builds a tree. Level 0 is the items, and each node above holds the least code of its 128
// children. The k best nodes of a level have the k best of the level below among their children, so
// one block for each row descends the tree and looks at little else.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/top_k/rows.cuh>
#include <lanework/top_k/window.cuh>

namespace lanework::detail {

inline constexpr int tree_tile = group_size * group_size;  ///< items under a node of level 2

template <class Code>
struct tournament {
  Code* groups;  ///< level 1: rows x tiles_per_row x 128
  Code* tiles;   ///< level 2: rows x tile_pitch()
  unsigned tiles_per_row;

  [[nodiscard]] LANEWORK_HOST_DEVICE std::size_t tile_pitch() const {
    return round_up(tiles_per_row, lane_items);
  }
  [[nodiscard]] LANEWORK_DEVICE Code* nodes(int level, std::size_t row) const {
    return level == 1 ? groups + row * tiles_per_row * group_size : tiles + row * tile_pitch();
  }
};

struct descent_plan {
  int top;         ///< the level to start from; 0 needs no tree
  unsigned limit;  ///< the most keys that a level may pass on
  geometry grid;
};

/// None if the wanted keys do not fit in a block, or one block for each row would be too few.
inline std::optional<descent_plan> plan_descent(std::size_t rows, std::size_t length,
                                                wanted_ranks wanted, std::size_t key_bytes,
                                                int multiprocessors) {
  const auto room_for = [](std::size_t k) { return std::bit_ceil(k + k / 4 + 8); };
  const auto fits = [&](std::size_t k) { return room_for(k) * key_bytes <= 32 << 10; };
  const auto prunes = [&](std::size_t nodes) {
    return nodes > 4096 && nodes >= 2 * wanted.end * group_size;
  };
  const bool tree = fits(wanted.end) && prunes(length);
  const bool crowded = rows > static_cast<std::size_t>(multiprocessors);
  if (length > std::size_t{1} << 32 || !fits(wanted.count())) return {};
  if (!tree && length > std::min<std::size_t>(rows + 1, 1024) << 15) return {};

  const int top = !tree ? 0 : prunes(length / group_size) ? 2 : 1;
  const std::size_t limit = room_for(tree ? wanted.end : wanted.count());
  const std::size_t swept =
      std::max(length >> (top * group_bits), tree ? limit * group_size / 2 : 0);
  const std::size_t threads =
      std::clamp<std::size_t>(std::bit_ceil(swept / (crowded ? 16 : 4)), 32, crowded ? 512 : 1024);
  const std::size_t list_bytes = std::max(limit * key_bytes, threads * bins_per_thread * 4);
  return descent_plan{.top = top,
                      .limit = static_cast<unsigned>(limit),
                      .grid = {.blocks = rows,
                               .threads = static_cast<int>(threads),
                               .shared_bytes = limit * sizeof(unsigned) + list_bytes}};
}

template <class Code>
LANEWORK_DEVICE Code least_of_warp(Code code) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(Code) == 4) {
    return __reduce_min_sync(all_lanes, code);
  } else {
    const unsigned high = least_of_warp(static_cast<unsigned>(code >> 32));
    return Code{high} << 32 | least_of_warp(code >> 32 == high ? static_cast<unsigned>(code) : ~0U);
  }
#else
  return warp::reduce(code, [](Code a, Code b) { return lesser(a, b); });
#endif
}

template <class Code>
LANEWORK_DEVICE Code least_of_group(const pack<Code, lane_items>& codes) {
  return least_of_warp(lesser(lesser(codes[0], codes[1]), lesser(codes[2], codes[3])));
}

/// Calls visit(key, rank) for each key in shared memory.
template <class Key, class Visit>
LANEWORK_DEVICE void rank_keys(Key* keys, unsigned count, const Visit& visit) {
  if (count > lesser(blockDim.x, 160U)) {
    sort_keys(keys, count, count);
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) visit(keys[i], i);
    return;
  }
  // Few keys find their ranks sooner by counting, with four lanes each if there are enough.
  const unsigned team = 4 * count <= blockDim.x ? 4 : 1;
  const unsigned i = threadIdx.x / team;
  unsigned rank = 0;
  if (i < count) {
#pragma unroll 4
    for (unsigned j = threadIdx.x % team; j < count; j += team) rank += keys[j] < keys[i] ? 1 : 0;
  }
  rank = reduce_lanes(rank, cuda::std::plus<>{}, static_cast<int>(team));
  if (i < count && threadIdx.x % team == 0) visit(keys[i], rank);
}

/// One block's way down one row's tree.
template <class Rows>
struct descent {
  using code = typename Rows::code;
  using format = key_format<code>;
  using key = typename format::key;
  using range = rank_window<key, unsigned>;

  struct shared_state {
    range picked;
    code least, greatest;
    unsigned count;
  };

  const Rows& rows;
  const tournament<code>& tree;
  format key_of;
  std::size_t size;
  int level;
  unsigned limit;
  shared_state& shared;
  unsigned* parents;          ///< the chosen nodes of the level above
  key* keys;                  ///< the chosen nodes of this level; until then, a histogram
  unsigned parent_count = 0;  ///< 0 at the top, where every node takes part

  [[nodiscard]] LANEWORK_DEVICE std::size_t nodes() const {
    return ((size - 1) >> (level * group_bits)) + 1;
  }

  /// Calls visit(key) for each child of the parents whose code is at most that of `high`. A node
  /// takes the position of the last item under it, so that its key is at least its best child's. A
  /// warp has Batch groups in flight.
  template <int Batch, class Visit>
  LANEWORK_DEVICE void sweep(key high, const Visit& visit) const {
    const auto last = static_cast<unsigned>(nodes() - 1);
    const unsigned groups = parent_count > 0 ? parent_count : last / group_size + 1;
    const unsigned warps = blockDim.x / warp_size;
    const unsigned own = lane_index() * lane_items;
    const code* const stored = tree.nodes(level, blockIdx.x);
    for (unsigned group = warp_index(); group < groups; group += Batch * warps) {
      const auto firsts = make_pack<Batch>([&](int b) {
        const unsigned g = lesser(group + b * warps, groups - 1);
        return (parent_count > 0 ? parents[g] : g) * group_size;
      });
      const auto load_nodes = [&](int b) {
        return load_pack<lane_items>(stored + lesser(firsts[b] + own, last - last % lane_items));
      };
      const auto codes = level == 0 ? rows.load(blockIdx.x * rows.length, firsts, last)
                                    : make_pack<Batch>(load_nodes);
#pragma unroll
      for (int b = 0; b < Batch; ++b) {
        if (group + b * warps >= groups) break;
#pragma unroll
        for (int k = 0; k < lane_items; ++k) {
          const unsigned node = firsts[b] + own + k;
          if (codes[b][k] > format::code(high) || node > last) continue;
          visit(key_of(codes[b][k], ((node + 1) << (level * group_bits)) - 1));
        }
      }
    }
  }

  /// Lists the keys from `low` to `high`, in any order and as far as they fit. Returns their count.
  [[nodiscard]] LANEWORK_DEVICE unsigned collect(key low, key high) const {
    if (threadIdx.x == 0) shared.count = 0;
    __syncthreads();
    sweep<16 / sizeof(code)>(high, [&](key each) {
      if (each > high || each < low) return;
      if (const unsigned slot = atomicAdd(&shared.count, 1); slot < limit) keys[slot] = each;
    });
    __syncthreads();
    return shared.count;
  }

  /// A window from the least code present to the greatest, or to `bound`.
  [[nodiscard]] LANEWORK_DEVICE range survey(key bound) const {
    code least = ~code{0};
    code greatest = 0;
    if (threadIdx.x == 0) {
      shared.least = least;
      shared.greatest = greatest;
    }
    sweep<1>(bound, [&](key each) {
      least = lesser(least, format::code(each));
      greatest = greater(greatest, format::code(each));
    });
    least = least_of_warp(least);
    greatest = ~least_of_warp(~greatest);
    __syncthreads();
    if (lane_index() == 0) {
      atomicMin(&shared.least, least);
      atomicMax(&shared.greatest, greatest);
    }
    __syncthreads();
    return {format::first_of(shared.least), lesser(format::last_of(shared.greatest), bound), 0, 0};
  }

  /// The part of a window that holds the key of this rank.
  [[nodiscard]] LANEWORK_DEVICE range narrow(const range& wide, unsigned rank) const {
    auto* const bins = reinterpret_cast<unsigned*>(keys);
    unsigned* const own = bins + threadIdx.x * bins_per_thread;
    const int shift = wide.shift(31 - __clz(static_cast<int>(blockDim.x) * bins_per_thread));
    store_pack(own, pack<unsigned, bins_per_thread>{});
    __syncthreads();
    sweep<1>(wide.high, [&](key each) {
      if (wide.holds(each)) atomicAdd(bins + static_cast<unsigned>((each - wide.low) >> shift), 1);
    });
    __syncthreads();
    pick_bin(wide, shift, load_pack<bins_per_thread>(own), rank, shared.picked);
    __syncthreads();
    return shared.picked;
  }

  /// Makes the `count` listed nodes the parents.
  LANEWORK_DEVICE void step_down(unsigned count) {
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
      const auto node = static_cast<unsigned>(key_of.position(keys[i]) >> (level * group_bits));
      parents[i] = node;
      if (level > 1) continue;
      // All groups now travel from DRAM together, and not one for each warp at a time.
#pragma unroll
      for (int k = 0; k < group_size; k += warp_size) {
        const std::size_t item = lesser(std::size_t{node} * group_size + k, size - 1);
        rows.in.prefetch(blockIdx.x * rows.length + item);
      }
    }
    parent_count = count;
    --level;
    __syncthreads();
  }
};

inline namespace LANEWORK_BUILD {

/// A block for each node of level 2. A warp reads Groups groups at a time.
template <int Threads, int Groups, class Rows>
LANEWORK_KERNEL(Threads)
void tournament_kernel(Rows rows, tournament<typename Rows::code> tree) {
  using code = typename Rows::code;
  alignas(16) __shared__ code least[group_size];
  wait_for_previous_kernel();
  admit_next_kernel();
  const std::size_t size = rows.size();
  const std::size_t row = blockIdx.x / tree.tiles_per_row;
  const std::size_t tile = blockIdx.x % tree.tiles_per_row;
  const std::size_t first = tile * tree_tile;

#pragma unroll 1
  for (int g = warp_index() * Groups; g < group_size; g += Threads / warp_size * Groups) {
    code own = ~code{0};
    if (first + g * group_size < size) {
      const auto codes = rows.template load_run<Groups>(row, first + g * group_size, size);
#pragma unroll
      for (int k = 0; k < Groups; ++k) {
        const code winner = least_of_group(codes[k]);
        if (lane_index() == k) own = winner;
      }
    }
    if (lane_index() < Groups) least[g + lane_index()] = own;
  }
  __syncthreads();
  if (warp_index() > 0) return;

  const auto codes = load_pack<lane_items>(least + threadIdx.x * lane_items);
  store_pack(tree.nodes(1, row) + tile * group_size + threadIdx.x * lane_items, codes);
  const code winner = least_of_group(codes);
  // The last tile also writes the rest of its pack of nodes, since packs are loaded whole.
  const bool ends_row = (tile + std::size_t{1}) * tree_tile >= size;
  if (threadIdx.x < (ends_row ? lane_items - tile % lane_items : 1)) {
    tree.nodes(2, row)[tile + threadIdx.x] = winner;
  }
}

/// A block for each row.
template <class Rows, class Out>
LANEWORK_KERNEL(1024)
void descent_kernel(Rows rows, Out out, wanted_ranks wanted, tournament<typename Rows::code> tree,
                    key_format<typename Rows::code> key_of, int top, unsigned limit) {
  using key = typename descent<Rows>::key;
  __shared__ typename descent<Rows>::shared_state shared;
  wait_for_previous_kernel();
  const std::size_t size = rows.size();
  if (wanted.first() >= size) return;
  auto* const parents = dynamic_shared<unsigned>();
  auto* const keys = reinterpret_cast<key*>(parents + limit);
  descent<Rows> way{rows, tree, key_of, size, top, limit, shared, parents, keys};

  // At least k keys of every level are within the bound. It is tightened only if too many are.
  const auto rank = static_cast<unsigned>(wanted.end - 1);
  const bool skips = wanted.only_last && top == 0;  // the keys before the last wanted one
  key low = 0;
  key bound = ~key{0};
  unsigned skipped = 0;
  unsigned count = 0;
  bool overflows = way.nodes() > limit;
  while (true) {
    if (overflows) {
      auto range = way.survey(bound);
      do {
        range = way.narrow(range, rank);
        skipped = skips ? range.below : 0;
      } while (range.below + range.count - skipped > limit);
      low = skips ? range.low : 0;
      bound = range.high;
    }
    count = way.collect(low, bound);
    overflows = count > limit;
    if (overflows) continue;
    if (way.level == 0) break;
    way.step_down(count);
  }

  rank_keys(keys, count, [&](key each, unsigned before) {
    emit_rank(rows, out, wanted, blockIdx.x, skipped + before, key_of.position(each));
  });
}

template <tiling Asked, class Rows, class Out>
void select_by_tournament(const char* operation, const Rows& rows, const Out& out,
                          wanted_ranks wanted, const descent_plan& plan, const executor& where) {
  using code = typename Rows::code;
  constexpr tiling tile = or_default<Asked>({.threads = 512, .items = 64 / sizeof(code)});
  constexpr int groups =
      std::bit_floor<unsigned>(std::clamp(tile.items / lane_items, 1, warp_size));
  const std::size_t tiles_per_row = plan.top > 0 ? ceil_div(rows.length, tree_tile) : 0;
  const std::size_t tiles = plan.grid.blocks * tiles_per_row;
  tournament<code> tree{
      .groups = nullptr, .tiles = nullptr, .tiles_per_row = static_cast<unsigned>(tiles_per_row)};
  const std::size_t nodes = tiles * group_size + plan.grid.blocks * tree.tile_pitch();
  const scratch memory(operation, nodes * sizeof(code), where);
  tree.groups = memory.as<code>();
  tree.tiles = tree.groups + tiles * group_size;
  const key_format<code> key_of(
      greater(static_cast<int>(std::bit_width(rows.length - 1)), 2 * group_bits));

  launch<tournament_kernel<tile.threads, groups, Rows>>(
      operation, {.blocks = tiles, .threads = tile.threads, .early = true}, where, rows, tree);
  geometry descent = plan.grid;
  descent.early = true;
  launch<descent_kernel<Rows, Out>>(operation, descent, where, rows, out, wanted, tree, key_of,
                                    plan.top, plan.limit);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
