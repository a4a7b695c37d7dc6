// Prefix scans of a whole array, or of each row of an mdspan, in a single pass over memory.
//
// The output has the input's shape, and may be the input itself. A whole mdspan is scanned in
// row-major order, and may also go to a flat output. The operator must be associative; it need not
// commute or have an identity. Numbers accumulate in the common type of the input and the output,
// and at least in float if they are 16-bit floats. Results are the same bits on every run, for one
// GPU and build. A wrong shape or axis, null data, or any other overlap throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/scan/dispatch.cuh>
#include <lanework/scan/options.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// output[i] = op(x0, ..., xi).
template <tiling Tile = tiling{}, class Input, class Output, class Op>
void inclusive_scan(Input&& input, Output&& output, const Op& op,
                    const scan_options<detail::result_t<Output>>& options,
                    const executor& where = {}) {
  detail::scan<Tile, detail::scan_kind::inclusive>(
      "inclusive_scan", detail::as_view(input), detail::as_output(output),
      scalar<detail::result_t<Output>>{}, op, options, where);
}
template <tiling Tile = tiling{}, class Input, class Output, class Op>
void inclusive_scan(Input&& input, Output&& output, const Op& op, const executor& where = {}) {
  lanework::inclusive_scan<Tile>(input, output, op, scan_options<detail::result_t<Output>>{},
                                 where);
}

/// output[i] = op(init, x0, ..., x(i - 1)). `init` is a host value or a device scalar.
template <tiling Tile = tiling{}, class Input, class Output, class Init, class Op>
void exclusive_scan(Input&& input, Output&& output, Init&& init, const Op& op,
                    const scan_options<detail::result_t<Output>>& options,
                    const executor& where = {}) {
  detail::scan<Tile, detail::scan_kind::exclusive>(
      "exclusive_scan", detail::as_view(input), detail::as_output(output),
      scalar<detail::scalar_value_t<Init>>(init), op, options, where);
}
template <tiling Tile = tiling{}, class Input, class Output, class Init, class Op>
void exclusive_scan(Input&& input, Output&& output, Init&& init, const Op& op,
                    const executor& where = {}) {
  lanework::exclusive_scan<Tile>(input, output, init, op, scan_options<detail::result_t<Output>>{},
                                 where);
}

/// output[i] = x0 + ... + xi.
template <tiling Tile = tiling{}, class Input, class Output>
void inclusive_sum(Input&& input, Output&& output,
                   const scan_options<detail::result_t<Output>>& options,
                   const executor& where = {}) {
  detail::scan<Tile, detail::scan_kind::inclusive>(
      "inclusive_sum", detail::as_view(input), detail::as_output(output),
      scalar<detail::result_t<Output>>{}, cuda::std::plus<>{}, options, where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void inclusive_sum(Input&& input, Output&& output, const executor& where = {}) {
  lanework::inclusive_sum<Tile>(input, output, scan_options<detail::result_t<Output>>{}, where);
}

/// output[i] = 0 + x0 + ... + x(i - 1).
template <tiling Tile = tiling{}, class Input, class Output>
void exclusive_sum(Input&& input, Output&& output,
                   const scan_options<detail::result_t<Output>>& options,
                   const executor& where = {}) {
  detail::scan<Tile, detail::scan_kind::exclusive>(
      "exclusive_sum", detail::as_view(input), detail::as_output(output),
      detail::zero<detail::result_t<Output>>(), cuda::std::plus<>{}, options, where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void exclusive_sum(Input&& input, Output&& output, const executor& where = {}) {
  lanework::exclusive_sum<Tile>(input, output, scan_options<detail::result_t<Output>>{}, where);
}

}  // namespace lanework::inline LANEWORK_BUILD
