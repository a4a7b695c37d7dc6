// How decoding is shared out.
//
// The queries of all heads that use one key head are rows of one matrix. A *unit* is a few of those
// rows, and belongs to a block. In a *turn*, each of its warps takes a step of the next keys. A
// *team* has a block for each unit, so it reads all heads of the same tokens at about the same
// time.
//
// Each short cache has a team of its own. Long ones are laid end to end and cut into equal shares
// for the teams, by lengths that are read on the device. Where a share meets a sequence lies a
// *piece*, whose result goes to slot team + batch; no two pieces have the same.
#pragma once

#include <lanework/attention/merge_kernel.cuh>
#include <lanework/attention/online_softmax.cuh>

namespace lanework::detail {

/// The keys of a step.
inline constexpr int decode_step = 16;
/// What it costs to start on a sequence, in turns. Thus an empty one has a piece too.
inline constexpr int decode_start_cost = 2;

/// Where a key lies in k and v.
struct cache_row {
  int entry;  ///< as the page table has it
  unsigned token;
};

struct cache_pages {
  const int* table = nullptr;  ///< null if each sequence has one entry of k and v
  std::size_t batch_stride = 0, page_stride = 0;
  divisor size{};
  int last = INT_MAX;  ///< of the pages in k and v

  /// Finds key(0) to key(N - 1). Nothing waits for the table until `address` is called.
  template <int N, class Key>
  [[nodiscard]] LANEWORK_DEVICE pack<cache_row, N> find(int batch, const Key& key) const {
    if (table == nullptr)
      return make_pack<N>([&](int i) { return cache_row{batch, static_cast<unsigned>(key(i))}; });
    const int* const own = table + static_cast<unsigned>(batch) * batch_stride;
    return make_pack<N>([&](int i) {
      const unsigned page = size.small_quotient(key(i));
      return cache_row{own[page * page_stride],
                       key(i) - page * static_cast<unsigned>(size.value())};
    });
  }

  /// Page numbers come from the device unchecked, so they are kept inside the array here. `first`
  /// is a place in token 0 of entry 0.
  template <class T>
  [[nodiscard]] LANEWORK_DEVICE T* address(const head_rows<T>& x, T* first, cache_row row) const {
    const auto entry = static_cast<unsigned>(::min(::max(row.entry, 0), last));
    return first + (entry * x.batch_stride + row.token * x.token_stride);
  }
};

/// The pieces' results.
struct decode_partials {
  float* items;    ///< [slot, head, query, pitch]
  float2* totals;  ///< [slot, head, query]: top and sum, as in `partial_result`
  int2* teams;  ///< for the merge kernel, or null: the first and last with a piece of each sequence
  int queries, rows, pitch;

  [[nodiscard]] LANEWORK_DEVICE partial_result gather(const merge_place& at, int slice,
                                                      int slices) const {
    return gather<4>(at, teams[at.batch], slice, slices);
  }

  template <int AtOnce>
  [[nodiscard]] LANEWORK_DEVICE partial_result gather(const merge_place& at, int2 range,
                                                      int slice = 0, int slices = 1) const {
    const std::size_t own = at.batch * rows + at.head * queries + at.query;
    partial_result total = partial_result::empty();
    for (int team = range.x + slice; team <= range.y; team += AtOnce * slices) {
      const auto parts = make_pack<AtOnce>([&](int i) {
        const std::size_t row = own + std::size_t(::min(team + i * slices, range.y)) * rows;
        const float2 both = totals[row];
        return partial_result{both.x, team + i * slices <= range.y ? both.y : 0,
                              load_pack<merge_items>(items + row * pitch + at.first)};
      });
#pragma unroll
      for (int i = 0; i < AtOnce; ++i) total.absorb(parts[i]);
    }
    return total;
  }
};

template <class T>
struct decode_job {
  attention_problem<T> problem;
  cache_pages pages;
  int teams;                               ///< 0 if each sequence has its own
  divisor turn;                            ///< in keys
  divisor units, units_per_head, queries;  ///< `units` are a team's, and heads are those of k
  decode_partials partials;
  result_rows<T> results;
  unsigned*
      arrivals;  ///< [team, unit]: the finished pieces of the sequence that it starts and cuts
};

/// One block's part of a piece.
struct decode_piece {
  int batch, unit, key_head, length;
  int2 teams;             ///< the first and the last with a piece of this sequence
  token_range keys;       ///< may be empty
  int first_row, rows;    ///< among all heads' queries
  std::size_t first_out;  ///< the first row's number among the partial results

  /// The last row stands for those past it.
  [[nodiscard]] LANEWORK_DEVICE attention_position position(const divisor& queries, int row) const {
    const int real = first_row + ::min(row, rows - 1);
    const auto head = static_cast<int>(queries.small_quotient(real));
    const auto count = static_cast<int>(queries.value());
    return {batch, head, real - head * count, 0, count, length};
  }
};

/// Whether a query may see any of these keys, which are real.
template <class F>
LANEWORK_DEVICE bool may_see(const attention_rule<F>& rule, const attention_position& at,
                             token_range keys) {
  const attention_region in{at.batch, at.head, {at.query, at.query + 1}, keys, at.queries, at.keys};
  return !rule.keys_of(in).empty() && rule.covers(in) != coverage::none;
}

/// Calls `attend` on each of this block's pieces. A unit has up to Rows rows.
template <int Rows, class T, class F, class Attend>
LANEWORK_DEVICE void for_each_piece(const decode_job<T>& job, const attention_rule<F>& rule,
                                    const Attend& attend) {
  const attention_shape& shape = job.problem.shape;
  const int lane = lane_index();
  const auto turn = static_cast<int>(job.turn.value());
  const auto team = static_cast<int>(job.units.small_quotient(blockIdx.x));
  const int unit = static_cast<int>(blockIdx.x) - team * static_cast<int>(job.units.value());
  const auto key_head = static_cast<int>(job.units_per_head.small_quotient(unit));
  const int queries = shape.queries.extent;
  const int rows_per_head = static_cast<int>(shape.group.value()) * queries;
  const int row = (unit - key_head * static_cast<int>(job.units_per_head.value())) * Rows;

  const auto length = [&](int batch) {
    if (shape.key_lengths == nullptr) return shape.keys.extent;
    return ::min(::max(shape.key_lengths[batch], 0), shape.keys.extent);
  };
  const auto window = [&](int keys) {
    return token_range{0, keys} & token_range{rule.window_keys(0, queries, keys).begin,
                                              rule.window_keys(queries - 1, queries, keys).end};
  };
  const auto cost = [&](int batch) {
    if (batch >= shape.batches) return 0;
    const token_range keys = window(length(batch));
    return static_cast<int>(job.turn.small_quotient(::max(keys.end - keys.begin, 0) + turn - 1)) +
           decode_start_cost;
  };

  // With no lengths to read, the first piece is worked out while the previous kernel still runs.
  if (shape.key_lengths != nullptr) wait_for_previous_kernel();
  int batch = team;
  std::int64_t share = 0;
  std::int64_t start = 0;  // of sequence `batch`, from the share's own
  if (job.teams == 0) {
    share = cost(batch);
  } else {
    std::int64_t total = 0;
#pragma unroll 2
    for (int each = lane; each < shape.batches; each += warp_size) total += cost(each);
    total = shuffle(reduce_lanes(total, cuda::std::plus{}), 0);
    share = (total + job.teams - 1) / job.teams;

    // Pass the sequences that end before this share, 32 at a time.
    start = -team * share;
    batch = 0;
    for (int passed = warp_size; passed == warp_size && batch < shape.batches; batch += passed) {
      const int through = scan_lanes(cost(batch + lane), cuda::std::plus{});
      passed = __popc(__ballot_sync(all_lanes, start + through <= 0));
      if (passed > 0) start += shuffle(through, passed - 1);
    }
  }

  for (; batch < shape.batches && start < share; ++batch) {
    const int turns = cost(batch);
    const int2 teams{
        start >= 0 ? team : team - static_cast<int>((share - 1 - start) / share),
        start + turns <= share ? team : team + static_cast<int>((start + turns - 1) / share)};
    const int keys = length(batch);
    const token_range all = window(keys);
    const auto key_at = [&](std::int64_t place) {
      const int within = static_cast<int>(lesser<std::int64_t>(place, turns)) - decode_start_cost;
      return all.begin + ::max(within, 0) * turn;
    };
    wait_for_previous_kernel();
    admit_next_kernel();
    if (job.partials.teams != nullptr && start >= 0 && unit == 0 && threadIdx.x == 0)
      job.partials.teams[batch] = teams;
    const int first_row = key_head * rows_per_head + row;
    attend(decode_piece{.batch = batch,
                        .unit = unit,
                        .key_head = key_head,
                        .length = keys,
                        .teams = teams,
                        .keys = {key_at(-start), ::min(key_at(share - start), all.end)},
                        .first_row = first_row,
                        .rows = ::min(rows_per_head - row, Rows),
                        .first_out = std::size_t(team + batch) * job.partials.rows + first_row});
    start += turns;
  }
}

}  // namespace lanework::detail
