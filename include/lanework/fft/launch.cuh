// How many lines a block takes, and the launch of a pass.
#pragma once

#include <algorithm>
#include <cmath>
#include <lanework/fft/kernel.cuh>
#include <utility>

namespace lanework::detail::fourier {

/// How far ahead blocks prefetch. Much further, and L2 evicts the data before it is used.
inline constexpr std::size_t prefetch_distance = std::size_t{4} << 20;

/// With fewer threads on a multiprocessor, a pass takes as long as one thread does.
inline constexpr std::size_t busy_threads = 512;

/// The blocks of the busiest multiprocessor.
inline std::size_t most_blocks(std::size_t batch, int lines, const device_facts& device) {
  return ceil_div(ceil_div(batch, lines), device.multiprocessors);
}

/// How many times a batch fills the GPU.
inline std::size_t waves(std::size_t batch, const line_needs& needs, const device_facts& device) {
  return ceil_div(ceil_div(batch * needs.threads, needs.most_threads), device.multiprocessors);
}

/// The groups of lines that a block takes with one table of twiddles. Enough waves remain to hide
/// the ragged last one.
inline std::size_t repeats(std::size_t batch, const line_needs& needs, const device_facts& device) {
  return std::clamp<std::size_t>(waves(batch, needs, device) / 8, 1, 16);
}

/// For lines that lie along memory. Blocks should fill their warps and the multiprocessor, be
/// several so that one computes while another waits, and share their table among many threads. The
/// weights are fitted to times on an H100.
inline int lines_along(const line_needs& needs, int most, std::size_t batch,
                       const device_facts& device) {
  const auto cost = [&](int lines) {
    const int threads = lines * needs.threads;
    const auto lanes = static_cast<int>(round_up(threads, warp_size));
    const auto blocks = static_cast<double>(most_blocks(batch, lines, device));
    const double resident = lesser(needs.most_threads / lanes, 8);
    const double work = blocks * lanes * (1 + 0.03 * needs.table_items / threads);
    return work / std::sqrt(resident * lanes) / (1 - 0.5 / resident);
  };
  const auto lines_in = [&](int warps) {
    return std::clamp(warps * warp_size / needs.threads, 1, most);
  };
  int best = lines_in(1);
  for (int warps = 2; warps <= 16; ++warps) {
    if (cost(lines_in(warps)) < cost(best)) best = lines_in(warps);
  }
  return best;
}

/// For lines that lie side by side: a whole cache line or more, or half of one if that makes room
/// for a second block. A small batch goes down to a sector, if that shares it out more evenly, and
/// so do lines that wait often, if that leaves three warps.
inline int lines_across(const line_needs& needs, int most, std::size_t batch, int bank_count,
                        const device_facts& device) {
  const int room = needs.most_threads / 2 / needs.threads;
  const int widest = room < bank_count ? bank_count / 2 : room;
  int best = static_cast<int>(std::bit_floor<unsigned>(lesser(widest, most)));
  if (waves(batch, needs, device) > 2) {
    while (needs.waits_often && best > bank_count / 4 && best / 2 * needs.threads >= 3 * warp_size)
      best /= 2;
    return best;
  }
  const auto cost = [&](int lines) {
    const std::size_t lanes =
        most_blocks(batch, lines, device) * round_up(lines * needs.threads, warp_size);
    // Four warps take no longer than one, since each has a scheduler to itself.
    return static_cast<double>(greater<std::size_t>(lanes, 4 * warp_size)) *
           (1 + bank_count / (16. * lines));
  };
  for (int lines = best / 2; lines >= bank_count / 4; lines /= 2) {
    if (cost(lines) < cost(best)) best = lines;
  }
  return best;
}

/// Fills in the launcher's share of a pass. `threads` is the block size that was asked for, or 0.
inline geometry plan_blocks(pass& job, const line_needs& needs, int slots, std::size_t item_bytes,
                            int threads, const device_facts& device) {
  const bool across = job.in.across || job.out.across;
  const int bank_count = static_cast<int>(128 / item_bytes);
  const int most = greater(chip{device.shared_per_block, item_bytes}.lines_that_fit(needs), 1);
  unsigned lines = threads != 0 ? std::clamp(threads / needs.threads, 1, most)
                   : across     ? lines_across(needs, most, job.lines, bank_count, device)
                                : lines_along(needs, most, job.lines, device);
  if (across) lines = std::bit_floor(lines);

  const unsigned tasks = job.what.tasks;
  const int turns = (tasks & (in_parts | pairs_in | pairs_out)) != 0 ? slots : 0;
  const int shift = across ? greater<int>(bank_count / lines, 1) : needs.threads;
  job.pitch = pitch_with_remainder(needs.line_items + turns, shift, bank_count);
  job.block_lines = small_divisor(lines);
  job.line_threads = small_divisor(needs.threads);

  const bool is_one_wave = waves(job.lines, needs, device) == 1;
  const auto stages = [&](const side& array, int below, unsigned hindrances) {
    return needs.threads < below && job.what.length > longest_unstaged && !array.across &&
           array.lines.is_evenly_spaced() && (tasks & (in_parts | hindrances)) == 0;
  };
  const auto items = [&](unsigned count, task pairs, task edge) {
    return small_divisor((tasks & pairs) != 0  ? 2 * count
                         : (tasks & edge) != 0 ? count + 1
                                               : count);
  };
  job.in.staged = stages(job.in, staged_below, mirror_in);
  // A sector that is written in parts costs more than one that is read in parts.
  job.out.staged = stages(job.out, is_one_wave ? staged_below : 2 * staged_below, 0);
  job.in.staged_items = items(job.what.in_count, pairs_in, pairs_out);
  job.out.staged_items = items(job.what.out_count, pairs_out, pairs_in);

  const int block_threads = static_cast<int>(lines) * needs.threads;
  job.prepares_early = is_one_wave;
  // The next kernel's blocks would crowd onto the multiprocessors that these large ones leave free.
  const std::size_t blocks = ceil_div(job.lines, lines);
  job.admits_late = std::cmp_greater_equal(block_threads, busy_threads) &&
                    most_blocks(job.lines, static_cast<int>(lines), device) == 1 &&
                    std::cmp_greater(2 * blocks, device.multiprocessors);
  const bool has_narrow_columns = job.in.across && lines * item_bytes <= 128 &&
                                  (tasks & filters) == 0 &&
                                  job.lines * job.what.in_count * item_bytes > device.l2_bytes;
  // Memory would idle while few blocks compute, or while each computes two transforms.
  if (has_narrow_columns || 2 * block_threads > needs.most_threads ||
      (tasks & (in_parts | chirp_before | filters)) == filters) {
    job.ahead = ceil_div(prefetch_distance, lines * job.what.in_count * item_bytes) * lines;
    job.grain = job.in.across ? bank_count : ceil_div(128, greater<std::size_t>(job.in.stride, 1));
    job.crew = ceil_div(prefetch_width * bank_count, std::bit_floor(lines));
  }
  return {.blocks = blocks,
          .threads = block_threads,
          .shared_bytes = (needs.table_items + lines * job.pitch) * item_bytes,
          .early = true};
}

inline namespace LANEWORK_BUILD {

template <class Engine, class Source, class Sink>
void launch_pass(const char* operation, pass job, const Source& source, const Sink& sink,
                 int threads, const executor& where) {
  const device_facts& device = facts(operation);
  const Engine engine(job, busy_threads * device.multiprocessors / job.lines);
  geometry grid = plan_blocks(job, engine.needs(), Engine::slots,
                              sizeof(complex<typename Engine::real>), threads, device);
  if (Engine::may_repeat && (job.what.tasks & filters) != 0) {
    grid.blocks = ceil_div(grid.blocks, repeats(job.lines, engine.needs(), device));
  }
  launch<pass_kernel<Engine, Source, Sink>>(operation, grid, where, job, engine, source, sink);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::fourier
