// Lists of lists, stored as in CSR: list i is the items from starts[i] up to starts[i + 1].
//
// Results are the same on every run. A wrong length, null data or any overlap throws
// lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/lists/build.cuh>
#include <lanework/lists/compact.cuh>
#include <lanework/lists/group.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// List k receives the values whose key is k, in their order. The output has as many items as there
/// are keys: the values of keys that name no list come last, from the last start on.
template <tiling Tile = tiling{}, class Keys, class Values, class Start, class Items>
void group_by_key(Keys&& keys, Values&& values, const detail::lists_view<Start, Items>& output,
                  const executor& where = {}) {
  detail::group_by_key<Tile>(detail::as_view(keys), detail::as_view(values), output, where);
}

/// List i receives what generate(objects[i], append) passes to `append`, in that order. The
/// generator takes `auto& append`, and runs twice, so it should have no side effects. The last
/// start is the true count of items; those past the output's capacity are dropped.
template <tiling Tile = tiling{}, class Objects, class Start, class Items, class Generator>
void build_lists(Objects&& objects, const detail::lists_view<Start, Items>& output,
                 const Generator& generate, const executor& where = {}) {
  detail::build_lists<Tile>(detail::as_view(objects), generate, where, output);
}

/// The same for a `zip` of several outputs of lists. The generator takes an `append` for each.
template <tiling Tile = tiling{}, class Objects, class... Lists, class Generator>
void build_lists(Objects&& objects, const detail::zip_view<Lists...>& outputs,
                 const Generator& generate, const executor& where = {}) {
  [&]<std::size_t... I>(std::index_sequence<I...>) {
    detail::build_lists<Tile>(detail::as_view(objects), generate, where,
                              cuda::std::get<I>(outputs.views)...);
  }(std::index_sequence_for<Lists...>{});
}

/// Describes the same items without the empty lists. `kept` receives the numbers of the others, as
/// far as it has room, and `kept_starts`, one item longer, their starts. ranks[i] is how many lists
/// before list i are kept, so the last rank is their true count. All are buffers or spans.
template <class Starts, class Kept, class KeptStarts, class Ranks>
void drop_empty_lists(Starts&& starts, Kept&& kept, KeptStarts&& kept_starts, Ranks&& ranks,
                      const executor& where = {}) {
  const auto given = detail::as_view(starts);
  static_assert(std::is_same_v<detail::item_t<Starts>, detail::result_t<KeptStarts>> &&
                    std::is_same_v<detail::result_t<Kept>, detail::result_t<Ranks>>,
                "lanework: kept_starts must have the type of starts, and ranks that of kept");
  detail::drop_empty_lists<detail::result_t<KeptStarts>>(
      {given.data, given.size}, detail::as_output(kept), detail::as_output(kept_starts),
      detail::as_output(ranks), where);
}

}  // namespace lanework::inline LANEWORK_BUILD
