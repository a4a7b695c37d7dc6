// Whether two strided arrays share memory, judged by elements and not by address ranges.
#pragma once

#include <algorithm>
#include <cstdint>
#include <lanework/core/operand.cuh>
#include <numeric>
#include <span>

namespace lanework::detail {

/// Adds step * k to an address, for any k from 0 to most.
struct address_term {
  std::size_t step;
  std::size_t most;
};

/// Appends the terms that reach every byte of `array`.
inline void add_terms(const operand& array, std::vector<address_term>& terms) {
  const auto add = [&](std::size_t step, std::size_t count) {
    if (step == 0 || count <= 1) return;
    const auto same = std::ranges::find(terms, step, &address_term::step);
    if (same == terms.end()) {
      terms.push_back({.step = step, .most = count - 1});
    } else {
      same->most += count - 1;
    }
  };
  add(1, array.item_bytes);
  for (int axis = 0; axis < array.extents.rank; ++axis) {
    add(array.stride[axis] * array.item_bytes, array.extents.extent[axis]);
  }
}

/// From the first byte of a non-empty array to its last.
inline std::size_t last_byte(const operand& array) {
  std::size_t last_item = 0;
  for (int axis = 0; axis < array.extents.rank; ++axis) {
    last_item += array.stride[axis] * (array.extents.extent[axis] - 1);
  }
  return (last_item + 1) * array.item_bytes - 1;
}

/// Whether terms, sorted by falling step, can add up to `target`. This is a knapsack problem, but
/// the strides of real arrays nest, which leaves a few candidates per term. Says yes once `budget`
/// is spent.
inline bool can_reach(std::span<const address_term> terms, std::size_t target, int& budget) {
  if (terms.empty()) return target == 0;
  const auto [step, most] = terms.front();
  std::size_t rest = 0;
  std::size_t common = step;
  for (const address_term& term : terms.subspan(1)) {
    rest += term.step * term.most;
    if (term.step > 1) common = std::gcd(common, term.step);
  }
  const std::size_t slack = terms.back().step == 1 ? terms.back().most : 0;
  if (target % common > slack) return false;
  const std::size_t least = target > rest ? (target - rest + step - 1) / step : 0;
  for (std::size_t k = least; k <= std::min(most, target / step); ++k) {
    --budget;
    if (budget < 0 || can_reach(terms.subspan(1), target - k * step, budget)) return true;
  }
  return false;
}

inline bool overlap(const operand& a, const operand& b) {
  if (!a.touches_memory() || !b.touches_memory()) return false;
  const auto a_first = reinterpret_cast<std::uintptr_t>(a.data);
  const auto b_first = reinterpret_cast<std::uintptr_t>(b.data);
  const std::uintptr_t b_last = b_first + last_byte(b);
  if (a_first + last_byte(a) < b_first || b_last < a_first) return false;

  // They meet if a walk up from a's first byte and a walk down from b's last cover the distance.
  std::vector<address_term> terms;
  add_terms(a, terms);
  add_terms(b, terms);
  std::ranges::sort(terms, std::ranges::greater{}, &address_term::step);
  int budget = 1 << 20;
  return can_reach(terms, b_last - a_first, budget);
}

/// Whether the strides fail to nest, so that two positions may be one address.
inline bool overlaps_itself(const operand& array) {
  if (!array.touches_memory()) return false;
  for (int axis = 0; axis < array.extents.rank; ++axis) {
    if (array.extents.extent[axis] == 1) continue;
    std::size_t inner_reach = 0;
    for (int other = 0; other < array.extents.rank; ++other) {
      if (other != axis && array.stride[other] <= array.stride[axis]) {
        inner_reach += array.stride[other] * (array.extents.extent[other] - 1);
      }
    }
    if (inner_reach >= array.stride[axis]) return true;
  }
  return false;
}

/// Whether every position is the same memory in both, which makes an in-place update safe.
inline bool coincide(const operand& a, const operand& b) {
  return a.in_step && b.in_step && a.data == b.data && a.item_bytes == b.item_bytes &&
         a.extents == b.extents && a.stride == b.stride;
}

}  // namespace lanework::detail
