// Decode and merge. The recorded case's peer is timed by peers/attention.py.
#include <attention/survey.cuh>
#include <lanework/attention/decode.cuh>
#include <lanework/attention/merge.cuh>
#include <lanework/attention/views.cuh>
#include <numeric>
#include <support/data.cuh>

namespace {

using bf16 = __nv_bfloat16;

struct problem {
  int batches = 16, heads = 32, key_heads = 8, queries = 1, keys = 8192, dim = 128;
  int page_size = 0;
  bool tokens_first = false;
  bool uneven = false;         ///< lengths from `keys` down to a small fraction of it
  bool given_lengths = false;  ///< read from the device, though they are all `keys`
};

template <class T>
struct centred {
  std::uint64_t seed;
  float reach;

  __device__ T operator()(std::size_t i) const {
    return T(reach * (2 * bench::uniform<float>{seed}(i)-1));
  }
};

template <class T>
using rows =
    cuda::std::mdspan<const T, cuda::std::dextents<std::size_t, 4>, cuda::std::layout_stride>;

/// A block recomputes one query. The limit allows for weights and results rounded to 8 bits.
template <class T>
__global__ void check_query(rows<T> q, rows<T> k, rows<T> v, rows<T> o, const int* lengths,
                            const int* pages, problem p, int* wrong) {
  __shared__ float weights[256];
  const int query = blockIdx.x % p.queries, head = blockIdx.x / p.queries % p.heads;
  const int batch = blockIdx.x / p.queries / p.heads, key_head = head / (p.heads / p.key_heads);
  const auto item = [&](const rows<T>& x, int key, int d) -> float {
    if (p.page_size == 0) return x(batch, key_head, key, d);
    return x(pages[(batch * p.keys + key) / p.page_size], key_head, key % p.page_size, d);
  };
  const int own = threadIdx.x % p.dim;
  float sum = 0, total = 0, squares = 0;
  for (int first = 0; first < lengths[batch]; first += 256) {
    const int count = min(lengths[batch] - first, 256), key = first + threadIdx.x % count;
    float s = 0;
    for (int d = 0; d < p.dim; ++d) s += float(q(batch, head, query, d)) * item(k, key, d);
    __syncthreads();
    weights[threadIdx.x] = expf(s / sqrtf(p.dim));
    __syncthreads();
    for (int i = 0; i < count; ++i) {
      sum += weights[i] * item(v, first + i, own);
      total += weights[i];
      squares += weights[i] * weights[i];
    }
  }
  const float error = fabsf(float(o(batch, head, query, own)) * total - sum);
  if (isnan(error) || error > 0x1p-8F * (fabsf(sum) + 4 * sqrtf(squares))) *wrong = 1;
}

template <class T = bf16, lw::tiling Tile = lw::tiling{}>
void decode(bench::context& run, problem p) {
  cudaStream_t stream = run.stream();
  const int tokens = p.page_size > 0 ? p.page_size : p.keys, entries = p.batches * p.keys / tokens;
  const std::size_t token_items = std::size_t(p.key_heads) * p.dim;
  const int blocks = p.batches * p.heads * p.queries;
  const auto queries = bench::generate<T>(blocks * p.dim, stream, centred<T>{1, 3});
  const auto keys = bench::generate<T>(token_items * entries * tokens, stream, centred<T>{2, 1});
  const auto values = bench::generate<T>(keys.size(), stream, centred<T>{3, 1});
  lw::buffer<T> results(queries.size(), stream);
  const auto cache = [&](const lw::buffer<T>& x) {
    if (!p.tokens_first) return rows<T>(lw::tensor(x, entries, p.key_heads, tokens, p.dim));
    return rows<T>(lw::heads_first(lw::tensor(x, entries, tokens, p.key_heads, p.dim)));
  };
  const auto q = lw::tensor(queries, p.batches, p.heads, p.queries, p.dim);
  const auto o = lw::tensor(results, p.batches, p.heads, p.queries, p.dim);

  std::vector<int> lengths(p.batches, p.keys), pages(entries);
  for (int i = 0; p.uneven && i < p.batches; ++i) lengths[i] = p.keys / (1 + i * 7 % p.batches);
  for (int i = 0; i < entries; ++i) {
    pages[i] = i;
    std::swap(pages[i], pages[bench::random_bits(i, 4) % (i + 1)]);
  }
  const lw::buffer device_lengths(lengths, stream), device_pages(pages, stream);
  lw::attention_decode_options options;
  if (p.uneven || p.given_lengths) options.key_lengths = device_lengths;
  if (p.page_size > 0) options.page_table = lw::matrix(device_pages, p.batches, p.keys / tokens);

  const double bytes = 2. * sizeof(T) * token_items * std::reduce(lengths.begin(), lengths.end());
  run.measure({
      .ours =
          [&] { lw::attention_decode<Tile>(q, cache(keys), cache(values), o, options, stream); },
      .peer_name = "",
      .peer = nullptr,
      .check =
          [&] {
            lw::buffer wrong(std::vector{0}, stream);
            check_query<T><<<blocks, 256, 0, stream>>>(q, cache(keys), cache(values), o,
                                                       device_lengths.data(), device_pages.data(),
                                                       p, wrong.data());
            return wrong.value() == 0;
          },
      .bytes = bytes,
      .method = bytes < 4e8 ? bench::timing::graph : bench::timing::stream,
  });
}

/// Two equal parts, whose merge is either of them.
void merge(bench::context& run) {
  cudaStream_t stream = run.stream();
  constexpr std::size_t heads = 32, queries = 16384, dim = 128;
  const auto a = bench::generate<bf16>(heads * queries * dim, stream);
  const auto b = bench::generate<bf16>(a.size(), stream);
  const auto sums = bench::generate<float>(heads * queries, stream);
  lw::buffer<bf16> o(a.size(), stream);
  const auto view = [&](auto& x) { return lw::tensor(x, 1, heads, queries, dim); };
  run.measure({.ours = [&] { lw::merge(view(a), sums, view(b), sums, view(o), stream); },
               .peer_name = "",
               .peer = nullptr,
               .check = [&] { return bench::agree(o.data(), a.data(), a.size(), stream); },
               .bytes = 3. * sizeof(bf16) * a.size()});
}

void add(const std::string& name, problem p) {
  bench::add(name, [=](bench::context& run) { decode(run, p); });
}

}  // namespace

void add_decode_benchmarks() {
  add("case/attention_decode", {});
  add("more/decode_given_lengths", {.given_lengths = true});
  add("more/decode_tokens_first", {.tokens_first = true});
  add("more/decode_pages_of_16", {.page_size = 16});
  add("more/decode_pages_of_1", {.page_size = 1, .tokens_first = true});
  add("more/decode_uneven", {.batches = 32, .keys = 32768, .uneven = true});
  add("more/decode_4_queries", {.queries = 4});
  add("more/decode_16_queries", {.queries = 16});
  add("more/decode_d64", {.batches = 32, .dim = 64});
  add("more/decode_d256", {.batches = 8, .dim = 256});
  add("more/decode_ungrouped", {.batches = 4, .key_heads = 32});
  add("more/decode_256_x_512", {.batches = 256, .keys = 512});
  add("more/decode_1_x_32768", {.batches = 1, .keys = 32768});
  add("more/decode_1_x_1024", {.batches = 1, .keys = 1024});
  bench::add("more/decode_f32", [](bench::context& run) { decode<float>(run, {.batches = 8}); });
  bench::add("more/merge", merge);
  for (int n = 10; n < 13; ++n) {
    auto x = attention_bench::survey_shape::draw(n, 64, 256, 32768);
    x.causal = false;
    add(x.name("decode_bf16"), {x.batches, x.heads, x.key_heads, 1, x.tokens, x.dim});
  }
  bench::sweep<bench::tile<128, 0>, bench::tile<64, 0>, bench::tile<192, 0>, bench::tile<256, 0>>(
      "attention_decode",
      []<class Tile>(bench::context& run, Tile) { decode<bf16, Tile::value>(run, {}); });
}
