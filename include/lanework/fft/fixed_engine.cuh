// Transforms on chip of a length that is known when compiling.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/fft/pass.cuh>

namespace lanework::detail::fourier {

/// The first Count items of a line, in the slots of one of `stockham`'s stages.
template <class Stage, int Threads, unsigned Count>
struct fixed_slots {
  [[nodiscard]] LANEWORK_DEVICE static unsigned offset(int slot) {
    return slot % Stage::rounds * Threads + slot / Stage::rounds * Stage::butterflies;
  }
  [[nodiscard]] LANEWORK_DEVICE static bool holds(unsigned thread, int slot) {
    if (slot >= Stage::slots || offset(slot) >= Count) return false;
    return Stage::holds(thread, slot) &&
           (offset(slot) + Threads <= Count || thread + offset(slot) < Count);
  }
  [[nodiscard]] LANEWORK_DEVICE static bool is_below(unsigned count, unsigned first, int width,
                                                     int slot) {
    return slot < Stage::slots && offset(slot) < Count &&
           static_cast<int>(width * offset(slot)) < static_cast<int>(count - first);
  }
};

template <class T, int N, int Radix, unsigned Tasks, unsigned InCount, unsigned OutCount>
struct fixed_engine {
  using real = T;
  using stages = stockham<T, N, Radix != 0 ? Radix : default_radix(N, sizeof(T))>;
  static constexpr bool fixed = true;
  static constexpr bool may_stage = stages::threads < staged_below && N > longest_unstaged;
  static constexpr bool may_repeat = false;
  static constexpr bool always_chirps = false;
  static constexpr unsigned possible = Tasks;
  static constexpr int slots = stages::items;
  static constexpr int most_threads =
      greater(stages::threads, most_threads_for(slots * sizeof(complex<T>)));
  static_assert(most_threads <= 1024, "lanework: this length and radix need over 1024 threads");

  fixed_engine() = default;
  fixed_engine(const pass& /*job*/, std::size_t /*spare_threads*/) {}

  [[nodiscard]] static constexpr line_needs needs() {
    return {.threads = stages::threads,
            .line_items = greater(stages::shared_items, N + 1),
            .most_threads = most_threads};
  }

  [[nodiscard]] LANEWORK_DEVICE static bool does(unsigned task) { return (Tasks & task) != 0; }
  [[nodiscard]] LANEWORK_DEVICE static auto in() {
    return fixed_slots<typename stages::samples, stages::threads, InCount>{};
  }
  [[nodiscard]] LANEWORK_DEVICE static auto bins() {
    return fixed_slots<typename stages::bins, stages::threads, N>{};
  }
  [[nodiscard]] LANEWORK_DEVICE static auto out() {
    using last = typename stages::template stage<0, (Tasks & filters) == 0>;
    return fixed_slots<last, stages::threads, OutCount>{};
  }
  [[nodiscard]] LANEWORK_DEVICE static unsigned table_items() { return 0; }
  LANEWORK_DEVICE static void prepare() {}

  LANEWORK_DEVICE static void run(complex<T> (&x)[slots], seat<T> first, const auto& later_seat,
                                  const auto& filter) {
    seat<T> then = later_seat();
    stages::template run<false>(x, first, then);
    if constexpr ((Tasks & filters) != 0) {
      filter();
      // Otherwise the compiler keeps the twiddles of the way there, and spills.
      then.thread = static_cast<unsigned>(pinned<std::int64_t>(then.thread));
      stages::template run<true>(x, then, then);
    }
  }
};

}  // namespace lanework::detail::fourier
