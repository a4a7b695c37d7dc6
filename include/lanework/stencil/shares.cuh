// How the cells of a pass are shared among threads or teams.
#pragma once

#include <lanework/core/device.cuh>
#include <lanework/stencil/team.cuh>

namespace lanework::detail::stencils {

/// The threads or teams that make a pass.
struct crew {
  std::size_t batches;
  coordinate first_x;    ///< where the first pack starts
  std::size_t resident;  ///< how many the GPU holds at once
  int asked_run;         ///< or 0
};

inline std::size_t resident_blocks(const device_facts& device, int threads, int registers) {
  const auto by_registers = static_cast<int>(65536 / round_up(registers, 8));
  const int each = lesser(by_registers, device.threads_per_multiprocessor) / threads;
  return static_cast<std::size_t>(device.multiprocessors) * greater(each, 1);
}

/// How far each worker goes along z: about `longest` cells, or fewer down to `shortest`, such that
/// `abreast` workers for each run fill the GPU a whole number of times.
inline int balanced_run(const crew& workers, std::size_t size, std::size_t abreast, int shortest,
                        int longest) {
  if (workers.asked_run > 0) return workers.asked_run;
  const std::size_t waves = ceil_div(ceil_div(size, longest) * abreast, workers.resident);
  const std::size_t runs = waves * workers.resident / abreast;
  return greater(static_cast<int>(ceil_div(size, runs)), shortest);
}

inline zyx<interval> cells_to_share(const pass& trip, const crew& workers) {
  return {trip.axis[along_z].written, trip.axis[along_y].written,
          interval{workers.first_x, trip.axis[along_x].written.last}};
}

/// How many threads share a box, one above the other along y, each from another warp of a block.
/// They then find most of their neighbouring rows in L1.
template <class Reach, class Patch>
inline constexpr int stacked = Reach::y > 0 ? Patch::threads / warp_size : 1;

template <class Reach, class Patch>
lattice share_among_threads(const pass& trip, const crew& workers) {
  const zyx<interval> all = cells_to_share(trip, workers);
  const std::size_t size = all[along_z].size();
  constexpr int rows = Patch::y * stacked<Reach, Patch>;
  const std::size_t abreast = lattice(all, workers.batches, {1, rows, Patch::x}).count / size;
  // Short runs keep the GPU's accesses close together, which memory rewards. L2 serves their
  // overlap.
  const int longest =
      (Patch::x > 4 || (Reach::axes == 3 && Reach::z > 1) ? 8 : 4) * greater(Reach::z, 1);
  const auto run =
      static_cast<int>(round_up(balanced_run(workers, size, abreast, 1, longest), Patch::z));
  return {all, workers.batches, {run, rows, Patch::x}};
}

template <class Reach, class Patch>
team_shares share_among_teams(const pass& trip, const crew& workers) {
  using tile = team_tile<Reach, Patch>;
  const int rim = tile::rim_x(trip.steps);
  const int width = tile::columns - 2 * rim;
  zyx<int> box{1, tile::rows - 2 * tile::rim_y(trip.steps), width};
  zyx<interval> part = cells_to_share(trip, workers);

  // A tile that a border cuts along x takes over twice as long, and so gets a part of a run.
  constexpr int slowness = tile::has_fast_loop ? 3 : 1;
  const interval all = part[along_x];
  const interval plain = trip.axis[along_x].plain;
  interval inner = all;
  if (slowness > 1 && plain.size() >= 2 * tile::columns) {
    while (inner.first - rim < plain.first) inner.first += width;
    const coordinate room = lesser(plain.last - rim, all.last + width - 1) - inner.first;
    inner.last = inner.first + greater<coordinate>(room, 0) / width * width;
  }
  const zyx<interval> strips = {interval{all.first, inner.first} & all,
                                interval{inner.last, all.last}, inner};

  const std::size_t size = part[along_z].size();
  std::size_t abreast = 0;
  for (const interval& strip : strips) {
    part[along_x] = strip;
    abreast +=
        lattice(part, workers.batches, box).count / size * (&strip == &strips[2] ? 1 : slowness);
  }
  const int lag = Reach::z * Patch::steps;
  const int run = balanced_run(workers, size, abreast, greater(lag, 1), lag > 0 ? 32 * lag : 4);
  team_shares shares;
  for (int k = 0; k < 3; ++k) {
    part[along_x] = strips[k];
    box[along_z] =
        k == 2 ? run : greater(static_cast<int>(ceil_div(run, slowness)), lesser(run, lag));
    shares.strips[k] = lattice(part, workers.batches, box);
    shares.count += shares.strips[k].count;
  }
  return shares;
}

}  // namespace lanework::detail::stencils
