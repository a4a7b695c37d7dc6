// What is kept of a target's pairs. These are reducers as in reduce/reducers.cuh, but for their
// last step: conclude(state, sources, value) is given the count of sources, and may look at
// value(j) again.
#pragma once

#include <lanework/pairwise/vectors.cuh>
#include <lanework/reduce/types.cuh>

namespace lanework::detail::pairs {

/// The most sources that are absorbed at once.
inline constexpr int largest_group = 8;

/// Sums items of any shape into a Result.
template <class Result>
struct summer : reducer_base {
  using state = typename wide<Result>::type;

  [[nodiscard]] LANEWORK_DEVICE state identity() const { return blank<state>(); }
  template <class Value, int N>
  LANEWORK_DEVICE state absorb(const state& s, const pack<Value, N>& values,
                               const auto& /*position*/) const {
    return pairs::plus(s, fold_tree<N>(*this, [&](int k) { return recast<state>(values[k]); }));
  }
  LANEWORK_DEVICE state operator()(const state& a, const state& b) const {
    return pairs::plus(a, b);
  }
  [[nodiscard]] LANEWORK_DEVICE Result conclude(const state& s, std::size_t /*sources*/,
                                                const auto& /*value*/) const {
    return recast<Result>(s);
  }
};

/// Finds the best source. Among a warp's many targets some record is nearly always being broken, so
/// it notes only where the best group begins, with no branch, and looks inside that group at the
/// end.
template <class T, bool Largest>
struct searcher : arg_reducer<T, Largest, true> {
  using exact = arg_reducer<T, Largest, true>;
  using state = typename exact::state;

  template <class Value, int N>
  LANEWORK_DEVICE state absorb(const state& s, const pack<Value, N>& values,
                               const auto& position) const {
    const T best = fold_pack<T>(typename exact::plain{}, values);
    const bool wins = exact::beats(best, s.value);
    return {wins ? position(0) : s.position, wins ? best : s.value};
  }

  [[nodiscard]] LANEWORK_DEVICE auto conclude(const state& s, std::size_t sources,
                                              const auto& value) const {
    const std::size_t first = s.position == exact::nowhere ? 0 : s.position;  // if all are worst
    state best = exact::identity();
#pragma unroll 1
    for (std::size_t j = first; j < lesser(first + largest_group, sources); ++j) {
      best = (*this)(best, state{j, convert<T>(value(j))});
    }
    return exact::finish(best, sources);
  }
};

}  // namespace lanework::detail::pairs
