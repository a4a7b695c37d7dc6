#include <cuda/std/complex>

#include "contest.cuh"

void gemm_bench::register_others() {
  const contest_maker fp8 = contest<__nv_fp8_e4m3, __nv_bfloat16>;
  add("case/gemm_fp8_8192", fp8, {8192, 8192, 8192});
  add("case/gemm_f64_4096", contest<double>, {4096, 4096, 4096});

  using enum form;
  add_survey("f16", contest<__half>, {product, batch, vector});
  add_survey("f64", contest<double>, {product, vector});
  add_survey("fp8", fp8, {product}, true);
  add_survey("int8", contest<std::int8_t, std::int32_t>, {product}, true);
  add_survey("complex", contest<cuda::std::complex<float>>, {product, batch, vector});

  add_more("fp8", fp8, {{2048, 2048, 2048}, {16, 8192, 8192}});
  add_more("f64", contest<double>, {{1024, 1024, 1024}, {2047, 2049, 2045, false, false}});
  add_more("int8", contest<std::int8_t, std::int32_t>, {{8192, 8192, 8192}});
  add_more("complex", contest<cuda::std::complex<float>>, {{2048, 2048, 2048}});
  add_more("complex_f64", contest<cuda::std::complex<double>>, {{2048, 2048, 2048}});
}
