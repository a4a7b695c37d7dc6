// Keeping some items of an array, in their order, in a single pass over memory.
//
// An mdspan is read in row-major order. An output has one dimension and any length: `count`, an
// integer on the device, receives the true number of results, those that do not fit are dropped, and
// items past the count are left as they were. Functors may be called more than once for an item.
// Null data, inputs of different lengths, a count type too narrow for the input's length, or an
// overlap that is not allowed throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/select/checks.cuh>
#include <lanework/select/kernel.cuh>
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

}  // namespace LANEWORK_BUILD
}  // namespace lanework
