// What a scan computes: its operator, seed and segments, applied to one thread's consecutive items.
#pragma once

#include <climits>
#include <lanework/core.cuh>

namespace lanework::detail {

enum class scan_kind : std::uint8_t { inclusive, exclusive };

/// Where a scan starts afresh. `at(position)` gives a cursor whose `next()` says whether that item,
/// and then each following one, is the head of a segment.
struct one_segment {
  struct cursor {
    LANEWORK_DEVICE static bool next() { return false; }
  };
  LANEWORK_DEVICE static cursor at(std::size_t /*position*/) { return {}; }
};

struct equal_segments {
  divisor length;

  struct cursor {
    unsigned length, to_head;  // capped far above what one thread walks

    LANEWORK_DEVICE bool next() {
      const bool head = to_head == 0;
      to_head = (head ? length : to_head) - 1;
      return head;
    }
  };
  [[nodiscard]] LANEWORK_DEVICE cursor at(std::size_t position) const {
    const auto capped = [](std::size_t x) {
      return static_cast<unsigned>(lesser<std::size_t>(x, UINT_MAX));
    };
    const std::size_t past_head = length.remainder(position);
    return {capped(length.value()), past_head == 0 ? 0 : capped(length.value() - past_head)};
  }
};

/// The combined items of a run, from its last head if it has one.
template <class T, bool Segmented>
struct run_total {
  T value;
  bool has_head;
};
template <class T>
struct run_total<T, false> {
  T value;
  static constexpr bool has_head = false;

  LANEWORK_DEVICE run_total(const T& total, bool /*has_head*/) : value(total) {}
};

template <class Op>
struct join_runs {
  const Op& op;

  template <class Run>
  LANEWORK_DEVICE Run operator()(const Run& a, const Run& b) const {
    return {b.has_head ? b.value : combine(op, a.value, b.value), a.has_head || b.has_head};
  }
};

/// What a scan computes, in T, on items staged as Staged.
template <class T, class Staged, scan_kind Kind, class Op, class Heads, class Init, class Result>
struct scan_job {
  using value_type = T;
  using staged = Staged;
  static constexpr bool segmented = !std::is_same_v<Heads, one_segment>;
  using total_type = run_total<T, segmented>;

  Op op;
  Heads heads;
  scalar<Init> init;
  scalar<Result> start;
  device_item<Result> total;

  [[nodiscard]] LANEWORK_DEVICE bool has_seed() const { return start || init; }
  [[nodiscard]] LANEWORK_DEVICE T seed() const {
    return start ? convert<T>(start.get()) : convert<T>(init.get());
  }

  LANEWORK_DEVICE void report(const T& sum) const {
    if (total) *total.get() = convert<Result>(sum);
  }

  /// Combines this thread's items of the tile.
  LANEWORK_DEVICE total_type reduce(auto& tile, const T& seed) const {
    auto cursor = heads.at(tile.position);
    T sum = seed;
    bool any = false;
    bool has_head = false;
    tile.template for_each<false>([&](const Staged& item) {
      const bool head = cursor.next();
      sum = any && !head ? combine(op, sum, convert<T>(item)) : convert<T>(item);
      any = true;
      has_head |= head;
    });
    if (has_seed() && any && (has_head || tile.position == 0)) sum = combine(op, seed, sum);
    return {sum, has_head};
  }

  /// Scans them in place, after `before` if `any_before`, and returns the last running total.
  LANEWORK_DEVICE T scan(auto& tile, const T& seed, T before, bool any_before) const {
    auto cursor = heads.at(tile.position);
    T running = before;
    T local = before;
    bool any_local = false;
    tile.template for_each<true>([&](Staged& item) {
      if (cursor.next()) {
        running = before = seed;
        any_before = has_seed();
        any_local = false;
      }
      const T x = convert<T>(item);
      if constexpr (Kind == scan_kind::exclusive) item = convert<Staged>(running);
      if constexpr (inexact_number<T>) {
        // Small items added one by one to a large prefix would each be rounded, perhaps away.
        local = any_local ? combine(op, local, x) : x;
        any_local = true;
        running = any_before ? combine(op, before, local) : local;
      } else {
        running = any_before ? combine(op, running, x) : x;
        any_before = true;
      }
      if constexpr (Kind == scan_kind::inclusive) item = convert<Staged>(running);
    });
    return running;
  }
};

}  // namespace lanework::detail
