// Stable sorts of numbers, of a whole array, of each line along an axis, or of segments.
//
// Equal keys keep their order, ascending or descending. The two zeros are equal, and so are all
// NaNs, which are larger than infinity; every key keeps its bits. With an axis, outputs have the
// keys' shape; without one they are flat. An output may be an input itself. A wrong shape or axis,
// indices too narrow, null data, any other overlap, or 2^32 keys or more in anything but short
// lines or a `sort` of a whole array throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/sort/dispatch.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// The keys in order.
template <tiling Tile = tiling{}, class Keys, class Output>
void sort(Keys&& keys, Output&& output, const sort_options& options, const executor& where = {}) {
  detail::sort<Tile>("sort", detail::as_view(keys), detail::no_values{}, detail::no_offsets{},
                     detail::as_output(output), detail::no_values{}, options, where);
}
template <tiling Tile = tiling{}, class Keys, class Output>
void sort(Keys&& keys, Output&& output, const executor& where = {}) {
  lanework::sort<Tile>(keys, output, sort_options{}, where);
}

/// The keys in order, and their values, which may be of any type or a `zip`, in the same order.
/// `sorted_keys` may be a `discard`.
template <tiling Tile = tiling{}, class Keys, class Values, class SortedKeys, class SortedValues>
void sort_by_key(Keys&& keys, Values&& values, SortedKeys&& sorted_keys,
                 SortedValues&& sorted_values, const sort_options& options,
                 const executor& where = {}) {
  detail::sort<Tile>("sort_by_key", detail::as_view(keys), detail::as_view(values),
                     detail::no_offsets{}, detail::as_output(sorted_keys),
                     detail::as_output(sorted_values), options, where);
}
template <tiling Tile = tiling{}, class Keys, class Values, class SortedKeys, class SortedValues>
void sort_by_key(Keys&& keys, Values&& values, SortedKeys&& sorted_keys,
                 SortedValues&& sorted_values, const executor& where = {}) {
  lanework::sort_by_key<Tile>(keys, values, sorted_keys, sorted_values, sort_options{}, where);
}

/// Where each sorted key came from, counted along the axis or in row-major order. The output is the
/// indices, or zip(sorted keys, indices).
template <tiling Tile = tiling{}, class Keys, class Output>
void argsort(Keys&& keys, Output&& output, const sort_options& options,
             const executor& where = {}) {
  detail::argsort<Tile>("argsort", detail::as_view(keys), detail::no_offsets{},
                        detail::as_output(output), options, where);
}
template <tiling Tile = tiling{}, class Keys, class Output>
void argsort(Keys&& keys, Output&& output, const executor& where = {}) {
  lanework::argsort<Tile>(keys, output, sort_options{}, where);
}

/// Sorts each segment, from offsets[s] up to offsets[s + 1], or between zip(begins, ends) in rising
/// order. Keys in no segment are copied as they are. With offsets that decrease, the output is
/// still some permutation of the keys.
template <tiling Tile = tiling{}, class Keys, class Offsets, class Output>
void segmented_sort(Keys&& keys, Offsets&& offsets, Output&& output, const sort_options& options,
                    const executor& where = {}) {
  detail::sort<Tile>("segmented_sort", detail::as_view(keys), detail::no_values{},
                     detail::as_view(offsets), detail::as_output(output), detail::no_values{},
                     options, where);
}
template <tiling Tile = tiling{}, class Keys, class Offsets, class Output>
void segmented_sort(Keys&& keys, Offsets&& offsets, Output&& output, const executor& where = {}) {
  lanework::segmented_sort<Tile>(keys, offsets, output, sort_options{}, where);
}

/// `sort_by_key` within each segment.
template <tiling Tile = tiling{}, class Keys, class Values, class Offsets, class SortedKeys,
          class SortedValues>
void segmented_sort_by_key(Keys&& keys, Values&& values, Offsets&& offsets,
                           SortedKeys&& sorted_keys, SortedValues&& sorted_values,
                           const sort_options& options, const executor& where = {}) {
  detail::sort<Tile>("segmented_sort_by_key", detail::as_view(keys), detail::as_view(values),
                     detail::as_view(offsets), detail::as_output(sorted_keys),
                     detail::as_output(sorted_values), options, where);
}
template <tiling Tile = tiling{}, class Keys, class Values, class Offsets, class SortedKeys,
          class SortedValues>
void segmented_sort_by_key(Keys&& keys, Values&& values, Offsets&& offsets,
                           SortedKeys&& sorted_keys, SortedValues&& sorted_values,
                           const executor& where = {}) {
  lanework::segmented_sort_by_key<Tile>(keys, values, offsets, sorted_keys, sorted_values,
                                        sort_options{}, where);
}

/// `argsort` within each segment. Indices count from the start of the whole array.
template <tiling Tile = tiling{}, class Keys, class Offsets, class Output>
void segmented_argsort(Keys&& keys, Offsets&& offsets, Output&& output, const sort_options& options,
                       const executor& where = {}) {
  detail::argsort<Tile>("segmented_argsort", detail::as_view(keys), detail::as_view(offsets),
                        detail::as_output(output), options, where);
}
template <tiling Tile = tiling{}, class Keys, class Offsets, class Output>
void segmented_argsort(Keys&& keys, Offsets&& offsets, Output&& output,
                       const executor& where = {}) {
  lanework::segmented_argsort<Tile>(keys, offsets, output, sort_options{}, where);
}

}  // namespace lanework::inline LANEWORK_BUILD
