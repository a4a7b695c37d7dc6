// The least and the greatest of every aligned run of 8, 64, 512... samples. With them, one thread
// finds the nearest sample above or below a level in time logarithmic in its distance.
#pragma once

#include <bit>
#include <lanework/block/warp.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

inline constexpr int leftwards = -1;
inline constexpr int rightwards = 1;

/// Eight sibling nodes. A node's `high` is NaN if one of its samples is.
template <class T>
struct alignas(16) node_group {
  pack<T, 8> low, high;
};

/// Node i of level l covers the 8^l samples from i * 8^l. Level 0 is the samples themselves.
struct node {
  int level;
  std::int64_t index;
};

/// The lowest sample that a walk passed, and a node from which `locate` soon finds it.
template <class T>
struct low_point {
  T value;
  node near;
};

/// Nodes that reach past the last sample hold anything: a walk never trusts those past its end.
template <class T, class View>
struct pyramid {
  static constexpr int n = pack_size(View::widest, 8);

  View samples;
  std::size_t capacity;
  std::size_t size;  ///< once a kernel has called `limited`
  bool aligned;
  node_group<T>* groups = nullptr;  ///< until `build_pyramid`

  pyramid(const View& view, std::size_t length)
      : samples(view),
        capacity(length),
        size(length),
        aligned(packs_align(describe("input", view), n)) {}

  /// Levels lie from the top down, with gaps that give their starts a closed form.
  [[nodiscard]] LANEWORK_HOST_DEVICE std::size_t level_start(int level) const {
    return (capacity >> (3 * level) >> 5) + (20 - level);
  }
  [[nodiscard]] std::size_t bytes() const {
    return (level_start(1) + capacity / 64 + 1) * sizeof(node_group<T>);
  }

  [[nodiscard]] LANEWORK_DEVICE pyramid limited() const {
    pyramid copy = *this;
    copy.size = samples.limit(capacity);
    return copy;
  }
  [[nodiscard]] LANEWORK_DEVICE T operator[](std::int64_t i) const {
    return convert<T>(samples.get(i));
  }
  [[nodiscard]] LANEWORK_DEVICE node_group<T>& stored(int level, std::size_t group) const {
    return groups[level_start(level) + group];
  }

  [[nodiscard]] LANEWORK_DEVICE node_group<T> load(int level, std::size_t group) const {
    if (level > 0) return load_pack<1>(&stored(level, group))[0];
    const std::size_t first = 8 * group;
    pack<T, 8> items;
    if (aligned && first + 8 <= size) {
      const auto packs =
          make_pack<8 / n>([&](int p) { return samples.template load<n>(first + p * n); });
      items = make_pack<8>([&](int k) { return convert<T>(packs[k / n][k % n]); });
    } else {
      const int count = count_within(size, first, 8);
      items = make_pack<8>([&](int k) { return k < count ? (*this)[first + k] : T(); });
    }
    return {items, items};
  }

  /// The first position from `from` whose sample has stops(sample, sample), or else `end`.
  /// stops(low, high) must say whether a node holds such a sample. The walk climbs while it passes
  /// whole groups, and then descends into the node that stopped it.
  template <int Step, class Stops>
  LANEWORK_DEVICE std::int64_t walk(node from, std::int64_t end, const Stops& stops,
                                    low_point<T>& lowest) const {
    const auto slot = [](int k) { return Step == rightwards ? k : 7 - k; };  // in order of travel
    while (Step == rightwards || from.index >= 0) {
      const std::int64_t group = from.index >> 3;
      const node_group<T> nodes = load(from.level, group);
      const std::int64_t last = end >> (3 * from.level);
      const unsigned ahead = ~0U << slot(from.index & 7);
      unsigned hits = 1U << (last >> 3 == group ? slot(last & 7) : 8);
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        if (stops(nodes.low[slot(k)], nodes.high[slot(k)])) hits |= 1U << k;
      }
      hits &= ahead;

      const unsigned passed = ahead & ~hits & (hits - 1);
      T low = lowest.value;
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        if ((passed >> k & 1) != 0) low = fmin(low, nodes.low[slot(k)]);
      }
      if (low < lowest.value) lowest = {low, from};

      const int hit = __ffs(static_cast<int>(hits)) - 1;
      const std::int64_t stop = 8 * group + slot(hit);
      if (hit < 8 && from.level == 0) return stop;
      from =
          hit < 8 ? node{from.level - 1, 8 * stop + slot(0)} : node{from.level + 1, group + Step};
    }
    return end;
  }

  template <int Step, class Stops>
  [[nodiscard]] LANEWORK_DEVICE std::int64_t find(node from, std::int64_t end,
                                                  const Stops& stops) const {
    low_point<T> unused{};
    return walk<Step>(from, end, stops, unused);
  }

  /// The lowest sample from `from`, whose own is `value`, up to where `find` would stop.
  template <int Step, class Stops>
  [[nodiscard]] LANEWORK_DEVICE low_point<T> lowest(std::int64_t from, T value, std::int64_t end,
                                                    const Stops& stops) const {
    low_point<T> found{value, {0, from}};
    walk<Step>({0, from + Step}, end, stops, found);
    return found;
  }

  /// The position of a low point; of equals, the one that its walk met first.
  template <int Step>
  [[nodiscard]] LANEWORK_DEVICE std::int64_t locate(const low_point<T>& point,
                                                    std::int64_t end) const {
    return find<Step>(point.near, end, [&](T low, T /*high*/) { return low <= point.value; });
  }
};

inline constexpr int pyramid_threads = 512;
inline constexpr int levels_per_launch = 4;

inline namespace LANEWORK_BUILD {

/// Each block builds the four levels above 4096 nodes of level `base`.
template <class T, class View>
LANEWORK_KERNEL(pyramid_threads)
void pyramid_kernel(pyramid<T, View> whole, int base) {
  const auto tree = whole.limited();
  const auto last_node = [&](int above) { return tree.size >> (3 * (base + above)); };
  if (blockIdx.x > last_node(levels_per_launch)) return;

  T low{};
  T high{};
  const auto absorb = [&](const node_group<T>& nodes) {
    low = nodes.low[0];
    high = nodes.high[0];
#pragma unroll
    for (int k = 1; k < 8; ++k) {
      low = fmin(low, nodes.low[k]);
      high = max_or_nan(high, nodes.high[k]);
    }
  };
  __shared__ node_group<T> built[64 + 8 + 1];
  node_group<T>* level = built;
  const std::size_t group = std::size_t{blockIdx.x} * pyramid_threads + threadIdx.x;
  if (group <= last_node(1)) absorb(tree.load(base, group));

  // Thread t holds node t of this block's share of each level in turn.
#pragma unroll
  for (int above = 1, count = pyramid_threads; above <= levels_per_launch; ++above, count /= 8) {
    const int t = static_cast<int>(threadIdx.x);
    const std::size_t index = std::size_t{blockIdx.x} * count + t;
    // The last block also writes the rest of the last group, since groups are loaded whole.
    const bool own = t < count || blockIdx.x == last_node(levels_per_launch);
    if (own && index <= (last_node(above) | 7)) {
      node_group<T>& siblings = tree.stored(base + above, index / 8);
      siblings.low[index % 8] = low;
      siblings.high[index % 8] = high;
    }
    if (above == levels_per_launch) break;
    if (t < count) {
      level[t / 8].low[t % 8] = low;
      level[t / 8].high[t % 8] = high;
    }
    __syncthreads();
    if (t < count / 8) absorb(level[t]);
    level += count / 8;
  }
}

/// Builds, in `memory`, the levels that walks of up to `reach` samples need.
template <class T, class View>
void build_pyramid(const char* operation, pyramid<T, View>& tree, std::size_t reach,
                   const scratch& memory, const executor& where) {
  tree.groups = memory.as<node_group<T>>();
  for (int base = 0; reach >> (3 * base) != 0; base += levels_per_launch) {
    const geometry grid{.blocks = (tree.capacity >> (3 * (base + levels_per_launch))) + 1,
                        .threads = pyramid_threads};
    launch<pyramid_kernel<T, View>>(operation, grid, where, tree, base);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
