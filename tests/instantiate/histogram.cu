#include <cstdint>
#include <lanework/histogram.cuh>

namespace lw = lanework;

void histograms(lw::buffer<float>& x, lw::buffer<std::uint8_t>& bytes, lw::buffer<unsigned>& counts,
                lw::buffer<float>& sums) {
  lw::histogram(x, counts, {.lower = 0.F, .upper = 1.F});
  lw::histogram(lw::weighted(x, x), x, sums);
  lw::bincount(bytes, counts);
}
