// Scans the middle axis of an (outer, length, inner) array, where `inner` is the fastest.
//
// A block takes a strip of adjacent columns, so its accesses coalesce, and walks down it a tile at
// a time. Its threads are stacked in layers, each with a few consecutive rows of the tile. Where
// strips are too few to fill the GPU they are cut into parts, whose totals a first launch finds.
#pragma once

#include <bit>
#include <lanework/arch/dependent_launch.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/core.cuh>
#include <lanework/scan/job.cuh>

namespace lanework::detail {

struct strip_plan {
  std::size_t columns;  ///< outer * inner
  std::size_t length;
  divisor inner;
  unsigned across;  ///< threads in a layer
  unsigned layers;
  std::size_t strips;
  std::size_t part_length;  ///< whole tiles
  unsigned parts;
};

inline strip_plan plan_strips(std::size_t columns, std::size_t length, std::size_t inner,
                              tiling tile, const device_facts& device) {
  const std::size_t threads = tile.threads;
  const std::size_t processors = device.multiprocessors;
  // Layers add threads where columns are few, and keep a warp on adjacent memory where rows are
  // short.
  const bool narrow = inner < lesser<std::size_t>(2 * warp_size, threads);
  // Strips of half a warp's width are worth it where they save cutting the columns.
  const auto enough = [&](std::size_t strips) { return 4 * strips >= 3 * processors; };
  const bool halves = !enough(columns / warp_size) && enough(2 * columns / warp_size);
  const std::size_t most = threads / (narrow ? inner : halves ? warp_size / 2 : warp_size);
  const std::size_t useful = narrow ? most : std::bit_ceil(ceil_div(2048 * processors, columns));
  const std::size_t layers = std::min({useful, most, std::bit_ceil(ceil_div(length, tile.items))});
  const std::size_t across = narrow ? threads / layers / inner * inner : threads / layers;
  const std::size_t strips = ceil_div(columns, across);
  const std::size_t rows = layers * tile.items;
  const bool cuts = !enough(strips) && length > 4 * rows;
  const std::size_t parts = cuts ? lesser(1024 / threads, 4UL) * processors / strips : 1;
  const std::size_t part_length = round_up(ceil_div(length, parts), rows);
  return {.columns = columns,
          .length = length,
          .inner = divisor(inner),
          .across = static_cast<unsigned>(across),
          .layers = static_cast<unsigned>(layers),
          .strips = strips,
          .part_length = part_length,
          .parts = static_cast<unsigned>(ceil_div(length, part_length))};
}

/// Some rows of a column, combined. There may be none.
template <class T>
struct column_total {
  T value = blank<T>();
  bool any = false;

  template <class Op>
  [[nodiscard]] LANEWORK_DEVICE column_total then(const column_total& later, const Op& op) const {
    if (any && later.any) return {combine(op, value, later.value), true};
    return {any ? value : later.value, any || later.any};
  }
};

/// Appends each layer's total to its column's `carry`, and returns what came before this layer.
template <int Threads, class T, class Op>
LANEWORK_DEVICE column_total<T> scan_layers(column_total<T> mine, column_total<T>& carry,
                                            const strip_plan& plan, const Op& op) {
  __shared__ shared_items<column_total<T>, Threads> shared;
  column_total<T> before = carry;
  if (plan.layers > 1) {
    const unsigned stacked = plan.layers * plan.across;
    shared[threadIdx.x] = mine;
    __syncthreads();
#pragma unroll 1
    for (unsigned distance = plan.across; distance < stacked; distance *= 2) {
      if (threadIdx.x >= distance) mine = shared[threadIdx.x - distance].then(mine, op);
      __syncthreads();
      shared[threadIdx.x] = mine;
      __syncthreads();
    }
    if (threadIdx.x >= plan.across) before = carry.then(shared[threadIdx.x - plan.across], op);
    mine = shared[stacked - plan.across + threadIdx.x % plan.across];
    __syncthreads();
  }
  carry = carry.then(mine, op);
  return before;
}

inline namespace LANEWORK_BUILD {

/// `totals` is (parts, columns). With `only_totals` the kernel writes those and nothing else.
/// Blocks have across * layers threads.
template <int Threads, int Items, scan_kind Kind, class In, class Out, class Job>
LANEWORK_KERNEL(Threads, lesser(1024 / Threads, 4))
void scan_columns_kernel(In in, Out out, Job job, strip_plan plan, bool backwards,
                         typename Job::value_type* totals, bool only_totals) {
  using T = typename Job::value_type;
  const auto strips = static_cast<unsigned>(plan.strips);
  const unsigned layer = threadIdx.x / plan.across;
  const unsigned part = blockIdx.x / strips;
  const std::size_t column =
      std::size_t{blockIdx.x % strips} * plan.across + threadIdx.x % plan.across;
  const bool real = column < plan.columns;
  const std::size_t span = (plan.length - 1) * plan.inner.value();
  const std::size_t top = column + (plan.inner.quotient(column) + (backwards ? 1 : 0)) * span;
  const std::size_t pitch = backwards ? -plan.inner.value() : plan.inner.value();
  wait_for_previous_kernel();
  if (only_totals) admit_next_kernel();

  // Start from the seed and the parts above, which the layers share out.
  column_total<T> carry;
  if (!only_totals && real && job.has_seed()) carry = {job.seed(), true};
  if (!only_totals && part > 0) {
    const unsigned each = (part + plan.layers - 1) / plan.layers;
    const unsigned last = real ? lesser((layer + 1) * each, part) : 0;
    column_total<T> mine;
#pragma unroll 4
    for (unsigned p = layer * each; p < last; ++p) {
      mine = mine.then({totals[p * plan.columns + column], true}, job.op);
    }
    scan_layers<Threads>(mine, carry, plan, job.op);
  }

  const unsigned tile_rows = plan.layers * Items;
  const std::size_t end = lesser((part + 1) * plan.part_length, plan.length);
#pragma unroll 1
  for (std::size_t tile = part * plan.part_length; tile < end; tile += tile_rows) {
    const std::size_t row = tile + layer * Items;
    const std::size_t first = top + row * pitch;
    const int count = real ? count_within(end, row, Items) : 0;
    auto items = blank<pack<T, Items>>();
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      if (k < count) items[k] = convert<T>(in.get(first + k * pitch));
    }
    // DRAM works on the next tile while the layers meet. Neighbours ask for different rows.
    if (const std::size_t later = row + tile_rows + threadIdx.x % Items; real && later < end) {
      in.prefetch(top + later * pitch);
    }
#pragma unroll
    for (int k = 1; k < Items; ++k) {
      items[k] = k < count ? combine(job.op, items[k - 1], items[k]) : items[k - 1];
    }
    const auto before = scan_layers<Threads>({items[Items - 1], count > 0}, carry, plan, job.op);
    if (only_totals) continue;
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      const int last = Kind == scan_kind::inclusive ? k : k - 1;
      if (k < count)
        out.set(first + k * pitch, before.then({items[greater(last, 0)], last >= 0}, job.op).value);
    }
  }
  if (only_totals && real && layer == 0) totals[part * plan.columns + column] = carry.value;
}

/// For arranged views, and items of up to 16 bytes.
template <tiling Asked, scan_kind Kind, class In, class Out, class Job>
void scan_columns(const char* operation, const In& in, const Out& out, const Job& job,
                  std::size_t columns, std::size_t length, std::size_t inner, bool backwards,
                  const executor& where) {
  using T = typename Job::value_type;
  constexpr int threads = or_default<Asked>({.threads = 512}).threads;
  constexpr int items = (In::rank > 1 ? 32 : 64) / greater<int>(sizeof(T), 4);
  constexpr auto kernel = scan_columns_kernel<threads, items, Kind, In, Out, Job>;
  const strip_plan plan = plan_strips(columns, length, inner, {threads, items}, facts(operation));
  const scratch totals(operation, (plan.parts - 1) * columns * sizeof(T), where);
  for (const bool only_totals : {true, false}) {
    const geometry grid{.blocks = plan.strips * (only_totals ? plan.parts - 1 : plan.parts),
                        .threads = static_cast<int>(plan.across * plan.layers),
                        .early = !only_totals && plan.parts > 1};
    launch<kernel>(operation, grid, where, in, out, job, plan, backwards, totals.as<T>(),
                   only_totals);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
