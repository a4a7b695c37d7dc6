// From a call to the launches of its passes.
#pragma once

#include <lanework/core.cuh>
#include <lanework/stencil/direct_plan.cuh>
#include <lanework/stencil/fused.cuh>
#include <lanework/stencil/one_step.cuh>
#include <lanework/stencil/shares.cuh>
#include <lanework/stencil/spares.cuh>
#include <lanework/stencil/tiles.cuh>

namespace lanework::detail::stencils {

template <class View>
inline constexpr bool is_stored = false;
template <class T>
inline constexpr bool is_stored<array_view<T>> = true;
template <class T, int Rank, bool RowMajor>
inline constexpr bool is_stored<tensor_view<T, Rank, RowMajor>> = true;

template <class... Views>
struct arrays_of {
  static_assert((is_stored<Views> && ...),
                "lanework: a stencil takes buffers, spans, mdspans or a zip of them: apply a map "
                "in the rule");
  static_assert((std::is_default_constructible_v<value_t<Views>> && ...),
                "lanework: a stencil's items need a default constructor");
  using type = cell<value_t<Views>...>;
};
template <class... Views>
struct arrays_of<zip_view<Views...>> : arrays_of<Views...> {};

/// The cell of an array, or of a zip of arrays.
template <class View>
using cell_t = typename arrays_of<View>::type;

template <class In, class Out>
using options_t = stencil_options<value_t<In>, residual_t<item_t<0, cell_t<Out>>>>;

/// Whether the outputs have the types of the first inputs.
template <class In, class Out>
inline constexpr bool feeds_back =
    []<std::size_t... O, class... T>(cell_of<std::index_sequence<O...>, T...>*) {
      return (std::is_base_of_v<member<O, T>, cell_t<In>> && ...);
    }(static_cast<cell_t<Out>*>(nullptr));

template <class In, std::size_t... I>
cell_t<In> as_cell(const value_t<In>& items, std::index_sequence<I...> /*indices*/) {
  if constexpr (is_stored<In>) {
    return {{items}};
  } else {
    return {{cuda::std::get<I>(items)}...};
  }
}

inline namespace LANEWORK_BUILD {

/// Shares out and launches the passes of one kernel.
template <class Job, class Patch>
struct launcher {
  using reach = typename Job::reach;
  using tile = team_tile<reach, Patch>;
  static constexpr bool fused = Patch::steps > 1;
  static constexpr int per_block = fused ? tile::per_block : Patch::threads / stacked<reach, Patch>;
  static_assert(!fused || (2 * tile::rim_x(Patch::steps) < tile::columns &&
                           2 * tile::rim_y(Patch::steps) < tile::rows),
                "lanework: this tile is too small to fuse so many steps of this radius");

  static constexpr auto kernel = [] {
    if constexpr (fused) {
      return &fused_kernel<Job, Patch>;
    } else {
      return &one_step_kernel<Job, Patch>;
    }
  }();

  const char* operation;
  std::size_t batches;
  coordinate phase;
  int asked_run;

  [[nodiscard]] auto share_out(const pass& trip) const {
    const crew workers{.batches = batches,
                       .first_x = pack_start(trip.axis[along_x].written.first, Patch::x, phase),
                       .resident = per_block * resident_blocks(facts(operation), Patch::threads,
                                                               compiled<kernel>(operation).numRegs),
                       .asked_run = asked_run};
    if constexpr (fused) {
      return share_among_teams<reach, Patch>(trip, workers);
    } else {
      return share_among_threads<reach, Patch>(trip, workers);
    }
  }

  [[nodiscard]] std::size_t blocks(const pass& trip) const {
    return ceil_div(share_out(trip).count, per_block);
  }

  void start(const Job& job, const executor& where) const {
    const auto shares = share_out(job.trip);
    launch<kernel>(operation,
                   {.blocks = ceil_div(shares.count, per_block),
                    .threads = Patch::threads,
                    .shared_bytes = fused ? tile::shared_cells * Job::in_cell::bytes : 0,
                    .early = true},
                   where, job, shares);
  }
};

/// Runs all passes of a checked call whose output is not empty, and reduces the residual.
template <class Patch, bool Direct, class Job>
void run_passes(const char* operation, const problem& call, const operands& inputs,
                const operands& outputs, Job job, int run, typename Job::real* residual,
                const executor& where) {
  using real = typename Job::real;
  using field = typename Job::field_type;
  const coordinate phase = pack_phase(inputs[0], Patch::x);
  const launcher<Job, Patch> kernel{operation, call.batch().size(), phase, run};
  const schedule plan(call, Patch::steps);
  const int pieces = plan.pieces();
  const coordinate last = plan.passes() - 1;

  const spare_grids spares(call, plan, inputs[0], outputs, Patch::x);
  std::size_t partials = 0;
  for (int piece = 0; residual != nullptr && piece < pieces; ++piece) {
    partials += kernel.blocks(plan.at(piece, last));
  }
  const std::size_t spare_bytes = plan.spares() * spares.grid_bytes();
  const scratch memory(operation, spare_bytes + partials * sizeof(real), where);
  real* const first_partial = reinterpret_cast<real*>(memory.as<std::byte>() + spare_bytes);
  real* next_partial = first_partial;

  for (int piece = 0; piece < pieces; ++piece) {
    const pass first = plan.at(piece, 0);
    const auto field_at = [&](place grid, std::size_t k) {
      if (grid == place::input || k >= outputs.size()) {
        return field(call, inputs[k], {}, Patch::x, phase);
      }
      zyx<coordinate> corner{};
      for (int d = along_z; d <= along_x; ++d) {
        corner[d] = (grid == place::output ? call.output[d] : first.axis[d].written).first;
      }
      if (grid == place::output) return field(call, outputs[k], corner, Patch::x, phase);
      std::byte* const start =
          memory.as<std::byte>() + (grid == place::spare ? 0 : spares.grid_bytes());
      const coordinate shift = corner[along_x] - pack_start(corner[along_x], Patch::x, phase);
      return field(call, spares.array(start, k, shift), corner, Patch::x, phase);
    };
    for (coordinate number = 0; number <= last; ++number) {
      job.trip = plan.at(piece, number);
      for (std::size_t k = 0; k < inputs.size(); ++k) job.inputs[k] = field_at(job.trip.from, k);
      for (std::size_t k = 0; k < outputs.size(); ++k) job.outputs[k] = field_at(job.trip.to, k);
      job.inputs_aligned = std::ranges::all_of(job.inputs, &field::aligned);
      job.contiguous = std::ranges::all_of(job.inputs, &field::contiguous) &&
                       std::ranges::all_of(job.outputs, &field::contiguous);
      job.residual.partials = number == last && residual != nullptr ? next_partial : nullptr;
      if constexpr (Direct) {
        if (start_direct(operation, job, kernel.batches, where)) continue;
      }
      kernel.start(job, where);
    }
    if (residual != nullptr) next_partial += kernel.blocks(job.trip);
  }
  if (residual == nullptr) return;
  finish_residual(operation, {first_partial, job.residual.norm}, partials, residual, where);
}

template <stencil_tiling Asked, bool ManySteps, class Radius, class In, class Out, class Rule>
void run_stencil(const char* operation, const In& input, const Out& output, const Rule& rule,
                 coordinate steps, const options_t<In, Out>& options, const executor& where) {
  using reach = decltype(reach_of(Radius{}));
  static_assert(In::rank >= reach::axes, "lanework: the radius has more axes than the input");
  using job_type = job<reach, cell_t<In>, cell_t<Out>, Rule, greater(In::rank - reach::axes, 1)>;

  const operands inputs = describe("input", input);
  const operands outputs = describe("output", output);
  problem call = check_shapes(
      operation, {.axes = reach::axes, .radius = {reach::z, reach::y, reach::x}, .steps = steps},
      inputs, outputs, options.border);
  call.in_place = check_aliasing(operation, inputs, outputs, ManySteps ? outputs.size() : 0);
  operands residual;
  options.residual.describe("residual", residual);
  check_arrays(operation, residual);
  check_overlap(operation, inputs + outputs, residual, in_place::forbidden);
  if (options.norm > residual_norm::l2) {
    reject(operation, "norm ", static_cast<int>(options.norm), " is unknown");
  }
  if (options.residual && !job_type::has_residual) {
    reject(operation, "residual needs real numbers in the first input and the first output");
  }
  if (call.has(border::fixed) && !job_type::can_keep) {
    reject(operation, "border::fixed needs, for each output, an input whose items it can hold");
  }
  if (outputs[0].extents.size() == 0) {
    if (options.residual) finish_residual(operation, {}, 0, options.residual.get(), where);
    return;
  }

  constexpr stencil_tiling tile = choose_tiling<Asked, job_type, ManySteps>();
  const job_type work{.rule = rule,
                      .fill = as_cell<In>(options.fill, typename cell_t<In>::indices{}),
                      .residual = {.norm = options.norm}};
  constexpr bool direct =
      tile.steps == 1 && Asked == stencil_tiling{.steps = Asked.steps} && suits_direct<job_type>();
  run_passes<patch_of<tile, reach::axes>, direct>(operation, call, inputs, outputs, work, tile.run,
                                                  options.residual.get(), where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::stencils
