// The kernel behind softmax and the norms: measure a row, keep it on chip, and finish it.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/arch/opaque.cuh>
#include <lanework/rows/share.cuh>
#include <lanework/rows/team.cuh>

namespace lanework::detail::rowwise {

enum class stage : std::uint8_t { both, measure, finish };

/// What a kernel can do. The first two take only rows of whole packs, in one round, and run little
/// more than half the instructions of the last.
enum class reach : std::uint8_t { warp, cluster, anything };

template <class Rule, class In, class Out, class Affine>
struct job {
  using rule_type = Rule;
  using summary = typename Rule::summary;
  /// Rows wait in shared memory as they were read, if that is narrower.
  using parked = std::conditional_t<half_float<value_t<In>>, value_t<In>, typename Rule::real>;

  Rule rule;
  In in;
  Out out;
  Affine affine;
  std::size_t rows, width;
  alignment align;
  plan cut{};
  divisor by_slices{};
  unsigned ahead = 0;  ///< a block prefetches its slice of the row so many further on
  stage todo = stage::both;
  summary* of_slices = nullptr;  ///< passes from one stage to the other
};

/// Where a thread stands in the grid and in its row.
template <int Packs, int N, reach Reach>
struct seat {
  using part = share<Packs, N, Reach == reach::anything && (N > 1)>;

  std::size_t row;
  int slice = 0;
  part start{};  ///< of round 0

  template <class Job>
  LANEWORK_DEVICE explicit seat(const Job& job) : row(job.by_slices.small_quotient(blockIdx.x)) {
    const int team = start.team = job.cut.team;
    unsigned member = threadIdx.x;
    if (Reach == reach::warp || job.cut.within_a_warp()) {
      row = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) >> (31 - __clz(team));
      member &= team - 1;
    } else {
      slice = static_cast<int>(blockIdx.x - row * job.cut.slices);
    }
    const bool idle = row >= job.rows;  // yet it must take part in its warp's shuffles
    row = idle ? job.rows - 1 : row;

    constexpr bool edges = part::items > Packs * N;
    const unsigned lead = job.align.first + static_cast<unsigned>(row) * job.align.step;
    const unsigned head = edges ? -lead % N : 0;
    const std::size_t packs = (job.width - head) / N;
    const unsigned slice_packs = job.cut.rounds * Packs * team;
    const std::size_t first = std::size_t{slice_packs} * static_cast<unsigned>(slice) + member;
    start.left = Reach == reach::anything ? count_within(packs, first, slice_packs)
                                          : static_cast<int>(packs - first);
    if (idle) start.left = 0;
    start.first = head + (start.left > 0 ? first * N : 0);
    if constexpr (edges) {
      start.edge[0] = member;
      start.edge[1] = head + packs * N + member;
      start.has_edge[0] = !idle && slice == 0 && member < head;
      start.has_edge[1] = !idle && slice == 0 && start.edge[1] < job.width;
    }
  }

  /// Only round 0 has edges. Columns are found anew each time, to spare the registers.
  [[nodiscard]] LANEWORK_DEVICE part in_round(int round) const {
    part result = start;
    result.team = held(start.team);
    const int skipped = round * Packs * result.team;
    result.left = held(start.left) - skipped;
    result.first = held(start.first) + (result.left > 0 ? std::size_t{N} * skipped : 0);
    for (bool& has : result.has_edge) has &= round == 0;
    return result;
  }
};

/// A block loads nothing while it waits for the rest of its row, so it keeps memory busy by
/// starting a later block's loads. Each thread asks for the next Items.
template <int Items, class Job>
LANEWORK_DEVICE void prefetch_slice(const Job& job, std::size_t row, int slice) {
  const unsigned column = (slice * blockDim.x + threadIdx.x) * Items;
  if (job.ahead > 0 && row + job.ahead < job.rows && column < job.width)
    job.in.prefetch((row + job.ahead) * job.width + column);
}

/// As many as leave a thread its items and 32 more registers, or 48 for a kernel that loops.
template <class Job>
constexpr int resident_blocks(int threads, int items, reach kind) {
  const int of_items = items * static_cast<int>(sizeof(typename Job::rule_type::real)) / 4;
  const int registers = greater(of_items + (kind == reach::anything ? 48 : 32), 64);
  return greater(65536 / (registers * threads), 1);
}

inline namespace LANEWORK_BUILD {

template <int Threads, int Packs, int N, reach Reach, class Job>
LANEWORK_KERNEL(Threads, resident_blocks<Job>(Threads, Packs* N, Reach))
void rows_kernel(const __grid_constant__ Job job) {
  using rule = typename Job::rule_type;
  using place = parking<typename Job::parked, Packs * N>;
  const int team = Reach == reach::warp ? lesser(job.cut.team, warp_size) : job.cut.team;
  const int slices = Reach == reach::warp ? 1 : job.cut.slices;
  const int rounds = Reach == reach::anything ? job.cut.rounds : 1;
  const stage todo = Reach == reach::anything ? job.todo : stage::both;
  const bool in_cluster = slices > 1 && todo == stage::both;

  __shared__ cluster_exchange<rule> exchange;
  if (in_cluster) exchange.open(slices);
  const seat<Packs, N, Reach> me(job);
  const row_at<(N > 1)> row{me.row * job.width};
  wait_for_previous_kernel();
  admit_next_kernel();
  if constexpr (Reach != reach::warp && N > 1) prefetch_slice<Packs * N>(job, me.row, me.slice);
  const auto read = reader(job.in, row);
  pack<typename rule::real, decltype(me.start)::items> x;

  // Measure the later rounds and park them, and then round 0, which stays in registers.
  auto total = rule::nothing();
#pragma unroll 1
  for (int round = 1; round < rounds && todo != stage::finish; ++round) {
    const int real_items = me.in_round(round).template load<rule>(read, x);
    if (todo == stage::both) place{round - 1}.put(x);
    const auto own = rule::measure(x, real_items);
    total = round == 1 ? own : rule::merge(total, own);
  }
  const auto own = rule::measure(x, me.in_round(0).template load<rule>(read, x));
  total = rounds == 1 ? own : rule::merge(own, total);

  // Join the summaries of the whole row.
  if (todo == stage::finish) total = gather_slices<rule>(job.of_slices + me.row * slices, slices);
  total = across_team<rule>(total, team);
  if (in_cluster) total = exchange.across(total, me.slice, slices);
  if (todo == stage::measure) {
    if (threadIdx.x == 0) job.of_slices[blockIdx.x] = total;
    return;
  }

  const auto results = line_of(job.out, row);
  job.rule.finish(x, own, total);
  me.in_round(0).store(results, x, job.affine);
#pragma unroll 1
  for (int round = 1; round < rounds; ++round) {
    const auto part = me.in_round(round);
    if (todo == stage::both) {
      place{round - 1}.get(x);
    } else {
      part.template load<rule>(read, x);
    }
    job.rule.finish(x, rule::measure(x, 0), total);
    part.store(results, x, job.affine);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::rowwise
