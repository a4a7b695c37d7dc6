// Decoding 16-bit floats in aligned rows, from sm_80.
//
// Each warp streams 16 keys and values at a time through a ring of its own, so there is no barrier
// until a piece ends. A short cache takes as long as one warp's instructions, so there is a kernel
// for each class of head Size.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/attention/decode/join.cuh>
#include <lanework/attention/warp_tiles.cuh>

namespace lanework::detail {
namespace mma_decode {

inline constexpr int rows = 16;
inline constexpr int stages = 3;
inline constexpr int most_threads = 256;

using tile = warp_tiles::tile<16>;
using warp_tiles::panel_width;

template <class>
inline constexpr bool exists =
#if __CUDA_ARCH__ >= 800
    true;
#else
    false;
#endif

LANEWORK_HOST_DEVICE constexpr int panels(int dim) { return (dim + panel_width - 1) / panel_width; }

/// The same, known when compiling unless the class has several.
template <int Size>
LANEWORK_DEVICE int panels_in_class(int dim) {
  return Size <= 2 * panel_width ? Size / panel_width : panels(dim);
}

/// A tile of queries, and one of keys and one of values for each stage.
LANEWORK_HOST_DEVICE constexpr int bytes_per_warp(int dim) {
  return (1 + 2 * stages) * panels(dim) * tile::panel_bytes;
}

/// Eight lanes copy each row, so a lane has a part in four.
LANEWORK_DEVICE int copied_row(int i) { return lane_index() / 8 + 4 * i; }

/// Starts copying `row(i)` to `copied_row(i)`. A branch among these copies would cost more than
/// all that are turned off.
template <int Size, class Row>
LANEWORK_DEVICE void start_rows(tile to, int dim, const Row& row) {
  const int column = lane_index() % 8 * 8;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const auto* from = held(row(i) + column);  // so that each panel is an offset in the copy
    const std::uint32_t place = to.address + tile::offset(copied_row(i), column);
#pragma unroll
    for (int panel = 0; panel < Size / panel_width; ++panel) {
      copy_async_if<16>(panel * panel_width < dim - column, place + panel * tile::panel_bytes,
                        from + panel * panel_width);
    }
  }
}

/// Zeroes the columns past `dim` in this warp's tiles, which no copy touches.
LANEWORK_DEVICE void clear_padding(int dim) {
  if (dim % panel_width == 0) return;
  const int pieces = bytes_per_warp(dim) / 16;
  for (int i = lane_index(); i < pieces; i += warp_size)
    dynamic_shared<uint4>()[warp_index() * pieces + i] = {};
  __syncwarp();
}

/// A unit's softmax and sums. This lane has a part in rows lane / 4 and 8 more.
template <int Size, class T, class F>
struct progress {
  attention_position at[2];
  online_softmax<4> softmax[2];
  warp_tiles::sums<1, panel_width / 16> o[Size / panel_width];

  LANEWORK_DEVICE void attend(const attention_problem<T>& p, const attention_rule<F>& rule, tile q,
                              tile k, tile v, int first_key) {
    const int width = panels_in_class<Size>(p.shape.dim);
    warp_tiles::sums<1, 1> s{};
#pragma unroll
    for (int panel = 0; panel < Size / panel_width; ++panel) {
      if (panel >= width) break;
      warp_tiles::add_dot_products<T, panel_width>(s, q.from_panel(panel), k.from_panel(panel));
    }

    float shrink[2];
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      score_row<4, 2, 8> scores;
#pragma unroll
      for (int i = 0; i < 4; ++i) scores.item[i] = s[0][0][i / 2][2 * r + i % 2];
      at[r].key = first_key + lane_index() % 4 * 2;
      scores.rescore(rule, at[r], p.scale);
      scores.mask(rule, at[r]);
      shrink[r] = softmax[r].absorb(scores.item, scale_left(rule, p.scale));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if constexpr (functor_parts<F>::drops)
          scores.item[i] *= rule.dropout().factor(scores.position(at[r], i));
        s[0][0][i / 2][2 * r + i % 2] = scores.item[i];
      }
    }

    warp_tiles::factors<1, 1> weights;
    warp_tiles::round_to_factors<T>(weights, s);
    if (__any_sync(all_lanes, shrink[0] != 1 || shrink[1] != 1)) {
#pragma unroll
      for (int panel = 0; panel < Size / panel_width; ++panel) {
        if (panel >= width) break;
#pragma unroll
        for (int i = 0; i < 32; ++i) o[panel][0][i / 8][i / 4 % 2][i % 4] *= shrink[i / 2 % 2];
      }
    }
#pragma unroll
    for (int panel = 0; panel < Size / panel_width; ++panel) {
      if (panel >= width) break;
      warp_tiles::add_product<T>(o[panel], weights, v.from_panel(panel));
    }
  }

  LANEWORK_DEVICE void store(const warp_result<rows>& out, const decode_piece& piece, float scale) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      softmax[r].finish();
      const int row = lane_index() / 4 + 8 * r;
      if (row >= piece.rows) continue;
      if (lane_index() % 4 == 0) out.totals[row] = {softmax[r].top * scale, softmax[r].sum};
      float* to = out.row(row) + lane_index() % 4 * 2;
#pragma unroll
      for (int i = 0; i < Size / 8; ++i) {
        const float* pair = o[i / 8][0][i / 2 % 4][i % 2] + 2 * r;
        if (8 * i < out.pitch) *reinterpret_cast<float2*>(to + 8 * i) = {pair[0], pair[1]};
      }
    }
  }
};

template <int Size, class T, class F>
LANEWORK_DEVICE void run(const decode_job<T>& job, const attention_rule<F>& rule,
                         const decode_piece& piece) {
  const attention_problem<T>& p = job.problem;
  const int dim = p.shape.dim;
  const int warp = shuffle(warp_index(), 0);
  const int turn = static_cast<int>(job.turn.value());
  clear_padding(dim);
  const tile q{static_cast<std::uint32_t>(__cvta_generic_to_shared(dynamic_shared<char>())) +
               warp * bytes_per_warp(dim)};
  progress<Size, T, F> unit{.at = {piece.position(job.queries, lane_index() / 4),
                                   piece.position(job.queries, lane_index() / 4 + 8)},
                            .softmax = {},
                            .o = {}};
  start_rows<Size>(q, dim, [&](int i) {
    const attention_position at = piece.position(job.queries, copied_row(i));
    return p.q.at(at.batch, at.head, at.query);
  });

  constexpr bool hides = functor_parts<F>::masks || functor_parts<F>::skips;
  const bool paged = job.pages.table != nullptr;
  const T* const keys = held(p.k.at(paged ? 0 : piece.batch, piece.key_head, 0));
  const T* const values = held(p.v.at(paged ? 0 : piece.batch, piece.key_head, 0));

  // The first keys of the steps in the ring, oldest first. `end` marks an empty stage.
  const int end = piece.keys.end;
  int ring[stages];
#pragma unroll
  for (int& first : ring) first = end;
  int next = piece.keys.begin + warp * decode_step;
  for (int stage = 0; next < end || ring[0] < end || ring[1] < end || ring[2] < end;
       stage = stage + 1 == stages ? 0 : stage + 1) {
    static_assert(stages == 3);
    for (; hides && next < end; next += turn) {
      const token_range step{next, ::min(next + decode_step, end)};
      if (__any_sync(all_lanes, may_see(rule, unit.at[0], step) || may_see(rule, unit.at[1], step)))
        break;
    }
    // Pages are looked up before the wait, which hides their latency. The last key stands for
    // those past it, whose rows may be NaN.
    pack<cache_row, 4> found{};
    if (next < end) {
      found = job.pages.template find<4>(
          piece.batch, [&](int i) { return ::min(next + copied_row(i), end - 1); });
    }

    const tile k = q.from_panel((1 + 2 * stage) * panels_in_class<Size>(dim));
    const tile v = k.from_panel(panels_in_class<Size>(dim));
    if (ring[0] < end) {
      wait_for_copy_groups<stages - 1>();
      __syncwarp();
      unit.attend(p, rule, q, k, v, ring[0]);
      __syncwarp();
    }
    if (next < end && paged) {
      start_rows<Size>(k, dim, [&](int i) { return job.pages.address(p.k, keys, found[i]); });
      start_rows<Size>(v, dim, [&](int i) { return job.pages.address(p.v, values, found[i]); });
    } else if (next < end) {
      start_rows<Size>(k, dim, [&](int i) { return keys + found[i].token * p.k.token_stride; });
      start_rows<Size>(v, dim, [&](int i) { return values + found[i].token * p.v.token_stride; });
    }
    commit_copies();
#pragma unroll
    for (int i = 0; i < stages; ++i) ring[i] = i + 1 < stages ? ring[i + 1] : next;
    next += turn;
  }
  wait_for_copies();  // for the queries, if no step did
  __syncwarp();
  unit.store({warp, bytes_per_warp(dim), job.partials.pitch}, piece, scale_left(rule, p.scale));
  join_piece<rows>(job, piece, bytes_per_warp(dim));
}

}  // namespace mma_decode

inline namespace LANEWORK_BUILD {

template <int Size, class T, class F>
LANEWORK_KERNEL(mma_decode::most_threads, 1)
void mma_decode_kernel([[maybe_unused]] const __grid_constant__ decode_job<T> job,
                       [[maybe_unused]] const __grid_constant__ attention_rule<F> rule) {
  if constexpr (mma_decode::exists<T>) {
    for_each_piece<mma_decode::rows>(
        job, rule, [&](const decode_piece& piece) { mma_decode::run<Size>(job, rule, piece); });
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
