// The options of the scans.
#pragma once

#include <lanework/core/scalar.cuh>
#include <optional>

namespace lanework {

/// T is the output's item type.
template <class T>
struct scan_options {
  /// Scans each line along this axis on its own; -1 is the last. None scans the whole array.
  std::optional<int> axis = std::nullopt;
  /// Runs from the last item to the first. The operator's left side is then the later items.
  bool reverse = false;
  /// Comes before the first item of each line, in place of any `init`: a host value, or a device
  /// scalar outside the output.
  scalar<T> start = {};
  /// Receives `start` (or `init`) combined with all items of a whole-array scan. It may be `start`
  /// itself, which chains one chunk to the next.
  device_item<T> total = {};
};

}  // namespace lanework
