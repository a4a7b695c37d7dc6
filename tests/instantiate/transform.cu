#include <lanework/transform.cuh>

namespace lw = lanework;

void instantiate(lw::buffer<float>& x, lw::buffer<__nv_bfloat16>& y, lw::buffer<int>& indices) {
  lw::add(x, x, x);
  lw::axpy(2.F, x, lw::matrix(y, 1, 1));
  lw::scatter_add(y, indices, x, {.repeatable = true});
  lw::scatter_max(y, indices, x);
}
