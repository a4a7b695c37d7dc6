// The binner for given edges.
#pragma once

#include <bit>
#include <cuda/std/utility>
#include <lanework/histogram/bins.cuh>

namespace lanework::detail {

/// a <= b: exactly for two integers, and otherwise in the type that NumPy promotes them to.
template <class A, class B>
LANEWORK_HOST_DEVICE bool at_most(A a, B b) {
  if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
    return cuda::std::cmp_less_equal(+a, +b);
  } else {
    constexpr bool floats =
        (sizeof(A) < 4 || std::is_same_v<A, float>) && (sizeof(B) < 4 || std::is_same_v<B, float>);
    using real = std::conditional_t<floats, float, double>;
    return convert<real>(a) <= convert<real>(b);
  }
}

/// Equal cells along a line. A greater number never has a lesser cell, whatever its type and
/// however it rounds, so a sample need be compared only with the edges in its own cell.
struct cell_ruler {
  static constexpr unsigned cells = 2048;

  float origin = 0;
  float per_length = 0;

  template <class T>
  LANEWORK_DEVICE static float rounded(T x) {
    return static_cast<float>(convert<std::conditional_t<sizeof(T) == 8, double, float>>(x));
  }
  template <class T>
  LANEWORK_DEVICE unsigned operator()(T x) const {
    constexpr float whole = 0x1p23F;  // adding it leaves a rounded integer in the low bits
    // A plain subtraction could fuse with a map's product, and skip its rounding.
    const float share = __saturatef(__fsub_rn(rounded(x), origin) * per_length);
    return __float_as_uint(fmaf(share, cells - 1, whole)) - __float_as_uint(whole);
  }
};

/// Bins between `count + 1` edges in device memory, found by bisection. It runs as if there were a
/// power of two of bins, with the last edge repeated. Where edges seldom share a cell, a table of
/// the cells leaves one comparison to make.
template <class Edge>
class edge_bins {
  static constexpr int most_tree_levels = 10;

  /// As in the table.
  struct alignas(4) cell {
    std::uint16_t bin;  ///< at its end
    std::int16_t node;  ///< of the edge in it; 0 for none, and negative for several
  };

 public:
  static constexpr std::size_t staged_bytes =
      (sizeof(Edge) << most_tree_levels) + cell_ruler::cells * sizeof(cell);

  unsigned count = 0;

  edge_bins() = default;
  edge_bins(const Edge* edges, unsigned bins)
      : count(bins), edges_(edges), levels_(static_cast<int>(std::bit_width(bins - 1))) {}

  void describe(operands& list) const {
    list.push_back(table(edges_, std::size_t{count} + 1, "edges"));
  }

  /// Copies the edges of the first steps to shared memory, level by level. In sorted order those of
  /// one step are a power of two apart, and would share a bank. A barrier must follow.
  LANEWORK_DEVICE void stage(std::size_t samples) {
    __shared__ shared_items<Edge, 1 << most_tree_levels> tree;
    __shared__ cell cells[cell_ruler::cells];
    tree_ = &tree[0];
    cells_ = cells;
    tree_levels_ = lesser(levels_, most_tree_levels);
    for (unsigned node = threadIdx.x; node < 1U << tree_levels_; node += blockDim.x) {
      const int level = 31 - __clz(static_cast<int>(node | 1));
      tree[node] = edge(node == 0 ? 0 : (2 * (node - (1U << level)) + 1) << (levels_ - 1 - level));
    }
    if (levels_ > 2 && levels_ == tree_levels_ && samples >= 16 * cell_ruler::cells)
      tabulate(cells);
  }

  /// All samples go in step, so that their loads overlap.
  template <class Sample, int N>
  LANEWORK_HOST_DEVICE pack<unsigned, N> operator()(const pack<Sample, N>& samples) const {
    static_assert(real_number<Sample>, "lanework: a histogram's samples must be real numbers");
    pack<unsigned, N> bins;
    if (!look_up(samples, bins)) bisect(samples, bins);
    const Edge lower = edge(0);
    const Edge upper = edge(count);
    LANEWORK_UNROLL
    for (int k = 0; k < N; ++k) {
      const bool inside = at_most(lower, samples[k]) && at_most(samples[k], upper);
      bins[k] = inside ? lesser(bins[k], count - 1) : dropped;
    }
    return bins;
  }

 private:
  [[nodiscard]] LANEWORK_HOST_DEVICE Edge edge(unsigned k) const {
    return edges_[lesser(k, count)];
  }

  /// The ruler spans the inner edges, as the outer ones may be infinite.
  LANEWORK_DEVICE void tabulate(cell* cells) {
    ruler_.origin = cell_ruler::rounded(edge(1));
    ruler_.per_length = __fdividef(1, cell_ruler::rounded(edge(count - 1)) - ruler_.origin);
    const unsigned probe = 1 + threadIdx.x * (count - 2) / blockDim.x;
    const unsigned crowded = __syncthreads_count(ruler_(edge(probe)) == ruler_(edge(probe + 1)));
    has_table_ = 8 * crowded < blockDim.x;
    if (!has_table_) return;

    const unsigned leaves = 1U << levels_;
    const auto edges_before = [&](unsigned c) {
      unsigned node = 1;
      while (node < leaves) node = 2 * node + (ruler_(tree_[node]) < c ? 1 : 0);
      return lesser(node - leaves, count - 1);
    };
    for (unsigned c = threadIdx.x; c < cell_ruler::cells; c += blockDim.x) {
      const unsigned bin = edges_before(c + 1);
      const unsigned within = bin - edges_before(c);
      const unsigned node = (leaves + bin) >> __ffs(static_cast<int>(leaves + bin));
      cells[c] = {static_cast<std::uint16_t>(bin), static_cast<std::int16_t>(within == 0   ? 0
                                                                             : within == 1 ? node
                                                                                           : ~0U)};
    }
  }

  /// False if there is no table, or some sample's cell has several edges.
  template <class Sample, int N>
  LANEWORK_HOST_DEVICE bool look_up([[maybe_unused]] const pack<Sample, N>& samples,
                                    [[maybe_unused]] pack<unsigned, N>& bins) const {
#ifdef __CUDA_ARCH__
    if (!has_table_) return false;
    const auto found =
        make_pack<N>([&](int k) { return load_pack<1>(cells_ + ruler_(samples[k]))[0]; });
    int nodes = 0;
#pragma unroll
    for (const cell& each : found.item) nodes |= each.node;
    if (nodes < 0) return false;
    bins = make_pack<N>([&](int k) -> unsigned {
      return found[k].bin - (at_most(tree_[found[k].node], samples[k]) ? 0 : 1);
    });
#endif
    return has_table_;
  }

  template <class Sample, int N>
  LANEWORK_HOST_DEVICE void bisect(const pack<Sample, N>& samples, pack<unsigned, N>& bins) const {
    const auto update = [&](const auto& f) {
      LANEWORK_UNROLL
      for (int k = 0; k < N; ++k) bins[k] = f(bins[k], samples[k]);
    };

    for (unsigned& node : bins.item) node = 1;
    for (int level = 0; level < tree_levels_; ++level) {
      update([&](unsigned node, Sample x) { return 2 * node + (at_most(tree_[node], x) ? 1 : 0); });
    }
    const int levels_left = levels_ - tree_levels_;
    update([&](unsigned node, Sample) { return (node - (1U << tree_levels_)) << levels_left; });
    for (unsigned half = (1U << levels_left) / 2; half > 0; half /= 2) {
      update(
          [&](unsigned bin, Sample x) { return at_most(edge(bin + half), x) ? bin + half : bin; });
    }
  }

  const Edge* edges_ = nullptr;
  const Edge* tree_ = nullptr;  // node n has the children 2n and 2n + 1; node 0 is the first edge
  const cell* cells_ = nullptr;
  cell_ruler ruler_;
  int levels_ = 0;
  int tree_levels_ = 0;
  bool has_table_ = false;
};

}  // namespace lanework::detail
