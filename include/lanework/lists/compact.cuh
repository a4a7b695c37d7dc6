// Dropping the empty lists: a scan of which lists have items, then a scatter.
#pragma once

#include <lanework/core.cuh>
#include <lanework/scan.cuh>
#include <lanework/sort/lines.cuh>

namespace lanework::detail {

/// Whether the list that ends at starts[i] has items.
template <class Start>
struct ends_items {
  const Start* starts;

  LANEWORK_DEVICE int operator()(std::int64_t i) const {
    return i > 0 && starts[i] != starts[i - 1] ? 1 : 0;
  }
};

inline namespace LANEWORK_BUILD {

template <class Start, class Index>
LANEWORK_KERNEL(256)
void keep_lists_kernel(const Start* starts, const Index* ranks, std::size_t lists,
                       array_view<Index> kept, array_view<Start> kept_starts) {
  const std::size_t i = std::size_t{blockIdx.x} * 256 + threadIdx.x;
  if (i > lists || (i < lists && ranks[i] == ranks[i + 1])) return;
  const auto rank = static_cast<std::size_t>(ranks[i]);
  if (rank < kept.size && i < lists) kept.set(rank, i);
  if (rank < kept_starts.size) kept_starts.set(rank, starts[i]);
}

template <class Start, class Index>
void drop_empty_lists(array_view<const Start> starts, array_view<Index> kept,
                      array_view<Start> kept_starts, array_view<Index> ranks,
                      const executor& where) {
  constexpr const char* operation = "drop_empty_lists";
  const operands inputs = describe("starts", starts);
  const operands outputs =
      describe("kept", kept) + describe("kept_starts", kept_starts) + describe("ranks", ranks);
  check_arrays(operation, inputs + outputs);
  if (starts.size == 0) reject(operation, "starts has 0 items but needs 1");
  check_output_shape(operation, describe("ranks", ranks), {.rank = 1, .extent = {starts.size}});
  check_output_shape(operation, describe("kept_starts", kept_starts),
                     {.rank = 1, .extent = {kept.size + 1}});
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  check_index_type<Index>(operation, "ranks", starts.size - 1);

  lanework::inclusive_sum(map(iota(starts.size), ends_items<Start>{starts.data}), ranks, where);
  launch<keep_lists_kernel<Start, Index>>(
      operation, {.blocks = ceil_div(starts.size, 256), .threads = 256}, where, starts.data,
      ranks.data, starts.size - 1, kept, kept_starts);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
