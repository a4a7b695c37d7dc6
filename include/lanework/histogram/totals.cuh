// The output in global memory, which blocks add their counters to. A key numbers its items in
// row-major order.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/core.cuh>
#include <lanework/elementwise/sinks.cuh>
#include <lanework/histogram/bins.cuh>

namespace lanework::detail {

/// The type in which atomics add to a T.
template <class T>
using total_t = std::conditional_t<std::is_integral_v<T>, atomic_word_t<T>, T>;

template <class T, int Rank>
struct totals {
  using value_type = T;

  T* data;
  index_map<Rank> offset;

  explicit totals(const operand& array)
      : data(static_cast<T*>(const_cast<void*>(array.data))),
        offset(array.extents, array.stride, walk{.extents = array.extents}) {}

  LANEWORK_DEVICE T& operator[](std::size_t key) const { return data[offset(key)]; }
  LANEWORK_DEVICE void add(std::size_t key, T amount) const { atomicAdd(&(*this)[key], amount); }
};

/// Takes counts by `byte_bins`, and only then finds the true bins: 256 times for each block, in
/// place of once for each sample.
template <class Byte, class Binner, class Totals>
struct totals_by_byte {
  using value_type = value_t<Totals>;

  Binner binner;
  Totals totals;

  LANEWORK_DEVICE void add(std::size_t key, value_type amount) const {
    const unsigned bin = binner(pack<Byte, 1>{{static_cast<Byte>(key % byte_bins::count)}})[0];
    if (bin < binner.count) totals.add(key / byte_bins::count * binner.count + bin, amount);
  }
};

inline namespace LANEWORK_BUILD {

inline constexpr int totals_threads = 512;

template <class Totals>
LANEWORK_KERNEL(totals_threads)
void clear_totals_kernel(Totals out, std::size_t size) {
  admit_next_kernel();  // which may as well wait beside this one
  wait_for_previous_kernel();
  const std::size_t step = std::size_t{gridDim.x} * totals_threads;
  for (std::size_t key = blockIdx.x * totals_threads + threadIdx.x; key < size; key += step) {
    out[key] = 0;
  }
}

template <class Totals>
void clear_totals(const char* operation, const Totals& out, std::size_t size,
                  const executor& where) {
  const geometry grid{
      .blocks = ceil_div(size, 4 * totals_threads), .threads = totals_threads, .early = true};
  launch<clear_totals_kernel<Totals>>(operation, grid, where, out, size);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
