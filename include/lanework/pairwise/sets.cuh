// The targets and the sources of an all-pairs call.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/core.cuh>

namespace lanework::detail::pairs {

/// A checked and arranged input.
template <class View>
struct set {
  View view;
  std::size_t size;

  /// The size, shortened by any `take`.
  [[nodiscard]] LANEWORK_DEVICE std::size_t count() const { return view.limit(size); }
  [[nodiscard]] LANEWORK_DEVICE auto operator[](std::size_t i) const { return view.get(i); }

  /// Returns a function that reads item `first` + k. In an array, that takes one instruction for
  /// the address, where the compiler would take four.
  [[nodiscard]] LANEWORK_DEVICE auto from(std::size_t first) const {
    if constexpr (is_plain_array<View>) {
      const auto* const items = held(view.address(first));
      __builtin_assume(__isGlobal(items));
      return [items](unsigned k) { return items[k]; };
    } else {
      return [this, first](unsigned k) { return view.get(first + k); };
    }
  }
};

/// Adds the input's arrays to `inputs`.
template <class View>
auto make_set(const char* operation, const char* role, const View& view, operands& inputs) {
  static_assert(View::rank == 1,
                "lanework: targets and sources have one axis: make each point one item, such as a "
                "float3, or zip the arrays of its coordinates");
  const operands arrays = describe(role, view);
  const shape extents = common_shape(operation, arrays);
  inputs = inputs + arrays;
  return set<decltype(arrange(view, extents))>{arrange(view, extents), extents.size()};
}

/// The host's guess at the size of an item, which a `map` hides.
template <class View>
inline constexpr std::size_t item_bytes = View::bytes > 0 ? View::bytes : sizeof(std::int64_t);

/// An item in shared memory, padded so that it is read in the widest words.
template <class T>
using staged = words<T, word_t<(sizeof(T) > 8   ? 16
                                : sizeof(T) > 4 ? 8
                                                : 4)>>;

/// The least power of two that covers `count`, or else the greatest that divides `threads`.
constexpr int covering_width(std::size_t count, int threads) {
  int width = 1;
  while (static_cast<std::size_t>(width) < count && threads % (2 * width) == 0) width *= 2;
  return width;
}

}  // namespace lanework::detail::pairs
