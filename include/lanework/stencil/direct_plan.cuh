// Which passes the direct kernel makes, and with which tile.
#pragma once

#include <lanework/core/launch.cuh>
#include <lanework/stencil/direct.cuh>

namespace lanework::detail::stencils {

/// Whether each item of a cell moves in one access.
template <class Cell>
inline constexpr bool has_whole_items = false;
template <class Indices, class... T>
inline constexpr bool has_whole_items<cell_of<Indices, T...>> =
    ((sizeof(T) <= 16 && alignof(T) == sizeof(T)) && ...);

/// Larger windows leave no registers for a patch, and take minutes to compile.
template <class Job>
constexpr bool suits_direct() {
  using reach = typename Job::reach;
  using in = typename Job::in_cell;
  const int widest_radius = reach::axes == 2 || (in::count == 1 && in::bytes == 4) ? 4 : 2;
  return reach::axes > 1 && std::max({reach::z, reach::y, reach::x}) <= widest_radius &&
         in::count <= 3 && in::bytes <= 16 && has_whole_items<in> &&
         has_whole_items<typename Job::out_cell>;
}

/// Narrow packs take more rows, to keep as many bytes in flight, and so do wide rules, to share
/// their rim.
template <class Job, int Columns>
constexpr auto tuned_direct_tile() {
  using reach = typename Job::reach;
  constexpr std::size_t bytes = Columns * Job::in_cell::bytes;
  if constexpr (reach::axes == 2) {
    constexpr int rows = bytes > 8 ? 2 : Job::in_cell::bytes < 4 ? 6 : 4;
    return direct_tile<(reach::z > 1 ? 2 * rows : rows), 1, Columns>{};
  } else if constexpr (bytes <= 8) {
    return direct_tile<4, (reach::y > 2 ? 4 : 2), Columns, (reach::z > 1 ? 2 : 1), 4>{};
  } else if constexpr (reach::z > 2 && Job::in_cell::bytes == 4) {
    return direct_tile<3, 2, Columns, 2, 4, 128, 3>{};
  } else {
    return direct_tile<2, 2, Columns, 2, 4>{};
  }
}

/// Beyond the cache, marching already keeps memory busy unless there is much to do for each
/// byte, and it fetches less twice.
template <class Job>
bool is_faster_direct(const Job& job, std::size_t batches, const device_facts& device) {
  constexpr std::size_t bytes = Job::in_cell::bytes;
  const auto& [z, y, x] = job.trip.axis;
  return bytes < 4 || (bytes == 4 && Job::reach::x > 1) ||
         batches * z.written.size() * y.written.size() * x.written.size() <=
             device.l2_bytes / bytes;
}

/// Whether a pass has short axes and offsets, and nothing that only marching can do.
template <class Job>
bool is_usual(const Job& job) {
  using reach = typename Job::reach;
  const auto& [z, y, x] = job.trip.axis;
  const auto is_short = [](const grid_axis& axis, int radius) {
    return axis.extent < 1 << 30 && axis.read.size() > radius && axis.updated.size() > 0 &&
           !axis.low.is_fill && !axis.high.is_fill;
  };
  const auto is_near = [&](const Job::field_type& array) {
    return array.stride[along_z] < 1 << 28 && array.stride[along_y] < 1 << 28 &&
           z.extent * array.stride[along_z] + y.extent * array.stride[along_y] < INT_MAX;
  };
  return job.contiguous && job.residual.partials == nullptr && is_short(z, reach::z) &&
         is_short(y, reach::y) && is_short(x, reach::x) &&
         std::ranges::all_of(job.inputs, is_near) && std::ranges::all_of(job.outputs, is_near);
}

/// Whether the cells written are whole packs of each array.
template <class Field, std::size_t... I, class... T>
bool has_packs(const Field* arrays, const cell_of<std::index_sequence<I...>, T...>* /*types*/,
               interval written, int columns) {
  const auto aligns = [&](const Field& array, std::size_t bytes) {
    const std::size_t first =
        reinterpret_cast<std::uintptr_t>(array.data) + (array.origin + written.first) * bytes;
    return (first | array.row_alignment) % (columns * bytes) == 0;
  };
  return written.size() % columns == 0 && (aligns(arrays[I], sizeof(T)) && ...);
}

inline namespace LANEWORK_BUILD {

template <class Tile, class Job>
bool start_tile(const char* operation, const Job& job, std::size_t batches, const executor& where) {
  const auto& [z, y, x] = job.trip.axis;
  const lattice shares({z.written, y.written, x.written}, batches,
                       {Tile::stack_z * Tile::z, Tile::stack_y * Tile::y, Tile::x});
  if (shares.count > INT_MAX) return false;
  const interval reached = x.updated.grown(Job::reach::x);
  launch<direct_kernel<Job, Tile>>(
      operation,
      {.blocks = ceil_div(shares.count, Tile::boxes), .threads = Tile::threads, .early = true},
      where, job, shares, reached.first >= x.written.first && reached.last <= x.written.last);
  return true;
}

/// Launches the pass with the widest packs that fit, of 16 bytes, 4 bytes or one item, and returns
/// whether it did.
template <class Job, std::size_t Widest = greater(Job::in_cell::widest, Job::out_cell::widest),
          int Columns = pack_size(Widest, 8)>
bool start_direct(const char* operation, const Job& job, std::size_t batches,
                  const executor& where) {
  const interval written = job.trip.axis[along_x].written;
  if constexpr (Columns > 1) {
    if (!has_packs(job.inputs, static_cast<typename Job::in_cell*>(nullptr), written, Columns) ||
        !has_packs(job.outputs, static_cast<typename Job::out_cell*>(nullptr), written, Columns)) {
      constexpr int fewer = Columns * Widest > 4 && Widest < 4 ? 4 / Widest : 1;
      return start_direct<Job, Widest, fewer>(operation, job, batches, where);
    }
  }
  return is_usual(job) && is_faster_direct(job, batches, facts(operation)) &&
         start_tile<decltype(tuned_direct_tile<Job, Columns>())>(operation, job, batches, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::stencils
