#include <lanework/scan.cuh>

namespace lw = lanework;

void instantiate(lw::buffer<float>& x, lw::buffer<__half>& y) {
  lw::inclusive_sum(x, x);
  lw::exclusive_sum(lw::matrix(y, 1, 1), lw::matrix(y, 1, 1), {.axis = 1});
}
