// Sums of weights that are the same bits on every run: exact_sum's two passes, in shared memory
// where the bins fit.
#pragma once

#include <lanework/elementwise/exact_sum.cuh>
#include <lanework/histogram/kernel.cuh>
#include <lanework/histogram/totals.cuh>

namespace lanework::detail {

/// While `placing` the point, a block's cell keeps just the leading word of its largest weight.
struct exact_counters {
  exact_sum* sums;
  unsigned copies;  ///< 0 to work in global memory
  int bits;
  bool placing;

  LANEWORK_DEVICE void clear(key_window keys) const {
    for (unsigned i = threadIdx.x; i < keys.size * copies; i += blockDim.x) {
      cells()[i] = {0, 0, placing ? 0 : sums[keys.first + i / copies].biased_exponent};
    }
  }

  template <class Weight, int N>
  LANEWORK_DEVICE void add(key_window keys, const pack<unsigned, N>& key,
                           const pack<Weight, N>& weight) const {
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const auto x = convert<double>(weight[k]);
      if (key[k] >= keys.size || x == 0) continue;
      const bool shared = copies > 0 && isfinite(x);
      exact_sum& sum = shared ? cells()[key[k] * copies + (threadIdx.x & (copies - 1))]
                              : sums[keys.first + key[k]];
      if (!placing) {
        sum.add(x, bits);
      } else if (shared) {
        atomicMax(&sum.biased_exponent, __double2hiint(fabs(x)) | 1);
      } else {
        sum.make_room_for(x);
      }
    }
  }

  LANEWORK_DEVICE void flush(key_window keys) const {
    for (unsigned i = threadIdx.x; i < keys.size * copies; i += blockDim.x) {
      const exact_sum& part = cells()[i];
      exact_sum& sum = sums[keys.first + i / copies];
      if (placing) sum.make_room_for(__hiloint2double(part.biased_exponent, 0));
      if (part.high != 0) atomicAdd(&sum.high, part.high);
      if (part.low != 0) atomicAdd(&sum.low, part.low);
    }
  }

 private:
  LANEWORK_DEVICE static exact_sum* cells() { return dynamic_shared<exact_sum>(); }
};

inline namespace LANEWORK_BUILD {

template <class Totals>
LANEWORK_KERNEL(totals_threads)
void round_sums_kernel(const exact_sum* sums, int bits, Totals out, std::size_t size,
                       bool accumulate) {
  const std::size_t key = std::size_t{blockIdx.x} * totals_threads + threadIdx.x;
  if (key >= size) return;
  out[key] = static_cast<value_t<Totals>>((accumulate ? out[key] : 0) + sums[key].value(bits));
}

template <class Style, class In, class Binner, class Totals>
void sum_repeatably(const char* operation, const In& in, const Binner& binner, const Totals& out,
                    const histogram_size& size, bool accumulate, const device_facts& device,
                    const executor& where) {
  // Arithmetic, not memory, sets the pace, so one pack at a time will do.
  using style = counting_style<Style::tile.threads, pack_size(In::widest, Style::tile.items),
                               Style::batched, true>;
  const counting_plan plan =
      counters_fit(size.bins, sizeof(exact_sum), device)
          ? plan_private(size, sizeof(exact_sum), warp_size, style::tile, device)
          : plan_global(size, 0, style::tile, device);

  const std::size_t keys = size.rows * size.bins;
  const scratch memory(operation, keys * sizeof(exact_sum), where);
  auto* const sums = memory.as<exact_sum>();
  check(cudaMemsetAsync(sums, 0, keys * sizeof(exact_sum), where.stream()), operation,
        "clearing scratch");
  const int bits = exact_sum::bits_for(size.row_length);
  for (const bool placing : {true, false}) {
    launch_count<style>(operation, in, binner, exact_counters{sums, plan.copies, bits, placing},
                        plan, where);
  }
  launch<round_sums_kernel<Totals>>(
      operation, {.blocks = ceil_div(keys, totals_threads), .threads = totals_threads}, where, sums,
      bits, out, keys, accumulate);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
