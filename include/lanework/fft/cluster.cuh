// Both passes over a long line in one kernel, from sm_90. A cluster of blocks holds the line, and
// turns its columns into rows through their shared memory.
#pragma once

#include <lanework/arch/barrier.cuh>
#include <lanework/fft/launch.cuh>

namespace lanework::detail::fourier {

/// The items of a block, which leave room for a second on the multiprocessor, and of a cluster.
inline constexpr std::size_t cluster_block_bytes = std::size_t{64} << 10;
inline constexpr std::size_t cluster_bytes = 8 * cluster_block_bytes;

template <class Columns, class Rows, int Blocks, class Source, class Sink>
LANEWORK_KERNEL(Columns::most_threads / 2, 2)
void cluster_kernel([[maybe_unused]] const __grid_constant__ pass down,
                    [[maybe_unused]] const __grid_constant__ pass along,
                    [[maybe_unused]] const __grid_constant__ Source source,
                    [[maybe_unused]] const __grid_constant__ Sink sink) {
#if __CUDA_ARCH__ >= 900
  using T = typename Columns::real;
  constexpr unsigned rows_per_block = Columns::stages::length / Blocks;
  constexpr unsigned columns_per_block = Rows::stages::length / Blocks;

  const Columns column_engine;
  worker<Columns> columns(down, column_engine);
  columns.load(source);
  columns.prepare();
  columns.transform();

  sync_cluster();  // no block still needs its shared memory
  const role giver = columns.role_in(down.out);
  const unsigned column = blockIdx.x % Blocks * columns_per_block + giver.line;
  __builtin_assume(giver.place.thread < Columns::stages::threads);
#pragma unroll
  for (int slot = 0; slot < Columns::slots; ++slot) {
    const unsigned row = giver.place.thread + Columns::out().offset(slot);
    complex<T>* place =
        dynamic_shared<complex<T>>() + (row % rows_per_block * along.pitch + column);
    *static_cast<complex<T>*>(__cluster_map_shared_rank(place, row / rows_per_block)) =
        columns[slot];
  }
  sync_cluster();

  const Rows row_engine;
  worker<Rows> rows(along, row_engine);
  rows.load_shared();
  rows.transform();
  rows.store(sink);
#endif
}

inline namespace LANEWORK_BUILD {

template <class Columns, class Rows, class Source, class Sink>
struct cluster_launcher {
  static constexpr std::size_t item_bytes = sizeof(complex<typename Columns::real>);
  static constexpr int blocks =
      Columns::stages::length * Rows::stages::length * item_bytes / cluster_block_bytes;
  static constexpr int threads = cluster_block_bytes / item_bytes / Columns::slots;
  static_assert(Columns::slots == Rows::slots && 2 * threads == Columns::most_threads);

  static bool is_available(const char* operation) {
    return facts(operation).shared_per_block >= cluster_block_bytes * 3 / 2 &&
           compiled<cluster_kernel<Columns, Rows, blocks, Source, Sink>>(operation).ptxVersion >=
               90;
  }

  static void run(const char* operation, pass down, pass along, const Source& source,
                  const Sink& sink, const executor& where) {
    const device_facts& device = facts(operation);
    along.in.across = true;
    geometry grid =
        plan_blocks(down, Columns::needs(), Columns::slots, item_bytes, threads, device);
    const geometry later =
        plan_blocks(along, Rows::needs(), Rows::slots, item_bytes, threads, device);
    grid.shared_bytes = greater(grid.shared_bytes, later.shared_bytes);
    grid.cluster = blocks;
    launch<cluster_kernel<Columns, Rows, blocks, Source, Sink>>(operation, grid, where, down, along,
                                                                source, sink);
  }
};

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::fourier
