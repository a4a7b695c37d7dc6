// Sharing a long K among blocks. The parts are added in a fixed order, so results repeat.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/core/index_map.cuh>
#include <lanework/core/scratch.cuh>
#include <lanework/gemm/output.cuh>

namespace lanework::detail::inline LANEWORK_BUILD {

/// Adds up the partial sums and finishes them; with no parts, it finishes zeros. Each run of D has
/// 2^log_team neighbouring lanes, so that a tiny D with hundreds of parts is no serial chain.
template <class Output>
LANEWORK_KERNEL(128, 8)
void sum_splits_kernel(Output output, unsigned splits, int log_team, divisor runs, divisor rows) {
  using sum = typename Output::sum_type;
  using run = pack<sum, Output::run>;
  const std::size_t thread = blockIdx.x * std::size_t{128} + threadIdx.x;
  const unsigned team = 1U << log_team;
  const std::size_t line = runs.quotient(thread >> log_team);
  gemm_place at{rows.quotient(line), rows.remainder(line),
                runs.remainder(thread >> log_team) * Output::run};
  const bool real = at.batch < output.size.batches;
  const int count = count_within(output.size.n, at.column, Output::run);
  admit_next_kernel();
  wait_for_previous_kernel();

  run total{};
  const auto add = [&](const run& part) {
#pragma unroll
    for (int j = 0; j < Output::run; ++j) total[j] += part[j];
  };
#pragma unroll 4
  for (at.split = threadIdx.x % team; real && at.split < splits; at.split += team) {
    const sum* const first = output.partial(at);  // a row's padding may never have been written
    add(count == Output::run
            ? load_pack<Output::run, sum>(first)
            : make_pack<Output::run>([&](int j) { return j < count ? first[j] : blank<sum>(); }));
  }
  for (unsigned distance = 1; distance < team; distance *= 2) {
    auto other = words<run>::of(total);
#pragma unroll
    for (auto& word : other.word) word = __shfl_xor_sync(~0U, word, static_cast<int>(distance));
    add(other.value());
  }
  if (!real || threadIdx.x % team != 0) return;
  output.partials = nullptr;
  output.put(output.load_weights(), at, total, count);
}

template <class Output>
void sum_splits(const Output& output, unsigned splits, const executor& where) {
  const gemm_size& size = output.size;
  const std::size_t runs = ceil_div(size.n, Output::run);
  const std::size_t total = size.batches * size.m * runs;
  int log_team = 0;
  while (log_team < 5 && 4U << log_team < splits && total << log_team < 1 << 16) ++log_team;
  launch<sum_splits_kernel<Output>>(
      gemm_name, {.blocks = ceil_div(total << log_team, 128), .threads = 128, .early = true}, where,
      output, splits, log_team, divisor(runs), divisor(size.m));
}

/// Calls `start(output)`, which launches a kernel that puts a sum for every item of D and every
/// split, and then adds the splits up.
template <class Output, class Start>
void with_split_k(Output output, unsigned splits, const executor& where, const Start& start) {
  using sum = typename Output::sum_type;
  if (splits <= 1) return start(output);
  const std::size_t items = splits * output.size.batches * output.size.m * output.partial_pitch();
  const scratch partials(gemm_name, items * sizeof(sum), where);
  output.partials = partials.as<sum>();
  start(output);
  sum_splits(output, splits, where);
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
