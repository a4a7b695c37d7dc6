#include <lanework/peaks.cuh>

namespace lw = lanework;

void instantiate(lw::buffer<float>& x, lw::buffer<std::int64_t>& indices, std::int64_t* count) {
  lw::find_peaks(x, indices, count);
  lw::local_maxima(lw::matrix(x, 1, 1), indices, count);
}
