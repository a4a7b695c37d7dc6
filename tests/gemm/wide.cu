// Double and complex products.
#include <cuda/std/complex>

#include "variants.cuh"

using namespace gemm_test;

std::vector<variant> gemm_test::wide_variants() {
  using complex = cuda::std::complex<float>;
  using wide = cuda::std::complex<double>;
  return {
      public_call<double, double, mark_place>("double"),
      public_call<double, double, mark_place, lw::gemm_tiling{128, 128}>("double in tiles of 128"),
      public_call<complex, complex, lw::detail::no_epilogue>("complex float"),
      on_cuda_cores(public_call<complex, complex, lw::detail::no_epilogue>("complex float")),
      public_call<wide, wide, lw::detail::no_epilogue>("complex double")};
}
