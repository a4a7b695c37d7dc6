// How a functor of a target and a source is called, and how its values are read.
#pragma once

#include <cstdint>
#include <lanework/core.cuh>

namespace lanework {

/// The pairs of targets [target_begin, target_end) and sources [source_begin, source_end).
struct pair_block {
  std::int64_t target_begin, target_end, source_begin, source_end;
};

namespace detail {

/// The part of a block that exists. A reversed range is empty.
LANEWORK_HOST_DEVICE pair_block clamped(const pair_block& block, std::size_t targets,
                                        std::size_t sources) {
  const auto clamp = [](std::int64_t x, std::int64_t low, std::size_t high) {
    return lesser(greater(x, low), static_cast<std::int64_t>(high));
  };
  const std::int64_t i = clamp(block.target_begin, 0, targets);
  const std::int64_t j = clamp(block.source_begin, 0, sources);
  return {i, clamp(block.target_end, i, targets), j, clamp(block.source_end, j, sources)};
}

template <class F, class Target, class... Source>
inline constexpr bool takes_members = false;
template <class F, class... Members, class... Source>
inline constexpr bool takes_members<F, cuda::std::tuple<Members...>, Source...> = requires(
    const F& f, const Members&... members, const Source&... source) { f(members..., source...); };

template <class F, class Target, class... Source>
concept takes_pair =
    takes_members<F, Target, Source...> ||
    requires(const F& f, const Target& target, const Source&... source) { f(target, source...); };

/// Stands for the value of a functor that cannot be called, so that no other error follows.
struct no_pair_value {
  template <class T>
  LANEWORK_HOST_DEVICE operator T() const {
    return blank<T>();
  }
};

template <class F, class Target, class... Source>
LANEWORK_DEVICE auto call_checked(const F& f, const Target& target, const Source&... source) {
  static_assert(takes_pair<F, Target, Source...>,
                "lanework: the functor must take a target and a source, in a const operator(); "
                "the members of a zip may be separate parameters");
  if constexpr (takes_pair<F, Target, Source...>) {
    return call(f, target, source...);
  } else {
    return no_pair_value{};
  }
}

/// f(target, source), with the tuples of a `zip` spread over f's parameters if f takes them so.
template <class F, class Target, class Source>
LANEWORK_DEVICE auto call_pair(const F& f, const Target& target, const Source& source) {
  if constexpr (is_tuple<Source> && !requires { f(target, source); }) {
    return cuda::std::apply([&](const auto&... each) { return call_checked(f, target, each...); },
                            source);
  } else {
    return call_checked(f, target, source);
  }
}

template <class F>
concept block_valued = requires {
  F::rows;
  F::columns;
};

/// The entries that one pair fills in a matrix.
template <class F>
inline constexpr int pair_rows = 1;
template <block_valued F>
inline constexpr int pair_rows<F> = F::rows;
template <class F>
inline constexpr int pair_columns = 1;
template <block_valued F>
inline constexpr int pair_columns<F> = F::columns;

template <class F, class Value>
LANEWORK_DEVICE auto pair_entry(const Value& value, [[maybe_unused]] int row,
                                [[maybe_unused]] int column) {
  if constexpr (block_valued<F> && !std::is_same_v<Value, no_pair_value>) {
    static_assert(cuda::std::tuple_size_v<Value> == F::rows * F::columns,
                  "lanework: a functor with rows and columns returns a cuda::std::array of "
                  "rows * columns entries");
    return value[row * F::columns + column];
  } else {
    return value;
  }
}

/// Calls put(row, column, entry) for each entry of a pair's value.
template <class F, class Value, class Put>
LANEWORK_DEVICE void for_each_pair_entry(const Value& value, const Put& put) {
#pragma unroll
  for (int row = 0; row < pair_rows<F>; ++row) {
#pragma unroll
    for (int column = 0; column < pair_columns<F>; ++column) {
      put(row, column, pair_entry<F>(value, row, column));
    }
  }
}

}  // namespace detail
}  // namespace lanework
