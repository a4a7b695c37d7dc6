// Taps of a size known at compile time, in the order of the inputs that they weigh.
//
// As a kernel's parameter they are operands of its multiply-adds, and take no register.
#pragma once

#include <lanework/convolve/taps.cuh>

namespace lanework::detail {

template <class Sum, int Rows, int Columns>
struct dense_weights {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int pitch = Columns > 9 ? round_up(Columns, 2)
                                           : Columns;  ///< aligns pairs of taps
  static constexpr int count = Rows * pitch;

  alignas(8) Sum tap[count];

  template <class Taps>
  LANEWORK_HOST_DEVICE static Sum choose(const filter_job& job, const Taps& taps, int k) {
    return window_tap<Sum>(job, taps, k / pitch, lesser(k % pitch, Columns - 1));
  }

  /// What `add_row` needs of the inputs under N adjacent outputs. Tap k of output n meets input
  /// n + k * Step.
  template <int N, int Step>
  LANEWORK_DEVICE static auto prepare(const pack<Sum, N + (Columns - 1) * Step>& inputs) {
    return inputs;
  }
  template <int N, int Step>
  LANEWORK_DEVICE void add_row(int row, const pack<Sum, N + (Columns - 1) * Step>& inputs,
                               pack<Sum, N>& sums) const {
#pragma unroll
    for (int k = 0; k < Columns; ++k) {
#pragma unroll
      for (int n = 0; n < N; ++n)
        sums[n] = fma(inputs[n + k * Step], tap[row * pitch + k], sums[n]);
    }
  }
};

/// The vertical factor of a separable filter, and then the horizontal one.
template <class Sum, int Rows, int Columns>
struct factored_weights {
  static constexpr int rows = Rows;
  static constexpr int columns = Columns;
  static constexpr int count = Rows + Columns;

  Sum tap[count];

  template <class Taps>
  LANEWORK_HOST_DEVICE static Sum choose(const filter_job& job, const Taps& taps, int k) {
    return factor_tap<Sum>(job, taps, k < Rows, k < Rows ? k : k - Rows);
  }

  template <int N, int Step>
  LANEWORK_DEVICE auto prepare(const pack<Sum, N + (Columns - 1) * Step>& inputs) const {
    pack<Sum, N> sums{};
#pragma unroll
    for (int k = 0; k < Columns; ++k) {
#pragma unroll
      for (int n = 0; n < N; ++n) sums[n] = fma(inputs[n + k * Step], tap[Rows + k], sums[n]);
    }
    return sums;
  }
  template <int N, int Step>
  LANEWORK_DEVICE void add_row(int row, const pack<Sum, N>& filtered, pack<Sum, N>& sums) const {
#pragma unroll
    for (int n = 0; n < N; ++n) sums[n] = fma(filtered[n], tap[row], sums[n]);
  }
};

template <class Sum, class Taps, int Rows = Taps::fixed_rows, int Columns = Taps::fixed_columns>
using weights_t = std::conditional_t<Taps::separable, factored_weights<Sum, Rows, Columns>,
                                     dense_weights<Sum, Rows, Columns>>;

/// What to pass to a kernel that wants these weights: themselves, unless the taps are on the
/// device.
template <class Weights, class Taps>
auto weights_argument(const filter_job& job, const Taps& taps) {
  if constexpr (Taps::on_device) {
    return taps;
  } else {
    Weights weights{};
    for (int k = 0; k < Weights::count; ++k) weights.tap[k] = Weights::choose(job, taps, k);
    return weights;
  }
}

/// The weights from such an argument. For a whole warp, each of whose lanes fetches one tap.
template <class Weights, class Argument>
LANEWORK_DEVICE decltype(auto) weights_from(const filter_job& job, const Argument& argument) {
  if constexpr (std::is_same_v<Argument, Weights>) {
    return (argument);
  } else {
    static_assert(Weights::count <= warp_size);
    const int lane = static_cast<int>(threadIdx.x % warp_size);
    const auto own = Weights::choose(job, argument, lesser(lane, Weights::count - 1));
    Weights weights;
#pragma unroll
    for (int k = 0; k < Weights::count; ++k) weights.tap[k] = __shfl_sync(~0U, own, k);
    return weights;
  }
}

}  // namespace lanework::detail
