// Interleaved channels, filtered as one image whose taps lie a pixel apart.
#pragma once

#include <lanework/convolve/job.cuh>
#include <optional>

namespace lanework::detail {

inline constexpr int most_channels = 8;

/// The same task with `across` counted in items, if the pixels of both arrays are contiguous.
template <class In, class Out>
std::optional<filter_task<In, Out>> with_channels_in_rows(filter_task<In, Out> task) {
  filter_axis& across = task.across;
  const std::int64_t channels = across.output_stride;
  if (channels < 2 || channels > most_channels || across.input_stride != channels ||
      greater(across.inputs, across.outputs) > 1 << 26 ||
      !task.plane_offsets.remove_adjacent(channels)) {
    return std::nullopt;
  }
  task.channels = static_cast<int>(channels);
  task.planes /= channels;
  across.inputs *= channels;
  across.outputs *= channels;
  across.lead *= channels;
  across.input_stride = across.output_stride = 1;

  const plane_map::offsets planes = task.plane_offsets.stride_bits();
  const auto alignment = [](const auto* data, std::size_t stride_bits) {
    return 1 << std::countr_zero(16 | stride_bits |
                                 reinterpret_cast<std::uintptr_t>(data) / sizeof(*data));
  };
  task.input_alignment = alignment(task.input, planes.input | task.down.input_stride);
  task.output_alignment = alignment(task.output, planes.output | task.down.output_stride);
  return task;
}

/// `border_index` for the items of such a row.
LANEWORK_DEVICE int interleaved_index(border mode, int i, int size, int channels) {
  if (i >= 0 && i < size) return i;
  const int channel = wrapped(i, channels);
  const int pixel = border_index(mode, (i - channel) / channels, size / channels);
  return pixel < 0 ? -1 : pixel * channels + channel;
}

}  // namespace lanework::detail
