// How work is cut into blocks.
#pragma once

#include <cstddef>
#include <lanework/core/config.cuh>

namespace lanework {

/// Overrides an operation's tuned tile: `sum<tiling{.threads = 512, .items = 8}>(...)`. A field
/// left at 0 keeps its default.
struct tiling {
  int threads = 0;  ///< per block: a multiple of 32, up to 1024
  int items = 0;    ///< per thread at a time, up to 1024

  friend constexpr bool operator==(tiling, tiling) = default;
};

namespace detail {

inline constexpr int warp_size = 32;

/// One launch. Each family computes it by a pure function of size, tiling and device.
struct geometry {
  std::size_t blocks = 1;
  int threads = warp_size;
  std::size_t shared_bytes = 0;  ///< dynamic
  /// May start while the kernel ahead runs: it calls `wait_for_previous_kernel` before it touches
  /// global memory.
  bool early = false;
  int cluster = 1;  ///< consecutive blocks that run together, from sm_90; it divides `blocks`
};

template <tiling Asked>
constexpr tiling or_default(tiling tuned) {
  constexpr bool threads_fit =
      Asked.threads >= 0 && Asked.threads <= 1024 && Asked.threads % warp_size == 0;
  static_assert(threads_fit, "lanework: tiling.threads must be a multiple of 32, up to 1024");
  static_assert(Asked.items >= 0 && Asked.items <= 1024,
                "lanework: tiling.items must be from 1 to 1024");
  return {.threads = Asked.threads > 0 && threads_fit ? Asked.threads : tuned.threads,
          .items = Asked.items > 0 ? Asked.items : tuned.items};
}

// By value and usable in kernels, unlike their namesakes in std.
template <class T>
LANEWORK_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
LANEWORK_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

LANEWORK_HOST_DEVICE constexpr std::size_t ceil_div(std::size_t n, std::size_t d) {
  return (n + d - 1) / d;
}
LANEWORK_HOST_DEVICE constexpr std::size_t round_up(std::size_t n, std::size_t d) {
  return ceil_div(n, d) * d;
}

/// How many of `count` items from position `first` lie below `size`.
LANEWORK_HOST_DEVICE constexpr int count_within(std::size_t size, std::size_t first, int count) {
  return first < size ? static_cast<int>(lesser<std::size_t>(size - first, count)) : 0;
}

}  // namespace detail
}  // namespace lanework
