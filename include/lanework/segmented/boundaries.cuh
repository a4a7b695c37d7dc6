// Offsets as one rising list of boundaries, and searches in it.
#pragma once

#include <lanework/block/warp.cuh>
#include <lanework/select/checks.cuh>

namespace lanework::detail {

template <class View>
inline constexpr bool is_zip = false;
template <class... Views>
inline constexpr bool is_zip<zip_view<Views...>> = true;
template <class Base, class Count>
inline constexpr bool is_zip<take_view<Base, Count>> = is_zip<Base>;

/// How many lanes in a row, from lane 0, have voted yes.
LANEWORK_DEVICE int leading_lanes(unsigned votes) {
  return __clz(static_cast<int>(__brev(~votes)));
}

/// Plain offsets are their own boundaries. zip(begins, ends) has two per segment, and every second
/// stretch between them is a gap.
template <class View>
struct boundaries {
  static constexpr int per_segment = is_zip<View> ? 2 : 1;

  View view;
  std::size_t count;
  std::size_t items;  ///< of the input

  [[nodiscard]] std::size_t segments() const { return is_zip<View> ? count / 2 : count - 1; }

  /// Applies any `take`, of the offsets or of the input.
  LANEWORK_DEVICE void limit(std::size_t input_items) {
    count = view.limit(count / per_segment) * per_segment;
    items = input_items;
  }

  /// Boundary k, clamped to the input.
  LANEWORK_DEVICE std::size_t operator[](std::size_t k) const {
    if constexpr (is_zip<View>) {
      const auto [begin, end] = view.get(k / 2);
      return k % 2 == 0 ? clamped(begin) : clamped(end);
    } else {
      return clamped(view.get(k));
    }
  }

  LANEWORK_DEVICE void prefetch(std::size_t k) const { view.prefetch(k / per_segment); }

  /// Whether the items before boundary k, which is not the first, are a segment, and if so which.
  LANEWORK_DEVICE static bool closes_segment(std::size_t k) { return !is_zip<View> || k % 2 == 1; }
  LANEWORK_DEVICE static std::size_t segment_before(std::size_t k) { return (k - 1) / per_segment; }

  struct bracket {
    std::size_t first, last;
  };

  /// The k for which boundary k + Weight * k lies in [low, high). Each half of the warp searches
  /// for one end, 16 ways at a time. The ends rise with `low` and `high` even if the offsets do
  /// not.
  template <int Weight>
  [[nodiscard]] LANEWORK_DEVICE bracket within(std::size_t low, std::size_t high) const {
    const unsigned lane = lane_index() % 16;
    const int half = lane_index() & 16;
    const std::size_t target = half == 0 ? low : high;
    std::size_t first = 0;
    for (int shift = (63 - __clzll(static_cast<long long>(count | 1))) & ~3; shift >= 0;
         shift -= 4) {
      const std::size_t k = first + (std::size_t{lane + 1} << shift) - 1;
      const bool below = lane < 15 && k < count && (*this)[k] + Weight * k < target;
      const auto passed = leading_lanes(__ballot_sync(all_lanes, below) >> half);
      first += static_cast<std::size_t>(passed) << shift;
    }
    return {shuffle(first, 0), shuffle(first, 16)};
  }

 private:
  template <class Offset>
  [[nodiscard]] LANEWORK_DEVICE std::size_t clamped(Offset offset) const {
    static_assert(std::is_integral_v<Offset>, "lanework: offsets must be integers");
    using word = std::conditional_t<sizeof(Offset) <= 4, std::uint32_t, std::size_t>;
    return lesser<word>(greater<Offset>(offset, 0), lesser<std::size_t>(items, ~word{0}));
  }
};

template <class View>
boundaries<View> as_boundaries(const char* operation, const sequence<View>& offsets,
                               std::size_t items) {
  static_assert(View::rank == 1, "lanework: offsets have one dimension");
  if (!is_zip<View> && offsets.size == 0) {
    reject(operation, "offsets has 0 items, but n segments have n + 1 offsets");
  }
  return {offsets.view, offsets.size * boundaries<View>::per_segment, items};
}

}  // namespace lanework::detail
