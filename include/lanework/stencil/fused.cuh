// Several steps in one trip through memory.
//
// A team streams a tile along z through a chain of stages, one for each step. Teams never
// communicate: each step spoils one more radius of a tile's rim, so tiles overlap by that much.
#pragma once

#include <lanework/stencil/stages.cuh>

namespace lanework::detail::stencils {

template <class Job, class Patch>
class pipeline {
  using reach = typename Job::reach;
  using tile = team_tile<reach, Patch>;
  using chain = stage_chain<Job, Patch>;
  using own_cells = typename chain::own_cells;
  static constexpr int lag = chain::lag;
  static constexpr int prefetched = tile::is_block ? 2 : 4;  // planes on their way to L2

 public:
  /// For the box of the output that starts at `first`, in a tile that starts at `top` and `left`.
  LANEWORK_DEVICE pipeline(const Job& job, const corner& first, const int (&box)[3], coordinate top,
                           coordinate left)
      : job_(job),
        at_{first.batch, first.z, top + tile::first_row(), left + tile::first_column()},
        stages_(job, at_, top, left),
        plain_z_(axis(along_z).plain, at_.z),
        row_(axis(along_y), at_.y, 0, !tile::is_block),
        column_(axis(along_x), at_.x, 0, axis(along_x).read.holds(at_.x, Patch::x)),
        has_packs_(job.inputs_aligned && axis(along_x).read.holds(left, tile::columns)),
        is_plain_(job.contiguous && job.trip.steps == Patch::steps &&
                  axis(along_x).plain.holds(left, tile::columns) &&
                  axis(along_x).written.holds(first.x, box[along_x])) {
    const interval own_y{first.y, first.y + box[along_y]};
    const interval own_x{first.x, first.x + box[along_x]};
    run_ = lesser(box[along_z], near_interval(axis(along_z).written, at_.z).last);
    written_x_ = near_interval(own_x & axis(along_x).written, at_.x).mask<Patch::x>();
    if constexpr (tile::is_block) {
      written_y_ = near_interval(own_y & axis(along_y).written, at_.y).mask<Patch::y>();
    }
  }

  /// Streams the team's run, and adds its changes to `total`. Planes are counted from its start.
  LANEWORK_DEVICE void stream(typename Job::real& total) {
    int n = -reach::z * job_.trip.steps;
    const int end = held(run_ + delay());
    sources_ = job_.sources({at_.batch, at_.z + n, at_.y, at_.x});
    targets_ = job_.targets({at_.batch, at_.z + n - 1 - delay(), at_.y, at_.x});
    load_end_ = held(run_ - n);
    prefetch_end_ = held(lesser(load_end_, plain_z_.last) - prefetched);
    wait_for_previous_kernel();
    load<true>(n);
    stages_.prime(next_[0][0]);

    // Away from every border, a whole turn of the windows is unrolled, and so moves no registers.
    const int fast_from = held(is_plain_ ? plain_z_.first + lag + reach::z : end);
#pragma unroll 1
    while (true) {
      if constexpr (tile::has_fast_loop) {
#pragma unroll 1
        while (n >= fast_from && n + chain::planes < plain_z_.last) {
#pragma unroll
          for (int turn = 0; turn < chain::planes; ++turn) {
            advance<false>(n, total);
            if (++n == end) return;
          }
        }
      }
      advance<true>(n, total);
      if (++n == end) return;
    }
  }

 private:
  [[nodiscard]] LANEWORK_DEVICE const grid_axis& axis(int d) const { return job_.trip.axis[d]; }

  [[nodiscard]] LANEWORK_DEVICE int delay() const { return chain::lag_for(job_.trip.steps); }

  /// Takes in plane n, and puts out plane n - lag.
  template <bool Borders>
  LANEWORK_DEVICE void advance(int n, typename Job::real& total) {
    own_cells cells = next_;
    if constexpr (Borders) put_fill(cells);
    job_.move_on(sources_, targets_, 1);
    if (reach::axes > 1 && n + 1 < load_end_) load<Borders>(n + 1);

    unsigned moved = ~0U;
    if constexpr (Borders) {
      moved = stages_.run_at_border(cells, n);
    } else {
      stages_.run_plain(cells, n);
    }

    if (n < (Borders ? delay() : lag)) return;
#pragma unroll
    for (int j = 0; j < Patch::y; ++j) {
      const unsigned mask = has_bit(written_y_, j) ? written_x_ : 0;
      if (Borders) job_.store(targets_, 0, j, cells[j], mask);
      if (!Borders && mask != 0) job_.store_whole(targets_, 0, j, cells[j]);
      job_.measure(total, stages_.before(j), cells[j], mask & moved & stages_.moving(j));
    }
  }

  /// Starts loading plane n of the input, and has L2 fetch a later one. All lanes take one way, and
  /// nothing looks at the cells yet, so the loads stay in flight while the stages work.
  template <bool Borders>
  LANEWORK_DEVICE void load(int n) {
    const sources_along<1> plane(axis(along_z), at_.z + n, 0,
                                 !Borders || reach::axes == 1 || plain_z_.holds(n));
    is_fill_next_ = plane.has_fill();
    const auto row = make_pack<Patch::y>([&](int j) { return tile::is_block ? row_.anew(j) : 0; });
    if (Borders ? has_packs_ && !tile::has_fast_loop : job_.inputs_aligned) {
#pragma unroll
      for (int j = 0; j < Patch::y; ++j) {
        job_.template load_packs<Patch::x>(sources_, plane[0], row[j], next_[j]);
      }
    } else {
      const auto column = make_pack<Patch::x>([&](int k) { return Borders ? column_.anew(k) : k; });
      own_cells::for_each([&](int j, int k) {
        next_[j][k] = job_.template load<!Borders>(sources_, plane[0], row[j], column[k]);
      });
    }
    if (reach::axes == 1 || n >= prefetch_end_) return;
    if (Borders && (n + prefetched < plain_z_.first || column_[0] != 0)) return;
#pragma unroll
    for (int j = 0; j < Patch::y; ++j) job_.prefetch(sources_, prefetched, row[j]);
  }

  LANEWORK_DEVICE void put_fill(own_cells& cells) const {
    if (!is_fill_next_ && !row_.has_fill() && !column_.has_fill()) return;
    own_cells::for_each([&](int j, int k) {
      if (is_fill_next_ || row_.is_fill(j) || column_.is_fill(k)) cells[j][k] = job_.fill;
    });
  }

  const Job& job_;
  corner at_;  // the thread's first cell
  chain stages_;
  near_interval plain_z_;
  sources_along<Patch::y> row_;
  sources_along_x<reach, Patch::x> column_;
  bool has_packs_, is_plain_;          // the tile, along x
  typename Job::source_cell sources_;  // at the plane being loaded
  typename Job::target_cell targets_;  // at the plane being stored
  int run_, load_end_, prefetch_end_;
  unsigned written_x_, written_y_ = 1;
  own_cells next_;
  bool is_fill_next_;
};

inline namespace LANEWORK_BUILD {

template <class Job, class Patch>
LANEWORK_KERNEL(Patch::threads)
void fused_kernel(const __grid_constant__ Job job, const __grid_constant__ team_shares shares) {
  using tile = team_tile<typename Job::reach, Patch>;
  admit_next_kernel();
  typename Job::real total = 0;
  // The shuffle tells the compiler that a warp's lanes all take the same branches.
  const int in_block = tile::is_block ? 0 : shuffle(warp_index(), 0);
  std::size_t team = std::size_t{blockIdx.x} * tile::per_block + in_block;
  if (team < shares.count) {
    int strip = 0;
    for (; team >= shares.strips[strip].count; ++strip) team -= shares.strips[strip].count;
    const lattice& boxes = shares.strips[strip];
    const corner first = boxes.locate<Job::reach::axes>(team);
    pipeline<Job, Patch>(job, first, boxes.cells, first.y - tile::rim_y(job.trip.steps),
                         first.x - tile::rim_x(job.trip.steps))
        .stream(total);
  }
  job.residual.template report<Patch::threads>(total);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::stencils
