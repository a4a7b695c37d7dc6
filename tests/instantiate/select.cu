#include <lanework/segmented.cuh>
#include <lanework/select.cuh>

namespace lw = lanework;
using cuda::std::span;

struct positive {
  __device__ bool operator()(float x) const { return x > 0; }
};

void selections(span<const float> x, span<float> y, span<int> lengths, int* count) {
  lw::select(x, y, count, positive{});
  lw::run_lengths(x, y, lengths, count);
}

void segments(span<const float> x, span<const int> offsets, span<float> y) {
  lw::segmented_sum(x, offsets, y);
  lw::segmented_inclusive_sum(x, offsets, y);
}
