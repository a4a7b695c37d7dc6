// Sorts a whole array. The radix sort reads and writes plain arrays where they lie; any other view
// is copied in or out.
#pragma once

#include <lanework/elementwise/kernel.cuh>
#include <lanework/sort/radix.cuh>
#include <lanework/sort/ties.cuh>

namespace lanework::detail {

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

template <class View, class T>
concept plain_array =
    std::is_same_v<View, array_view<T>> || std::is_same_v<View, array_view<const T>>;

/// The two arrays that take turns through the passes. The last pass writes to `output`, or to
/// scratch if that is null.
template <class T>
class radix_arrays {
 public:
  radix_arrays(const char* operation, std::size_t size, int passes, T* output,
               const executor& where)
      : size_(size),
        last_((passes - 1) % 2),
        memory_(operation, (output != nullptr ? 1 : 2) * round_up(size, 128) * sizeof(T), where) {
    route.turns[1 - last_] = memory_.as<T>();
    route.turns[last_] = output != nullptr ? output : memory_.as<T>() + round_up(size, 128);
  }

  radix_route<T> route;

  /// Makes the source an array for the caller to fill.
  [[nodiscard]] array_view<T> stage() {
    route.source = route.turns[1];
    return {route.turns[1], size_};
  }
  [[nodiscard]] array_view<T> result() const { return {route.turns[last_], size_}; }

 private:
  std::size_t size_;
  int last_;
  scratch memory_;
};

inline namespace LANEWORK_BUILD {

/// The keys' codes are below 2^bits. Small numbers travel with them as payloads; other values are
/// fetched by their positions at the end.
template <tiling Tile, class T, class Keys, class Values, class OutKeys, class OutValues>
void sort_whole(const char* operation, key_order<T> order, int bits, std::size_t size,
                const Keys& keys, const Values& values, const OutKeys& out_keys,
                const OutValues& out_values, const executor& where) {
  using V = value_t<OutValues>;
  constexpr bool has_values = !std::is_same_v<Values, no_values>;
  constexpr bool are_positions = std::is_same_v<Values, own_positions>;
  constexpr bool travel = [] {
    if constexpr (has_values && !are_positions) return real_number<V> && sizeof(V) <= 4;
    return false;
  }();
  constexpr bool writes_values = (travel || (are_positions && std::is_integral_v<V>)) &&
                                 plain_array<OutValues, V> && OutValues::bytes == 4;
  constexpr bool restores = OutKeys::rank > 0 && key_order<T>::is_lossy;
  const auto move = [&](const auto& from, const auto& to, const auto& f) {
    transform_arranged<Tile>(operation, from, to, f, size, where);
  };

  const radix_passes<T, has_values> passes(operation, size, bits,
                                           restores ? sizeof(restore_state) : 0, where);
  auto* const state = static_cast<restore_state*>(passes.spare());
  T* key_output = nullptr;
  unsigned* value_output = nullptr;
  if constexpr (plain_array<OutKeys, T>) key_output = out_keys.data;
  if constexpr (writes_values) value_output = reinterpret_cast<unsigned*>(out_values.data);
  radix_arrays<T> sorted(operation, size, passes.count, key_output, where);
  radix_arrays<unsigned> payloads(operation, has_values ? size : 0, passes.count, value_output,
                                  where);

  if constexpr (plain_array<Keys, T>) {
    sorted.route.source = keys.data;
  } else {
    move(keys, sorted.stage(), unchanged{});
  }
  if constexpr (travel && plain_array<Values, V> && Values::bytes == 4) {
    payloads.route.source = reinterpret_cast<const unsigned*>(values.data);
  } else if constexpr (travel) {
    move(values, payloads.stage(), to_payload<V>{});
  }

  passes.run(order, sorted.route, payloads.route, restores ? &state->needed : nullptr);
  if constexpr (restores)
    restore_ties(operation, keys, sorted.result().data, order, size, state, where);

  if constexpr (OutKeys::rank > 0 && !plain_array<OutKeys, T>)
    move(sorted.result(), out_keys, unchanged{});
  if constexpr (has_values && !writes_values) {
    if constexpr (are_positions) {
      move(payloads.result(), out_values, unchanged{});
    } else if constexpr (travel) {
      move(payloads.result(), out_values, from_payload<V>{});
    } else {
      move(payloads.result(), out_values, item_at<Values>{values});
    }
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
