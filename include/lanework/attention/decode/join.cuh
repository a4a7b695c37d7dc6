// From the results of a block's warps to those of a sequence.
#pragma once

#include <lanework/arch/flag.cuh>
#include <lanework/attention/decode/job.cuh>

namespace lanework::detail {

/// The pieces that a thread loads before it uses any.
inline constexpr int pieces_at_once = 8;

/// What a warp has found for a unit's Rows. It lies at the start of the warp's shared memory.
template <int Rows>
struct warp_result {
  float2* totals;  ///< top and sum of each row
  int pitch;

  static constexpr int bytes(int pitch) {
    return Rows * static_cast<int>(sizeof(float2) + (pitch + merge_items) * sizeof(float));
  }
  LANEWORK_DEVICE warp_result(int warp, int bytes_per_warp, int items)
      : totals(reinterpret_cast<float2*>(dynamic_shared<char>() + warp * bytes_per_warp)),
        pitch(items) {}

  /// The padding spreads rows over the banks.
  [[nodiscard]] LANEWORK_DEVICE float* row(int r) const {
    return reinterpret_cast<float*>(totals + Rows) + r * (pitch + merge_items);
  }
};

/// Shares out a unit's results among the block's threads, and calls `visit(row, place)` on each.
template <class T, class Visit>
LANEWORK_DEVICE void for_each_place(const decode_job<T>& job, const decode_piece& piece,
                                    const Visit& visit) {
  const unsigned packs = job.partials.pitch / merge_items;
#pragma unroll 1
  for (unsigned i = threadIdx.x; i < piece.rows * packs; i += blockDim.x) {
    const auto row = static_cast<int>(i / packs), first = static_cast<int>(i % packs) * merge_items;
    const attention_position at = piece.position(job.queries, row);
    visit(row, merge_place{static_cast<unsigned>(at.batch), static_cast<unsigned>(at.head),
                           static_cast<unsigned>(at.query), first,
                           ::min(job.problem.shape.dim - first, merge_items)});
  }
}

/// Whether this block is the last to have written a piece of its unit and sequence.
template <class T>
LANEWORK_DEVICE bool arrives_last(const decode_job<T>& job, const decode_piece& piece) {
  unsigned* const count = job.arrivals + piece.teams.x * job.units.value() + piece.unit;
  const bool last = threadIdx.x == 0 && arrives_after(count, piece.teams.y - piece.teams.x);
  return __syncthreads_or(last) != 0;
}

/// Joins the warps' results into the piece's. Unless a merge kernel follows, a sequence's only or
/// last piece then finishes it.
template <int Rows, class T>
LANEWORK_DEVICE void join_piece(const decode_job<T>& job, const decode_piece& piece,
                                int bytes_per_warp) {
  const decode_partials& out = job.partials;
  const bool finishes = out.teams == nullptr, alone = piece.teams.x == piece.teams.y;
  __syncthreads();
  for_each_place(job, piece, [&](int row, const merge_place& at) {
    partial_result total = partial_result::empty();
#pragma unroll 2
    for (int warp = 0; warp < static_cast<int>(blockDim.x / warp_size); ++warp) {
      const warp_result<Rows> part(warp, bytes_per_warp, out.pitch);
      total.absorb({part.totals[row].x, part.totals[row].y,
                    load_pack<merge_items>(part.row(row) + at.first)});
    }
    if (finishes && alone) return job.results.store(at, total);
    if (at.first == 0) out.totals[piece.first_out + row] = {total.top, total.sum};
    store_pack(out.items + (piece.first_out + row) * out.pitch + at.first, total.item);
  });
  __syncthreads();
  if (!finishes || alone || !arrives_last(job, piece)) return;
  for_each_place(job, piece, [&](int /*row*/, const merge_place& at) {
    job.results.store(at, out.gather<pieces_at_once>(at, piece.teams));
  });
}

}  // namespace lanework::detail
