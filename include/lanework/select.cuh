// Keeping some items of an array, in their order, in a single pass over memory.
//
// An mdspan is read in row-major order. An output has one dimension and any length: `count`, an
// integer on the device, receives the true number of results, those that do not fit are dropped,
// and items past the count are left as they were. Functors may be called more than once for an
// item. Null data, inputs of different lengths, a count type too narrow for the input's length, or
// an overlap that is not allowed throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/select/checks.cuh>
#include <lanework/select/kernel.cuh>
#include <lanework/select/runs.cuh>
#include <lanework/select/sieves.cuh>

namespace lanework {
namespace detail::inline LANEWORK_BUILD {

template <tiling Tile, class In, class Sieve, class Output, class Count>
void select(const char* operation, const sequence<In>& in, const Sieve& sieve, Output&& output,
            Count&& count, const executor& where) {
  const auto out = as_list(operation, "output", as_output(output));
  const operands outputs = describe("output", out.view);
  check_overlap(operation, in.arrays, outputs, in_place::allowed);
  run_select<Tile>(operation, in.view, in.size, sieve, out, no_rest{},
                   checked_count(operation, count, in.size, in.arrays, outputs), where);
}

}  // namespace detail::inline LANEWORK_BUILD

inline namespace LANEWORK_BUILD {

/// The items for which `predicate` is true. Over a `zip`, it takes one parameter per array, or
/// their tuple. The output may be the input itself.
template <tiling Tile = tiling{}, class Input, class Output, class Count, class Predicate>
void select(Input&& input, Output&& output, Count&& count, const Predicate& predicate,
            const executor& where = {}) {
  detail::select<Tile>("select", detail::as_sequence("select", "input", input),
                       detail::by_predicate<Predicate>{predicate}, output, count, where);
}

/// The items whose flag is not zero. The output may be the input itself, or the flags.
template <tiling Tile = tiling{}, class Input, class Flags, class Output, class Count>
void select_flagged(Input&& input, Flags&& flags, Output&& output, Count&& count,
                    const executor& where = {}) {
  constexpr const char* name = "select_flagged";
  detail::select<Tile>(name, detail::as_sequence(name, "input", input, "flags", flags),
                       detail::by_flag{}, output, count, where);
}

/// The items for which `predicate` is true go to `selected`, and the others to `rejected`. `count`
/// is the number selected. Either output may be the input itself.
template <tiling Tile = tiling{}, class Input, class Selected, class Rejected, class Count,
          class Predicate>
void partition_copy(Input&& input, Selected&& selected, Rejected&& rejected, Count&& count,
                    const Predicate& predicate, const executor& where = {}) {
  static_assert(std::is_same_v<detail::result_t<Selected>, detail::result_t<Rejected>>,
                "lanework: both outputs of partition_copy must have one item type");
  constexpr const char* name = "partition_copy";
  const auto in = detail::as_sequence(name, "input", input);
  const auto out = detail::as_list(name, "selected", detail::as_output(selected));
  const auto rest = detail::as_list(name, "rejected", detail::as_output(rejected));
  const auto outputs = describe("selected", out.view) + describe("rejected", rest.view);
  check_overlap(name, in.arrays, outputs, detail::in_place::allowed);
  detail::run_select<Tile>(name, in.view, in.size, detail::by_predicate<Predicate>{predicate}, out,
                           rest, checked_count(name, count, in.size, in.arrays, outputs), where);
}

/// The `count` items for which `predicate` is true, and then the others, each in their order. It
/// reads the input twice, so the output must be as long as the input and apart from it.
template <tiling Tile = tiling{}, class Input, class Output, class Count, class Predicate>
void partition(Input&& input, Output&& output, Count&& count, const Predicate& predicate,
               const executor& where = {}) {
  constexpr const char* name = "partition";
  using integer = detail::result_t<Count>;
  const auto in = detail::as_sequence(name, "input", input);
  const auto out = detail::as_list(name, "output", detail::as_output(output));
  const auto outputs = describe("output", out.view);
  check_output_shape(name, outputs, {.rank = 1, .extent = {in.size}});
  integer* const selected = checked_count(name, count, in.size, {}, outputs);
  check_overlap(name, in.arrays, outputs + detail::operands{detail::table(selected, 1, "count")},
                detail::in_place::forbidden);

  const detail::by_predicate<Predicate> sieve{predicate};
  const auto nowhere = detail::as_list(name, "output", discard<detail::result_t<Output>>());
  detail::run_select<Tile>(name, in.view, in.size, sieve, nowhere, detail::no_rest{}, selected,
                           where);
  detail::run_select<Tile>(name, in.view, in.size, sieve, out, detail::rest_behind{out, selected},
                           static_cast<integer*>(nullptr), where);
}

/// The first item of each run of equal neighbours, as std::unique: sort first to drop all
/// duplicates. `equal` is given an item's predecessor and the item. The output may be the input
/// itself, unless that is a `map`.
template <tiling Tile = tiling{}, class Input, class Output, class Count, class Equal>
  requires detail::functor_argument<Equal>
void unique(Input&& input, Output&& output, Count&& count, const Equal& equal,
            const executor& where = {}) {
  const auto in = detail::as_sequence("unique", "input", detail::with_neighbours(input));
  detail::check_key_overlap<Input, Output>(
      "unique", in.arrays,
      describe("output", detail::as_list("unique", "output", detail::as_output(output)).view));
  detail::select<Tile>("unique", in, detail::run_heads<Equal>{equal}, output, count, where);
}
template <tiling Tile = tiling{}, class Input, class Output, class Count>
void unique(Input&& input, Output&& output, Count&& count, const executor& where = {}) {
  lanework::unique<Tile>(input, output, count, detail::same_key{}, where);
}

/// As `unique`, and also the length of each run.
template <tiling Tile = tiling{}, class Input, class Values, class Lengths, class Count,
          class Equal>
  requires detail::functor_argument<Equal>
void run_lengths(Input&& input, Values&& values, Lengths&& lengths, Count&& count,
                 const Equal& equal, const executor& where = {}) {
  constexpr const char* name = "run_lengths";
  using length = detail::result_t<Lengths>;
  static_assert(std::is_integral_v<length>, "lanework: lengths must be integers");
  detail::check_index_type<length>(name, "lengths", detail::as_sequence(name, "input", input).size);
  detail::reduce_runs<Tile>(name, {"input", "", "values", "lengths"}, input, detail::ones<length>{},
                            values, lengths, count, cuda::std::plus<>{}, equal, where);
}
template <tiling Tile = tiling{}, class Input, class Values, class Lengths, class Count>
void run_lengths(Input&& input, Values&& values, Lengths&& lengths, Count&& count,
                 const executor& where = {}) {
  lanework::run_lengths<Tile>(input, values, lengths, count, detail::same_key{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
