// Picks the kernel of a resize, and cuts the output into strips.
#pragma once

#include <lanework/resize/axes.cuh>
#include <lanework/resize/kernels.cuh>
#include <lanework/resize/shrink.cuh>
#include <lanework/resize/staged.cuh>

namespace lanework::detail {

/// Tall strips spread the cost of finding their columns, which counts most where items are narrow.
/// Short ones keep neighbouring blocks close in memory, and fill the GPU from a small image.
inline int default_strip_rows(resize_filter filter, std::size_t item_bytes,
                              std::size_t threads_times_rows, const device_facts& device) {
  const bool narrow = item_bytes == 1 && filter != resize_filter::antialiased;
  const std::size_t threads =
      device.multiprocessors * device.threads_per_multiprocessor / (narrow ? 2 : 1);
  const std::size_t most =
      filter == resize_filter::antialiased ? 32 : greater<std::size_t>(32 / item_bytes, 8);
  return static_cast<int>(std::clamp<std::size_t>(threads_times_rows / threads, 1, most));
}

/// The height at which `columns` of strips are at most `strips` in all, up to `most`. Blocks that
/// start early crowd onto the first multiprocessors to finish, so a grid that fills most of the GPU
/// takes as long as one that fills it all.
inline int rows_to_fit(std::size_t strips, std::size_t columns, int height, int most) {
  const std::size_t down = strips / columns;
  return down == 0 ? most : lesser(static_cast<int>(ceil_div(height, down)), most);
}

inline namespace LANEWORK_BUILD {

/// With `rows` of 0, the strips are sized to the job and the device.
template <int Threads, resize_filter Filter, int Count, int Pack, class In, class Out>
void launch_resize(const char* operation, resize_job<In, Out> job, int rows,
                   const executor& where) {
  const std::size_t across = ceil_div(job.elements, Threads * Count);
  job.strip_rows =
      rows > 0 ? rows
               : default_strip_rows(Filter, sizeof(Out), job.groups * job.height * across * Threads,
                                    facts(operation));
  job.strips_across = divisor(across);
  job.strips_down = divisor(ceil_div(job.height, job.strip_rows));
  launch<resize_kernel<Threads, Filter, Count, Pack, In, Out>>(
      operation,
      {.blocks = job.groups * across * job.strips_down.value(), .threads = Threads, .early = true},
      where, job);
}

/// Returns whether the job suits the kernel. Its rows must be of one plane, and contiguous in the
/// output.
template <int Threads, int Taps, int Pack, class Out>
bool launch_staged(const char* operation, resize_job<std::uint8_t, Out> job, int rows, bool ragged,
                   const executor& where) {
  using filter = staged_filter<Taps>;
  auto plan = plan_staged<Taps>(job, ragged);
  if (!plan) return false;
  const device_facts& device = facts(operation);
  const std::size_t across =
      ceil_div(job.elements, row_writer<filter::count, Pack, Out>::width(ragged));
  if (rows == 0) {
    const std::size_t wave = device.multiprocessors * filter::resident_threads / warp_size;
    // Taller strips would take neighbouring blocks far apart in memory.
    const double input_rows = Taps == 2 ? 14 : 64;
    const auto most = static_cast<int>(
        std::clamp(input_rows / greater(job.y.scale(), 0.25), 4.0, sizeof(Out) == 1 ? 24.0 : 8.0));
    // A small image leaves half of the GPU for the next kernel to get ready in.
    rows = rows_to_fit(wave / 2, job.groups * across, job.height, most);
    if (rows > 8) rows = rows_to_fit(wave, job.groups * across, job.height, most);
  }
  job.strip_rows = lesser(rows, warp_size);
  job.strips_across = divisor(across);
  job.strips_down = divisor(ceil_div(job.height, job.strip_rows));
  plan->warps = job.groups * across * job.strips_down.value();
  constexpr std::size_t warps = Threads / warp_size;
  const std::size_t shared_bytes = warps * plan->shared.warp_bytes();
  if (plan->warps > INT_MAX || shared_bytes > device.shared_per_block) return false;
  launch<staged_resize_kernel<Threads, Taps, Pack, Out>>(operation,
                                                         {.blocks = ceil_div(plan->warps, warps),
                                                          .threads = Threads,
                                                          .shared_bytes = shared_bytes,
                                                          .early = true},
                                                         where, job, *plan);
  return true;
}

/// Returns whether the job suits the kernel. Its rows must be of one plane.
template <class In, class Out>
bool launch_shrink(const char* operation, resize_job<In, Out> job, const executor& where) {
  using tile = shrink_tile<In, Out>;
  // Narrow tiles spread more evenly, if the windows fit in them.
  auto plan = plan_shrink(job, tile::most_warps / 2);
  if (!plan) plan = plan_shrink(job, tile::most_warps);
  if (!plan) return false;
  job.strips_across = divisor(ceil_div(job.width.value(), plan->columns));
  job.strips_down = divisor(ceil_div(job.height, tile::rows));
  // A few tiles would leave multiprocessors idle, where strips get shorter.
  const std::size_t blocks = job.groups * job.strips_across.value() * job.strips_down.value();
  if (blocks * 2 < static_cast<std::size_t>(facts(operation).multiprocessors)) return false;
  const std::size_t warp_bytes = tile::sum_bytes + plan->shared.warp_bytes();
  launch<shrink_kernel<In, Out>>(operation,
                                 {.blocks = blocks,
                                  .threads = plan->warps * warp_size,
                                  .shared_bytes = plan->warps * warp_bytes,
                                  .early = true},
                                 where, job, *plan);
  return true;
}

template <tiling Asked, class Input, class Output>
void resize(const char* operation, const Input& input, const Output& output,
            const resize_options& options, const executor& where) {
  static_assert(is_mdspan<Input> && is_mdspan<Output>,
                "lanework: resize needs shapes: pass lanework::matrix or tensor");
  static_assert(Input::rank() >= 2 && Input::rank() == Output::rank(),
                "lanework: resize needs an input and an output of one rank, two or more");
  using In = value_t<view_t<Input>>;
  using Out = value_t<view_t<Output>>;
  static_assert(real_number<In> && real_number<Out> && !std::is_same_v<Out, bool> &&
                    (sizeof(In) <= 4 || inexact_number<In>) &&
                    (sizeof(Out) <= 4 || inexact_number<Out>),
                "lanework: resize takes floating-point items, or integers of up to 32 bits");
  operand from = describe("input", as_view(input)).front();
  operand to = describe("output", as_output(output)).front();
  const image_axes sides = check_resize(operation, from, to, options);
  if (to.extents.size() == 0) return;

  merge_batches(from, to, sides);
  const per_axis& before = from.extents.extent;
  const per_axis& after = to.extents.extent;
  const auto job_for = [&](const image_axes& axes) {
    const std::size_t groups = group_shape(to, axes).size();
    return resize_job<In, Out>{
        .from = as_images<const In>(input.data_handle(), from, axes),
        .to = as_images(output.data_handle(), to, axes),
        .y = {before[axes.height], after[axes.height], options},
        .x = {before[axes.width], after[axes.width], options},
        .channels = divisor(extent_or_one(to, axes.channels)),
        .width = divisor(after[axes.width]),
        .elements = static_cast<unsigned>(to.extents.size() / groups / after[axes.height]),
        .height = static_cast<int>(after[axes.height]),
        .groups = groups};
  };
  const image_axes axes = widen_rows(operation, from, to, sides);

  constexpr tiling tile = or_default<Asked>({.threads = 128});
  const auto run = [&]<resize_filter Filter>() {
    if constexpr (constexpr int n = 4 / sizeof(Out); n > 1) {
      if (rows_take_packs(to, axes, n)) {
        return launch_resize<tile.threads, Filter, 2 * n, n>(operation, job_for(axes), tile.items,
                                                             where);
      }
    }
    launch_resize<tile.threads, Filter, 4, 1>(operation, job_for(axes), tile.items, where);
  };
  const auto run_staged = [&]<int Taps>() {
    if constexpr (takes_raw_bytes<In, Out>) {
      // Where the image shrinks, lanes that gathered for whole words would share banks.
      constexpr int n = Taps == 2 && std::is_same_v<In, Out> ? 4 : 1;
      const image_axes plane = axes.in_one_plane();
      return rows_take_packs(to, plane, 1) &&
             launch_staged<tile.threads, Taps, n>(operation, job_for(plane), tile.items,
                                                  !rows_take_packs(to, plane, n), where);
    } else {
      return false;
    }
  };
  if (options.mode != interpolation::bilinear || from.extents == to.extents) {
    return run.template operator()<resize_filter::nearest>();
  }
  if (options.antialias &&
      (after[axes.height] < before[axes.height] || after[axes.width] < before[axes.width])) {
    if (run_staged.template operator()<4>() || run_staged.template operator()<6>() ||
        run_staged.template operator()<8>()) {
      return;
    }
    const image_axes of_input = widen_rows(operation, to, from, sides).in_one_plane();
    if (launch_shrink(operation, job_for(of_input), where)) return;
    const int rows = after[axes.height] > before[axes.height] ? 1 : tile.items;
    return launch_resize<tile.threads, resize_filter::antialiased, 2, 1>(operation, job_for(axes),
                                                                         rows, where);
  }
  if (run_staged.template operator()<2>()) return;
  run.template operator()<resize_filter::bilinear>();
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
