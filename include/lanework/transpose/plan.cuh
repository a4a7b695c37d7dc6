// Chooses the tile of a permutation, and lays it out in shared memory.
#pragma once

#include <bit>
#include <lanework/core/device.cuh>
#include <lanework/transpose/axes.cuh>
#include <lanework/transpose/tile.cuh>
#include <numeric>
#include <optional>

namespace lanework::detail {

/// A box over the axes of a copy, and the runs that it has on each side.
class tile_box {
 public:
  static constexpr int none = -1;

  struct side {
    unsigned axes = 0;  ///< a bit for each axis of a run
    int last = none;    ///< the outermost of them
    int next = none;    ///< the axis along which a run can grow
    std::size_t bytes;
  };

  explicit tile_box(const strided_copy& copy) : copy_(&copy), rank_(std::ssize(copy.axes)) {
    extent_.fill(1);
    std::iota(input_order_.begin(), input_order_.end(), 0);
    std::ranges::sort(input_order_.begin(), input_order_.begin() + rank_, {},
                      [&](int k) { return copy.axes[k].from; });
    find_runs();
  }

  [[nodiscard]] const side& input() const { return input_; }
  [[nodiscard]] const side& output() const { return output_; }
  [[nodiscard]] std::size_t extent(int k) const { return extent_[k]; }

  [[nodiscard]] tile_box with_extent(int k, std::size_t extent) const {
    tile_box box = *this;
    box.extent_[k] = extent;
    box.find_runs();
    return box;
  }

  /// Whether the kernel has digits enough to number the runs, and the units of an output run.
  [[nodiscard]] bool simple_enough() const {
    return std::popcount(output_.axes) <= permute_plan::most_run_axes &&
           std::popcount(output_.axes & ~input_.axes) <= tile_runs::most_axes &&
           std::popcount(input_.axes & ~output_.axes) <= tile_runs::most_axes;
  }

  [[nodiscard]] std::size_t bytes() const {
    return std::reduce(extent_.begin(), extent_.end(), copy_->unit, std::multiplies{});
  }
  [[nodiscard]] std::size_t shared_bytes() const { return lay_out().bytes; }

  /// Whether short output runs end within sectors, which memory must then read before it writes.
  [[nodiscard]] bool splits_sectors() const { return ragged() && halo() == 0; }

  [[nodiscard]] permute_plan plan() const {
    const std::vector<copy_axis>& axes = copy_->axes;
    permute_plan plan;
    plan.from = copy_->from;
    plan.from_end = plan.from + copy_->unit;
    for (const copy_axis& axis : axes) plan.from_end += (axis.extent - 1) * axis.from;
    plan.to = copy_->to;
    plan.halo = static_cast<int>(halo());
    plan.cut_mask = plan.halo > 0 ? sector_bytes - 1 : 0;

    const int y = cut(output_.last) ? output_.last : none;
    const int x = cut(input_.last) && input_.last != y ? input_.last : none;
    for (int k = 0; k < rank_; ++k) {
      if (!cut(k)) continue;
      const std::size_t step = extent_[k];
      if (k == y || k == x)
        (k == y ? plan.y : plan.x) = cut_axis{axes[k].extent, static_cast<int>(step)};
      plan.grid[k == y   ? 0
                : k == x ? 1
                         : plan.grid_rank++] = {divisor(ceil_div(axes[k].extent, step)),
                                                step * axes[k].from, step * axes[k].to};
    }

    // Adds `stride` to an amount for each position along axis k after the first.
    const auto extend = [&](tile_amount& amount, int k, std::size_t stride) {
      const int step = static_cast<int>(stride);
      if (k == y || k == x) (k == y ? amount.per_y : amount.per_x) = step;
      amount.base += k == y || k == x ? -step : step * (static_cast<int>(extent_[k]) - 1);
    };
    const layout shared = lay_out();
    const auto add_axis = [&](tile_runs& runs, bool in_run, int k, std::size_t stride) {
      if (in_run) return extend(runs.bytes, k, stride);
      extend(runs.count, k, runs.count.base);
      runs.in_global.push(extent_[k], stride);
      runs.in_shared.push(extent_[k], shared.stride[k]);
    };
    plan.reads.count.base = plan.writes.count.base = 1;
    plan.reads.bytes.base = plan.writes.bytes.base = static_cast<int>(copy_->unit);
    for (int k = 0; k < rank_; ++k) {  // a cut axis comes last among those that number the runs
      if (extent_[k] > 1) add_axis(plan.reads, has(input_, k), k, axes[k].from);
      if (has(output_, k)) plan.along_run.push(extent_[k], shared.stride[k]);
      const int j = input_order_[k];
      if (extent_[j] > 1) add_axis(plan.writes, has(output_, j), j, axes[j].to);
    }
    return plan;
  }

 private:
  static constexpr std::size_t sector_bytes = 32;
  using per_copy_axis = std::array<std::size_t, max_rank + 1>;

  struct layout {
    per_copy_axis stride{};
    std::size_t bytes = 0;
  };

  static bool has(const side& run, int k) { return (run.axes >> k & 1) != 0; }
  [[nodiscard]] bool cut(int k) const { return k != none && extent_[k] < copy_->axes[k].extent; }

  void find_runs() {
    // An input run may bridge gaps within a sector, since those are fetched anyway.
    const auto follow = [&](auto axis_at, std::size_t copy_axis::* stride, std::size_t gap) {
      side run{.bytes = copy_->unit};
      for (int place = 0; place < rank_ && run.next == none; ++place) {
        const int k = axis_at(place);
        if (copy_->axes[k].*stride > run.bytes + gap) break;
        if (cut(k)) run.next = k;
        if (extent_[k] == 1) break;
        run.axes |= 1U << k;
        run.last = k;
        run.bytes += (extent_[k] - 1) * copy_->axes[k].*stride;
      }
      return run;
    };
    input_ = follow([&](int place) { return input_order_[place]; }, &copy_axis::from, sector_bytes);
    output_ = follow(std::identity{}, &copy_axis::to, 0);
  }

  /// Whether all runs of one side start on a multiple of `bytes`.
  [[nodiscard]] bool aligned(const side& run, const std::byte* first,
                             std::size_t copy_axis::* stride, std::size_t bytes) const {
    auto bits = reinterpret_cast<std::uintptr_t>(first);
    for (int k = 0; k < rank_; ++k) {
      if (!has(run, k)) bits |= copy_->axes[k].*stride;
      if (cut(k)) bits |= copy_->axes[k].*stride * extent_[k];
    }
    return bits % bytes == 0;
  }

  [[nodiscard]] bool ragged() const {
    return output_.bytes <= 1024 && !aligned(output_, copy_->to, &copy_axis::to, sector_bytes);
  }

  /// Positions along Y that let short output runs end on whole sectors.
  [[nodiscard]] std::size_t halo() const {
    if (!cut(output_.last) || !ragged()) return 0;
    const std::size_t positions =
        ceil_div(sector_bytes - copy_->unit, copy_->axes[output_.last].to);
    return 2 * positions <= extent_[output_.last] ? positions : 0;
  }

  /// Shared memory mirrors the input's runs. Their pitch there equals the input's modulo a chunk,
  /// so whole chunks can be copied however the runs are aligned, and offsets stay linear.
  [[nodiscard]] layout lay_out() const {
    const std::size_t slack =
        aligned(input_, copy_->from, &copy_axis::from, chunk_bytes) ? 0 : chunk_bytes - 1;
    const std::size_t more = halo();
    layout shared{.bytes = input_.bytes + slack};
    for (int k = 0; k < rank_; ++k) {
      const std::size_t from = copy_->axes[k].from;
      const std::size_t added = k == output_.last ? more : 0;
      if (has(input_, k)) {
        shared.stride[k] = from;
        shared.bytes += added * from;
      }
    }
    for (int k = 0; k < rank_; ++k) {
      if (has(input_, k) || extent_[k] == 1) continue;
      shared.stride[k] = shared.bytes + (copy_->axes[k].from - shared.bytes) % chunk_bytes;
      shared.bytes += (extent_[k] + (k == output_.last ? more : 0) - 1) * shared.stride[k];
    }
    shared.bytes = round_up(shared.bytes, 128);
    return shared;
  }

  const strided_copy* copy_;
  int rank_;
  per_copy_axis extent_{};
  std::array<int, max_rank + 1> input_order_{};  // the input's fastest axis first
  side input_{}, output_{};
};

/// Doubles the shorter of the two runs until the tile holds about `wanted` bytes.
inline tile_box grow_tile(const strided_copy& copy, std::size_t wanted, std::size_t most_shared) {
  tile_box box(copy);
  const auto lengthen = [&](const tile_box::side& run) {
    const int k = run.next;
    if (k == tile_box::none) return false;
    // A whole axis saves a nearly empty tile, and lets the run go on along the next one.
    const std::size_t whole = copy.axes[k].extent;
    for (const std::size_t extent : {whole, 2 * box.extent(k)}) {
      if (extent > lesser(whole, 3 * box.extent(k))) continue;
      const tile_box grown = box.with_extent(k, extent);
      if (grown.simple_enough() && 2 * grown.bytes() <= 3 * wanted &&
          grown.shared_bytes() <= lesser(2 * wanted, most_shared)) {
        box = grown;
        return true;
      }
    }
    return false;
  };
  for (bool grew = true; grew;) {
    const tile_box::side input = box.input();
    const tile_box::side output = box.output();
    // Whole sectors in the output matter more than input runs past a cache line.
    const bool input_first =
        input.bytes < output.bytes && (input.bytes < 128 || !box.splits_sectors());
    grew = input_first ? lengthen(input) || lengthen(output) : lengthen(output) || lengthen(input);
  }
  return box;
}

inline void seat_teams(tile_runs& runs, int count, int threads) {
  const int teams = threads / team_size;
  runs.abreast = lesser(count, teams);
  runs.in_line = teams / runs.abreast;
  runs.reciprocal = static_cast<unsigned>(ceil_div(1 << 16, runs.abreast));
}

/// Tries each swizzle on the first warp's first gather, and keeps the one that reaches most banks.
inline void choose_swizzle(permute_plan& plan, std::size_t unit) {
  std::array<unsigned, warp_size> offsets{};
  for (int thread = 0; thread < warp_size; ++thread) {
    const auto [run, lane] = plan.writes.seat_of(thread);
    if (run >= plan.writes.abreast) continue;
    const int head = bytes_to_boundary(plan.to + plan.writes.in_global.at(run),
                                       plan.cut_mask | (chunk_bytes - 1));
    offsets[thread] = plan.writes.in_shared.at(run) +
                      plan.along_run.at(static_cast<unsigned>((head + lane * chunk_bytes) / unit));
  }
  const auto banks_reached = [&](int shift) {
    plan.swizzle_shift = shift;
    unsigned banks = 0;
    for (const unsigned offset : offsets) banks |= 1U << plan.swizzled(offset) / 4 % 32;
    return std::popcount(banks);
  };
  constexpr int no_swizzle = 16;
  plan.swizzle_shift = std::ranges::max({no_swizzle, 3, 4, 5, 6, 7, 8, 9}, {}, banks_reached);
}

struct planned_permutation {
  permute_plan plan;
  geometry grid;
};

/// Narrow items need more bytes for runs of a given length, and so do runs that split sectors. A
/// small copy takes smaller tiles, to reach every multiprocessor.
inline tile_box default_tile(const strided_copy& copy, std::size_t most_shared,
                             const device_facts& device) {
  const std::size_t share = std::bit_floor(copy.bytes() / (2 * device.multiprocessors));
  const auto up_to = [&](std::size_t bytes) {
    return grow_tile(copy, std::clamp<std::size_t>(share, 4 << 10, bytes), most_shared);
  };
  if (copy.unit > 1) {
    if (const tile_box box = up_to(16 << 10); !box.splits_sectors()) return box;
  }
  return up_to(32 << 10);
}

/// For tiles of about `tile_bytes`, or with 0 for the default. There is none where gaps keep the
/// tile tiny, or the output's runs shorter than a sector.
inline std::optional<planned_permutation> plan_permutation(const strided_copy& copy, int threads,
                                                           std::size_t tile_bytes,
                                                           const device_facts& device) {
  // A digit map counts to 2^16.
  const auto shared = lesser<std::size_t>(device.shared_per_block, 64 << 10);
  const tile_box box =
      tile_bytes == 0 ? default_tile(copy, shared, device)
                      : grow_tile(copy, std::clamp<std::size_t>(tile_bytes, 256, 40 << 10), shared);
  const bool stuck = box.input().next == tile_box::none && box.output().next == tile_box::none;
  if (box.output().bytes < 32 || (stuck && box.bytes() < lesser<std::size_t>(copy.bytes(), 2048))) {
    return std::nullopt;
  }
  permute_plan plan = box.plan();
  seat_teams(plan.reads, plan.reads.count.of(plan.y.tile + plan.halo, plan.x.tile), threads);
  seat_teams(plan.writes, plan.writes.count.of(plan.y.tile, plan.x.tile), threads);
  choose_swizzle(plan, copy.unit);
  geometry grid{.threads = threads, .shared_bytes = box.shared_bytes(), .early = true};
  for (const grid_axis& axis : plan.grid) grid.blocks *= axis.tiles.value();
  return planned_permutation{plan, grid};
}

}  // namespace lanework::detail
