// The one way into CUB's radix sort. It sees only codes and 32-bit payloads, so that all key and
// value types share four instantiations of it.
#pragma once

#include <cub/device/device_radix_sort.cuh>
#include <lanework/core.cuh>
#include <lanework/elementwise/kernel.cuh>

namespace lanework::detail {

/// Positions travel as payloads.
inline constexpr std::size_t max_sorted_pairs = std::size_t{1} << 32;

/// Stands for the values of a sort that has none, and for their output.
struct no_values : shapeless_view<no_values> {
  void describe(operands& /*list*/) const {}
};

/// Stands for the values of an argsort.
struct own_positions : shapeless_view<own_positions> {
  void describe(operands& /*list*/) const {}
};

/// A number's bits as a payload.
template <class T>
struct to_payload {
  LANEWORK_DEVICE unsigned operator()(const auto& value) const {
    return words<T>::of(convert<T>(value)).word[0];
  }
};

template <class T>
struct from_payload {
  LANEWORK_DEVICE T operator()(unsigned bits) const { return words<T>{{bits}}.value(); }
};

template <class View>
struct item_at {
  View items;

  LANEWORK_DEVICE auto operator()(unsigned position) const { return items.get(position); }
};

inline namespace LANEWORK_BUILD {

/// Scratch arrays of codes and, optionally, payloads, which can be sorted.
template <class Code, bool HasPayloads>
class radix_sorter {
 public:
  radix_sorter(const char* operation, std::size_t size, const executor& where)
      : operation_(operation),
        size_(size),
        where_(where),
        pitch_(round_up(size, 64)),
        memory_(operation, 2 * pitch_ * (sizeof(Code) + (HasPayloads ? 4 : 0)), where),
        codes_(memory_.as<Code>(), memory_.as<Code>() + pitch_) {
    auto* const rest = reinterpret_cast<unsigned*>(memory_.as<Code>() + 2 * pitch_);
    if (HasPayloads) payloads_ = {rest, rest + pitch_};
  }

  [[nodiscard]] array_view<Code> codes() { return {codes_.Current(), size_}; }
  [[nodiscard]] array_view<unsigned> payloads() { return {payloads_.Current(), size_}; }

  /// Sorts stably by the codes' lowest `bits`. The arrays move.
  void sort(int bits) {
    std::size_t bytes = 0;
    const auto phase = [&](void* temporary) {
      if constexpr (HasPayloads) {
        return cub::DeviceRadixSort::SortPairs(temporary, bytes, codes_, payloads_, size_, 0, bits,
                                               where_.stream());
      } else {
        return cub::DeviceRadixSort::SortKeys(temporary, bytes, codes_, size_, 0, bits,
                                              where_.stream());
      }
    };
    cudaGetLastError();  // CUB would report a stale error as its own
    check(phase(nullptr), operation_, "sizing the radix sort");
    const scratch temporary(operation_, bytes, where_);
    check(phase(temporary.as<void>()), operation_, "launching the radix sort");
  }

 private:
  const char* operation_;
  std::size_t size_;
  executor where_;
  std::size_t pitch_;
  scratch memory_;
  cub::DoubleBuffer<Code> codes_;
  cub::DoubleBuffer<unsigned> payloads_;
};

/// Sorts the codes in `sorter`, and writes the values in the same order. Small numbers travel as
/// payloads; other values are fetched by their positions at the end.
template <tiling Tile, class Sorter, class Values, class Out>
void sort_with_values(const char* operation, Sorter& sorter, int bits, const Values& values,
                      const Out& out, const executor& where) {
  const std::size_t size = sorter.codes().size;
  const auto move = [&](const auto& from, const auto& to, const auto& f) {
    transform_arranged<Tile>(operation, from, to, f, size, where);
  };
  using T = value_t<Out>;
  if constexpr (std::is_same_v<Values, no_values>) {
    sorter.sort(bits);
  } else if constexpr (std::is_same_v<Values, own_positions>) {
    move(iota(size), sorter.payloads(), unchanged{});
    sorter.sort(bits);
    move(sorter.payloads(), out, unchanged{});
  } else if constexpr (real_number<T> && sizeof(T) <= 4) {
    move(values, sorter.payloads(), to_payload<T>{});
    sorter.sort(bits);
    move(sorter.payloads(), out, from_payload<T>{});
  } else {
    move(iota(size), sorter.payloads(), unchanged{});
    sorter.sort(bits);
    move(sorter.payloads(), out, item_at<Values>{values});
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
