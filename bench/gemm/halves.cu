#include "contest.cuh"

namespace gemm_bench {
namespace {

using bf16 = __nv_bfloat16;

bench::contest bias_gelu(const shape& size, cudaStream_t stream) {
  const auto x = std::make_shared<arrays<bf16, bf16>>(size, stream);
  const auto bias = std::make_shared<lw::buffer<bf16>>(bench::generate<bf16>(size.n, stream));
  peer_product product = x->for_peer();
  product.bias = bias->data();
  bench::contest result = contest_on(x);
  result.ours = [=] { x->multiply(lw::bias(*bias, lw::gelu_tanh{})); };
  result.peer_name = peer_name(product);
  result.peer = peer_call(product);
  return result;
}

/// Counts the host's work, which graphs hide.
bench::contest eager(const shape& size, cudaStream_t stream) {
  bench::contest result = contest<bf16>(size, stream);
  result.method = bench::timing::eager;
  return result;
}

template <int Rows, int Columns>
void sweep_tile() {
  for (const std::size_t side : {1024, 4096}) {
    add(lw::detail::text("sweep/bf16_", side, "/rows:", Rows, "/columns:", Columns),
        contest<bf16, bf16, lw::gemm_tiling{Rows, Columns}>, {side, side, side}, " ");
  }
}

}  // namespace

void register_halves() {
  const contest_maker plain = contest<bf16>;
  add("case/gemm_bf16_4096", plain, {4096, 4096, 4096});
  add("case/gemm_bf16_8192", plain, {8192, 8192, 8192});
  add("case/gemm_bf16_4096_row_major", plain, {4096, 4096, 4096, false, false});
  add("case/gemm_bf16_1024", plain, {1024, 1024, 1024});
  add("case/gemm_bf16_odd", plain, {4095, 4097, 4093});
  add("case/gemm_bf16_skinny", plain, {16, 8192, 8192});
  add("case/gemm_bf16_bias_gelu", bias_gelu, {4096, 4096, 4096});
  add_random("case/gemm_bf16_random_shapes", plain, {});

  using enum form;
  add_survey("bf16", plain, {product, product, batch, vector});

  add_random("more/bf16/random_aligned", plain, {.multiple = 8});
  add_random("more/bf16/random_logarithmic", plain, {.logarithmic = true});
  add_random("more/bf16/random_logarithmic_aligned", plain, {.multiple = 8, .logarithmic = true});
  add_more("bf16", plain,
           {{256, 256, 256},
            {2048, 2048, 2048},
            {4096, 4096, 4096, true, false},
            {8192, 8192, 256},
            {128, 8192, 8192},
            {128, 128, 65536},
            {1, 8192, 8192},
            {1, 8192, 8192, false, false},
            {512, 512, 64, false, true, 256},
            {32, 32, 32, false, true, 65536}});
  add_more("bf16_eager", eager, {{512, 512, 512}});
  sweep_tile<128, 256>();
  sweep_tile<128, 128>();
  sweep_tile<128, 64>();
  sweep_tile<64, 128>();
}

}  // namespace gemm_bench
