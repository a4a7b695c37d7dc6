// Changes of layout: batched transposition, and any permutation of axes.
//
// Input and output are mdspans with any strides, of one trivially copyable item type. Items are
// moved bit for bit. A wrong shape or axis, null data, or any overlap throws lanework::error; there
// is no in-place form.
#pragma once

#include <lanework/core.cuh>
#include <lanework/transpose/dispatch.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// output[..., j, i] = input[..., i, j]. Any axes before the last two are a batch.
template <tiling Tile = tiling{}, class Input, class Output>
void transpose(Input&& input, Output&& output, const executor& where = {}) {
  if constexpr (detail::takes<2, Input> && detail::gives<2, Output>) {
    constexpr int rank = detail::view_t<Input>::rank;
    std::array<int, rank> axes{};
    std::iota(axes.begin(), axes.end(), 0);
    std::swap(axes[rank - 2], axes[rank - 1]);
    detail::permute<Tile>("transpose", input, output, axes, where);
  }
}

/// Axis k of the output is axis `axes[k]` of the input, where -1 is the last. So {0, 2, 3, 1} turns
/// NCHW into NHWC, and {0, 3, 1, 2} turns it back.
template <tiling Tile = tiling{}, class Input, class Output>
void permute(Input&& input, Output&& output, std::span<const int> axes,
             const executor& where = {}) {
  if constexpr (detail::takes<1, Input> && detail::gives<1, Output>) {
    detail::permute<Tile>("permute", input, output, axes, where);
  }
}
template <tiling Tile = tiling{}, class Input, class Output>
void permute(Input&& input, Output&& output, std::initializer_list<int> axes,
             const executor& where = {}) {
  lanework::permute<Tile>(input, output, std::span(axes.begin(), axes.size()), where);
}

}  // namespace lanework::inline LANEWORK_BUILD
