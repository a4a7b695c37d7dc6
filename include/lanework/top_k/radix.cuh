// Top-k for any k and any length: radix selection by the whole grid, then a merge sort.
//
// Each pass narrows a row's window of keys by 12 bits, until it holds few enough to sort along with
// the wanted ones. The host launches as many passes as the worst input needs; those that find their
// row finished return at once.
#pragma once

#include <lanework/sort/bisect.cuh>
#include <lanework/top_k/rows.cuh>
#include <lanework/top_k/window.cuh>

namespace lanework::detail {

using wide_format = key_format<unsigned long long>;
using wide_key = wide_format::key;
using wide_window = rank_window<wide_key, unsigned long long>;

inline constexpr int radix_threads = 1024;
inline constexpr int radix_bits = 12;
inline constexpr int radix_bins = 1 << radix_bits;
inline constexpr int sorted_run_bits = 11;
inline constexpr unsigned sorted_run = 1 << sorted_run_bits;  ///< keys that one block sorts
static_assert(radix_bins == radix_threads * bins_per_thread);

/// One for each row. It starts as zeros.
struct radix_state {
  wide_window range;
  unsigned long long bins[radix_bins];
  unsigned long long listed;
  unsigned arrived;

  [[nodiscard]] LANEWORK_DEVICE bool is_finished() const {
    return range.count > 0 && range.count <= sorted_run;
  }
};

struct radix_job {
  radix_state* states;
  wide_format key_of;
  wanted_ranks wanted;
  std::size_t capacity;     ///< of each row's list of keys
  unsigned blocks_per_row;  ///< of the kernel that is running

  [[nodiscard]] LANEWORK_DEVICE std::size_t row() const { return blockIdx.x / blocks_per_row; }
  [[nodiscard]] LANEWORK_DEVICE std::size_t part() const { return blockIdx.x % blocks_per_row; }
  [[nodiscard]] LANEWORK_DEVICE radix_state& state() const { return states[row()]; }
  /// This thread's place in its row's list.
  [[nodiscard]] LANEWORK_DEVICE std::size_t slot() const {
    return part() * radix_threads + threadIdx.x;
  }
};

/// Calls visit(code, position) for this block's share of its row.
template <class Rows, class Visit>
LANEWORK_DEVICE void sweep_row(const Rows& rows, const radix_job& job, const Visit& visit) {
  constexpr int groups = 16 / sizeof(typename Rows::code);
  constexpr std::size_t warp_items = groups * group_size;
  constexpr std::size_t block_items = warp_items * (radix_threads / warp_size);
  const std::size_t size = rows.size();
  const std::size_t row = job.row();
  for (std::size_t first = job.part() * block_items + warp_index() * warp_items; first < size;
       first += job.blocks_per_row * block_items) {
    const auto codes = rows.template load_run<groups>(row, first, size);
    const int count = count_within(size, first, warp_items);
#pragma unroll
    for (int i = 0; i < groups * lane_items; ++i) {
      const int offset = i / lane_items * group_size + lane_index() * lane_items + i % lane_items;
      if (offset < count) visit(codes[i / lane_items][i % lane_items], first + offset);
    }
  }
}

inline namespace LANEWORK_BUILD {

/// Counts the window's keys by bin. The row's last block to finish picks the next window.
template <class Rows>
LANEWORK_KERNEL(radix_threads)
void narrow_window_kernel(Rows rows, radix_job job, typename Rows::code last_code) {
  using code = typename Rows::code;
  __shared__ unsigned bins[radix_bins];
  radix_state& state = job.state();
  if (state.is_finished() || job.wanted.first() >= rows.size()) return;
  const wide_window range =
      state.range.count > 0 ? state.range : wide_window{0, wide_format::last_of(last_code), 0, 0};
  const int shift = range.shift(radix_bits);
  const auto low = static_cast<code>(wide_format::code(range.low));
  const auto span = static_cast<code>(wide_format::code(range.high) - low);

  for (unsigned b = threadIdx.x; b < radix_bins; b += radix_threads) bins[b] = 0;
  __syncthreads();
  sweep_row(rows, job, [&](code each, std::size_t position) {
    if (each - low > span) return;
    if (shift >= wide_format::half_bits) {  // the position does not matter yet
      atomicAdd(bins + ((each - low) >> (shift - wide_format::half_bits)), 1);
    } else if (const wide_key key = job.key_of(each, position); range.holds(key)) {
      atomicAdd(bins + static_cast<unsigned>((key - range.low) >> shift), 1);
    }
  });
  __syncthreads();
  for (unsigned b = threadIdx.x; b < radix_bins; b += radix_threads) {
    if (bins[b] > 0) atomicAdd(state.bins + b, bins[b]);
  }

  __threadfence();
  __syncthreads();
  const unsigned last = job.blocks_per_row - 1;
  if (__syncthreads_or(threadIdx.x == 0 && atomicInc(&state.arrived, last) == last) == 0) return;
  __threadfence();
  const auto totals = make_pack<bins_per_thread>(
      [&](int b) { return atomicExch(state.bins + threadIdx.x * bins_per_thread + b, 0); });
  const unsigned long long rank = lesser(job.wanted.end, rows.size()) - 1;
  pick_bin(range, shift, totals, rank, state.range);
}

/// Lists the keys in the window and, if they are wanted, those before it.
template <class Rows>
LANEWORK_KERNEL(radix_threads)
void list_keys_kernel(Rows rows, radix_job job, wide_key* lists) {
  using code = typename Rows::code;
  radix_state& state = job.state();
  if (!state.is_finished()) return;
  wide_window range = state.range;
  if (!job.wanted.only_last) range.low = 0;
  const auto low = static_cast<code>(wide_format::code(range.low));
  const auto span = static_cast<code>(wide_format::code(range.high) - low);
  wide_key* const list = lists + job.row() * job.capacity;
  sweep_row(rows, job, [&](code each, std::size_t position) {
    if (each - low > span) return;
    const wide_key key = job.key_of(each, position);
    if (range.holds(key)) list[atomicAdd(&state.listed, 1)] = key;
  });
}

template <class Key>
LANEWORK_KERNEL(radix_threads)
void sort_runs_kernel(radix_job job, Key* lists) {
  __shared__ Key keys[sorted_run];
  const std::size_t first = job.part() * sorted_run;
  const unsigned count = count_within(job.state().listed, first, sorted_run);
  Key* const run = lists + job.row() * job.capacity + first;
  for (unsigned i = threadIdx.x; i < count; i += radix_threads) keys[i] = run[i];
  __syncthreads();
  sort_keys(keys, count, count);
  for (unsigned i = threadIdx.x; i < count; i += radix_threads) run[i] = keys[i];
}

/// Merges sorted runs in pairs: each key counts the lesser ones in the other run, by bisection.
template <class Key>
LANEWORK_KERNEL(radix_threads)
void merge_runs_kernel(radix_job job, const Key* from, Key* to, std::size_t run) {
  const std::size_t count = job.state().listed;
  const std::size_t i = job.slot();
  if (i >= count) return;
  const Key* const list = from + job.row() * job.capacity;
  const Key key = list[i];
  const std::size_t other = (i ^ run) & ~(run - 1);
  const std::size_t before = count_before(other < count ? lesser(run, count - other) : 0,
                                          [&](std::size_t j) { return list[other + j] < key; });
  to[job.row() * job.capacity + (i & ~run) + before] = key;
}

template <class Rows, class Out>
LANEWORK_KERNEL(radix_threads)
void emit_ranks_kernel(Rows rows, Out out, radix_job job, const wide_key* lists) {
  const radix_state& state = job.state();
  if (job.slot() >= state.listed) return;
  const std::size_t skipped = job.wanted.only_last ? state.range.below : 0;
  emit_rank(rows, out, job.wanted, job.row(), skipped + job.slot(),
            job.key_of.position(lists[job.row() * job.capacity + job.slot()]));
}

template <class In, class T, class Out>
void select_by_radix(const char* operation, const coded_rows<In, T>& rows, std::size_t row_count,
                     const Out& out, wanted_ranks wanted, const executor& where) {
  using Rows = coded_rows<In, T>;
  const int position_bits = static_cast<int>(std::bit_width(rows.length));
  const std::size_t capacity = lesser(wanted.count() - 1 + sorted_run, rows.length);
  const std::size_t state_bytes = row_count * sizeof(radix_state);
  const scratch memory(operation, state_bytes + 2 * row_count * capacity * sizeof(wide_key), where);
  radix_job job{memory.as<radix_state>(), wide_format(position_bits), wanted, capacity, 0};
  auto* lists = reinterpret_cast<wide_key*>(job.states + row_count);
  wide_key* spare = lists + row_count * capacity;
  const auto split_rows = [&](std::size_t blocks_per_row) {
    job.blocks_per_row = static_cast<unsigned>(blocks_per_row);
    return geometry{.blocks = row_count * blocks_per_row, .threads = radix_threads};
  };
  check(cudaMemsetAsync(job.states, 0, state_bytes, where.stream()), operation, "clearing scratch");

  // Enough blocks to fill the GPU, and to keep each one's counts within 32 bits.
  const std::size_t filling = 2 * facts(operation).multiprocessors / row_count;
  geometry grid = split_rows(std::clamp(filling, ceil_div(rows.length, std::size_t{1} << 31),
                                        ceil_div(rows.length, 16 * radix_threads)));
  int bits = key_order<T>::bits + position_bits;
  do {
    launch<narrow_window_kernel<Rows>>(operation, grid, where, rows, job, key_order<T>::last);
    bits -= radix_bits;
  } while (bits > sorted_run_bits);
  launch<list_keys_kernel<Rows>>(operation, grid, where, rows, job, lists);

  grid = split_rows(ceil_div(capacity, sorted_run));
  launch<sort_runs_kernel<wide_key>>(operation, grid, where, job, lists);
  grid = split_rows(ceil_div(capacity, radix_threads));
  for (std::size_t run = sorted_run; run < capacity; run *= 2) {
    launch<merge_runs_kernel<wide_key>>(operation, grid, where, job, lists, spare, run);
    std::swap(lists, spare);
  }
  launch<emit_ranks_kernel<Rows, Out>>(operation, grid, where, rows, out, job, lists);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
