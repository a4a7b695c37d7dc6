// The product on sm_90a.
//
// Blocks are persistent. In each, four warps have the copy engine fill a ring of stages, and one
// or two warpgroups multiply 64 rows each. Blocks of a cluster that need the same tile load a share
// of it each and multicast that.
#pragma once

#include <lanework/gemm/hopper/multiply.cuh>
#include <lanework/gemm/hopper/results.cuh>
#include <lanework/gemm/split_k.cuh>

namespace lanework::detail {

inline constexpr int hopper_threads = 3 * warpgroup_size;

/// One thread's work: lanes that each took a barrier would run one by one, with a fence each.
LANEWORK_DEVICE void init_barriers(mbarrier (&ring)[hopper_max_stages], unsigned arrivals) {
#pragma unroll
  for (mbarrier& each : ring) each.init(arrivals);
  publish_barriers();
}

/// Every thread calls this once, before it uses a barrier.
LANEWORK_DEVICE void await_barriers(const hopper_plan& plan) {
  sync_apart(1, blockDim.x);
  if (plan.cluster() > 1) meet_cluster();
}

/// Keeps the ring full, running ahead into the next tile during an epilogue. A lone warp is slow
/// enough to starve small tiles, so A and B have two each, which take alternate steps.
template <class T>
LANEWORK_DEVICE void produce(const hopper_job& job, hopper_shared& shared, int warp) {
  const hopper_plan& plan = job.plan;
  const bool is_b = warp % 2 != 0;
  const hopper_operand& operand = job.operands[warp % 2];
  const auto [down, across] = job.place();
  const auto blocks = static_cast<std::uint16_t>(is_b ? ((1 << plan.down) - 1) << across * plan.down
                                                      : (1 | 1 << plan.down) << down);
  const int first = (is_b ? down : across) * operand.copy_rows;
  const bool along_k = !half_float<T> || operand.major == along::k;
  std::byte* const share = shared.ring + ((is_b ? plan.rows : 0) + first) * tile_row_bytes;
  int step = warp / 2;
  ring_position at{.stage = step};
#pragma unroll 1
  for (unsigned wave = 0;; ++wave) {
    const hopper_turn turn = job.turn(wave);
    if (wave == 0) await_barriers(plan);  // which the consumers set up meanwhile
    if (turn.steps == 0) break;
    const int batch = operand.batched ? turn.corner.batch : 0;
    const int line = is_b ? turn.corner.column : turn.corner.row;
    wait_for_previous_kernel();
#pragma unroll 1
    for (; step < turn.steps; step += 2, at.advance(job.stages), at.advance(job.stages)) {
      const int k = (turn.first_step + step) * swizzled_tile<T, 8>::columns;
      mbarrier& full = shared.full[at.stage];
      std::byte* to = share + at.stage * job.stage_bytes;
      tile_corner from{batch, (along_k ? line : k) + first, along_k ? k : line};
      shared.empty[at.stage].wait(at.parity ^ 1);
      if (elect_one()) full.arrive_expecting(operand.lines * tile_row_bytes);
      int left = along_k ? 0 : operand.lines;
#pragma unroll 1
      do {
        if (operand.sharers == 1 && elect_one()) load_tile(to, operand.map, from, full);
        if (operand.sharers > 1 && elect_one()) multicast_tile(to, operand.map, from, full, blocks);
        to += 64 * tile_row_bytes;
        from.column += 64;
      } while ((left -= 64) > 0);
    }
    step -= turn.steps;
  }
}

template <class T, factors Factors, class Output>
LANEWORK_DEVICE void consume(const hopper_job& job, const Output& output, hopper_shared& shared,
                             int warp) {
  const auto descriptor = [&](int row) {
    return tile_descriptor(shared_address(shared.ring + row * tile_row_bytes));
  };
  stage_reader reader{job, shared, descriptor(warp / 4 * 64), descriptor(job.plan.rows)};
  wait_for_previous_kernel();
  typename Output::sum_type sums[128]{};
  result_writer<Output> writer{job, output, output.load_weights(), shared.outboxes[warp]};
  for (unsigned wave = 0; wave * job.clusters < job.turns || job.helpers > 0; ++wave) {
    const hopper_turn turn = job.turn(wave);
    if (turn.steps == 0) break;
    const auto [batch, row, column] = turn.corner;
    const int columns = lesser(static_cast<int>(output.size.n) - column, job.plan.columns);
    multiply_tile<T, Factors>(sums, reader, (columns + 63) / 64, turn.steps);
    if (job.admits_late) admit_next_kernel();
    constexpr bool scales = byte_factor<T> || Factors == factors::in_parts;
    writer.template write<scales>({batch, row + 16 * warp, column}, turn, sums);
  }
  wait_for_stores<0>();
}

template <class T, class Output>
hopper_job make_hopper_job(const gemm_inputs<T>& inputs, const Output& output,
                           const hopper_plan& plan, unsigned most_clusters) {
  const auto [batches, m, n, k] = inputs.size;
  const auto operand = [&size = inputs.size](const matrices<const T>& x, std::size_t all_lines,
                                             int lines, int sharers, bool read_once) {
    const bool along_k = has_tensor_map(x, all_lines);
    const int rows = (along_k ? lines : 64) / sharers;
    return hopper_operand{
        .map = along_k
                   ? tensor_map(gemm_name, x, {size.batches, all_lines, size.k}, rows,
                                read_once && x.rows_align(128))
                   : tensor_map(gemm_name, x.transposed(), {size.batches, size.k, all_lines}, rows),
        .major = along_k ? along::k : along::mn,
        .batched = x.batch_stride != 0,
        .lines = lines,
        .sharers = sharers,
        .copy_rows = rows};
  };
  hopper_job job{};
  job.operands[0] =
      operand(inputs.a, m, plan.rows, plan.across, plan.tiles_across(inputs.size) == 1);
  job.operands[1] =
      operand(inputs.b, n, plan.columns, plan.down, plan.tiles_down(inputs.size) == 1);
  job.direct = output.runs_align && output.partials == nullptr &&
               (!output.transposed || std::is_same_v<typename Output::epilogue_type, no_epilogue>);
  if constexpr (sizeof(typename Output::out_type) == 2) {
    job.stores_tiles = output.partials == nullptr && has_tensor_map(output.d, m);
    job.direct = job.direct && job.stores_tiles;
    if (job.stores_tiles) job.d = tensor_map(gemm_name, output.d, {batches, m, n}, 16);
  }
  job.plan = plan;
  const std::size_t width = std::size_t{1} * plan.columns * plan.across;
  const bool narrow_edge = (n - 1) % width + 64 < std::size_t{1} * plan.columns;
  job.schedule = {
      .rows = static_cast<unsigned>(plan.tiles_down(inputs.size)),
      .columns = static_cast<unsigned>(plan.tiles_across(inputs.size)) - (narrow_edge ? 1 : 0),
      .band = plan.band};
  job.layer_size = divisor(plan.tiles(inputs.size) / batches);
  job.splits = divisor(plan.splits);
  job.stages = plan.stages();
  job.stage_bytes = plan.stage_bytes();
  job.steps = static_cast<int>(ceil_div(k, swizzled_tile<T, 8>::columns));
  job.steps_per_split = static_cast<int>(ceil_div(job.steps, plan.splits));
  job.turns = static_cast<unsigned>(plan.tiles(inputs.size) * plan.splits);
  job.clusters = lesser(job.turns * (1 + plan.pieces), most_clusters);
  job.whole_waves = job.turns / job.clusters;
  if (plan.pieces > 0) {
    job.helpers = job.clusters - job.turns % job.clusters;
    job.pieces = divisor(plan.pieces);
  }
  job.admits_late = plan.splits == 1 && job.turns <= most_clusters &&
                    2 * job.turns > most_clusters && job.steps >= 12 && job.steps <= 64;
  return job;
}

inline namespace LANEWORK_BUILD {

// The host cannot tell sm_90a from sm_90, but can ask a kernel for its launch bounds.
template <class T, factors Factors, class Output>
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
LANEWORK_KERNEL(hopper_threads, 1)
#else
LANEWORK_KERNEL(1)
#endif
void hopper_gemm_kernel([[maybe_unused]] const __grid_constant__ hopper_job job,
                        [[maybe_unused]] const __grid_constant__ Output output) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) unsigned char hopper_memory[];
  auto& shared = *reinterpret_cast<hopper_shared*>(hopper_memory);
  // The shuffle tells the compiler that this, and so each descriptor, is the same across a warp.
  const int warp = __shfl_sync(~0U, static_cast<int>(threadIdx.x / warp_size), 0);
  if (!job.admits_late) admit_next_kernel();
  if (warp < 4) {
    shrink_registers<40>();
    produce<T>(job, shared, warp);
  } else {
    if (elect_one()) {
      if (warp < 6) prefetch_map(job.operands[warp - 4].map);
      if (warp == 6) init_barriers(shared.full, 2);
      if (warp == 7) init_barriers(shared.empty, job.plan.rows / 16 * job.plan.cluster());  // warps
      if (warp == 6 && job.stores_tiles) prefetch_map(job.d);
    }
    await_barriers(job.plan);
    grow_registers<232>();
    consume<T, Factors>(job, output, shared, warp - 4);
  }
  if (job.plan.cluster() > 1) meet_cluster();  // a block must outlive the others' arrivals
#endif
}

template <class T, factors Factors, class Output>
struct hopper_gemm {
  static constexpr auto kernel = hopper_gemm_kernel<T, Factors, Output>;
  static constexpr std::size_t shared_bytes = sizeof(hopper_shared);

  /// Whether this build and device have the kernel, and its 32-bit counters reach.
  static bool takes(const gemm_size& size) {
    return std::max({size.batches, size.m, size.n, size.k}) <= max_tensor_side &&
           size.batches * ceil_div(size.m, 64) * ceil_div(size.n, 64) <= max_tensor_side &&
           facts(gemm_name).shared_per_block >= shared_bytes &&
           compiled<kernel>(gemm_name).maxThreadsPerBlock == hopper_threads;
  }

  static hopper_task task(const gemm_inputs<T>& inputs) {
    static per_device<std::array<unsigned, 3>> resident;
    const auto count = [](int cluster) {
      return resident_clusters<kernel>(gemm_name, {.blocks = 0,
                                                   .threads = hopper_threads,
                                                   .shared_bytes = shared_bytes,
                                                   .cluster = cluster});
    };
    return {.size = inputs.size,
            .item_bytes = sizeof(T),
            .result_bytes = sizeof(typename Output::out_type),
            .a_cost = line_cost(inputs.a),
            .b_cost = line_cost(inputs.b),
            .resident = resident.current(gemm_name, [&](int /*device*/) {
              return std::array{static_cast<unsigned>(facts(gemm_name).multiprocessors), count(2),
                                count(4)};
            })};
  }

  static hopper_plan plan(const gemm_inputs<T>& inputs, gemm_tiling asked) {
    return plan_hopper(task(inputs), asked);
  }

  /// Each operand must have a tensor map along K, or for whole 16-bit floats along either axis.
  static void run(const gemm_inputs<T>& inputs, const Output& whole, const hopper_plan& plan,
                  unsigned most_clusters, const executor& where) {
    with_split_k(whole, plan.splits, where, [&](const Output& output) {
      hopper_job job = make_hopper_job(inputs, output, plan, most_clusters);
      const std::size_t rows =
          std::size_t{job.turns % job.clusters} * plan.pieces * plan.cluster() * plan.rows;
      const scratch sums(gemm_name, rows * plan.columns * sizeof(gemm_sum_t<T>), where);
      const scratch flags(gemm_name, rows / 16 * sizeof(unsigned), where,
                          scratch::contents::signals);
      job.piece_sums = sums.as<void>();
      job.flags = flags.as<unsigned>();
      launch<kernel>(gemm_name,
                     {.blocks = std::size_t{job.clusters} * plan.cluster(),
                      .threads = warpgroup_size + 2 * plan.rows,
                      .shared_bytes = shared_bytes,
                      .early = true,
                      .cluster = plan.cluster()},
                     where, job, output);
    });
  }
};

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
