// Decoding on CUDA cores, for any type and strides.
//
// A warp takes 4 rows and 8 keys at a time. Lanes lie along the dims for both products, which makes
// the loads coalesce, and in between each has one of the 32 scores.
#pragma once

#include <lanework/attention/decode/join.cuh>

namespace lanework::detail {
namespace plain_decode {

inline constexpr int rows = 4;
inline constexpr int keys = warp_size / rows;
inline constexpr int most_threads = 384;
inline constexpr int bytes_per_warp = warp_result<rows>::bytes(max_head_size);
/// Dims of each key that a lane loads before it uses any.
inline constexpr int at_once = 4;

/// Lane i gets the sum of all lanes' x[i]. Each exchange halves what a lane holds.
template <int N>
LANEWORK_DEVICE float sum_across(const pack<float, N>& x) {
  if constexpr (N == 1) {
    return x[0];
  } else {
    const bool upper = (lane_index() & N / 2) != 0;
    return sum_across(make_pack<N / 2>([&](int i) {
      const float low = x[i], high = x[i + N / 2];
      return (upper ? high : low) + __shfl_xor_sync(all_lanes, upper ? low : high, N / 2);
    }));
  }
}

/// Every 32nd item from `first` of the rows that lanes 0, Apart, 2 Apart ... point at.
template <int Count, int Apart, class T>
LANEWORK_DEVICE void load_rows(T (&items)[Count][at_once], const T* own_row, std::size_t stride,
                               int first, int dim) {
#pragma unroll
  for (int row = 0; row < Count; ++row) {
    const T* from = shuffle(own_row, row * Apart) + first * stride;
#pragma unroll
    for (int i = 0; i < at_once; ++i, from += warp_size * stride)
      items[row][i] = first + warp_size * i < dim ? *from : T{};
  }
}

template <class T, class F>
LANEWORK_DEVICE void run(const decode_job<T>& job, const attention_rule<F>& rule,
                         const decode_piece& piece) {
  constexpr int span = at_once * warp_size, spans = max_head_size / span;
  const attention_problem<T>& p = job.problem;
  const int dim = p.shape.dim;
  const int lane = lane_index();
  attention_position at = piece.position(job.queries, lane / keys);
  const T* const own_query = p.q.at(at.batch, at.head, at.query);
  online_softmax<keys> softmax;
  float o[spans][rows][at_once]{};

  const int warp = shuffle(warp_index(), 0),
            stride = static_cast<int>(blockDim.x / warp_size) * keys;
  for (int first = piece.keys.begin + warp * keys; first < piece.keys.end; first += stride) {
    const token_range step{first, ::min(first + keys, piece.keys.end)};
    if (!__any_sync(all_lanes, may_see(rule, at, step))) continue;
    at.key = first + lane % keys;
    const cache_row found = job.pages.template find<1>(
        piece.batch, [&](int) { return ::min(at.key, step.end - 1); })[0];
    const T* const own_key = job.pages.address(p.k, p.k.at(0, piece.key_head, 0), found);
    const T* const own_value = job.pages.address(p.v, p.v.at(0, piece.key_head, 0), found);

    pack<float, warp_size> products{};
#pragma unroll 1
    for (int column = 0; column < dim; column += span) {
      T k[keys][at_once], q[rows][at_once];
      load_rows<keys, 1>(k, own_key, p.k.dim_stride, column + lane, dim);
      load_rows<rows, keys>(q, own_query, p.q.dim_stride, column + lane, dim);
#pragma unroll
      for (int e = 0; e < warp_size; ++e) {
#pragma unroll
        for (int i = 0; i < at_once; ++i)
          products[e] += convert<float>(q[e / keys][i]) * convert<float>(k[e % keys][i]);
      }
    }

    score_row<1> score{{sum_across(products)}};
    score.rescore(rule, at, p.scale);
    score.mask(rule, at);
    const float own_shrink = softmax.absorb(score.item, scale_left(rule, p.scale));
    if constexpr (functor_parts<F>::drops)
      score.item[0] *= rule.dropout().factor(score.position(at, 0));

#pragma unroll
    for (int n = 0; n < spans; ++n) {
      if (n * span >= dim) break;
      T v[keys][at_once];
      load_rows<keys, 1>(v, own_value, p.v.dim_stride, n * span + lane, dim);
#pragma unroll
      for (int row = 0; row < rows; ++row) {
        const float shrink = shuffle(own_shrink, row * keys);
#pragma unroll
        for (float& sum : o[n][row]) sum *= shrink;
#pragma unroll
        for (int key = 0; key < keys; ++key) {
          const float weight = shuffle(score.item[0], row * keys + key);
#pragma unroll
          for (int i = 0; i < at_once; ++i) o[n][row][i] += weight * convert<float>(v[key][i]);
        }
      }
    }
  }

  const warp_result<rows> out(warp, bytes_per_warp, job.partials.pitch);
  softmax.finish();
  if (lane % keys == 0)
    out.totals[lane / keys] = {softmax.top * scale_left(rule, p.scale), softmax.sum};
#pragma unroll
  for (int row = 0; row < rows; ++row) {
    float* to = out.row(row) + lane;
#pragma unroll
    for (int i = 0; i < spans * at_once; ++i) {
      if (lane + warp_size * i < out.pitch) to[warp_size * i] = o[i / at_once][row][i % at_once];
    }
  }
  join_piece<rows>(job, piece, bytes_per_warp);
}

}  // namespace plain_decode

inline namespace LANEWORK_BUILD {

template <class T, class F>
LANEWORK_KERNEL(plain_decode::most_threads, 1)
void plain_decode_kernel(const __grid_constant__ decode_job<T> job,
                         const __grid_constant__ attention_rule<F> rule) {
  for_each_piece<plain_decode::rows>(
      job, rule, [&](const decode_piece& piece) { plain_decode::run(job, rule, piece); });
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
