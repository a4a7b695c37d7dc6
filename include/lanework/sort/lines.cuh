// What sorting and top-k make of their arguments: lines along an axis, and items with indices.
#pragma once

#include <algorithm>
#include <lanework/core.cuh>
#include <lanework/reduce/types.cuh>
#include <limits>
#include <optional>

namespace lanework::detail {

/// Keys compare in their own type, or in the output's if they come from a `map`.
template <class In, class Out>
using sort_key_t = std::conditional_t<std::is_void_v<value_t<In>>,
                                      typename members<value_t<Out>>::first, value_t<In>>;

/// An array seen as `count` lines of `length` items: those along an axis, or all as one.
struct axis_lines {
  std::optional<int> axis;
  std::size_t count = 1;
  std::size_t length = 0;

  axis_lines(const char* operation, const shape& extents, std::optional<int> asked)
      : length(extents.size()) {
    if (!asked) return;
    const int along = checked_axis(operation, *asked, extents.rank);
    if (extents.rank == 1) return;
    axis = along;
    length = extents.extent[along];
    count = resized(extents, 1).size();
  }

  /// The shape with lines of another length.
  [[nodiscard]] shape resized(shape extents, std::size_t new_length) const {
    if (!axis) return {.rank = 1, .extent = {new_length}};
    extents.extent[*axis] = new_length;
    return extents;
  }

  /// Numbers the items of a view line by line.
  template <class View>
  [[nodiscard]] auto arrange(const View& view, const shape& extents) const {
    walk path{.extents = extents};
    if (axis) {
      int* const moved = path.order.data() + *axis;
      std::rotate(moved, moved + 1, path.order.data() + extents.rank);
    }
    return view.template arranged<View::rank>(path);
  }
};

}  // namespace lanework::detail
