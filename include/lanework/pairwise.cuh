// All pairs of targets and sources, through a functor f(target, source).
//
// Targets and sources are one-dimensional inputs, and may be lazy. The members of a `zip` may be
// separate parameters of f. f sees only real items, but may see a pair more than once, so it should
// have no side effects. Results are the same bits on every run, for one GPU and build. A wrong
// shape, null data or any overlap with an output throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/lists/build.cuh>
#include <lanework/pairwise/blocks.cuh>
#include <lanework/pairwise/graph.cuh>
#include <lanework/pairwise/matrix.cuh>
#include <lanework/pairwise/radial.cuh>
#include <lanework/pairwise/reduce.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// output(i, j) = f(targets[i], sources[j]), for a matrix of any strides. If F has the constants
/// `rows` and `columns`, it returns a row-major cuda::std::array of that many entries for each
/// pair, and the output has (targets * rows) x (sources * columns).
template <tiling Tile = tiling{}, class Targets, class Sources, class Output, class F>
void pairwise_matrix(Targets&& targets, Sources&& sources, Output&& output, const F& f,
                     const executor& where = {}) {
  if constexpr (detail::gives<2, Output>) {
    detail::pairwise_matrix<Tile>(detail::as_view(targets), detail::as_view(sources),
                                  detail::as_output(output), f, where);
  }
}

/// sums[i] is the sum over j of f(targets[i], sources[j]), in the output's type and at least in
/// float. An item is a number, an array, a vector such as float3, a struct with +, or a `zip`'s
/// tuple. No sources give zeros.
template <tiling Tile = tiling{}, class Targets, class Sources, class Sums, class F>
void pairwise_sum(Targets&& targets, Sources&& sources, Sums&& sums, const F& f,
                  const executor& where = {}) {
  detail::pairwise_reduce<Tile>("pairwise_sum", detail::as_view(targets), detail::as_view(sources),
                                detail::as_output(sums),
                                detail::pairs::summer<detail::result_t<Sums>>{}, f, where);
}

/// Writes each target's least f(target, sources[j]), and its j, to zip(values, indices). NaN wins,
/// and ties go to the lower index. No sources give the index -1.
template <tiling Tile = tiling{}, class Targets, class Sources, class Output, class F>
void pairwise_argmin(Targets&& targets, Sources&& sources, Output&& output, const F& f,
                     const executor& where = {}) {
  detail::pairwise_search<Tile, false>("pairwise_argmin", detail::as_view(targets),
                                       detail::as_view(sources), detail::as_output(output), f,
                                       where);
}

/// The same for the greatest.
template <tiling Tile = tiling{}, class Targets, class Sources, class Output, class F>
void pairwise_argmax(Targets&& targets, Sources&& sources, Output&& output, const F& f,
                     const executor& where = {}) {
  detail::pairwise_search<Tile, true>("pairwise_argmax", detail::as_view(targets),
                                      detail::as_view(sources), detail::as_output(output), f,
                                      where);
}

/// List b receives the part of `pairwise_matrix` that blocks[b], a `pair_block`, names, packed and
/// row-major. Ranges are clamped to the sets. The last start is the true count of entries; those
/// past the output's capacity are dropped.
template <tiling Tile = tiling{}, class Targets, class Sources, class Blocks, class Start,
          class Entries, class F>
void pairwise_blocks(Targets&& targets, Sources&& sources, Blocks&& blocks,
                     const detail::lists_view<Start, Entries>& output, const F& f,
                     const executor& where = {}) {
  detail::pairwise_blocks<Tile>(detail::as_view(targets), detail::as_view(sources),
                                detail::as_view(blocks), output, f, where);
}

/// Items i < j within the window are neighbours if predicate(items[i], items[j]). List i receives
/// the positions of item i's neighbours, ascending. The last start is their true count; those past
/// the output's capacity are dropped. The predicate also sees some other pairs, whose answers are
/// ignored. The window may span up to 2^25 items.
template <tiling Tile = tiling{}, class Items, class Start, class Neighbours, class Predicate>
void pairwise_graph(Items&& items, const detail::lists_view<Start, Neighbours>& output,
                    const Predicate& predicate, const pairwise_graph_options& options,
                    const executor& where = {}) {
  detail::pairwise_graph<Tile>(detail::as_view(items), output, predicate, options, where);
}
template <tiling Tile = tiling{}, class Items, class Start, class Neighbours, class Predicate>
void pairwise_graph(Items&& items, const detail::lists_view<Start, Neighbours>& output,
                    const Predicate& predicate, const executor& where = {}) {
  lanework::pairwise_graph<Tile>(items, output, predicate, pairwise_graph_options{}, where);
}

}  // namespace lanework::inline LANEWORK_BUILD
