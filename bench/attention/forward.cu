// The forward pass. The recorded cases' peers are timed by peers/attention.py.
#include <attention/survey.cuh>
#include <lanework/attention/forward.cuh>
#include <lanework/attention/masks.cuh>
#include <lanework/core.cuh>
#include <support/data.cuh>

void add_decode_benchmarks();

namespace attention_bench {

void register_backward();

namespace {

using bf16 = __nv_bfloat16;

constexpr float cap = 30;
constexpr int block_side = 128;

struct prefill {
  int batches = 2, heads = 16, tokens = 8192, dim = 128;
  int group = 1;  ///< query heads to a key head
  bool causal = false;
  int before = INT_MAX;  ///< how far back a query sees
  bool capped = false;
  bool ragged = false;  ///< one batch of sequences, of 1, 2, 3, ... blocks
  int sparsity = 1;     ///< one block in this many is shown

  [[nodiscard]] __host__ __device__ bool shows_block(int row, int column) const {
    return row == column || bench::random_bits(row, column) % sparsity == 0;
  }
  /// The sequence of a block's tokens.
  [[nodiscard]] __host__ __device__ int sequence(int block) const {
    return ragged ? static_cast<int>((sqrtf(8.F * block + 1) - 1) / 2) : 0;
  }
  [[nodiscard]] __host__ __device__ bool shows(int query, int key) const {
    const int row = query / block_side, column = key / block_side;
    return query - key <= before && (!causal || key <= query) && shows_block(row, column) &&
           sequence(row) == sequence(column);
  }

  /// Counted at the corners of blocks, of which a window's two edges each show half.
  [[nodiscard]] double flops() const {
    double corners = 0;
    for (int query = 0; query < tokens; query += block_side) {
      for (int key = 0; key < tokens; key += block_side)
        corners +=
            int{shows(query + block_side - 1, key)} + int{shows(query, key + block_side - 1)};
    }
    return 2 * corners * block_side * block_side * batches * heads * dim;
  }
};

/// The power that tensor cores draw, and so their clock, depends on the data.
template <class T>
struct normal {
  std::uint64_t seed;

  __device__ T operator()(std::size_t i) const {
    return T(
        normcdfinvf((static_cast<float>(bench::random_bits(i, seed) >> 41) + 0.5F) * 0x1p-23F));
  }
};

/// A block recomputes one query. The limit allows for weights and results rounded to 8 bits.
template <class T>
__global__ void check_row(const T* q, const T* k, const T* v, const T* o, prefill p, int* wrong) {
  __shared__ float weights[256];
  const std::size_t row = bench::random_bits(blockIdx.x, 4) % (p.batches * p.heads * p.tokens);
  const std::size_t head = row / p.tokens / p.group * p.tokens * p.dim;
  const int own = threadIdx.x % p.dim;
  float sum = 0, total = 0, squares = 0;
  for (int first = 0; first < p.tokens; first += 256) {
    const int count = min(p.tokens - first, 256), key = first + threadIdx.x % count;
    float s = 0;
    for (int d = 0; d < p.dim; ++d)
      s += float(q[row * p.dim + d]) * float(k[head + key * p.dim + d]);
    s /= sqrtf(p.dim);
    __syncthreads();
    weights[threadIdx.x] =
        p.shows(row % p.tokens, key) ? expf(p.capped ? cap * tanhf(s / cap) : s) : 0;
    __syncthreads();
    for (int i = 0; i < count; ++i) {
      const float term = weights[i] * float(v[head + (first + i) * p.dim + own]);
      sum += term;
      squares += term * term;
      total += weights[i];
    }
  }
  const float error = fabsf(float(o[row * p.dim + own]) * total - sum);
  if (isnan(error) || error > 0x1p-8F * (fabsf(sum) + 4 * sqrtf(squares))) *wrong = 1;
}

template <class T, auto... Choices>
void measure(const bench::context& run, const prefill& p, const auto& functor) {
  cudaStream_t stream = run.stream();
  const std::size_t items = std::size_t{1} * p.batches * p.heads * p.tokens * p.dim;
  const auto q = bench::generate<T>(items, stream, normal<T>{1}),
             k = bench::generate<T>(items / p.group, stream, normal<T>{2}),
             v = bench::generate<T>(items / p.group, stream, normal<T>{3});
  lw::buffer<T> o(items, stream);
  const auto view = [&](auto& x) {
    return lw::tensor(x, p.batches, p.heads * x.size() / items, p.tokens, p.dim);
  };
  std::vector starts{0};
  while (starts.back() < p.tokens)
    starts.push_back(std::min<int>(starts.back() + block_side * starts.size(), p.tokens));
  const lw::buffer offsets(starts, stream);
  lw::attention_options options{.causal = p.causal};
  if (p.ragged) options.query_offsets = offsets;

  const auto ours = [&] {
    lw::attention<Choices...>(view(q), view(k), view(v), view(o), functor, options, stream);
  };
  const auto check = [&] {
    lw::buffer wrong(std::vector{0}, stream);
    check_row<<<64, 256, 0, stream>>>(q.data(), k.data(), v.data(), o.data(), p, wrong.data());
    return wrong.value() == 0;
  };
  run.measure({.ours = ours,
               .peer_name = "",
               .peer = {},
               .check = check,
               .flops = p.flops(),
               .method = timing_of(p.batches, p.heads, p.tokens, p.dim)});
}

template <class T = bf16, auto... Choices>
void add(const std::string& name, const prefill& p) {
  bench::add(name, [=](bench::context& run) {
    measure<T, Choices...>(run, p, lw::sliding_window{.before = p.before, .after = INT_MAX});
  });
}

/// As a user would write it, with the library function's full accuracy.
struct users_cap {
  __device__ float operator()(float s) const { return cap * tanhf(s * (1 / cap)); }
};

void add_capped(const std::string& name, const auto& functor) {
  bench::add(name, [=](bench::context& run) {
    measure<bf16, lw::head_size{128}>(run, {.capped = true}, functor);
  });
}

void block_sparse(bench::context& run) {
  const prefill p{.batches = 1, .tokens = 32768, .sparsity = 8};
  const int blocks = p.tokens / block_side;
  std::vector<std::uint8_t> shown(blocks * blocks);
  for (int i = 0; i < blocks * blocks; ++i) shown[i] = p.shows_block(i / blocks, i % blocks);
  const lw::buffer layout(shown, run.stream());
  measure<bf16, lw::head_size{128}>(
      run, p, lw::block_sparse(lw::matrix(layout, blocks, blocks), block_side, block_side));
}

template <int Keys>
void sweep_keys() {
  add<bf16, lw::head_size{128}, lw::attention_tiling{.keys = Keys}>(
      lw::detail::text("sweep/attention_d128/keys:", Keys), {});
}

template <class T, auto... Choices>
void survey(int n, const char* operation_and_type) {
  const auto x = survey_shape::draw(n, 16, 128, 8192);
  add<T, Choices...>(x.name(operation_and_type),
                     {x.batches, x.heads, x.tokens, x.dim, x.heads / x.key_heads, x.causal});
}

void register_forward() {
  add("case/attention_d128", {});
  add("case/attention_d128_causal", {.causal = true});
  add("case/attention_d64", {.heads = 32, .dim = 64});
  add("case/attention_d128_short", {.batches = 16, .tokens = 1024});
  add("case/attention_window", {.causal = true, .before = 1023});
  add_capped("case/attention_soft_cap", users_cap{});

  add_capped("more/ready_made_soft_cap", lw::soft_cap(cap));
  add("more/d64_causal", {.heads = 32, .dim = 64, .causal = true});
  add("more/d256", {.heads = 8, .dim = 256});
  add("more/d256_causal", {.heads = 8, .dim = 256, .causal = true});
  add("more/d128_short_causal", {.batches = 16, .tokens = 1024, .causal = true});
  add("more/d128_grouped_causal", {.batches = 1, .heads = 32, .group = 4, .causal = true});
  add("more/d128_ragged_causal", {.batches = 1, .tokens = 32768, .causal = true, .ragged = true});
  add("more/d128_131072_causal", {.batches = 1, .heads = 2, .tokens = 131072, .causal = true});
  add<__half, lw::head_size{128}>("more/d128_half", {});
  bench::add("more/d128_block_sparse", block_sparse);

  survey<__half, lw::head_size{128}>(0, "attention_f16");
  survey<float>(1, "attention_f32");
  for (int n = 2; n < 6; ++n) survey<bf16>(n, "attention_bf16");

  sweep_keys<64>();
  sweep_keys<176>();
}

}  // namespace
}  // namespace attention_bench

void bench::register_benchmarks() {
  attention_bench::register_forward();
  attention_bench::register_backward();
  add_decode_benchmarks();
}
