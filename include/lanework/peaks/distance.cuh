// The distance filter. SciPy takes peaks from the highest down, and each that is still there
// removes those nearer than d. On a staircase every decision waits for the one before, but the same
// peaks can be found in logarithmically many steps.
//
// Call a peak clear on one side if no better peak is nearer than d there. The peaks that stay are:
//
//  1. Those that are clear on both sides.
//  2. After a peak that stays at p, the best in [p + d, p + 2d) if it is clear on the right, since
//     all its rivals are removed by p. Likewise to the left. These links form chains down each
//     slope.
//  3. The best of what is left between the ends of two chains.
#pragma once

#include <lanework/peaks/pyramid.cuh>

namespace lanework::detail {

/// The positions of the peaks that stay. A cell of `distance` positions holds at most one.
struct spaced_peaks {
  static constexpr std::int64_t empty = -1;

  divisor distance;
  std::int64_t* cells = nullptr;

  [[nodiscard]] LANEWORK_DEVICE std::int64_t* cell(std::int64_t position) const {
    return cells + distance.quotient(position);
  }
  [[nodiscard]] LANEWORK_DEVICE bool holds(std::int64_t position) const {
    return *cell(position) == position;
  }
  LANEWORK_DEVICE void add(std::int64_t position) const { *cell(position) = position; }
};

struct negated {
  LANEWORK_DEVICE double operator()(double x) const { return -x; }
};

/// Heights upside down, because a pyramid finds low points.
using depths_view = take_view<map_view<array_view<double>, negated>, std::int64_t>;

/// The peaks that compete, in order of position.
struct rivals {
  using number = std::uint32_t;
  static constexpr number none = UINT32_MAX;
  static constexpr int hops = 16;  ///< along a chain, per round

  pyramid<double, depths_view> depths;
  const std::int64_t* positions;
  std::uint8_t* clear;  ///< of `side` bits
  spaced_peaks kept;

  LANEWORK_DEVICE static constexpr int side(int step) { return step == leftwards ? 1 : 2; }
  [[nodiscard]] LANEWORK_DEVICE std::int64_t count() const { return depths.size; }
  [[nodiscard]] LANEWORK_DEVICE std::int64_t distance() const { return kept.distance.value(); }

  template <int Step>
  [[nodiscard]] LANEWORK_DEVICE bool is_clear(std::int64_t i) const {
    const double depth = depths[i];
    const auto better = [&](double low, double /*high*/) {
      return Step == leftwards ? low <= depth : low < depth;
    };
    const std::int64_t most = (distance() + 1) / 2;  // peaks are at least two apart
    const std::int64_t end =
        Step == leftwards ? greater<std::int64_t>(i - most, -1) : lesser(i + most, count());
    const std::int64_t rival = depths.find<Step>({0, i + Step}, end, better);
    return rival == end || Step * (positions[rival] - positions[i]) >= distance();
  }

  /// The first peak beyond peak i that is at or past `position`, or else -1 or `count()`.
  template <int Step>
  [[nodiscard]] LANEWORK_DEVICE std::int64_t reach(std::int64_t i, std::int64_t position) const {
    const auto short_of = [&](std::int64_t k) {
      return k >= 0 && k < count() && Step * (position - positions[k]) > 0;
    };
    std::int64_t stride = 1;
    for (; short_of(i + Step * stride); stride *= 2) i += Step * stride;
    while ((stride /= 2) > 0) i += short_of(i + Step * stride) ? Step * stride : 0;
    return i + Step;
  }

  /// The best peak from `near` up to `far` samples beyond peak i, without `far` itself.
  template <int Step>
  [[nodiscard]] LANEWORK_DEVICE number best(std::int64_t i, std::int64_t near,
                                            std::int64_t far) const {
    const std::int64_t inner = reach<Step>(i, positions[i] + Step * near);
    const std::int64_t outer = reach<Step>(inner - Step, positions[i] + Step * far);
    if (inner == outer) return none;
    const std::int64_t first = Step == rightwards ? inner : outer + 1;
    const std::int64_t end = Step == rightwards ? outer : inner + 1;
    const auto never = [](double /*low*/, double /*high*/) { return false; };
    return depths.locate<rightwards>(depths.lowest<rightwards>(first, depths[first], end, never),
                                     end);
  }

  /// The next peak down the slope from peak i, which stays if i does.
  template <int Step>
  [[nodiscard]] LANEWORK_DEVICE number successor(std::int64_t i) const {
    if ((clear[i] & side(Step)) == 0) return none;
    const number next = best<Step>(i, distance(), 2 * distance());
    return next != none && clear[next] == side(Step) ? next : none;
  }
};

struct find_clear_sides {
  LANEWORK_DEVICE void operator()(const rivals& peaks, std::int64_t i) const {
    peaks.clear[i] = (peaks.is_clear<leftwards>(i) ? rivals::side(leftwards) : 0) |
                     (peaks.is_clear<rightwards>(i) ? rivals::side(rightwards) : 0);
  }
};

/// A peak that is clear on both sides starts its two chains at once, so none needs two links.
struct link_chains {
  rivals::number* links;

  LANEWORK_DEVICE void operator()(const rivals& peaks, std::int64_t i) const {
    const rivals::number left = peaks.successor<leftwards>(i);
    const rivals::number right = peaks.successor<rightwards>(i);
    const bool summit = peaks.clear[i] == (rivals::side(leftwards) | rivals::side(rightwards));
    links[i] = summit ? rivals::none : lesser(left, right);
    if (!summit) return;
    peaks.kept.add(peaks.positions[i]);
    if (left != rivals::none) peaks.kept.add(peaks.positions[left]);
    if (right != rivals::none) peaks.kept.add(peaks.positions[right]);
  }
};

/// Keeps what a few links lead to from a kept peak, and makes links that many times as long. Seeing
/// a peak that was kept in this same round only gets ahead of the next.
struct follow_chains {
  const rivals::number* links;
  rivals::number* longer;

  LANEWORK_DEVICE void operator()(const rivals& peaks, std::int64_t i) const {
    rivals::number next = links[i];
    const bool stays = next != rivals::none && peaks.kept.holds(peaks.positions[i]);
    for (int hop = 1; hop < rivals::hops && next != rivals::none; ++hop) {
      if (stays) peaks.kept.add(peaks.positions[next]);
      next = links[next];
    }
    longer[i] = next;
  }
};

/// A peak between two chains is nearer than 2d to each, so their ends are at most four cells apart.
struct fill_valleys {
  static constexpr int cells_ahead = 4;

  LANEWORK_DEVICE void operator()(const rivals& peaks, std::int64_t i) const {
    const std::int64_t position = peaks.positions[i];
    if (!peaks.kept.holds(position)) return;
    std::int64_t next = spaced_peaks::empty;
    for (int k = 1; k <= cells_ahead && next == spaced_peaks::empty; ++k) {
      next = peaks.kept.cell(position)[k];
    }
    const std::int64_t d = peaks.distance();
    if (next - position < 2 * d) return;
    const rivals::number valley = peaks.best<rightwards>(i, d, next - position - d + 1);
    if (valley != rivals::none) peaks.kept.add(peaks.positions[valley]);
  }
};

inline constexpr int rivals_threads = 256;

inline namespace LANEWORK_BUILD {

template <class Step>
LANEWORK_KERNEL(rivals_threads)
void rivals_kernel(rivals peaks, Step step) {
  peaks.depths = peaks.depths.limited();
  const std::int64_t stride = std::int64_t{gridDim.x} * rivals_threads;
  std::int64_t i = std::int64_t{blockIdx.x} * rivals_threads + threadIdx.x;
  for (; i < peaks.count(); i += stride) step(peaks, i);
}

/// Fills `kept`, whose cells are empty, from the first `*count` peaks. No chain is longer than
/// `longest_chain`. It is a template so that only callers compile its kernels.
template <class Heights>
void space_out(const char* operation, const std::int64_t* positions, const Heights& heights,
               std::int64_t* count, std::size_t longest_chain, const spaced_peaks& kept,
               const executor& where) {
  const std::size_t capacity = heights.size;
  pyramid<value_t<Heights>, depths_view> depths(
      lanework::take(lanework::map(heights, negated{}), count), capacity);
  const scratch levels(operation, depths.bytes(), where);
  const scratch memory(operation, capacity * (2 * sizeof(rivals::number) + 1), where);
  build_pyramid(operation, depths, 2 * kept.distance.value(), levels, where);
  auto* links = memory.as<rivals::number>();
  auto* longer = links + capacity;
  const rivals peaks{depths, positions, reinterpret_cast<std::uint8_t*>(longer + capacity), kept};

  const std::size_t enough = std::size_t{32} * facts(operation).multiprocessors;
  const geometry grid{.blocks = lesser(ceil_div(capacity, rivals_threads), enough),
                      .threads = rivals_threads};
  const auto for_each_peak = [&]<class Step>(const Step& step) {
    launch<rivals_kernel<Step>>(operation, grid, where, peaks, step);
  };
  for_each_peak(find_clear_sides{});
  for_each_peak(link_chains{links});
  for (std::size_t followed = 1; followed < longest_chain; followed *= rivals::hops) {
    for_each_peak(follow_chains{links, longer});
    std::swap(links, longer);
  }
  for_each_peak(fill_valleys{});
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
