// Binary search.
#pragma once

#include <cstddef>
#include <lanework/core/config.cuh>

namespace lanework::detail {

/// How many of the positions below `size` are `before`, given that those come first. Whatever
/// `before` answers, the result is from 0 to `size`.
template <class Before>
LANEWORK_DEVICE std::size_t count_before(std::size_t size, const Before& before) {
  std::size_t low = 0;
  while (low < size) {
    const std::size_t middle = (low + size) / 2;
    if (before(middle)) {
      low = middle + 1;
    } else {
      size = middle;
    }
  }
  return low;
}

}  // namespace lanework::detail
