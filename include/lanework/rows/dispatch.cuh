// Checking and launching an operation on rows.
#pragma once

#include <lanework/core.cuh>
#include <lanework/rows/affine.cuh>
#include <lanework/rows/kernel.cuh>

namespace lanework::detail::rowwise {

/// The type in which an operation computes.
template <class In, class Out>
using real_for = accumulator_t<value_t<Out>, value_t<In>>;

/// The rows of a call whose arguments are in order.
struct checked_rows {
  walk path;  ///< the rows' own axis comes last
  std::size_t rows, width;
  operands arrays;  ///< the output comes first
};

/// `tables` have one item for each column.
inline checked_rows check_rows(const char* operation, const operands& inputs,
                               const operands& outputs, const operands& tables, int axis) {
  const shape extents = common_shape(operation, inputs);
  check_arrays(operation, outputs + tables);
  check_output_shape(operation, outputs, extents);
  axis = checked_axis(operation, axis, extents.rank);
  const std::size_t width = extents.extent[axis];
  if (width > max_width) reject(operation, "a row has ", width, " items; the limit is 2^40");
  for (const operand& table : tables) {
    if (table.extents.size() == width) continue;
    reject(operation, table.name(), " has ", table.extents.name(), " but a row has ", width);
  }
  check_overlap(operation, inputs + tables, outputs, in_place::allowed);

  walk path = walk::along_memory(extents, outputs);
  const auto axes = std::span(path.order).first(extents.rank);
  const auto own = std::ranges::find(axes, axis);
  std::rotate(own, own + 1, axes.end());
  return {path, width == 0 ? 0 : extents.size() / width, width, outputs + inputs};
}

/// Teams of up to a warp share a block of this many threads.
inline constexpr int small_teams_threads = 128;
/// Rows of up to this many packs get a thread for each, or if they have edges move item by item.
inline constexpr std::size_t short_row_packs = 8;

inline namespace LANEWORK_BUILD {

/// Launches nothing, and returns false, if the rows are beyond the kernel's reach.
template <int Threads, int Packs, int N, reach Reach, class Job>
bool launch_rows(const char* operation, Job job, const executor& where) {
  constexpr auto kernel = rows_kernel<Threads, Packs, N, Reach, Job>;
  const capacity room{
      .tile = {Threads, Packs * N},
      .parked_item_bytes = sizeof(typename Job::parked),
      .clusters = compiled<kernel>(operation).ptxVersion >= 90,
      // Each item before the first pack needs a thread, as does each after the last.
      .least_team = job.align.has_edges(job.width, N) ? N : 1};
  const plan cut = job.cut = plan_rows(job.rows, job.width / N * N, room, facts(operation));
  if (Reach != reach::anything && (cut.rounds > 1 || cut.split)) return false;
  job.by_slices = divisor(cut.slices);
  geometry grid{.blocks = job.rows * cut.slices,
                .threads = cut.team,
                .shared_bytes = parked_bytes(cut, room),
                .early = true,
                .cluster = cut.split ? 1 : cut.slices};
  if (cut.within_a_warp()) {
    grid.threads = lesser(small_teams_threads, Threads);
    grid.blocks = ceil_div(job.rows * cut.team, grid.threads);
  } else if (cut.rounds == 1 && !cut.split) {
    job.ahead = rows_ahead(job.rows, job.width * decltype(job.in)::bytes, facts(operation));
  }

  using summary = typename Job::summary;
  const scratch of_slices(operation, cut.split ? grid.blocks * sizeof(summary) : 0, where);
  if (cut.split) {
    job.of_slices = of_slices.as<summary>();
    job.todo = stage::measure;
    launch<kernel>(operation, grid, where, job);
    job.todo = stage::finish;
  }
  launch<kernel>(operation, grid, where, job);
  return true;
}

template <tiling Asked, class Rule, class In, class Out, class Affine>
void run_rows(const char* operation, const checked_rows& call, const Rule& rule, const In& input,
              const Out& output, Affine affine, const executor& where) {
  static_assert(half_float<value_t<Out>> || std::is_floating_point_v<value_t<Out>>,
                "lanework: the output must be __half, __nv_bfloat16, float or double");
  static_assert(In::rank > 0, "lanework: the input needs at least one axis");
  if (call.rows == 0) return;

  // Four packs a thread keep 64 KB of loads in flight on a multiprocessor.
  constexpr std::size_t widest = greater(In::widest, Out::widest);
  constexpr tiling tile = or_default<Asked>({.threads = 512, .items = 4 * pack_size(widest)});
  constexpr int n = pack_size(widest, tile.items);
  const alignment align = align_rows(call.arrays, call.path, n);
  affine.align_to(align, n);

  constexpr int rank = greater(In::rank, 2);
  auto in = input.template arranged<rank>(call.path);
  auto out = output.template arranged<rank>(call.path);
  const job<Rule, decltype(in), decltype(out), Affine> work{rule,      in,         out,  affine,
                                                            call.rows, call.width, align};
  const bool edges = align.has_edges(call.width, n);
  if (align.packed && !edges && affine.packed) {
    if constexpr (Asked == tiling{}) {
      if (call.width <= short_row_packs * n &&
          launch_rows<small_teams_threads, 1, n, reach::warp>(operation, work, where))
        return;
    }
    if (launch_rows<tile.threads, tile.items / n, n, reach::cluster>(operation, work, where))
      return;
  }
  // Three such blocks fit a multiprocessor.
  constexpr int threads = Asked.threads > 0 ? Asked.threads : 256;
  if (align.packed && (!edges || call.width > short_row_packs * n)) {
    launch_rows<threads, tile.items / n, n, reach::anything>(operation, work, where);
  } else {
    launch_rows<threads, lesser(tile.items, 8), 1, reach::anything>(operation, work, where);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::rowwise
