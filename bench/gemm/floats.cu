#include "contest.cuh"

namespace gemm_bench {
namespace {

struct widen {
  const float* items;

  __device__ double operator()(std::size_t i) const { return items[i]; }
};

/// Against cuBLAS in double, our error must be within twice that of cuBLAS in float.
bench::contest split(const shape& size, cudaStream_t stream) {
  const auto x = std::make_shared<arrays<float, float>>(size, stream);
  bench::contest result = contest_on<float, float, lw::precision::split>(x);
  result.check = [=] {
    const auto a = bench::generate<double>(x->a.size(), stream, widen{x->a.data()});
    const auto b = bench::generate<double>(x->b.size(), stream, widen{x->b.data()});
    lw::buffer<double> exact(x->ours.size(), stream);
    peer_call({size, CUDA_R_64F, CUDA_R_64F, a.data(), b.data(), exact.data(), stream})();
    const float ours = error_of(x->ours, exact, stream);
    const float peer = error_of(x->peers, exact, stream);
    std::fprintf(stderr, "  largest error over largest item: %.2g, peer %.2g\n", ours, peer);
    return ours <= 2 * peer;
  };
  return result;
}

}  // namespace

void register_floats() {
  const contest_maker plain = contest<float>;
  const contest_maker tf32 = contest<float, float, lw::precision::tf32>;
  add("case/gemm_tf32_4096", tf32, {4096, 4096, 4096});
  add("case/gemm_f32_4096", plain, {4096, 4096, 4096});
  add("case/gemm_f32_split_4096", split, {4096, 4096, 4096});
  add("case/gemm_f32_batched_small", plain, {8, 8, 8, false, true, 1 << 20});

  using enum form;
  add_survey("f32", plain, {product, product, batch, vector});
  add_survey("tf32", tf32, {product, batch});

  add_random("more/f32/random", plain, {.most = 4096});
  add_random("more/f32/random_logarithmic", plain, {.logarithmic = true});
  add_more("f32", plain, {{4096, 4096, 4096, false, false}, {1024, 1024, 1024}, {8192, 1, 8192}});
  add_more("tf32", tf32,
           {{4096, 4096, 4096, false, false}, {1024, 1024, 1024}, {4095, 4097, 4093}});
  add_more("split", split, {{4096, 4096, 4096, false, false}, {1024, 1024, 1024}});
}

}  // namespace gemm_bench
