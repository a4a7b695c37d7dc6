// One step of any problem. Threads do not cooperate: each moves its patch along z, keeps the
// patch's own cells in registers for as long as they are in reach, and finds the rim around them in
// the caches, where its neighbours have just put it. A border only changes which addresses it
// reads.
#pragma once

#include <lanework/stencil/job.cuh>
#include <lanework/stencil/shares.cuh>

namespace lanework::detail::stencils {

template <class Job, class Patch>
class marcher {
  using reach = typename Job::reach;
  using in_cell = typename Job::in_cell;

  static constexpr int carried = 2 * reach::z;  // planes that pass from one patch to the next
  static constexpr int planes = Patch::z + carried;
  static constexpr int rows = Patch::y + 2 * reach::y;
  static constexpr int columns = Patch::x + 2 * reach::x;
  /// Planes on their way to L2, which keep memory busy without taking up registers.
  static constexpr int prefetched = reach::axes == 3 || in_cell::widest >= 4 ? 2 : 6;

  /// How rows are loaded. Only the last way, the slowest, can cross a border along z or y.
  enum class way : std::uint8_t { packs, items, strided };

 public:
  LANEWORK_DEVICE marcher(const Job& job, const corner& start)
      : job_(job),
        at_(start),
        sources_(job.sources(start)),
        targets_(job.targets(start)),
        plain_z_(axis(along_z).plain, at_.z),
        has_plain_rows_(job.contiguous &&
                        (reach::axes < 3 || axis(along_y).read.holds(at_.y - reach::y, rows))),
        column_(axis(along_x), at_.x, -reach::x,
                axis(along_x).read.holds(at_.x - reach::x, columns)),
        has_packs_(job.inputs_aligned && axis(along_x).read.holds(at_.x, Patch::x)) {
    if (!axis(along_x).updated.holds(at_.x, Patch::x)) {
      written_x_ = near_interval(axis(along_x).written, at_.x).mask<Patch::x>();
      moving_x_ = near_interval(axis(along_x).moving, at_.x).mask<Patch::x>() & written_x_;
    }
    if constexpr (reach::axes == 3) {
      written_y_ = near_interval(axis(along_y).written, at_.y).mask<Patch::y>();
      moving_y_ = near_interval(axis(along_y).moving, at_.y).mask<Patch::y>();
    }
  }

  /// Covers `run` cells along z, and adds their changes to `total`. Planes are counted from the
  /// first of those.
  LANEWORK_DEVICE void march(int run, typename Job::real& total) {
    run = reach::axes > 1 ? lesser(run, near_interval(axis(along_z).written, at_.z).last) : 1;
    const int prefetch_end = held(has_plain_rows_ ? lesser(run + reach::z, plain_z_.last) : 0);
    const auto prefetch = [&](int n, int first, int last) {
#pragma unroll
      for (int i = first; i < (reach::axes > 1 ? last : first); ++i) {
        if (n + i >= prefetch_end) return;
#pragma unroll
        for (int j = 0; j < Patch::y; ++j) job_.prefetch(sources_, i, j);
      }
    };
    const auto is_plain_at = [&](int n) {
      return reach::axes == 1 || plain_z_.holds(n - reach::z, planes);
    };

    constexpr int unread = reach::z + Patch::z;  // the first plane that a patch leaves to the next
    load<true>(0, is_plain_at(0));
    prefetch(0, unread, unread + prefetched);
#pragma unroll 1
    for (int n = 0; n < run; n += Patch::z) {
      const bool is_plain = is_plain_at(n);
      load<false>(n, is_plain);
      prefetch(n, unread + prefetched, unread + prefetched + Patch::z);
#pragma unroll
      for (int i = 0; i < Patch::z; ++i) {
        if (n + i >= run) return;
        const bool moves = is_plain || axis(along_z).moving.holds(at_.z + held(n + i));
#pragma unroll
        for (int j = 0; j < Patch::y; ++j) update_row(n, i, j, moves, total);
      }
      move_on();
    }
  }

 private:
  [[nodiscard]] LANEWORK_DEVICE const grid_axis& axis(int d) const { return job_.trip.axis[d]; }

  LANEWORK_DEVICE static bool is_own_row(int j) { return j >= reach::y && j < reach::y + Patch::y; }
  LANEWORK_DEVICE static bool is_own_column(int k) {
    return k >= reach::x && k < reach::x + Patch::x;
  }

  /// For the patch at plane n, loads either the cells that are carried or all the others. Loads
  /// whose results the rule never reads are dropped.
  template <bool Carried>
  LANEWORK_DEVICE void load(int n, bool has_plain_planes) {
    const bool is_plain = has_plain_planes && has_plain_rows_;
    const auto planes_at = [&](bool is_inside) {
      return sources_along<planes>(axis(along_z), at_.z + held(n), -reach::z, is_inside);
    };
    const auto rows_at = [&](bool is_inside) {
      return sources_along<rows>(axis(along_y), pinned(at_.y), -reach::y, is_inside);
    };
    if (is_plain && has_packs_) {
      load_cells<Carried, way::packs>(planes_at(true), rows_at(true));
    } else if (is_plain) {
      load_cells<Carried, way::items>(planes_at(true), rows_at(true));
    } else {
      load_cells<Carried, way::strided>(planes_at(reach::axes == 1), rows_at(reach::axes < 3));
    }
  }

  template <bool Carried, way Way>
  LANEWORK_DEVICE void load_cells(const sources_along<planes>& plane,
                                  const sources_along<rows>& row) {
    const auto column = make_pack<columns>([&](int k) { return column_.anew(k); });
    const auto is_due = [](int i, int j, int k) {
      return (i < carried && is_own_row(j) && is_own_column(k)) == Carried;
    };
    for_window([&](int i, int j, int k) {
      if (!is_due(i, j, k)) return;
      if (Way != way::packs || !is_own_column(k)) {
        window_[i][j][k] =
            job_.template load<Way != way::strided>(sources_, plane[i], row[j], column[k]);
      } else if (k == reach::x) {
        job_.template load_packs<Patch::x>(sources_, plane[i], row[j], &window_[i][j][k]);
      }
    });
    if (!plane.has_fill() && !row.has_fill() && !column_.has_fill()) return;
    for_window([&](int i, int j, int k) {
      if (Way == way::packs && is_own_column(k)) return;
      const bool is_fill = plane.is_fill(i) || row.is_fill(j) || column_.is_fill(k);
      if (is_due(i, j, k) && is_fill) window_[i][j][k] = job_.fill;
    });
  }

  LANEWORK_DEVICE static void for_window(const auto& f) {
#pragma unroll
    for (int i = 0; i < planes; ++i) {
#pragma unroll
      for (int j = 0; j < rows; ++j) {
#pragma unroll
        for (int k = 0; k < columns; ++k) f(i, j, k);
      }
    }
  }

  LANEWORK_DEVICE void update_row(int n, int i, int j, bool moves,
                                  typename Job::real& total) const {
    if (!has_bit(written_y_, j)) return;
    const unsigned moving = moves && has_bit(moving_y_, j) ? moving_x_ : 0;
    const in_cell* const before = &window_[i + reach::z][j + reach::y][reach::x];
    typename Job::out_cell after[Patch::x];
#pragma unroll
    for (int k = 0; k < Patch::x; ++k) {
      const site here{job_.trip.axis,
                      at_.batch,
                      {at_.z + n + i, at_.y + j, at_.x + k},
                      job_.trip.first_step,
                      false};
      after[k] = has_bit(moving, k)
                     ? job_.apply(window_, i + reach::z, j + reach::y, k + reach::x, here)
                     : Job::kept(before[k]);
    }
    job_.store(targets_, i, j, after, written_x_);
    job_.measure(total, before, after, moving);
  }

  LANEWORK_DEVICE void move_on() {
    job_.move_on(sources_, targets_, Patch::z);
    for_window([&](int i, int j, int k) {
      if (i < carried && is_own_row(j) && is_own_column(k))
        window_[i][j][k] = window_[i + Patch::z][j][k];
    });
  }

  const Job& job_;
  corner at_;                          // the thread's first cell
  typename Job::source_cell sources_;  // at the patch's first cell
  typename Job::target_cell targets_;
  near_interval plain_z_;
  bool has_plain_rows_;
  sources_along_x<reach, columns> column_;
  bool has_packs_;
  unsigned written_x_ = low_bits(Patch::x), moving_x_ = written_x_, written_y_ = 1, moving_y_ = 1;
  in_cell window_[planes][rows][columns];
};

inline namespace LANEWORK_BUILD {

template <class Job, class Patch>
LANEWORK_KERNEL(Patch::threads)
void one_step_kernel(const __grid_constant__ Job job, const __grid_constant__ lattice shares) {
  admit_next_kernel();
  typename Job::real total = 0;
  constexpr int stack = stacked<typename Job::reach, Patch>;
  constexpr unsigned boxes = Patch::threads / stack;
  const std::size_t box =
      std::size_t{blockIdx.x} * boxes + (stack > 1 ? threadIdx.x % boxes : threadIdx.x);
  if (box < shares.count) {
    corner start = shares.locate<Job::reach::axes>(box);
    if constexpr (stack > 1) start.y += threadIdx.x / boxes * Patch::y;
    if (stack == 1 || start.y < job.trip.axis[along_y].written.last) {
      marcher<Job, Patch> own(job, start);
      wait_for_previous_kernel();
      own.march(shares.cells[along_z], total);
    }
  }
  job.residual.template report<Patch::threads>(total);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::stencils
