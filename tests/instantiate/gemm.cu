#include <lanework/gemm/hopper.cuh>

namespace lw = lanework;

struct relu {
  __device__ float operator()(float sum, int /*row*/, int /*column*/) const {
    return fmaxf(sum, 0);
  }
};

bool instantiate(lw::detail::pitched<const __nv_bfloat16> x, lw::detail::pitched<__nv_bfloat16> y) {
  return lw::detail::try_hopper_gemm("gemm", x, x, y, relu{}, {});
}
