// Resizing of bytes by moderate factors, bilinear or antialiased.
//
// Bytes leave about a dozen instructions for each output. So a warp passes the input under its
// strip through shared memory, where a byte costs one load and no arithmetic on its address, and
// weighs it as a `raw_byte`.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/resize/raw_byte.cuh>
#include <lanework/resize/row_blends.cuh>
#include <lanework/resize/row_stream.cuh>
#include <lanework/resize/row_writer.cuh>

namespace lanework::detail {

/// A filter that spans `Taps` pixels of an input row: two if bilinear, and more if antialiased.
template <int Taps>
struct staged_filter {
  static constexpr int count = Taps <= 4 ? 8 : 4;  ///< elements of a thread
  /// Of a multiprocessor. More would leave too few registers for the weights.
  static constexpr int resident_threads = Taps == 2 ? 768 : 512;

  /// The first pixel under output pixel i. All `Taps` lie within the image.
  LANEWORK_DEVICE static int first(const resize_axis<float>& axis, int i) {
    if constexpr (Taps == 2) return axis.adjacent(i).low;
    return lesser(axis.triangle(i).first, axis.pixels() - Taps);
  }

  /// Their weights, for raw bytes.
  LANEWORK_DEVICE static pack<float, Taps> weights(const resize_axis<float>& axis, int i) {
    if constexpr (Taps == 2) {
      const float right = axis.adjacent(i).weight * raw_byte::weight_gain;
      return {pinned(raw_byte::weight_gain - right), right};
    } else {
      const auto window = axis.triangle(i);
      const auto raw = make_pack<Taps>([&](int t) { return window.weight(first(axis, i) + t); });
      float area = 0;
#pragma unroll
      for (int t = 0; t < Taps; ++t) area += raw[t];
      const float scale = __fdividef(raw_byte::weight_gain, area);
      return make_pack<Taps>([&](int t) { return pinned(raw[t] * scale); });
    }
  }
};

struct staged_plan {
  row_stream<std::uint8_t>::layout shared;
  bool ragged;  ///< whether the output's rows start or end within words
  std::size_t warps = 0;
};

/// There is none for narrow images, or if much of what is copied would go unused.
template <int Taps, class Out>
std::optional<staged_plan> plan_staged(const resize_job<std::uint8_t, Out>& job, bool ragged) {
  constexpr int elements = staged_filter<Taps>::count * warp_size;
  constexpr std::size_t longest_span = 866;
  const std::size_t channels = job.channels.value();
  const bool moderate =
      Taps == 2 ? job.y.scale() <= 3 : job.y.scale() >= 1 && 2 * job.x.scale() <= Taps;
  if (!moderate || job.x.pixels() < Taps || job.y.pixels() < 2 || 2 * job.elements < elements) {
    return std::nullopt;
  }
  // Under n pixels lie up to (n - 1) * scale + Taps + 1 of the input's. Each end may be
  // rounded outwards.
  const auto steps = static_cast<double>(ceil_div(elements - 1, channels));
  const auto columns = static_cast<std::size_t>(steps * job.x.scale() + Taps + 2.5);
  const std::size_t span = (lesser<std::size_t>(columns, job.x.pixels()) - 1) * job.from.column +
                           (channels - 1) * job.from.channel + 1;
  if (span > longest_span) return std::nullopt;
  return staged_plan{.shared = {static_cast<int>(span), job.from.row}, .ragged = ragged};
}

inline namespace LANEWORK_BUILD {

template <int Threads, int Taps, int Pack, class Out>
LANEWORK_KERNEL(Threads, greater(staged_filter<Taps>::resident_threads / Threads, 1))
void staged_resize_kernel(const __grid_constant__ resize_job<std::uint8_t, Out> job,
                          const __grid_constant__ staged_plan plan) {
  using filter = staged_filter<Taps>;
  constexpr int count = filter::count;
  // The shuffle tells the compiler that a warp's lanes all take the same branches.
  const int warp = shuffle(warp_index(), 0);
  unsigned group = blockIdx.x * (Threads / warp_size) + warp;
  if (group >= plan.warps) return;
  const row_writer<count, Pack, Out> writer(take_digit(group, job.strips_across), job.elements,
                                            plan.ragged);
  const int first_row = static_cast<int>(take_digit(group, job.strips_down)) * job.strip_rows;
  std::conditional_t<Taps == 2, rows_between<count>, rows_under_triangles<count, float>> down(
      job.y, first_row, lesser(job.strip_rows, job.height - first_row), raw_byte::product_gain);

  // The input under the strip.
  const auto first_under = [&](unsigned element) {
    return filter::first(job.x, static_cast<int>(job.channels.small_quotient(element)));
  };
  const int left = first_under(writer.first());
  const auto span =
      static_cast<int>((first_under(writer.last()) + Taps - 1 - left) * job.from.column +
                       (job.channels.value() - 1) * job.from.channel + 1);
  row_stream<std::uint8_t> input(
      job.from, plan.shared,
      job.from.data + job.from.group(group) + down.top * job.from.row + left * job.from.column,
      down.end - down.top, span, warp * plan.shared.warp_bytes());
  wait_for_previous_kernel();
  admit_next_kernel();
  input.start();

  // While the first rows arrive, each thread finds the sources of its elements.
  pack<unsigned, count> source;
  pack<float, Taps> weights[count];
#pragma unroll
  for (int k = 0; k < count; ++k) {
    unsigned column = writer.element(k);
    const unsigned channel = take_digit(column, job.channels);
    const int pixel = filter::first(job.x, static_cast<int>(column)) - left;
    source[k] = held(pixel * job.from.column + channel * job.from.channel);
    weights[k] = filter::weights(job.x, static_cast<int>(column));
  }
  Out* to = job.to.data + job.to.group(group) + first_row * job.to.row + writer.first() +
            lane_index() * Pack;
  input.template for_each<Taps == 2>([&](int row, unsigned address) {
    // These are the same for all lanes, so the loads add them for free.
    const auto taps = make_pack<Taps>([&](int t) { return held(address + t * job.from.column); });
    const auto across = make_pack<count>([&](int k) {
      const auto pixel = [&](int t) {
        return raw_byte{shared_item<std::uint8_t>(taps[t] + source[k])};
      };
      float sum = pixel(0).times(weights[k][0]);
#pragma unroll
      for (int t = 1; t < Taps; ++t) sum = pixel(t).times_plus(weights[k][t], sum);
      return sum;
    });
    down.add(row, across, [&](const auto& values) {
      writer.write(to, values);
      to += job.to.row;
    });
  });
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
