#include <lanework/transform.cuh>

#include <vector>

namespace lw = lanework;

std::vector<int> four_squares() {
  lw::buffer<int> squares(4);
  lw::transform(lw::iota(4), squares, [] __device__(int i) { return i * i; });
  return squares.to_host();
}
