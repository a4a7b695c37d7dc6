// Overlapping a kernel's launch with the end of the one before it.
#pragma once

#include <cstddef>
#include <lanework/arch/dependent_launch.cuh>

namespace lanework::detail {

/// Starting early saves a few tenths of a microsecond. But early blocks crowd onto whichever
/// multiprocessors are free first, which costs a longer kernel more than that.
constexpr bool starts_early(std::size_t items) { return items <= std::size_t{1} << 21; }

/// Comes before any access to global memory in a kernel that may start early.
LANEWORK_DEVICE void take_turn() {
  wait_for_previous_kernel();
  admit_next_kernel();
}

}  // namespace lanework::detail
