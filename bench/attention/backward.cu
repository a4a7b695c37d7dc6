#include <attention/survey.cuh>
#include <lanework/attention/backward.cuh>
#include <lanework/attention/forward.cuh>
#include <lanework/core.cuh>
#include <numeric>
#include <support/data.cuh>

namespace attention_bench {
namespace {

using bf16 = __nv_bfloat16;

struct training {
  std::size_t batches, heads, key_heads, tokens, dim;
  bool causal = false;
  int before = INT_MAX;  ///< how far back a query sees
  bool repeatable = false;

  [[nodiscard]] lw::sliding_window window() const { return {before, causal ? 0 : INT_MAX}; }
  [[nodiscard]] bool shows(int query, int key) const {
    return query - key <= before && key - query <= window().after;
  }
  [[nodiscard]] double scores() const {
    const auto n = static_cast<double>(tokens);
    const double reach = std::min(before + 1.0, n);
    return static_cast<double>(batches * heads) * (causal ? reach * (n - reach / 2) : n * n);
  }
};

/// The power that tensor cores draw, and so their clock, depends on the data.
struct gaussian {
  std::uint64_t seed;

  __device__ bf16 operator()(std::size_t i) const {
    return bf16(
        normcdfinvf((static_cast<float>(bench::random_bits(i, seed) >> 41) + 0.5F) * 0x1p-23F));
  }
};

/// The last `count` items, on the host.
template <class T>
std::vector<float> tail(const lw::buffer<T>& x, std::size_t count, cudaStream_t stream) {
  std::vector<T> items(count);
  bench::cuda(cudaMemcpyAsync(items.data(), x.data() + x.size() - count, count * sizeof(T),
                              cudaMemcpyDeviceToHost, stream));
  bench::cuda(cudaStreamSynchronize(stream));
  return {items.begin(), items.end()};
}

void measure_backward(const bench::context& run, const training& x) {
  cudaStream_t stream = run.stream();
  const std::size_t head = x.tokens * x.dim, group = x.heads / x.key_heads;
  const std::size_t key_items = x.batches * x.key_heads * head, query_items = key_items * group;
  const auto draw = [&](std::size_t size, std::uint64_t seed) {
    return bench::generate<bf16>(size, stream, gaussian{seed});
  };
  const auto q = draw(query_items, 1), k = draw(key_items, 2), v = draw(key_items, 3),
             d_o = draw(query_items, 4);
  lw::buffer<bf16> o(query_items, stream), dq(query_items, stream), dk(key_items, stream),
      dv(key_items, stream);
  lw::buffer<float> log_sum_exp(query_items / x.dim, stream);
  const auto heads = [&](auto& items) {
    return lw::tensor(items, x.batches, items.size() / x.batches / head, x.tokens, x.dim);
  };
  lw::attention(heads(q), heads(k), heads(v), heads(o), x.window(), {.log_sum_exp = log_sum_exp},
                stream);

  // Recomputes the gradients of one token, as a query of the last head and as a key.
  const auto check = [&] {
    const int tokens = static_cast<int>(x.tokens), dim = static_cast<int>(x.dim);
    const int token = tokens / 3, rows = static_cast<int>(group) * tokens;
    const auto qs = tail(q, group * head, stream), os = tail(o, group * head, stream),
               ups = tail(d_o, group * head, stream), ks = tail(k, head, stream),
               vs = tail(v, head, stream), sums = tail(log_sum_exp, rows, stream);
    const auto dot = [&](const auto& a, int i, const auto& b, int j) {
      return std::inner_product(&a[i * dim], &a[i * dim] + dim, &b[j * dim], 0.0);
    };
    std::vector<double> wanted(3 * x.dim);
    const auto visit = [&](int row, int key, bool as_query) {
      if (!x.shows(row % tokens, key)) return;
      const double p = std::exp(dot(qs, row, ks, key) / std::sqrt(dim) - sums[row]);
      const double ds = p * (dot(ups, row, vs, key) - dot(ups, row, os, row)) / std::sqrt(dim);
      for (int d = 0; d < dim; ++d) {
        wanted[as_query ? d : dim + d] += ds * (as_query ? ks[key * dim + d] : qs[row * dim + d]);
        if (!as_query) wanted[2 * dim + d] += p * ups[row * dim + d];
      }
    };
    for (int key = 0; key < tokens; ++key) visit(rows - tokens + token, key, true);
    for (int row = 0; row < rows; ++row) visit(row, token, false);
    const std::array got{tail(dq, head, stream), tail(dk, head, stream), tail(dv, head, stream)};
    double error = 0, size = 0;
    for (int i = 0; i < 3 * dim; ++i) {
      error += std::pow(got[i / dim][token * dim + i % dim] - wanted[i], 2);
      size += std::pow(wanted[i], 2);
    }
    return std::sqrt(error / size) < 0x1p-7;  // two roundings to bfloat16
  };
  const auto ours = [&] {
    lw::attention_backward(heads(q), heads(k), heads(v), heads(o), log_sum_exp, heads(d_o),
                           heads(dq), heads(dk), heads(dv), x.window(),
                           {.repeatable = x.repeatable}, stream);
  };
  run.measure({.ours = ours,
               .peer_name = "cuDNN",
               .peer = {},
               .check = check,
               .flops = 10 * x.scores() * static_cast<double>(x.dim),
               .method = timing_of(x.batches, x.heads, x.tokens, x.dim)});
}

}  // namespace

void register_backward() {
  const auto add = [](const std::string& name, const training& x) {
    bench::add(name, [=](bench::context& run) { measure_backward(run, x); });
  };
  add("case/attention_backward_d128", {2, 16, 16, 8192, 128});
  add("more/backward/d128_causal", {2, 16, 16, 8192, 128, true});
  add("more/backward/d128_window_1024", {2, 16, 16, 8192, 128, true, 1023});
  add("more/backward/d128_repeatable", {2, 16, 16, 8192, 128, false, INT_MAX, true});
  add("more/backward/d128_grouped_causal", {1, 32, 8, 8192, 128, true});
  add("more/backward/d128_one_key_head_causal", {1, 32, 1, 8192, 128, true});
  add("more/backward/d128_131072_causal", {1, 2, 2, 131072, 128, true});
  add("more/backward/d64", {2, 32, 32, 8192, 64});
  add("more/backward/d256", {2, 8, 8, 8192, 256});
  for (int n = 7; n < 10; ++n) {
    const auto x = survey_shape::draw(n, 16, 128, 8192);
    const auto wide = [](int size) { return static_cast<std::size_t>(size); };
    add(x.name("backward_bf16"),
        {wide(x.batches), wide(x.heads), wide(x.key_heads), wide(x.tokens), wide(x.dim), x.causal});
  }
  for (std::size_t tokens = 512; tokens <= 4096; tokens *= 2)
    add(lw::detail::text("sweep/backward/tokens:", tokens), {16384 / tokens, 16, 16, tokens, 128});
}

}  // namespace attention_bench
