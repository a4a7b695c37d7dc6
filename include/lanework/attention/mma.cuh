// The forward pass by mma.sync, for GPUs from sm_80 that have no wgmma.
//
// Each of four warps owns 16 or 32 queries, whose scores never leave its registers. One tile of
// keys and one of values take turns: each is loaded while the other is multiplied.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/attention/online_softmax.cuh>
#include <lanework/attention/options.cuh>
#include <lanework/attention/query_tile.cuh>
#include <lanework/attention/warp_tiles.cuh>

namespace lanework::detail {
namespace mma_forward {

inline constexpr int threads = 128;

/// Code for sm_90a leaves the kernel empty. The host tells from its launch bounds.
template <class>
inline constexpr bool exists =
#if __CUDA_ARCH__ >= 800 && !defined(__CUDA_ARCH_FEAT_SM90_ALL)
    true;
#else
    false;
#endif

/// The nearest tile to the one asked for that fits the registers and 99 KB.
LANEWORK_HOST_DEVICE constexpr attention_tiling tile_for(int size, attention_tiling asked,
                                                         int architecture) {
  // With 100 KB to a multiprocessor, two blocks fit only if their tiles are short.
  const bool cramped = architecture == 86 || architecture == 89 || architecture >= 120;
  const int keys = asked.keys > 0 ? asked.keys : cramped && size == 128 ? 32 : 64;
  return {.queries = size == 256 || (asked.queries > 0 && asked.queries < 128) ? 64 : 128,
          .keys = lesser(greater(keys / 16 * 16, 16), size == 64 ? 128 : 64)};
}

/// Turns a warp's products into weights, in place, and shrinks its earlier results to match. `row`
/// is this lane's first.
template <int M, int N, int D, int Queries, class F>
LANEWORK_DEVICE void weigh(warp_tiles::sums<M, N>& s, warp_tiles::sums<M, D>& o,
                           online_softmax<4> (&softmax)[2 * M], const attention_rule<F>& rule,
                           float scale, const query_tile<Queries>& tile, int row, key_step step) {
  const int key = step.first + lane_index() % 4 * 2;
  score_row<4 * N, 2, 8> scores[2 * M];
  const auto product = [&](int r, int i) -> float& {
    return s[r / 2][i / 4][i / 2 % 2][r % 2 * 2 + i % 2];
  };
#pragma unroll
  for (int r = 0; r < 2 * M; ++r) {
#pragma unroll
    for (int i = 0; i < 4 * N; ++i) scores[r].item[i] = product(r, i);
    scores[r].rescore(rule, tile.position(row + 8 * r, key), scale);
  }
  if (step.seen != coverage::all) {
    row = held(row);  // or each row's window would be kept in registers through the loop
#pragma unroll
    for (int r = 0; r < 2 * M; ++r) scores[r].mask(rule, tile.position(row + 8 * r, key));
  }
#pragma unroll
  for (int r = 0; r < 2 * M; ++r) {
    const float shrink = softmax[r].template absorb<!functor_parts<F>::scores>(
        scores[r].item, scale_left(rule, scale));
#pragma unroll
    for (int i = 0; i < 4 * N; ++i) product(r, i) = scores[r].item[i];
#pragma unroll
    for (int i = 0; i < 4 * D; ++i) o[r / 2][i / 4][i / 2 % 2][r % 2 * 2 + i % 2] *= shrink;
  }
  if constexpr (functor_parts<F>::drops) {
#pragma unroll
    for (int m = 0; m < M; ++m) {
      attention_position at = tile.position(0, key);
      at.query += row + 16 * m;
      rule.dropout().template apply<8 * N>(&s[m][0][0][0], at);
    }
  }
}

template <int Size, int Queries, int Keys, class T, class F>
LANEWORK_DEVICE void run(const attention_problem<T>& p, const attention_rule<F>& rule) {
  constexpr int m_blocks = Queries / 64, n_blocks = Keys / 16, d_blocks = Size / 16;
  const query_tile<Queries> tile(p.shape, static_cast<int>(blockIdx.x));
  if (tile.query.empty()) return;
  auto* const shared = dynamic_shared<unsigned char>();
  const warp_tiles::tile<Queries> q{static_cast<std::uint32_t>(__cvta_generic_to_shared(shared))};
  const warp_tiles::tile<Keys> k{q.address + Queries * Size * 2};
  const warp_tiles::tile<Keys> v{k.address + Keys * Size * 2};
  const int top = warp_index() * 16 * m_blocks;
  const int row = top + lane_index() / 4;
  const T* const all_keys = tile.keys_in(p.k);
  const T* const all_values = tile.keys_in(p.v);
  const auto start_loading = [&](warp_tiles::tile<Keys> to, const T* from, std::size_t pitch,
                                 int first) {
    to.template start_loading<Size, threads>(from + first * pitch, pitch,
                                             tile.sequence.keys - first, p.shape.dim);
  };

  const token_range keys = tile.template keys<Keys>(rule);
  key_step step = tile.template first_step<Keys>(rule, keys);
  if (step.exists()) {
    q.template start_loading<Size, threads>(tile.queries_in(p.q), p.q.token_stride, tile.rows(),
                                            p.shape.dim);
    start_loading(k, all_keys, p.k.token_stride, step.first);
  }

  warp_tiles::sums<m_blocks, d_blocks> o{};
  online_softmax<4> softmax[2 * m_blocks];
  while (step.exists()) {
    wait_for_copies();
    __syncthreads();
    start_loading(v, all_values, p.v.token_stride, step.first);
    warp_tiles::sums<m_blocks, n_blocks> s{};
    warp_tiles::add_dot_products<T, Size>(s, q.from_row(top), k);

    const key_step next = tile.template first_step<Keys>(rule, {step.first + Keys, keys.end});
    wait_for_copies();
    __syncthreads();
    if (next.exists()) start_loading(k, all_keys, p.k.token_stride, next.first);
    weigh(s, o, softmax, rule, p.scale, tile, row, step);
    warp_tiles::factors<m_blocks, n_blocks> weights;
    warp_tiles::round_to_factors<T>(weights, s);
    warp_tiles::add_product<T>(o, weights, v);
    step = next;
  }

  // The results replace the warp's own queries, and leave from there 16 bytes to a lane. Their
  // place is found anew, which spares the loop some registers.
  const query_tile<Queries> done(p.shape, held(static_cast<int>(blockIdx.x)));
#pragma unroll
  for (int r = 0; r < 2 * m_blocks; ++r) {
    softmax[r].finish();
    const float inverse = softmax[r].inverse();
#pragma unroll
    for (int i = 0; i < 2 * d_blocks; ++i) {
      const float* pair = o[r / 2][i / 2][i % 2] + r % 2 * 2;
      const std::uint32_t place =
          q.moved(q.offset(row, i % 2 * 8 + lane_index() % 4 * 2), 8 * r, i / 2 * 16);
      *reinterpret_cast<std::uint32_t*>(shared + place) =
          warp_tiles::pair_of<T>(pair[0] * inverse, pair[1] * inverse);
    }
    if (p.log_sum_exp.data != nullptr && lane_index() % 4 == 0 && row + 8 * r < done.rows()) {
      done.queries_in(p.log_sum_exp)[(row + 8 * r) * p.log_sum_exp.token_stride] =
          softmax[r].log_sum_exp(scale_left(rule, p.scale));
    }
  }
  __syncwarp();
  constexpr int pieces = Size / 8;
  const int column = lane_index() % pieces * 8;
  const int end = column < p.shape.dim ? ::min(top + 16 * m_blocks, done.rows()) : 0;
  T* const results = done.queries_in(p.o) + column;
#pragma unroll 2
  for (int r = top + lane_index() / pieces; r < end; r += warp_size / pieces) {
    *reinterpret_cast<uint4*>(results + r * p.o.token_stride) =
        *reinterpret_cast<const uint4*>(shared + q.offset(r, column));
  }
}

}  // namespace mma_forward

inline namespace LANEWORK_BUILD {

template <int Size, int AskedQueries, int AskedKeys, class T, class F>
LANEWORK_KERNEL(mma_forward::exists<T> ? mma_forward::threads : 1, 2)
void mma_attention_kernel([[maybe_unused]] const __grid_constant__ attention_problem<T> problem,
                          [[maybe_unused]] const __grid_constant__ attention_rule<F> rule) {
#ifdef __CUDA_ARCH__
  if constexpr (mma_forward::exists<T>) {
    constexpr attention_tiling tile =
        mma_forward::tile_for(Size, {AskedQueries, AskedKeys}, __CUDA_ARCH__ / 10);
    mma_forward::run<Size, tile.queries, tile.keys>(problem, rule);
  }
#endif
}

/// Launches nothing, and returns false, if the kernel was not compiled or the rows are unaligned.
template <int Size, attention_tiling Tile, class T, class F>
bool try_mma_attention(const attention_problem<T>& p, const attention_rule<F>& rule,
                       const executor& where) {
  constexpr auto kernel = mma_attention_kernel<Size, Tile.queries, Tile.keys, T, F>;
  if (p.shape.dim % 8 != 0 || !p.q.rows_align() || !p.k.rows_align() || !p.v.rows_align() ||
      !p.o.rows_align())
    return false;
  const cudaFuncAttributes& code = compiled<kernel>(attention_name);
  const attention_tiling tile = mma_forward::tile_for(Size, Tile, code.ptxVersion);
  const std::size_t bytes = (tile.queries + 2 * tile.keys) * Size * sizeof(T);
  if (code.maxThreadsPerBlock < mma_forward::threads ||
      bytes > facts(attention_name).shared_per_block)
    return false;
  constexpr int queries = mma_forward::tile_for(Size, Tile, 0).queries;
  launch<kernel>(attention_name,
                 {.blocks = query_tile<queries>::count(p.shape),
                  .threads = mma_forward::threads,
                  .shared_bytes = bytes},
                 where, p, rule);
  return true;
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
