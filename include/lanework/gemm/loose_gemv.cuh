// A small or unaligned matrix times one vector. Time then goes to latency and to instructions, so a
// thread loads single items, many at once, and has little else to do.
#pragma once

#include <bit>
#include <lanework/block/warp.cuh>
#include <lanework/gemm/items.cuh>
#include <lanework/gemm/split_k.cuh>
#include <optional>

namespace lanework::detail {

inline constexpr int loose_threads = 256;
inline constexpr int loose_depth = 8;  ///< items along K that a thread loads at once
/// The rows that a thread takes of a large matrix. Wide items leave registers for one.
template <class T>
inline constexpr int loose_rows = sizeof(T) <= 4 ? 4 : 1;

struct loose_plan {
  bool along_k;
  int rows;  ///< that a team of threads shares, `groups` apart
  int log_team;
  divisor groups;  ///< in a batch
  divisor splits;
  int split_depth;
  std::size_t blocks;
};

/// None if the kernel that reads whole runs is quicker, as it is for a large `packed` matrix, or if
/// 32 bits do not reach. The bounds are fitted to an H100.
template <class T>
std::optional<loose_plan> plan_loose_gemv(const gemm_inputs<T>& in, bool along_k, bool packed,
                                          const device_facts& device) {
  const auto [batches, m, n, k] = in.size;
  const std::size_t stride = greater(in.a.column_stride, in.b.column_stride) * sizeof(T);
  if (std::max({batches * m, k, stride}) > 1 << 30) return {};

  // A team reads its rows in one round of loads, unless that takes too many threads. Across K it
  // leaves room in a block for neighbouring rows.
  const auto team_for = [&](std::size_t teams, std::size_t least, std::size_t most,
                            std::size_t threads) {
    return lesser(std::bit_ceil(ceil_div(in.size.k, loose_depth)),
                  std::clamp(std::bit_floor(threads / teams), least, most));
  };
  std::size_t team = team_for(batches * m, 8, along_k ? 256 : 64, along_k ? 100'000 : 32'768);
  const auto rounds = [&] { return ceil_div(in.size.k, team * loose_depth); };
  int rows = 1;
  if (batches * m * k > (along_k ? 1 << 18 : 1 << 19) || rounds() > (along_k ? 2 : 4)) {
    if (packed || loose_rows<T> == 1) return {};
    if (along_k ? m > 2 : sizeof(T) < 4) rows = loose_rows<T>;
    const std::size_t teams = batches * ceil_div(m, rows);
    team = along_k ? team_for(teams, 64, 256, 100'000) : team_for(teams, 8, 256, loose_threads);
  }

  const std::size_t groups = ceil_div(m, rows);
  const std::size_t blocks = ceil_div(batches * groups * team, loose_threads);
  const std::size_t resident = (rows == 1 ? 4UL : 3UL) * device.multiprocessors;
  const std::size_t parts =
      rounds() > 4 ? std::clamp<std::size_t>(resident / blocks, 1, rounds()) : 1;
  const std::size_t depth = ceil_div(rounds(), parts) * team * loose_depth;
  const std::size_t splits = ceil_div(k, depth);
  return loose_plan{.along_k = along_k,
                    .rows = rows,
                    .log_team = std::countr_zero(team),
                    .groups = divisor(groups),
                    .splits = divisor(splits),
                    .split_depth = static_cast<int>(depth),
                    .blocks = blocks * splits};
}

inline namespace LANEWORK_BUILD {

template <int Rows, class T, class Output>
LANEWORK_KERNEL(loose_threads, sizeof(T) > 4 ? 2
                               : Rows == 1   ? 4
                                             : 3)
void loose_gemv_kernel(gemm_inputs<T> in, Output output, loose_plan plan, bool swapped) {
  using sum = gemm_sum_t<T>;
  __shared__ shared_items<sum, Rows * loose_threads> warp_sums;

  // A team's threads differ in the low bits of their index along K, and in the high bits across it.
  const int thread = static_cast<int>(threadIdx.x);
  const int team = 1 << plan.log_team;
  const int teams = loose_threads >> plan.log_team;
  const int team_bits = plan.along_k ? team - 1 : loose_threads - teams;
  const int member = plan.along_k ? thread & team_bits : thread >> (8 - plan.log_team);
  const unsigned block = plan.splits.small_quotient(blockIdx.x);
  const unsigned split = blockIdx.x - block * static_cast<unsigned>(plan.splits.value());
  const unsigned number =
      block * teams + (plan.along_k ? thread >> plan.log_team : thread & ~team_bits);
  const auto groups = static_cast<unsigned>(plan.groups.value());
  const auto m = static_cast<unsigned>(in.size.m);
  const unsigned batch = plan.groups.small_quotient(number);
  const unsigned row = number - batch * groups;
  const int first_k = static_cast<int>(split) * plan.split_depth;
  const int end_k = lesser(static_cast<int>(in.size.k), first_k + plan.split_depth);

  // In place of an item that does not exist, a thread loads one that does.
  const bool real = batch < static_cast<unsigned>(in.size.batches);
  const T* const vector = in.b.at(real ? batch : 0, 0, 0);
  const auto lines = make_pack<Rows>(
      [&](int i) { return in.a.at(real ? batch : 0, lesser(row + i * groups, m - 1), 0); });
  const auto item = [&](const T* line, std::size_t stride, int k) {
    const std::size_t bytes = std::size_t{static_cast<unsigned>(lesser(k, end_k - 1))} *
                              static_cast<unsigned>(stride * sizeof(T));
    return *reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(line) + bytes);
  };
  admit_next_kernel();
  wait_for_previous_kernel();

  sum sums[Rows]{};
#pragma unroll 1
  for (int k = first_k; k < end_k; k += team * loose_depth) {
    T a[loose_depth][Rows];
    T b[loose_depth];
#pragma unroll
    for (int j = 0; j < loose_depth; ++j) {
      b[j] = item(vector, in.b.column_stride, k + member + j * team);
#pragma unroll
      for (int i = 0; i < Rows; ++i)
        a[j][i] = item(lines[i], in.a.column_stride, k + member + j * team);
    }
    __syncwarp();  // else the assembler waits for some loads before it starts the others
#pragma unroll
    for (int e = 0; e < loose_depth * Rows; ++e) {
      const int j = e / Rows;
      sum next = sums[e % Rows];
      add_product(next, convert<sum>(a[j][e % Rows]), convert<sum>(b[j]));
      sums[e % Rows] = k + member + j * team < end_k ? next : sums[e % Rows];
    }
  }

  // Add up the team's sums, within each warp and then across warps. Its members share the results.
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    if ((distance & team_bits) == 0) continue;
#pragma unroll
    for (sum& own : sums) own += shuffle(own, lane_index() ^ distance);
  }
#pragma unroll
  for (int i = 0; i < Rows; ++i) warp_sums[i * loose_threads + thread] = sums[i];
  __syncthreads();
#pragma unroll 1
  for (int i = member; real && i < Rows && row + i * groups < m; i += team) {
    const sum* const first = &warp_sums[i * loose_threads + (thread & ~team_bits)];
    sum total = *first;
#pragma unroll
    for (int other = warp_size; other < loose_threads; other += warp_size) {
      if ((other & ~team_bits) == 0) total += first[other];
    }
    const unsigned own = row + i * groups;
    output.put(output.load_weights(), {batch, swapped ? 0 : own, swapped ? own : 0, split}, total);
  }
}

template <class T, class Output>
void launch_loose_gemv(const gemm_inputs<T>& in, const Output& output, const loose_plan& plan,
                       bool swapped, const executor& where) {
  const geometry grid{.blocks = plan.blocks, .threads = loose_threads, .early = true};
  const auto start =
      plan.rows == 1
          ? launch<loose_gemv_kernel<1, T, Output>, gemm_inputs<T>, Output, loose_plan, bool>
          : launch<loose_gemv_kernel<loose_rows<T>, T, Output>, gemm_inputs<T>, Output, loose_plan,
                   bool>;
  with_split_k(output, static_cast<unsigned>(plan.splits.value()), where,
               [&](const Output& to) { start(gemm_name, grid, where, in, to, plan, swapped); });
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
