// The kernel that runs first: it writes each query's notes, and clears the sums of dQ.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/attention/backward/problem.cuh>
#include <lanework/core/pack.cuh>
#include <lanework/core/scratch.cuh>

namespace lanework::detail::backward {

/// The real queries of a record.
struct noted_tile {
  int entry, head, token, rows;
};

LANEWORK_DEVICE noted_tile tile_of_record(const attention_shape& shape, const query_notes& notes,
                                          int record) {
  const auto [batch, tile] = shape.queries.tile_in(record % notes.slots, shape.batches, notes.tile);
  const int first = tile * notes.tile;
  return {.entry = shape.ragged() ? 0 : batch,
          .head = record / notes.slots,
          .token = shape.queries.start(batch) + first,
          .rows = lesser(shape.queries.length(batch) - first, notes.tile)};
}

inline constexpr int lanes_per_note = 8;

inline namespace LANEWORK_BUILD {

/// A block writes one record, and clears its `sums_per_record` floats.
template <class T>
LANEWORK_KERNEL(1024)
void notes_kernel(const __grid_constant__ problem<T> x, query_notes notes, bool aligned,
                  float* sums, int sums_per_record) {
  wait_for_previous_kernel();
  admit_next_kernel();
  const auto [entry, head, token, rows] = tile_of_record(x.shape, notes, blockIdx.x);
  if (rows <= 0) return;
  const int row = static_cast<int>(threadIdx.x / lanes_per_note);
  const int member = static_cast<int>(threadIdx.x % lanes_per_note);
  float log_sum = -INFINITY;
  float delta = 0;
  if (row < rows) {
    log_sum = *x.log_sum_exp.at(entry, head, token + row);
    const T* const o = x.o.at(entry, head, token + row);
    const T* const d_o = x.d_o.at(entry, head, token + row);
    if (constexpr int n = 16 / sizeof(T); aligned) {
#pragma unroll 2
      for (int d = n * member; d < x.shape.dim; d += n * lanes_per_note) {
        const pack<T, n> a = load_pack<n>(o + d), b = load_pack<n>(d_o + d);
#pragma unroll
        for (int i = 0; i < n; ++i) delta += convert<float>(a[i]) * convert<float>(b[i]);
      }
    } else {
#pragma unroll 2
      for (int d = member; d < x.shape.dim; d += lanes_per_note)
        delta += convert<float>(o[d * x.o.dim_stride]) * convert<float>(d_o[d * x.d_o.dim_stride]);
    }
  }
  auto* const zeros = reinterpret_cast<float4*>(sums + std::size_t{blockIdx.x} * sums_per_record);
#pragma unroll 1
  for (int i = threadIdx.x; i < sums_per_record / 4; i += blockDim.x) zeros[i] = {};
#pragma unroll
  for (int apart = 1; apart < lanes_per_note; apart *= 2)
    delta += __shfl_xor_sync(~0U, delta, apart);
  if (member > 0) return;
  float* const note = notes.record(blockIdx.x) + row;
  const bool blind = log_sum == -INFINITY;
  note[0] = blind ? INFINITY : log_sum * log2_of_e;
  note[notes.tile] = blind ? 0 : delta;
}

/// Queues that kernel, and holds its results for the launches that follow.
class prepared {
 public:
  template <class T>
  prepared(const problem<T>& x, int tile, int sums_per_query, const executor& where)
      : records_(count_records(x.shape, tile)),
        memory_(name, records_ * tile * (2 + sums_per_query) * sizeof(float), where),
        notes_{memory_.as<float>() + records_ * tile * sums_per_query, tile,
               static_cast<int>(x.shape.queries.slots(x.shape.batches, tile))} {
    const bool aligned =
        x.shape.dim * sizeof(T) % 16 == 0 && x.o.rows_align() && x.d_o.rows_align();
    launch<notes_kernel<T>>(name,
                            {.blocks = records_, .threads = tile * lanes_per_note, .early = true},
                            where, x, notes_, aligned, sums(), tile * sums_per_query);
  }

  static std::size_t count_records(const attention_shape& shape, int tile) {
    const std::size_t slots = shape.queries.slots(shape.batches, tile);
    if (slots > INT_MAX || slots * shape.heads > INT_MAX)
      reject(name, "there are more than ", INT_MAX, " tiles of queries");
    return slots * shape.heads;
  }

  [[nodiscard]] std::size_t records() const { return records_; }
  [[nodiscard]] const query_notes& notes() const { return notes_; }
  [[nodiscard]] float* sums() const { return memory_.as<float>(); }

 private:
  std::size_t records_;
  scratch memory_;
  query_notes notes_;
};

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::backward
