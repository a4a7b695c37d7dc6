// Resizing images, as torch.nn.functional.interpolate does.
//
// Input and output are mdspans with any strides, shaped (..., height, width), or (..., height,
// width, channels) with `channels_last`. They agree on all other axes, and may differ in type.
// Results are the same bits on every run. A wrong shape or option, a side over 2^23, null data, or
// any overlap throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/resize/dispatch.cuh>
#include <lanework/resize/options.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// Resamples each image of the input to the output's height and width. An integer output is rounded
/// to nearest, ties to even, and clamped to its range.
template <tiling Tile = tiling{}, class Input, class Output>
void resize(Input&& input, Output&& output, const resize_options& options,
            const executor& where = {}) {
  if constexpr (detail::takes<2, Input> && detail::gives<2, Output>) {
    detail::resize<Tile>("resize", input, output, options, where);
  }
}
template <tiling Tile = tiling{}, class Input, class Output>
void resize(Input&& input, Output&& output, const executor& where = {}) {
  lanework::resize<Tile>(input, output, resize_options{}, where);
}

}  // namespace lanework::inline LANEWORK_BUILD
