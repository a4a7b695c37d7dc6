// Reductions and scans of the segments of an array, as fast for any mix of lengths.
//
// `offsets` are integers on the device. There are n + 1 for n segments, and segment s is the items
// from offsets[s] up to offsets[s + 1]. Segments with gaps between them are zip(begins, ends), with
// begins[s] <= ends[s] <= begins[s + 1]; the gaps are read. Offsets are clamped to the input. If
// they decrease, the results are unspecified, but nothing outside the arguments is read or written.
//
// The operator must be associative; it need not commute or have an identity. Numbers accumulate in
// the common type of the input and the output, and at least in float if they are 16-bit floats.
// Results are the same bits on every run, for one GPU, build and alignment. Null data, a wrong
// length, or an overlap that is not allowed throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/segmented/reduce.cuh>
#include <lanework/segmented/scan.cuh>
#include <lanework/select/runs.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// output[s] = op(init, the items of segment s), or `init` if it has none. `init` is a host value
/// or a device scalar.
template <tiling Tile = tiling{}, class Input, class Offsets, class Output, class Init, class Op>
void segmented_reduce(Input&& input, Offsets&& offsets, Output&& output, Init&& init, const Op& op,
                      const executor& where = {}) {
  detail::reduce_segments<Tile>("segmented_reduce", input, offsets, output,
                                scalar<detail::scalar_value_t<Init>>(init), op, where);
}

/// output[s] = the sum of segment s, or 0 if it is empty.
template <tiling Tile = tiling{}, class Input, class Offsets, class Output>
void segmented_sum(Input&& input, Offsets&& offsets, Output&& output, const executor& where = {}) {
  detail::reduce_segments<Tile>("segmented_sum", input, offsets, output,
                                detail::zero<detail::result_t<Output>>(), cuda::std::plus<>{},
                                where);
}

/// The inclusive scan of each segment. In all four scans the output is as long as the input and
/// may be the input itself, and its items outside every segment are left as they were.
template <tiling Tile = tiling{}, class Input, class Offsets, class Output, class Op>
void segmented_inclusive_scan(Input&& input, Offsets&& offsets, Output&& output, const Op& op,
                              const executor& where = {}) {
  detail::scan_segments<Tile, detail::scan_kind::inclusive>(
      "segmented_inclusive_scan", input, offsets, output, scalar<detail::result_t<Output>>{}, op,
      where);
}

/// The exclusive scan of each segment, from `init`: a host value or a device scalar.
template <tiling Tile = tiling{}, class Input, class Offsets, class Output, class Init, class Op>
void segmented_exclusive_scan(Input&& input, Offsets&& offsets, Output&& output, Init&& init,
                              const Op& op, const executor& where = {}) {
  detail::scan_segments<Tile, detail::scan_kind::exclusive>(
      "segmented_exclusive_scan", input, offsets, output,
      scalar<detail::scalar_value_t<Init>>(init), op, where);
}

template <tiling Tile = tiling{}, class Input, class Offsets, class Output>
void segmented_inclusive_sum(Input&& input, Offsets&& offsets, Output&& output,
                             const executor& where = {}) {
  detail::scan_segments<Tile, detail::scan_kind::inclusive>(
      "segmented_inclusive_sum", input, offsets, output, scalar<detail::result_t<Output>>{},
      cuda::std::plus<>{}, where);
}

template <tiling Tile = tiling{}, class Input, class Offsets, class Output>
void segmented_exclusive_sum(Input&& input, Offsets&& offsets, Output&& output,
                             const executor& where = {}) {
  detail::scan_segments<Tile, detail::scan_kind::exclusive>(
      "segmented_exclusive_sum", input, offsets, output, detail::zero<detail::result_t<Output>>(),
      cuda::std::plus<>{}, where);
}

/// For each run of equal neighbouring keys, its first key and its values combined in order. `count`
/// receives the true number of runs, and those that do not fit an output are dropped. `run_keys`
/// may be `keys` itself, unless that is a `map`, and `totals` may be `values`.
template <tiling Tile = tiling{}, class Keys, class Values, class RunKeys, class Totals,
          class Count, class Op, class Equal>
  requires detail::functor_argument<Equal>
void reduce_by_key(Keys&& keys, Values&& values, RunKeys&& run_keys, Totals&& totals, Count&& count,
                   const Op& op, const Equal& equal, const executor& where = {}) {
  detail::reduce_runs<Tile>("reduce_by_key", {"keys", "values", "run_keys", "totals"}, keys, values,
                            run_keys, totals, count, op, equal, where);
}
template <tiling Tile = tiling{}, class Keys, class Values, class RunKeys, class Totals,
          class Count, class Op>
void reduce_by_key(Keys&& keys, Values&& values, RunKeys&& run_keys, Totals&& totals, Count&& count,
                   const Op& op, const executor& where = {}) {
  lanework::reduce_by_key<Tile>(keys, values, run_keys, totals, count, op, detail::same_key{},
                                where);
}

}  // namespace lanework::inline LANEWORK_BUILD
