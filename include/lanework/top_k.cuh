// The k largest or smallest items, and the item of one rank, of a whole array or of each row.
//
// Results are exact, and are those of a stable sort: ties go to the lower index, the two zeros tie,
// and NaN is larger than infinity. The output is the values, or zip(values, indices); an index
// counts along the axis, or in row-major order for a whole mdspan. A k above the length, a wrong
// shape or axis, indices too narrow, null data or any overlap throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/reduce/dispatch.cuh>
#include <lanework/sort/lines.cuh>
#include <lanework/top_k/radix.cuh>
#include <lanework/top_k/tournament.cuh>

namespace lanework {

struct top_k_options {
  /// False selects the smallest items, and puts the smallest first.
  bool largest = true;
  /// Selects from each line along this axis; -1 is the last. None selects from the whole array.
  std::optional<int> axis = std::nullopt;
};

namespace detail::inline LANEWORK_BUILD {

/// Selects the item of `rank`, or without one as many of the first as the output holds.
template <tiling Asked, class In, class Out>
void select_ranks(const char* operation, const In& input, const Out& output,
                  std::optional<std::size_t> rank, const sort_options& options,
                  const executor& where) {
  const operands inputs = describe("input", input);
  const operands outputs = describe("output", output);
  const shape extents = common_shape(operation, inputs);
  const axis_lines rows(operation, extents, options.axis);
  shape given = common_shape(operation, outputs);
  wanted_ranks wanted{.end = 0, .only_last = rank.has_value()};
  if (rank) {
    given = check_results(operation, outputs, rows.resized(extents, 1));
    if (*rank >= rows.length) {
      reject(operation, "k is ", *rank, " but must be below the length, ", rows.length);
    }
    wanted.end = *rank + 1;
  } else {
    wanted.end = rows.axis ? given.extent[*rows.axis] : given.size();
    check_output_shape(operation, outputs, rows.resized(extents, wanted.end));
    if (wanted.end > rows.length) {
      reject(operation, "k is ", wanted.end, ", from the output's ", given.name(),
             ", but the length is ", rows.length);
    }
  }
  if constexpr (is_pair<value_t<Out>>) {
    check_index_type<cuda::std::tuple_element_t<1, value_t<Out>>>(
        operation, "indices", greater<std::size_t>(rows.length, 1) - 1);
  }
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  if (rows.count == 0 || wanted.end == 0) return;
  if (rows.count > INT_MAX)
    reject(operation, "there are ", rows.count, " lines; the limit is ", INT_MAX);

  using T = sort_key_t<In, Out>;
  const auto in = rows.arrange(input, extents);
  const auto out = rank ? arrange(output, given) : rows.arrange(output, given);
  const coded_rows<std::remove_const_t<decltype(in)>, T> coded(in, rows.count, rows.length,
                                                               options.descending);
  if (const auto plan =
          plan_descent(rows.count, rows.length, wanted, 2 * sizeof(key_order<T>::last),
                       facts(operation).multiprocessors)) {
    select_by_tournament<Asked>(operation, coded, out, wanted, *plan, where);
  } else {
    select_by_radix(operation, coded, rows.count, out, wanted, where);
  }
}

}  // namespace detail::inline LANEWORK_BUILD

inline namespace LANEWORK_BUILD {

/// The k largest items, the largest first, where k is the output's length. With an axis, the output
/// has the input's shape but for an extent of k along that axis.
template <tiling Tile = tiling{}, class Input, class Output>
void top_k(Input&& input, Output&& output, const top_k_options& options,
           const executor& where = {}) {
  detail::select_ranks<Tile>("top_k", detail::as_view(input), detail::as_output(output),
                             std::nullopt, {.descending = options.largest, .axis = options.axis},
                             where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void top_k(Input&& input, Output&& output, const executor& where = {}) {
  lanework::top_k<Tile>(input, output, top_k_options{}, where);
}

/// The item that `sort` with the same options would put at position k, counted from 0. The output
/// has one item for each line.
template <tiling Tile = tiling{}, class Input, class Output>
void kth_element(Input&& input, Output&& output, std::size_t k, const sort_options& options,
                 const executor& where = {}) {
  detail::select_ranks<Tile>("kth_element", detail::as_view(input), detail::as_result(output), k,
                             options, where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void kth_element(Input&& input, Output&& output, std::size_t k, const executor& where = {}) {
  lanework::kth_element<Tile>(input, output, k, sort_options{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
