// Checks a reduction's arguments, and turns its axes into rows or columns.
#pragma once

#include <lanework/core.cuh>
#include <lanework/reduce/columns.cuh>
#include <lanework/reduce/reducers.cuh>
#include <lanework/reduce/rows.cuh>
#include <lanework/reduce/types.cuh>
#include <optional>

namespace lanework::detail {

/// 64 bytes of loads in flight per thread; fewer threads for states that need many registers.
template <tiling Asked, class In, class State>
constexpr tiling reduce_tiling() {
  static_assert(sizeof(State) <= 1024 + alignof(State),
                "lanework: items may have up to 1024 bytes");
  constexpr int n = pack_size(In::widest);
  constexpr int packs =
      In::bytes == 0 ? 1 : static_cast<int>(std::bit_ceil(ceil_div(64, n * In::bytes)));
  constexpr int threads = sizeof(State) <= 32 ? 512 : sizeof(State) <= 256 ? 128 : 32;
  return or_default<Asked>({.threads = threads, .items = n * lesser(packs, 4)});
}

/// The input's shape with `axis`, or every axis, cut to an extent of 1.
inline shape kept_shape(shape extents, std::optional<int> axis) {
  for (int each = 0; each < extents.rank; ++each) {
    if (!axis || each == *axis) extents.extent[each] = 1;
  }
  return extents;
}

inline shape squeezed(const shape& extents) {
  shape result;
  for (int axis = 0; axis < extents.rank; ++axis) {
    if (extents.extent[axis] != 1) result.extent[result.rank++] = extents.extent[axis];
  }
  return result;
}

/// Returns the outputs' shape: the kept one, give or take extents of 1, or flat.
inline shape check_results(const char* operation, const operands& outputs, const shape& kept) {
  const shape given = common_shape(operation, outputs);
  check_output_shape(operation, outputs, given);
  if (squeezed(given) != squeezed(kept) && (given.rank > 1 || given.size() != kept.size())) {
    reject(operation, "output has ", given.name(), " but the result has ", squeezed(kept).name());
  }
  return given;
}

/// Takes results in the order in which the input was walked, and stores them in the output's.
template <class Out, int Rank>
struct reordered_output {
  Out out;
  index_map<Rank> row_major;

  LANEWORK_DEVICE void set(std::size_t i, const auto& result) const {
    out.set(row_major(i), result);
  }
};

template <int Rank, class Out>
reordered_output<Out, Rank> reorder(const Out& out, const shape& kept, const walk& path) {
  return {out,
          index_map<Rank>(kept, row_major_strides(kept), {.extents = kept, .order = path.order})};
}

/// Stands for an axis option that is absent at compile time, so that no column kernel is built.
struct whole_array {};

inline std::optional<int> checked_axis(const char* /*operation*/, whole_array /*axis*/,
                                       int /*rank*/) {
  return std::nullopt;
}
inline std::optional<int> checked_axis(const char* operation, std::optional<int> axis, int rank) {
  return axis ? std::optional(checked_axis(operation, *axis, rank)) : std::nullopt;
}

inline namespace LANEWORK_BUILD {

template <tiling Asked, class In, class Out, class Reducer, class Axis>
void reduce(const char* operation, const In& input, const Out& output, const Reducer& reducer,
            Axis asked_axis, const executor& where) {
  const operands inputs = describe("input", input);
  const operands outputs = describe("output", output);
  const shape extents = common_shape(operation, inputs);
  const std::optional<int> axis = checked_axis(operation, asked_axis, extents.rank);
  const shape kept = kept_shape(extents, axis);
  const auto out = arrange(output, check_results(operation, outputs, kept));
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  operands scalars;
  reducer.describe(scalars);
  check_arrays(operation, scalars);
  if (kept.size() > 1) check_overlap(operation, scalars, outputs, in_place::forbidden);
  if (kept.size() == 0) return;
  const std::size_t length = axis ? extents.extent[*axis] : extents.size();
  if constexpr (Reducer::uses_position) {
    check_index_type<typename members<value_t<Out>>::last>(operation, "index",
                                                           greater<std::size_t>(length, 1) - 1);
  }

  const bool any_order = axis || (Reducer::commutes && !Reducer::uses_position);
  const walk path =
      any_order && !In::flattens ? walk::along_memory(extents, inputs) : walk{.extents = extents};
  const auto in = [&] {
    if constexpr (In::flattens) {
      return input.flat();
    } else {
      return input.template arranged<In::rank>(path);
    }
  }();
  constexpr tiling tile = reduce_tiling<Asked, In, typename Reducer::state>();
  if constexpr (In::rank <= 1 || std::is_same_v<Axis, whole_array>) {
    reduce_rows<tile.threads, tile.items, true>(operation, in, out, reducer, 1, length, where);
  } else {
    std::size_t inner = 1;
    for (int step = In::rank - 1; axis && path.order[step] != *axis; --step) {
      inner *= extents.extent[path.order[step]];
    }
    const auto results = reorder<In::rank>(out, kept, path);
    // The column kernel gives a thread several results, which also suits the very shortest rows.
    if (inner == 1 && length >= 8) {
      reduce_rows<tile.threads, tile.items, false>(operation, in, results, reducer, kept.size(),
                                                   length, where);
    } else {
      reduce_columns<tile.threads, tile.items>(operation, in, results, reducer, kept.size(), length,
                                               inner, where);
    }
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
