// D = epilogue(A B^T) for 16-bit floats on sm_90a, where the rows of A and B run along K.
//
// Blocks are persistent, and come in pairs that work on 256 x 256 items of D. In each, one
// warpgroup copies tiles into a ring of stages, and two multiply 64 x 256 each. The pair needs the
// same tiles of B, so each block loads half of one and multicasts it.
#pragma once

#include <lanework/arch/tma.cuh>
#include <lanework/arch/wgmma.cuh>
#include <lanework/gemm/schedule.cuh>
#include <lanework/gemm/tiles.cuh>

// The host cannot tell sm_90a from sm_90, but can ask a kernel for its launch bounds.
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define LANEWORK_HOPPER_KERNEL(threads) LANEWORK_KERNEL(threads, 1) __cluster_dims__(2)
#else
#define LANEWORK_HOPPER_KERNEL(threads) LANEWORK_KERNEL(1)
#endif

namespace lanework::detail {

inline constexpr int hopper_threads = 3 * warpgroup_size;
inline constexpr int hopper_stages = 4;

template <class T>
struct hopper_shared {
  struct stage {
    swizzled_tile<T, 64> a[2];   // one for each consumer
    swizzled_tile<T, 128> b[2];  // one from each block
  } stages[hopper_stages];
  swizzled_tile<T, 64> d[2][2];  // two for each consumer: it fills one while the other leaves
  mbarrier full[hopper_stages], empty[hopper_stages];
};

struct hopper_problem {
  CUtensorMap a, b, d;
  tile_schedule schedule;
  int m, n, steps;  // steps of 64 along K

  /// Calls f(corner) for each of this block's 128 x 256 tiles.
  LANEWORK_DEVICE void for_each_tile(const auto& f) const {
    for (unsigned turn = blockIdx.x / 2; turn < schedule.size(); turn += gridDim.x / 2) {
      const tile_index tile = schedule[turn];
      f(tile_corner{static_cast<int>(tile.row * 256 + blockIdx.x % 2 * 128),
                    static_cast<int>(tile.column * 256)});
    }
  }
};

/// One thread keeps the ring full, running ahead into the next tile during an epilogue.
template <class T>
LANEWORK_DEVICE void produce(const hopper_problem& problem, hopper_shared<T>& shared) {
  const int half = static_cast<int>(blockIdx.x % 2);
  ring_position<hopper_stages> at;
  problem.for_each_tile([&](tile_corner corner) {
    for (int k = 0; k < 64 * problem.steps; k += 64, at.advance()) {
      auto& stage = shared.stages[at.stage];
      mbarrier& full = shared.full[at.stage];
      shared.empty[at.stage].wait(at.parity ^ 1);
      full.arrive_expecting(sizeof(stage));
      load_tile(stage.a, problem.a, {corner.row, k}, full);
      multicast_tile(stage.b + half, problem.b, {corner.column + 128 * half, k}, full, 0b11);
    }
  });
}

/// Sends a warpgroup's 64 x 256 results through shared memory, 64 columns at a time.
template <class T, class Epilogue>
LANEWORK_DEVICE void write_results(const float (&sums)[128], const hopper_problem& problem,
                                   tile_corner corner, const Epilogue& epilogue,
                                   swizzled_tile<T, 64> (&tiles)[2]) {
  const int thread = static_cast<int>(threadIdx.x % warpgroup_size);
  const unsigned barrier = threadIdx.x / warpgroup_size;
#pragma unroll
  for (int part = 0; part < 4; ++part) {
    swizzled_tile<T, 64>& tile = tiles[part % 2];
    if (thread == 0) wait_for_stores<1>();
    sync_named(barrier, warpgroup_size);
#pragma unroll
    for (int i = 0; i < 32; i += 2) {
      const int row = accumulator_row(thread, i);
      const int column = accumulator_column(thread, i);
      store_pack(tile.items + tile.offset(row, column), make_pack<2>([&](int j) {
                   const tile_corner at{corner.row + row, corner.column + 64 * part + column + j};
                   const bool real = at.row < problem.m && at.column < problem.n;
                   return real ? convert<T>(epilogue(sums[32 * part + i + j], at.row, at.column))
                               : blank<T>();
                 }));
    }
    publish_shared_writes();
    sync_named(barrier, warpgroup_size);
    if (thread == 0) store_tile(problem.d, {corner.row, corner.column + 64 * part}, tile.items);
  }
}

template <class T, class Epilogue>
LANEWORK_DEVICE void consume(const hopper_problem& problem, hopper_shared<T>& shared,
                             const Epilogue& epilogue) {
  const int consumer = static_cast<int>(threadIdx.x / warpgroup_size) - 1;
  const unsigned thread = threadIdx.x % warpgroup_size;
  const auto release = [&](int stage) {
    if (thread < 2) shared.empty[stage].arrive_in_block(thread);  // both producers write to it
  };
  float sums[128]{};
  ring_position<hopper_stages> at;
  problem.for_each_tile([&](tile_corner corner) {
    int previous = 0;
    for (int step = 0; step < problem.steps; ++step, at.advance()) {
      const std::uint64_t a = tile_descriptor(shared_address(shared.stages[at.stage].a + consumer));
      const std::uint64_t b = tile_descriptor(shared_address(shared.stages[at.stage].b));
      shared.full[at.stage].wait(at.parity);
      begin_products();
#pragma unroll
      for (int k = 0; k < 4; ++k) start_product<T>(sums, a + 2 * k, b + 2 * k, step > 0 || k > 0);
      commit_products();
      wait_for_products<1>();  // the tensor cores keep this step while the last one's stage is
                               // freed
      if (step > 0) release(previous);
      previous = at.stage;
    }
    wait_for_products<0>();
    pin(sums);
    release(previous);
    write_results(sums, problem, {corner.row + 64 * consumer, corner.column}, epilogue,
                  shared.d[consumer]);
  });
  if (thread == 0) wait_for_stores<0>();
}

inline namespace LANEWORK_BUILD {

template <class T, class Epilogue>
LANEWORK_HOPPER_KERNEL(hopper_threads)
void hopper_gemm_kernel([[maybe_unused]] const __grid_constant__ hopper_problem problem,
                        [[maybe_unused]] Epilogue epilogue) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  auto* const bytes = dynamic_shared<std::byte>();
  auto& shared =
      *reinterpret_cast<hopper_shared<T>*>(bytes + (1024 - shared_address(bytes) % 1024) % 1024);
  if (threadIdx.x < hopper_stages) {
    shared.full[threadIdx.x].init(1);
    shared.empty[threadIdx.x].init(4);  // two consumers in each of two blocks
    publish_shared_writes();
  }
  sync_cluster();

  if (threadIdx.x < warpgroup_size) {
    shrink_registers<40>();
    if (threadIdx.x == 0) produce(problem, shared);
  } else {
    grow_registers<232>();
    consume(problem, shared, epilogue);
  }
  sync_cluster();  // a block must outlive its twin's arrivals
#endif
}

/// Launches the product and returns true, if this build, device and layout allow it. The shapes
/// must agree: a is m x k, b is n x k, and d is m x n.
template <half_float T, class Epilogue>
bool try_hopper_gemm(const char* operation, const pitched<const T>& a, const pitched<const T>& b,
                     const pitched<T>& d, const Epilogue& epilogue, const executor& where) {
  constexpr auto kernel = hopper_gemm_kernel<T, Epilogue>;
  constexpr std::size_t shared_bytes = sizeof(hopper_shared<T>) + 1024;
  const device_facts& device = facts(operation);
  if (!a.has_tensor_map() || !b.has_tensor_map() || !d.has_tensor_map() ||
      device.shared_per_block < shared_bytes ||
      compiled<kernel>(operation).maxThreadsPerBlock != hopper_threads) {
    return false;
  }
  const auto tiles = [](std::size_t extent) {
    return static_cast<unsigned>(ceil_div(extent, 256));
  };
  const hopper_problem problem{.a = tensor_map<T>(operation, a, 128),
                               .b = tensor_map<T>(operation, b, 128),
                               .d = tensor_map<T>(operation, d, 64),
                               .schedule = {.rows = tiles(d.rows), .columns = tiles(d.columns)},
                               .m = static_cast<int>(d.rows),
                               .n = static_cast<int>(d.columns),
                               .steps = static_cast<int>(ceil_div(a.columns, 64))};
  const std::size_t pairs =
      lesser<std::size_t>(problem.schedule.size(), device.multiprocessors / 2);
  launch<kernel>(operation,
                 {.blocks = 2 * pairs, .threads = hopper_threads, .shared_bytes = shared_bytes},
                 where, problem, epilogue);
  return true;
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
