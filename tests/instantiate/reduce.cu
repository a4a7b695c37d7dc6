#include <lanework/reduce.cuh>

namespace lw = lanework;

void instantiate(lw::buffer<float>& x, lw::buffer<float>& y, lw::buffer<std::int64_t>& index) {
  lw::sum(x, y);
  lw::argmax(x, lw::zip(y, index));
  lw::sum(lw::matrix(x, 1, 1), y, {.axis = 0});
}
