// Stencils: each cell of a grid of one, two or three axes, from the cells around it.
//
//   lw::stencil(u, next, lw::radius<1, 1>, [] __device__(auto u) {
//     return 0.25F * (u(-1, 0) + u(1, 0) + u(0, -1) + u(0, 1));
//   });
//
// The input and the output are arrays, or a `zip` of arrays. The rule takes a neighbourhood for
// each input array, and returns an item for each output array, as a tuple if there are several.
// Axes before those of the radius are a batch. The output has the input's shape, less any halo.
// Results are the same bits on every run. A wrong shape or option, null data, or overlap throws
// lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/stencil/dispatch.cuh>
#include <lanework/stencil/options.cuh>

namespace lanework {

/// The options that a stencil from Input to Output takes, for a variable that holds them.
template <class Input, class Output = Input>
using stencil_options_for =
    detail::stencils::options_t<detail::view_t<Input>, detail::view_t<Output>>;

inline namespace LANEWORK_BUILD {

/// Applies the rule once. No output may overlap an input.
template <stencil_tiling Tile = stencil_tiling{}, class Input, class Output, int... Cells,
          class Rule>
void stencil(Input&& input, Output&& output, radius_t<Cells...> /*radius*/, const Rule& rule,
             const stencil_options_for<Input, Output>& options, const executor& where = {}) {
  if constexpr (detail::takes<sizeof...(Cells), Input> && detail::gives<sizeof...(Cells), Output>) {
    detail::stencils::run_stencil<Tile, false, radius_t<Cells...>>(
        "stencil", detail::as_view(input), detail::as_output(output), rule, 1, options, where);
  }
}
template <stencil_tiling Tile = stencil_tiling{}, class Input, class Output, int... Cells,
          class Rule>
void stencil(Input&& input, Output&& output, radius_t<Cells...> radius, const Rule& rule,
             const executor& where = {}) {
  lanework::stencil<Tile>(input, output, radius, rule, stencil_options_for<Input, Output>{}, where);
}

/// Applies the rule `steps` times, with the same result as that many calls of `stencil`. As many
/// steps share a trip through memory as the tiling says. After each step the outputs take the place
/// of the first inputs, whose types they must have; further inputs stay as they are. The outputs
/// may be those first inputs. A halo is radius x steps wide. Scratch is one more grid, or up to two
/// if the halo is most of the input.
template <stencil_tiling Tile = stencil_tiling{}, class Input, class Output, int... Cells,
          class Rule>
void stencil_steps(Input&& input, Output&& output, radius_t<Cells...> /*radius*/, const Rule& rule,
                   std::int64_t steps, const stencil_options_for<Input, Output>& options,
                   const executor& where = {}) {
  if constexpr (detail::takes<sizeof...(Cells), Input> && detail::gives<sizeof...(Cells), Output>) {
    static_assert(detail::stencils::feeds_back<detail::view_t<Input>, detail::view_t<Output>>,
                  "lanework: stencil_steps must write the types of its first inputs");
    detail::stencils::run_stencil<Tile, true, radius_t<Cells...>>(
        "stencil_steps", detail::as_view(input), detail::as_output(output), rule, steps, options,
        where);
  }
}
template <stencil_tiling Tile = stencil_tiling{}, class Input, class Output, int... Cells,
          class Rule>
void stencil_steps(Input&& input, Output&& output, radius_t<Cells...> radius, const Rule& rule,
                   std::int64_t steps, const executor& where = {}) {
  lanework::stencil_steps<Tile>(input, output, radius, rule, steps,
                                stencil_options_for<Input, Output>{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
