// A matrix times one vector or a few, at the speed at which the matrix can be read.
//
// A thread reads a few lines of the matrix at a time, a short run from each. A line is a row if K
// is the axis that runs along memory, and otherwise a column. The threads that share rows form a
// team.
#pragma once

#include <bit>
#include <lanework/block/warp.cuh>
#include <lanework/gemm/items.cuh>
#include <lanework/gemm/loose_gemv.cuh>
#include <lanework/gemm/split_k.cuh>

namespace lanework::detail {

inline constexpr int gemv_threads = 256;
template <int Vectors, bool AlongK>
inline constexpr int gemv_lines = AlongK || Vectors > 1 ? 4 : 8;
inline constexpr int gemv_loose_lines = 4;  ///< of items that take a register each
template <class T>
inline constexpr int gemv_run = pack_size(sizeof(T), 8);

/// Tensor cores serve the other types as well, from two vectors.
template <class T>
inline constexpr int gemv_most_vectors = std::is_same_v<real_t<T>, float> ? 4 : 1;

struct gemv_plan {
  bool along_k;
  bool packed;  ///< runs are neighbours in memory; if not, neighbouring threads' items are
  int log_team;
  divisor groups;  ///< of the rows that one team takes, in a batch
  std::size_t blocks_per_split, split_depth;
  unsigned splits;
};

/// For `in.a` as the matrix and the rows of `in.b` as the vectors.
template <int Vectors, class T>
gemv_plan plan_gemv(const gemm_inputs<T>& in, const device_facts& device) {
  constexpr std::size_t run_bytes = gemv_run<T> * sizeof(T);
  gemv_plan plan{};
  plan.along_k = in.size.m == 1 || runs_along_k(in.a);
  plan.packed = plan.along_k ? in.a.rows_align(run_bytes) && in.b.rows_align(run_bytes)
                             : in.a.transposed().rows_align(run_bytes);
  const std::size_t groups =
      ceil_div(in.size.m, plan.along_k ? gemv_lines<Vectors, true> : gemv_run<T>);
  const std::size_t depth = plan.along_k  ? gemv_run<T>
                            : plan.packed ? gemv_lines<Vectors, false>
                                          : gemv_loose_lines;
  const std::size_t teams = in.size.batches * groups;
  const std::size_t steps = ceil_div(in.size.k, depth);
  const auto enough = std::size_t{2} * gemv_threads * device.multiprocessors;

  // A warp should read neighbouring words, which bounds a team from below along K, and from above
  // across it. Between the bounds, it grows until the device is full.
  const bool small = teams * steps <= (plan.packed ? 2 : 1) * enough;
  const std::size_t widest = plan.along_k ? 1 : small ? 4 : plan.packed ? 8 : 32;
  const std::size_t abreast = std::bit_ceil(lesser(groups, widest));
  std::size_t team = 1;
  while (team * abreast < gemv_threads && 2 * team < steps &&
         (team * abreast < 16 || team * teams < 4 * enough)) {
    team *= 2;
  }
  // A split costs a second launch. Whole runs fill the memory's pipeline with fewer threads.
  const bool splits_pay =
      steps > (plan.packed ? 8 : 4) * team && team * teams * (plan.packed ? 3 : 2) <= enough;
  const std::size_t splits = splits_pay ? lesser(enough / (team * teams), steps / team) : 1;
  plan.log_team = std::countr_zero(team);
  plan.groups = divisor(groups);
  plan.blocks_per_split = ceil_div(teams * team, gemv_threads);
  plan.split_depth = round_up(ceil_div(in.size.k, splits), team * depth);
  plan.splits = static_cast<unsigned>(ceil_div(in.size.k, plan.split_depth));
  return plan;
}

/// A few lines of a few items, which one thread reads at once.
template <class T>
struct gemv_patch {
  const T* first;
  std::size_t line_step, item_step;
  int lines, items;  ///< that exist; the others read as zeros

  template <int Lines, int Items, bool Packed>
  LANEWORK_DEVICE auto load() const {
    return make_pack<Lines>([&](int line) {
      const T* from = first + line * line_step;
      if constexpr (Packed) {
        using raw = words<pack<T, Items>, word_t<Items * sizeof(T)>>;
        return (line < lines ? raw::of(load_pack<Items>(from)) : raw{}).value();
      } else {
        return make_pack<Items>([&](int item) {
          return line < lines && item < items ? from[item * item_step] : blank<T>();
        });
      }
    });
  }
};

inline namespace LANEWORK_BUILD {

template <int Vectors, bool AlongK, class T, class Output>
LANEWORK_KERNEL(gemv_threads, Vectors == 1 && AlongK ? 3 : 2)
void gemv_kernel(gemm_inputs<T> in, Output output, gemv_plan plan, bool swapped) {
  using sum = gemm_sum_t<T>;
  constexpr int lines = gemv_lines<Vectors, AlongK>;
  constexpr int rows = AlongK ? lines : gemv_run<T>;
  constexpr int depth = AlongK ? gemv_run<T> : lines;
  __shared__ shared_items<sum, rows * Vectors * gemv_threads> warp_sums;

  // A team's threads differ in the low bits of their index along K, and in the high bits across it.
  const int thread = static_cast<int>(threadIdx.x);
  const int team = 1 << plan.log_team;
  const int teams = gemv_threads >> plan.log_team;
  const int team_bits = AlongK ? team - 1 : gemv_threads - teams;
  const int member = AlongK ? thread & team_bits : thread >> (8 - plan.log_team);
  const unsigned split = blockIdx.x / static_cast<unsigned>(plan.blocks_per_split);
  const std::size_t number = (blockIdx.x - split * plan.blocks_per_split) * teams +
                             (AlongK ? thread >> plan.log_team : thread & ~team_bits);
  const std::size_t batch = plan.groups.quotient(number);
  const bool packed_rows = !AlongK && plan.packed;
  const bool packed_k = AlongK && plan.packed;
  const std::size_t row = plan.groups.remainder(number) * (packed_rows ? rows : 1);
  const std::size_t row_step = packed_rows ? 1 : plan.groups.value();
  const int k_step = packed_k ? 1 : team;
  const std::size_t first_k = split * plan.split_depth + member * (packed_k ? depth : 1);
  const std::size_t end_k = lesser((split + 1) * plan.split_depth, in.size.k);
  int real_rows = 0;
#pragma unroll
  for (int i = 0; i < rows; ++i)
    real_rows += batch < in.size.batches && row + i * row_step < in.size.m;
  admit_next_kernel();
  wait_for_previous_kernel();

  sum sums[rows][Vectors]{};
  const T* matrix = in.a.at(batch, row, first_k);
  const T* vectors = in.b.at(batch, 0, first_k);
  auto left = real_rows > 0 ? static_cast<std::int64_t>(end_k - first_k) : 0;
  // Returns how far it went along K.
  const auto add_step = [&](auto packed, int real_k) {
    constexpr int deep = AlongK || packed.value ? depth : gemv_loose_lines;
    const std::size_t down = row_step * in.a.row_stride;
    const std::size_t onward = k_step * in.a.column_stride;
    const auto a = (AlongK ? gemv_patch<T>{matrix, down, onward, real_rows, real_k}
                           : gemv_patch<T>{matrix, onward, down, real_k, real_rows})
                       .template load<AlongK ? lines : deep, gemv_run<T>, packed.value>();
    const auto b = gemv_patch<T>{vectors, in.b.row_stride, k_step * in.b.column_stride,
                                 Vectors == 1 ? 1 : static_cast<int>(in.size.n), real_k}
                       .template load<Vectors, deep, packed.value && AlongK>();
#pragma unroll
    for (int k = 0; k < deep; ++k) {
#pragma unroll
      for (int e = 0; e < rows * Vectors; ++e) {
        const int i = e / Vectors;
        add_product(sums[i][e % Vectors], convert<sum>(AlongK ? a[i][k] : a[k][i]),
                    convert<sum>(b[e % Vectors][k]));
      }
    }
    matrix += team * deep * in.a.column_stride;
    vectors += team * deep * in.b.column_stride;
    return team * deep;
  };
  if (plan.packed && (AlongK || real_rows == rows)) {
#pragma unroll 1
    while (left > (depth - 1) * k_step) left -= add_step(std::true_type{}, depth);
  }
#pragma unroll 1
  while (left > 0) {
    const int near = static_cast<int>(lesser<std::int64_t>(left, depth * k_step));
    left -= add_step(std::false_type{}, packed_k ? near : ((near - 1) >> plan.log_team) + 1);
  }

  // Add up the team's sums, within each warp and then across warps. Its members share the results.
#pragma unroll 1
  for (int distance = 1; distance < warp_size; distance *= 2) {
    if ((distance & team_bits) == 0) continue;
#pragma unroll
    for (int e = 0; e < rows * Vectors; ++e) {
      sum& own = sums[e / Vectors][e % Vectors];
      own += shuffle(own, lane_index() ^ distance);
    }
  }
#pragma unroll
  for (int e = 0; e < rows * Vectors; ++e) {
    warp_sums[e * gemv_threads + thread] = sums[e / Vectors][e % Vectors];
  }
  __syncthreads();
  const auto weights = output.load_weights();
  const int warp_bits = team_bits & -warp_size;
#pragma unroll 1
  for (int e = member; e < real_rows * Vectors; e += team) {
    const std::size_t i = row + e / Vectors * row_step;
    const std::size_t j = e % Vectors;
    if (j >= in.size.n) continue;
    const sum* const first = &warp_sums[e * gemv_threads + (thread & ~team_bits)];
    sum total = *first;
#pragma unroll 1
    for (int other = warp_bits; other != 0; other = (other - 1) & warp_bits) total += first[other];
    output.put(weights, {batch, swapped ? j : i, swapped ? i : j, split}, total);
  }
}

template <int Vectors, class T, class Output>
void launch_gemv(const gemm_inputs<T>& in, const Output& output, bool swapped,
                 const executor& where) {
  const device_facts& device = facts(gemm_name);
  const gemv_plan plan = plan_gemv<Vectors>(in, device);
  if constexpr (Vectors == 1) {
    if (const auto loose = plan_loose_gemv(in, plan.along_k, plan.packed, device))
      return launch_loose_gemv(in, output, *loose, swapped, where);
  }
  const geometry grid{
      .blocks = plan.blocks_per_split * plan.splits, .threads = gemv_threads, .early = true};
  const auto start =
      plan.along_k
          ? launch<gemv_kernel<Vectors, true, T, Output>, gemm_inputs<T>, Output, gemv_plan, bool>
          : launch<gemv_kernel<Vectors, false, T, Output>, gemm_inputs<T>, Output, gemv_plan, bool>;
  with_split_k(output, plan.splits, where,
               [&](const Output& to) { start(gemm_name, grid, where, in, to, plan, swapped); });
}

/// Launches the product and returns true, if A or B is a few vectors.
template <class T, class Output>
bool try_gemv(gemm_inputs<T> in, const Output& output, const executor& where) {
  const bool swapped = in.size.m < in.size.n;
  if (swapped) {
    std::swap(in.a, in.b);
    std::swap(in.size.m, in.size.n);
  }
  if (in.size.n > gemv_most_vectors<T>) return false;
  if (in.size.n == 1) {
    launch_gemv<1>(in, output, swapped, where);
  } else {
    launch_gemv<gemv_most_vectors<T>>(in, output, swapped, where);
  }
  return true;
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
