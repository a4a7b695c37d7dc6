#include "peer.hpp"

#include <cublasLt.h>
#include <cublas_v2.h>

#include <cmath>
#include <complex>
#include <memory>
#include <random>
#include <support/data.cuh>

namespace gemm_bench {
namespace {

constexpr std::size_t workspace_bytes = std::size_t{32} << 20;  // what NVIDIA advises for Hopper

void blas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

struct library {
  cublasHandle_t plain = nullptr;
  cublasLtHandle_t light = nullptr;
  void* workspace = nullptr;

  explicit library(cudaStream_t stream) {
    bench::cuda(cudaMalloc(&workspace, workspace_bytes));
    blas(cublasLtCreate(&light));
    blas(cublasCreate(&plain));
    blas(cublasSetStream(plain, stream));
    blas(cublasSetWorkspace(plain, workspace, workspace_bytes));
  }
};

/// cuBLAS is column-major, so it computes the transpose of D, as B^T A^T.
struct column_major {
  int rows, columns, k;
  cublasOperation_t left, right;
  int left_pitch, right_pitch;

  explicit column_major(const shape& size)
      : rows(static_cast<int>(size.n)),
        columns(static_cast<int>(size.m)),
        k(static_cast<int>(size.k)),
        left(size.b_turned ? CUBLAS_OP_T : CUBLAS_OP_N),
        right(size.a_turned ? CUBLAS_OP_T : CUBLAS_OP_N),
        left_pitch(size.b_turned ? k : rows),
        right_pitch(size.a_turned ? columns : k) {}
};

bool needs_light(const peer_product& p) { return p.bias != nullptr || p.in == CUDA_R_8F_E4M3; }

void plain_product(const library& with, const peer_product& p) {
  static const std::complex<float> one = 1;
  static const std::complex<double> one_double = 1;
  static const int one_int = 1;
  static const std::complex<double> zero = 0;
  const void* alpha = &one;
  cublasComputeType_t arithmetic = p.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  if (p.out == CUDA_R_64F || p.out == CUDA_C_64F)
    std::tie(alpha, arithmetic) = std::pair(&one_double, CUBLAS_COMPUTE_64F);
  if (p.out == CUDA_R_32I) std::tie(alpha, arithmetic) = std::pair(&one_int, CUBLAS_COMPUTE_32I);
  const column_major x(p.size);
  if (p.size.batches == 1) {
    return blas(cublasGemmEx(with.plain, x.left, x.right, x.rows, x.columns, x.k, alpha, p.b, p.in,
                             x.left_pitch, p.a, p.in, x.right_pitch, &zero, p.d, p.out, x.rows,
                             arithmetic, CUBLAS_GEMM_DEFAULT));
  }
  blas(cublasGemmStridedBatchedEx(with.plain, x.left, x.right, x.rows, x.columns, x.k, alpha, p.b,
                                  p.in, x.left_pitch, 1LL * x.rows * x.k, p.a, p.in, x.right_pitch,
                                  1LL * x.columns * x.k, &zero, p.d, p.out, x.rows,
                                  1LL * x.rows * x.columns, static_cast<int>(p.size.batches),
                                  arithmetic, CUBLAS_GEMM_DEFAULT));
}

/// cuBLASLt, with the first algorithm that it proposes.
bench::call light_product(const library& with, const peer_product& p) {
  const column_major x(p.size);
  cublasLtMatmulDescOpaque_t operation{};
  blas(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    blas(cublasLtMatmulDescSetAttribute(&operation, attribute, static_cast<const void*>(&value),
                                        sizeof(value)));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, x.left);
  set(CUBLASLT_MATMUL_DESC_TRANSB, x.right);
  if (p.bias != nullptr) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_GELU_BIAS);
    set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, p.bias);
  }
  const auto layout = [](cudaDataType type, int pitch, int items, int others) {
    cublasLtMatrixLayoutOpaque_t result{};
    blas(cublasLtMatrixLayoutInit(&result, type, pitch, 1LL * items * others / pitch, pitch));
    return result;
  };
  auto left = layout(p.in, x.left_pitch, x.rows, x.k);
  auto right = layout(p.in, x.right_pitch, x.columns, x.k);
  auto result = layout(p.out, x.rows, x.rows, x.columns);
  cublasLtMatmulPreferenceOpaque_t preference{};
  blas(cublasLtMatmulPreferenceInit(&preference));
  blas(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                            &workspace_bytes, sizeof(workspace_bytes)));
  cublasLtMatmulHeuristicResult_t first{};
  int found = 0;
  blas(cublasLtMatmulAlgoGetHeuristic(with.light, &operation, &left, &right, &result, &result,
                                      &preference, 1, &first, &found));
  return [=]() mutable {
    const float one = 1;
    const float zero = 0;
    blas(cublasLtMatmul(with.light, &operation, &one, p.b, &left, p.a, &right, &zero, p.d, &result,
                        p.d, &result, &first.algo, with.workspace, workspace_bytes, p.stream));
  };
}

}  // namespace

std::string shape::name() const {
  return lw::detail::text(batches > 1 ? lw::detail::text(batches, "_of_") : "", m, "x", n, "x", k,
                          a_turned ? "_c" : "_r", b_turned ? "c" : "r");
}

std::string peer_name(const peer_product& p) {
  if (needs_light(p)) return p.bias != nullptr ? "cuBLASLt epilogue" : "cuBLASLt";
  if (p.size.batches > 1) return "cuBLAS strided batched";
  if (p.in == CUDA_R_32F) return p.tf32 ? "cuBLAS tf32" : "cuBLAS fp32";
  return p.in == CUDA_R_64F ? "cuBLAS fp64" : "cuBLAS";
}

bench::call peer_call(const peer_product& product) {
  static const library shared(product.stream);
  if (needs_light(product)) return light_product(shared, product);
  return [=] { plain_product(shared, product); };
}

void add(const std::string& name, contest_maker make, const shape& size, const std::string& label) {
  bench::add(name, [=](bench::context& run) { run.measure(make(size, run.stream())); }, label);
}

void add_more(const std::string& name, contest_maker make, const std::vector<shape>& sizes) {
  for (const shape& size : sizes) add("more/" + name + "/" + size.name(), make, size);
}

void add_random(const std::string& name, contest_maker make, const random_sides& sides) {
  bench::add(name, [=](bench::context& run) {
    std::mt19937_64 bits(1);
    const auto side = [&] {
      const double share = static_cast<double>(bits() >> 11) * 0x1p-53;
      const auto most = static_cast<double>(sides.most);
      const double drawn = sides.logarithmic ? std::pow(most + 1, share) : 1 + share * most;
      return lw::detail::round_up(static_cast<std::size_t>(drawn), sides.multiple);
    };
    std::vector<bench::times> set;
    while (set.size() < 30) {
      const shape size{side(), side(), side(), bits() % 2 == 0, bits() % 2 == 0};
      const auto [ours, peer] = set.emplace_back(run.time(make(size, run.stream())));
      std::fprintf(stderr, "  %-22s %9.2f us, peer %9.2f us: %.2f\n", size.name().c_str(), ours,
                   peer, peer / ours);
    }
    run.report(set, "cuBLAS");
  });
}

void add_survey(const std::string& name, contest_maker make, const std::vector<form>& forms,
                bool bytes) {
  static std::uint64_t row = 0;
  for (const form kind : forms) {
    std::uint64_t draws = 16 * row;
    const auto bits = [&] { return bench::random_bits(draws++, 2); };
    const std::size_t multiple = bytes ? 16 : row % 2 == 0 ? 8 : 1;
    const auto side = [&](double least, double most) {
      const double drawn =
          least * std::pow(most / least, static_cast<double>(bits() >> 11) * 0x1p-53);
      return lw::detail::round_up(static_cast<std::size_t>(drawn), multiple);
    };
    shape size = kind == form::product ? shape{side(64, 8192), side(64, 8192), side(64, 8192)}
                 : kind == form::batch ? shape{side(8, 512), side(8, 512), side(8, 512)}
                                       : shape{side(256, 16384), 1, side(256, 16384)};
    if (kind == form::batch) size.batches = side(8, 1024);
    size.a_turned = !bytes && bits() % 2 == 0;
    size.b_turned = bytes || bits() % 2 == 0;
    add("survey/" + name + "_" + size.name(), make, size);
    ++row;
  }
}

}  // namespace gemm_bench

void bench::register_benchmarks() {
  gemm_bench::register_halves();
  gemm_bench::register_floats();
  gemm_bench::register_others();
}
