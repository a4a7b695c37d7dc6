// Bilinear resizing of bytes, by moderate factors.
//
// Bytes leave about a dozen instructions for each output. So a warp copies the input under its
// strip to shared memory, where a byte costs one load and no arithmetic on its address, and weighs
// it as a `raw_byte`.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/arch/memory.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/resize/raw_byte.cuh>
#include <lanework/resize/row_writer.cuh>

namespace lanework::detail {

struct staged_plan {
  static constexpr int chunk = 16;  ///< bytes that are copied together
  static constexpr int count = 8;   ///< elements of a thread

  int strip_rows;
  int strip_elements;
  bool ragged;  ///< whether the output's rows start or end within words
  /// From row to row in shared memory. It equals the input's modulo a chunk, so whole chunks can be
  /// copied however the rows are aligned.
  int pitch;
  int warp_bytes;
  std::size_t warps = 0;
};

/// For strips of up to `most_rows` rows. There is none for narrow images, or if much of what is
/// copied would go unused.
template <class Out>
std::optional<staged_plan> plan_staged(const resize_job<std::uint8_t, Out>& job, int most_rows,
                                       bool ragged) {
  constexpr int chunk = staged_plan::chunk;
  constexpr int room = 5200;  // bytes of a warp
  const std::size_t channels = job.channels.value();
  const int elements = staged_plan::count * (ragged ? warp_size - 1 : warp_size);
  if (lesser(job.x.pixels(), job.y.pixels()) < 2 || job.y.scale() > 3 ||
      2 * job.elements < static_cast<unsigned>(elements)) {
    return std::nullopt;
  }
  // Under n pixels lie up to (n - 1) * scale + 3.5 of the input's, with room for rounding.
  const auto steps = static_cast<double>(ceil_div(elements + 4 * ragged - 1, channels));
  const auto columns = static_cast<std::size_t>(steps * job.x.scale() + 3.5);
  const std::size_t span = (lesser<std::size_t>(columns, job.x.pixels()) - 1) * job.from.column +
                           (channels - 1) * job.from.channel + 1;
  if (span > static_cast<std::size_t>(room / 6)) return std::nullopt;
  const int least_pitch = static_cast<int>(span) + chunk - 1;
  const int pitch = least_pitch + static_cast<int>((job.from.row - least_pitch) % chunk);
  const auto rows_under = [&](int rows) {
    return static_cast<int>((rows - 1) * job.y.scale() + 3.5);
  };
  int rows = lesser(most_rows, warp_size);
  while (rows > 1 && rows_under(rows) * pitch > room) --rows;
  return staged_plan{
      .strip_rows = rows,
      .strip_elements = elements,
      .ragged = ragged,
      .pitch = pitch,
      .warp_bytes = static_cast<int>(round_up(rows_under(rows) * pitch + chunk, chunk))};
}

/// Starts copying `rows` rows of `span` bytes from `corner` to `shared`, which is as far into its
/// chunk. Only the array's own ends go byte by byte.
LANEWORK_DEVICE void stage_rows(const image_stack<const std::uint8_t>& from,
                                const std::uint8_t* corner, int rows, int span,
                                std::uint8_t* shared, int pitch) {
  constexpr int chunk = staged_plan::chunk;
  const bool inside =
      corner - from.data >= chunk && from.end - (corner + (rows - 1) * from.row) >= span + chunk;
#pragma unroll 1
  for (int column = lane_index() * chunk; column < span + chunk; column += warp_size * chunk) {
    const std::uint8_t* source = corner + column;
    auto target = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared + column));
    if (inside) {
#pragma unroll 4
      for (int row = 0; row < rows; ++row, source += from.row, target += pitch) {
        const int past = static_cast<int>(target % chunk);
        copy_async_if<chunk>(past > column - span, target - past, source - past);
      }
      continue;
    }
#pragma unroll 1
    for (int row = 0; row < rows; ++row, source += from.row, target += pitch) {
      const int past = static_cast<int>(target % chunk);
      if (past <= column - span) continue;
      const bool whole = source - from.data >= past && from.end - source >= chunk - past;
      copy_async_if<chunk>(whole, target - past, source - past);
#pragma unroll 1
      for (int k = greater(-past, -column); !whole && k < lesser(chunk - past, span - column);
           ++k) {
        shared[row * pitch + column + k] = source[k];
      }
    }
  }
}

inline namespace LANEWORK_BUILD {

template <int Threads, int Pack, class Out>
LANEWORK_KERNEL(Threads, greater(1024 / Threads, 1))
void staged_resize_kernel(const __grid_constant__ resize_job<std::uint8_t, Out> job,
                          const __grid_constant__ staged_plan plan) {
  constexpr int count = staged_plan::count;
  // The shuffle tells the compiler that a warp's lanes all take the same branches.
  const int warp = shuffle(warp_index(), 0);
  unsigned group = blockIdx.x * (Threads / warp_size) + warp;
  if (group >= plan.warps) return;
  const unsigned first = take_digit(group, job.strips_across) * plan.strip_elements;
  const int first_row = static_cast<int>(take_digit(group, job.strips_down)) * plan.strip_rows;
  const int rows = lesser(plan.strip_rows, job.height - first_row);

  // The input under the strip. Lane k knows the sources of row k.
  const auto column_of = [&](unsigned element) {
    return job.x.adjacent(static_cast<int>(job.channels.small_quotient(element))).low;
  };
  const unsigned last = lesser(first + plan.strip_elements + 4 * plan.ragged, job.elements) - 1;
  const int left = column_of(first);
  const auto span = static_cast<int>((column_of(last) + 1 - left) * job.from.column +
                                     (job.channels.value() - 1) * job.from.channel + 1);
  const auto down = job.y.adjacent(first_row + lesser(lane_index(), rows - 1));
  const int top = shuffle(down.low, 0);
  const int pairs = shuffle(down.low, warp_size - 1) + 1 - top;
  const std::uint8_t* corner =
      job.from.data + job.from.group(group) + top * job.from.row + left * job.from.column;
  wait_for_previous_kernel();
  admit_next_kernel();
  std::uint8_t* shared = dynamic_shared<std::uint8_t>();
  const auto origin = static_cast<unsigned>(
      warp * plan.warp_bytes + reinterpret_cast<std::uintptr_t>(corner) % staged_plan::chunk);
  stage_rows(job.from, corner, pairs + 1, span, shared + origin, plan.pitch);

  const row_writer<count, Pack, Out> writer(first, job.elements, plan.ragged);
  pack<unsigned, count> source;
  pack<float, count> left_weight;
  pack<float, count> right_weight;
#pragma unroll
  for (int k = 0; k < count; ++k) {
    unsigned column = lesser(writer.element(k), last);
    const unsigned channel = take_digit(column, job.channels);
    const auto across = job.x.adjacent(static_cast<int>(column));
    source[k] = held(origin + (across.low - left) * job.from.column + channel * job.from.channel);
    right_weight[k] = across.weight * raw_byte::weight_gain;
    left_weight[k] = pinned(raw_byte::weight_gain - right_weight[k]);
  }
  const auto blend_across = [&](int row) {
    const std::uint8_t* lefts = shared + row * plan.pitch;
    const std::uint8_t* rights = lefts + job.from.column;
    return make_pack<count>([&](int k) {
      return raw_byte{rights[source[k]]}.times_plus(
          right_weight[k], raw_byte{lefts[source[k]]}.times(left_weight[k]));
    });
  };

  Out* to = job.to.data + job.to.group(group) + first_row * job.to.row + writer.element(0);
  const int own_pair = lane_index() < rows ? down.low - top : pairs;
  int y = 0;
  const auto write_between = [&](int pair, const auto& upper, const auto& lower) {
#pragma unroll 1
    for (const int end = __popc(__ballot_sync(~0U, own_pair <= pair)); y < end; ++y) {
      const float below = shuffle(down.weight * raw_byte::product_gain, y);
      const float above = raw_byte::product_gain - below;
      writer.write(to,
                   make_pack<count>([&](int k) { return fma(below, lower[k], above * upper[k]); }));
      to += job.to.row;
    }
  };
  wait_for_copies();
  __syncwarp();
  auto even = blend_across(0);
#pragma unroll 1
  for (int pair = 0; pair < pairs; pair += 2) {
    const auto odd = blend_across(pair + 1);
    write_between(pair, even, odd);
    if (pair + 1 == pairs) return;
    even = blend_across(pair + 2);
    write_between(pair + 1, odd, even);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
