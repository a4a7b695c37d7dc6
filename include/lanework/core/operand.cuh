// Arguments without their types, so that one copy of the checks serves every operation.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <lanework/core/error.cuh>
#include <vector>

namespace lanework::detail {

inline constexpr int max_rank = 8;

/// The most items, and the most bytes, that one argument may span.
inline constexpr std::size_t max_size = std::size_t{1} << 56;

using per_axis = std::array<std::size_t, max_rank>;

struct shape {
  int rank = 0;
  per_axis extent{};

  /// The number of items, or more than `max_size` if that overflows.
  [[nodiscard]] std::size_t size() const {
    std::size_t product = 1;
    for (int axis = 0; axis < rank; ++axis) {
      if (__builtin_mul_overflow(product, extent[axis], &product)) product = max_size + 1;
    }
    return product;
  }

  [[nodiscard]] std::string name() const {
    if (rank <= 1) return text(size(), size() == 1 ? " item" : " items");
    std::string result = text("shape ", extent[0]);
    for (int axis = 1; axis < rank; ++axis) result += text(" x ", extent[axis]);
    return result;
  }

  friend bool operator==(const shape&, const shape&) = default;
};

inline per_axis row_major_strides(const shape& extents) {
  per_axis stride{};
  std::size_t size = 1;
  for (int axis = extents.rank - 1; axis >= 0; --axis) {
    stride[axis] = size;
    size *= extents.extent[axis];
  }
  return stride;
}

/// One array that an argument reads or writes. A `zip` has several.
struct operand {
  const void* data = nullptr;
  std::size_t item_bytes = 0;  ///< 0 for items that are generated or discarded
  shape extents{};
  per_axis stride{};      ///< in items
  bool in_step = true;    ///< accessed only at the position being worked on, unlike a lookup table
  bool single = false;    ///< must hold exactly one item
  const char* role = "";  ///< such as "input"
  int number = -1;        ///< among several of that role

  [[nodiscard]] bool touches_memory() const { return item_bytes > 0 && extents.size() > 0; }
  [[nodiscard]] std::string name() const { return number < 0 ? role : text(role, " ", number); }
};

using operands = std::vector<operand>;

/// A contiguous array that is not accessed in step.
template <class T>
operand table(const T* data, std::size_t size, const char* role) {
  return {.data = data,
          .item_bytes = sizeof(T),
          .extents = {.rank = 1, .extent = {size}},
          .stride = {1},
          .in_step = false,
          .role = role};
}

inline operands operator+(operands a, const operands& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

/// Lists the arrays of a view, and names those in step after `role`.
template <class View>
operands describe(const char* role, const View& view) {
  operands list;
  view.describe(list);
  const bool several = std::ranges::count_if(list, &operand::in_step) > 1;
  int number = 0;
  for (operand& each : list) {
    if (!each.in_step) continue;
    each.role = role;
    if (several) each.number = number++;
  }
  return list;
}

}  // namespace lanework::detail
