// One step of the usual problem, in a fraction of the instructions that marching takes. A thread
// makes one patch with no loop, so that all its loads are in flight together. Conditions are joined
// by & and |, since a branch would split the code within which the assembler can order the loads.
#pragma once

#include <lanework/stencil/job.cuh>
#include <lanework/stencil/short_grid.cuh>

namespace lanework::detail::stencils {

/// A thread's patch, and how many of a block's threads stand one above the other along z and y, to
/// find each other's cells in L1. Blocks, unless 0, is how many a multiprocessor must hold.
template <int Z, int Y, int X, int StackZ = 1, int StackY = 1, int Threads = 256, int Blocks = 0>
struct direct_tile {
  static constexpr int threads = Threads, z = Z, y = Y, x = X, stack_z = StackZ, stack_y = StackY,
                       blocks = Blocks;
  static constexpr int boxes = threads / (StackZ * StackY);  ///< of a block
};

template <class Job, class Tile, edge Edge, class Inputs = typename Job::in_cell::indices,
          class Outputs = typename Job::out_cell::indices>
class direct_patch;

template <class Job, class Tile, edge Edge, std::size_t... I, std::size_t... O>
class direct_patch<Job, Tile, Edge, std::index_sequence<I...>, std::index_sequence<O...>> {
  using reach = typename Job::reach;
  using in_cell = typename Job::in_cell;
  using out_cell = typename Job::out_cell;
  static constexpr bool is_inside = Edge == edge::none;

 public:
  LANEWORK_DEVICE direct_patch(const Job& job, std::size_t batch, int z, int y, int x)
      : job_(job), axes_(job.trip.axis), grid_{batch, 0, 0, 0}, z_(z), y_(y), x_(x) {
    (load<I>(), ...);
  }

  /// Stores come last, since each holds back the loads that follow it.
  LANEWORK_DEVICE void update() const {
    out_cell after[Tile::z][Tile::y][Tile::x];
    for_rows([&](int i, int j) {
#pragma unroll
      for (int k = 0; k < Tile::x; ++k) after[i][j][k] = result(i, j, k);
    });
    (store<O>(after), ...);
  }

 private:
  static constexpr int planes = Tile::z + 2 * reach::z;
  static constexpr int rows = Tile::y + 2 * reach::y;
  static constexpr int columns = Tile::x + 2 * reach::x;

  LANEWORK_DEVICE static void for_rows(const auto& f) {
#pragma unroll
    for (int i = 0; i < Tile::z; ++i) {
#pragma unroll
      for (int j = 0; j < Tile::y; ++j) f(i, j);
    }
  }

  /// Loads whose results the rule never reads are dropped.
  template <std::size_t J>
  LANEWORK_DEVICE void load() {
    const short_source<item_t<J, in_cell>, reach, Tile::x, Edge> source(
        item<J>(job_.sources(grid_)), job_.inputs[J].stride, axes_.x, z_, y_, x_);
    const auto row =
        make_pack<rows>([&](int j) { return is_inside ? j : axes_.y.resolve(y_, j - reach::y); });
#pragma unroll
    for (int i = 0; i < planes; ++i) {
      const int plane = is_inside ? i : axes_.z.resolve(z_, i - reach::z);
#pragma unroll
      for (int j = 0; j < rows; ++j) {
        const auto items = source.load(plane, row[j]);
#pragma unroll
        for (int k = 0; k < columns; ++k) item<J>(window_[i][j][k]) = items[k];
      }
    }
  }

  /// The rule also runs for a cell that stays, which is cheaper than a branch.
  [[nodiscard]] LANEWORK_DEVICE out_cell result(int i, int j, int k) const {
    const site here{job_.trip.axis,
                    grid_.batch,
                    {axes_.z.nearest_moving(z_ + i), axes_.y.nearest_moving(y_ + j),
                     axes_.x.nearest_moving(x_ + k)},
                    job_.trip.first_step,
                    false};
    const out_cell moved = job_.apply(window_, i + reach::z, j + reach::y, k + reach::x, here);
    if (is_inside) return moved;
    const out_cell kept = Job::kept(window_[i + reach::z][j + reach::y][k + reach::x]);
    const bool moves =
        axes_.z.moves(z_ + i) & (reach::axes < 3 || axes_.y.moves(y_ + j)) & axes_.x.moves(x_ + k);
    return {{moves ? item_t<O, out_cell>(item<O>(moved)) : item_t<O, out_cell>(item<O>(kept))}...};
  }

  template <std::size_t J>
  LANEWORK_DEVICE void store(const out_cell (&after)[Tile::z][Tile::y][Tile::x]) const {
    using T = item_t<J, out_cell>;
    const row_finder<T, reach::axes> row(job_.outputs[J].stride);
    const std::size_t column = __cvta_generic_to_global(item<J>(job_.targets(grid_)) + x_);
    const std::size_t first = held(row(column, z_, y_));
    for_rows([&](int i, int j) {
      const bool overhangs =
          (i > 0 && axes_.z.ends_before(z_ + i)) | (j > 0 && axes_.y.ends_before(y_ + j));
      T* const to = static_cast<T*>(__cvta_global_to_generic(row(first, i, j)));
      if (is_inside || !overhangs) store_pack_whole(to, items_of<J>(after[i][j]));
    });
  }

  const Job& job_;
  short_axes<reach> axes_;
  corner grid_;
  int z_, y_, x_;  // the patch's first cell
  in_cell window_[planes][rows][columns];
};

inline namespace LANEWORK_BUILD {

/// `has_fixed_x` promises that no cell which moves reaches past the cells written along x.
template <class Job, class Tile>
LANEWORK_KERNEL(Tile::threads, Tile::blocks)
void direct_kernel(const __grid_constant__ Job job, const __grid_constant__ lattice shares,
                   bool has_fixed_x) {
  using reach = typename Job::reach;
  admit_next_kernel();
  const unsigned level = Tile::boxes < Tile::threads ? threadIdx.x / Tile::boxes : 0;
  unsigned number = (blockIdx.x - level) * Tile::boxes + threadIdx.x;
  if (number >= static_cast<unsigned>(shares.count)) return;
  const auto take = [&](int d, int cells, int stack, unsigned place_in_stack) {
    const unsigned rest = shares.boxes[d].small_quotient(number);
    const unsigned box = number - rest * static_cast<unsigned>(shares.boxes[d].value());
    number = rest;
    return static_cast<int>(shares.first[d] + (box * stack + place_in_stack) * cells);
  };
  const int x = take(along_x, Tile::x, 1, 0);
  const int y = reach::axes == 3 ? take(along_y, Tile::y, Tile::stack_y, level % Tile::stack_y) : 0;
  const int z = take(along_z, Tile::z, Tile::stack_z, level / Tile::stack_y);
  const short_axes<reach> axes(job.trip.axis);
  if (Tile::stack_z > 1 && axes.z.ends_before(z)) return;
  if (Tile::stack_y > 1 && axes.y.ends_before(y)) return;

  // The assembler moves a wait up as far as the last branch. Here it stays after the set-up.
  const auto update = [&]<edge Edge>() {
    wait_for_previous_kernel();
    direct_patch<Job, Tile, Edge>(job, number, z, y, x).update();
  };
  constexpr int rim_x = short_source<char, reach, Tile::x, edge::none>::rim;
  const bool is_inside = axes.z.reads(z, Tile::z, reach::z) &&
                         (reach::axes < 3 || axes.y.reads(y, Tile::y, reach::y)) &&
                         axes.x.reads(x, Tile::x, rim_x);
  if (__all_sync(__activemask(), is_inside)) return update.template operator()<edge::none>();
  if constexpr (reach::x > 1 && Tile::x > 1) {
    if (has_fixed_x) return update.template operator()<edge::fixed_x>();
  }
  update.template operator()<edge::any>();
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::stencils
