// Checks a sort's arguments, and chooses the way to sort.
#pragma once

#include <lanework/sort/in_place.cuh>
#include <lanework/sort/lines.cuh>
#include <lanework/sort/segments.cuh>
#include <lanework/sort/short_lines.cuh>
#include <lanework/sort/whole.cuh>

namespace lanework::detail {

template <class View>
inline constexpr bool has_take = false;
template <class Base, class Count>
inline constexpr bool has_take<take_view<Base, Count>> = true;
template <class Base, class F>
inline constexpr bool has_take<map_view<Base, F>> = has_take<Base>;
template <class... Views>
inline constexpr bool has_take<zip_view<Views...>> = (has_take<Views> || ...);

/// Stands for the offsets of a sort that has none.
using no_offsets = no_values;

/// The shape of keys and values, which must agree without broadcasting the keys.
template <class Keys, class Values>
shape shape_of_pairs(const char* operation, const Keys& keys, const Values& values) {
  static_assert(!has_take<Keys> && !has_take<Values>,
                "lanework: a sort must know its length on the host, so it cannot read a take");
  const shape extents = common_shape(operation, describe("keys", keys));
  const operands arrays = describe("values", values);
  check_arrays(operation, arrays);
  check_output_shape(operation, arrays, extents);
  return extents;
}

inline void check_pair_limit(const char* operation, const char* what, std::size_t count) {
  if (count >= max_sorted_pairs) {
    reject(operation, "there are ", count, " ", what, "; the limit is ", max_sorted_pairs - 1);
  }
}

/// The two halves of an argsort's output: zip(keys, indices), or the indices alone.
template <class Keys, class Out>
auto split_argsort_output(const Out& output) {
  if constexpr (is_pair<value_t<Out>>) {
    return std::pair(cuda::std::get<0>(output.views), cuda::std::get<1>(output.views));
  } else {
    static_assert(!std::is_void_v<value_t<Keys>>,
                  "lanework: argsort of a map needs its type: write to zip(keys, indices), or to "
                  "zip(discard<float>(), indices)");
    return std::pair(discard<value_t<Keys>>(), output);
  }
}

inline namespace LANEWORK_BUILD {

template <tiling Tile, class Keys, class Values, class Offsets, class OutKeys, class OutValues>
void sort(const char* operation, const Keys& keys, const Values& values, const Offsets& offsets,
          const OutKeys& sorted_keys, const OutValues& sorted_values, const sort_options& options,
          const executor& where) {
  constexpr bool segmented = !std::is_same_v<Offsets, no_offsets>;
  static_assert(!segmented || (Keys::rank == 1 && Offsets::rank == 1 && !has_take<Offsets>),
                "lanework: a segmented sort takes keys and offsets of one axis and a known length");
  const shape extents = shape_of_pairs(operation, keys, values);
  const std::size_t size = extents.size();
  const axis_lines rows(operation, extents, options.axis);
  using T = sort_key_t<Keys, OutKeys>;
  const bool short_lines = Keys::rank > 1 && rows.length <= short_line_tile<T>;
  if (!short_lines && (segmented || rows.count > 1 || !std::is_same_v<Values, no_values>)) {
    check_pair_limit(operation, "keys", size);
  }
  const shape flat{.rank = 1, .extent = {size}};
  const shape result = rows.axis ? extents : flat;
  const operands bounds = describe("offsets", offsets);
  const shape bounds_shape = common_shape(operation, bounds);
  const operands outputs =
      describe("output", sorted_keys) +
      describe(std::is_same_v<Values, own_positions> ? "indices" : "sorted_values", sorted_values);
  check_arrays(operation, outputs);
  check_output_shape(operation, outputs, result);
  check_overlap(operation, describe("keys", keys) + describe("values", values), outputs,
                in_place::allowed);
  check_overlap(operation, bounds, outputs, in_place::forbidden);
  if constexpr (segmented) {
    constexpr bool paired = is_zipped_pair<Offsets>;
    if (!paired && bounds_shape.size() == 0) reject(operation, "offsets has 0 items but needs 1");
    check_pair_limit(operation, "offsets", (paired ? 2 : 1) * bounds_shape.size());
  }
  if (size == 0) return;
  if constexpr (std::is_same_v<Values, own_positions>) {
    check_index_type<value_t<OutValues>>(operation, "indices", rows.length - 1);
  }

  const key_order<T> encode(options.descending);
  safe_inputs safe(operation, outputs, where);
  const auto in_keys = rows.arrange(safe.of(keys), extents);
  const auto in_values = rows.arrange(safe.of(values), extents);
  const auto out_keys = rows.arrange(sorted_keys, result);
  const auto out_values = rows.arrange(sorted_values, result);
  const auto sort_by = [&](const auto& segments) {
    sort_segments<Tile>(operation, encode, size, segments, in_keys, in_values, out_keys, out_values,
                        where);
  };
  if constexpr (segmented) {
    sort_by(offset_segments(arrange(offsets, bounds_shape), bounds_shape.size()));
  } else {
    if constexpr (Keys::rank > 1) {
      if (short_lines) {
        return sort_short_lines(operation, encode, rows.count, rows.length, in_keys, in_values,
                                out_keys, out_values, where);
      }
      if (rows.count > 1) return sort_by(even_segments{divisor(rows.length), rows.count - 1});
    }
    sort_whole<Tile>(operation, encode, key_order<T>::bits, size, in_keys, in_values, out_keys,
                     out_values, where);
  }
}

template <tiling Tile, class Keys, class Offsets, class Out>
void argsort(const char* operation, const Keys& keys, const Offsets& offsets, const Out& output,
             const sort_options& options, const executor& where) {
  const auto [sorted_keys, indices] = split_argsort_output<Keys>(output);
  detail::sort<Tile>(operation, keys, own_positions{}, offsets, sorted_keys, indices, options,
                     where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
