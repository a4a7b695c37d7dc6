// Counts in more bins than shared memory holds, with no global atomic for each sample.
//
// The bins are cut into parts that do fit. One kernel sorts each tile of samples by part and keeps
// the low 16 bits of their bins. A second gives each part some blocks, which collect its run from
// every tile and count in shared memory.
#pragma once

#include <lanework/block/scan.cuh>
#include <lanework/histogram/counters.cuh>
#include <lanework/histogram/plan.cuh>
#include <lanework/histogram/totals.cuh>

namespace lanework::detail {

inline constexpr int sorting_threads = 512;
inline constexpr int sorting_cells = 4 * sorting_threads;
inline constexpr int collecting_threads = 1024;

/// The bits of a bin that number it within its part.
constexpr int part_bits(const device_facts& device) {
  constexpr std::size_t reserved = 1024;  // for the collecting kernel's own variables
  const std::size_t counters = (device.shared_per_block - reserved) / sizeof(unsigned);
  return lesser(static_cast<int>(std::bit_width(counters)) - 1, 16);
}

/// The bins that one pass over the samples counts: a part for each collecting thread.
constexpr std::size_t bins_per_pass(const device_facts& device) {
  return std::size_t{collecting_threads} << part_bits(device);
}

/// Whether the passes are few, and have enough samples to repay a sweep over all counters.
constexpr bool worth_partitioning(const histogram_size& size, const device_facts& device) {
  return size.bins <= 4 * bins_per_pass(device) &&
         size.row_length >= greater(size.bins / 2, device.multiprocessors * std::size_t{16384});
}

/// What passes from the first kernel to the second.
struct sorted_tiles {
  std::uint16_t* low_bits;  ///< [tile][tile_items]
  std::uint16_t* starts;    ///< [tile][parts + 1]: where each part's run begins
  unsigned* part_sizes;     ///< [parts], over all tiles
  unsigned tile_items;
  key_window bins;  ///< of this pass
  unsigned parts;
  int bits;
};

inline namespace LANEWORK_BUILD {

/// Tile t starts at `first` + t tiles, which may be before the input so that later packs align.
template <int Items, int N, class In, class Binner>
LANEWORK_KERNEL(sorting_threads, 2)
void sort_tiles_kernel(In in, Binner binner, sorted_tiles out, std::ptrdiff_t first,
                       std::size_t capacity, bool packed, unsigned copies) {
  constexpr int tile = sorting_threads * Items;
  __shared__ alignas(16) unsigned cursors[sorting_cells];  // [part][copy]
  __shared__ alignas(16) std::uint16_t sorted[tile];
  const int thread = static_cast<int>(threadIdx.x);
  const std::size_t size = in.limit(capacity);
  const std::ptrdiff_t origin = first + std::ptrdiff_t{blockIdx.x} * tile;
  const std::size_t begin = greater<std::ptrdiff_t>(origin, 0);
  const int count = count_within(size, begin, tile - static_cast<int>(begin - origin));
  std::uint16_t* const starts = out.starts + blockIdx.x * (out.parts + 1);
  if (count == 0) {
    for (unsigned part = thread; part <= out.parts; part += sorting_threads) starts[part] = 0;
    return;
  }

  // Load.
  const auto position = [&](int item) { return item * sorting_threads + thread; };
  const auto whole_pack = [&](int p) { return in.template load<N>(begin + position(p) * N); };
  const auto single_items = [&](int p) {
    return make_pack<N>(
        [&](int k) { return in.get(begin + lesser(position(p * N + k), count - 1)); });
  };
  const auto samples = packed && count == tile ? make_pack<Items / N>(whole_pack)
                                               : make_pack<Items / N>(single_items);
  store_pack(cursors + 4 * thread, pack<unsigned, 4>{});
  __syncthreads();

  // Count each part, in copies that keep the lanes apart. Dropped samples make up one more part.
  // A ticket holds a sample's cursor above the low bits of its bin, which saves a register.
  const auto first_bin = static_cast<unsigned>(out.bins.first);
  pack<unsigned, Items> tickets;
#pragma unroll
  for (int p = 0; p < Items / N; ++p) {
    const auto bins = binner(samples[p]);
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const bool real = position(p * N + k) < count;
      const unsigned part = real ? lesser((bins[k] - first_bin) >> out.bits, out.parts) : out.parts;
      const unsigned cursor = part * copies + (thread & (copies - 1));
      atomicAdd(cursors + cursor, 1);
      tickets[p * N + k] = __byte_perm(bins[k], cursor, 0x5410);
    }
  }
  __syncthreads();

  // Turn the counts into starts.
  const auto counts = load_pack<4>(cursors + 4 * thread);
  const unsigned sum = counts[0] + counts[1] + counts[2] + counts[3];
  unsigned start =
      scan_threads<sorting_threads, void(In, Binner)>(sum, cuda::std::plus<>{}).inclusive - sum;
  store_pack(cursors + 4 * thread,
             make_pack<4>([&](int k) { return cuda::std::exchange(start, start + counts[k]); }));
  __syncthreads();
  for (unsigned part = thread; part <= out.parts; part += sorting_threads) {
    starts[part] = cursors[part * copies];
    if (part == out.parts) break;
    const unsigned run = cursors[(part + 1) * copies] - cursors[part * copies];
    if (run > 0) atomicAdd(out.part_sizes + part, run);
  }
  const int kept = static_cast<int>(cursors[out.parts * copies]);
  __syncthreads();

  // Sort, and write out.
#pragma unroll
  for (const unsigned ticket : tickets.item)
    sorted[atomicAdd(cursors + (ticket >> 16), 1)] = ticket;
  __syncthreads();
  for (int i = 8 * thread; i < kept; i += 8 * sorting_threads) {
    store_pack(out.low_bits + blockIdx.x * tile + i, load_pack<8>(sorted + i));
  }
}

template <class Totals>
LANEWORK_KERNEL(collecting_threads, 1)
void collect_parts_kernel(sorted_tiles in, unsigned tiles, Totals out) {
  constexpr int packs = 6;  // in flight for each thread
  __shared__ struct {
    unsigned part, size, team, member;
  } job;

  // Each part gets one block, and the other blocks are shared out by size.
  const unsigned size = threadIdx.x < in.parts ? in.part_sizes[threadIdx.x] : 0;
  if (threadIdx.x == 0) job.team = 0;
  const unsigned total = block::scan<collecting_threads>(size, cuda::std::plus<>{}).total;
  const unsigned share = size == 0 ? 0 : 1 + std::uint64_t{size} * (gridDim.x - in.parts) / total;
  const unsigned end = scan_threads<collecting_threads>(share, cuda::std::plus<>{}).inclusive;
  if (blockIdx.x < end && blockIdx.x >= end - share) {
    job = {.part = threadIdx.x, .size = size, .team = share, .member = end - 1 - blockIdx.x};
  }
  __syncthreads();
  if (job.team == 0) return;

  const unsigned first_bin = job.part << in.bits;
  const key_window keys{.first = in.bins.first + first_bin,
                        .size = lesser(in.bins.size - first_bin, 1U << in.bits)};
  const replicated_counters<unsigned, Totals> counters{out, 1};
  counters.clear(keys);
  __syncthreads();

  // A run goes to as many threads as can read an average one in a single round.
  const unsigned lanes = lesser<unsigned>(
      cuda::std::bit_ceil(job.size / tiles / (8 * (packs - 1)) + 1), collecting_threads);
  const unsigned step = job.team * (collecting_threads / lanes);
  const auto run_of = [&](unsigned tile) {
    const std::uint16_t* start = in.starts + tile * (in.parts + 1) + job.part;
    return tile < tiles ? make_uint2(start[0], start[1]) : uint2{};
  };
  unsigned tile = job.member + job.team * (threadIdx.x / lanes);
  for (uint2 next = run_of(tile); tile < tiles; tile += step) {
    const uint2 run = cuda::std::exchange(next, run_of(tile + step));
    const std::uint16_t* const items = in.low_bits + tile * in.tile_items;
    for (unsigned i = (run.x / 8 + threadIdx.x % lanes) * 8; i < run.y; i += packs * lanes * 8) {
      const auto low_bits = make_pack<packs>([&](int p) {
        const unsigned at = i + p * lanes * 8;
        return load_pack<8>(items + (at < run.y ? at : i));
      });
#pragma unroll
      for (int p = 0; p < packs; ++p) {
        const unsigned at = i + p * lanes * 8;
        if (at >= run.y) break;
        const auto key = make_pack<8>([&](int k) {
          return at + k - run.x < run.y - run.x ? low_bits[p][k] & ((1U << in.bits) - 1) : dropped;
        });
        counters.add(keys, key, make_pack<8>([](int) { return 1U; }));
      }
    }
  }
  __syncthreads();
  counters.flush(keys);
}

template <class In, class Binner, class Totals>
void count_by_parts(const char* operation, const In& in, const Binner& binner, const Totals& out,
                    std::size_t size, bool accumulate, const executor& where) {
  constexpr int items = In::bytes <= 4 ? 32 : In::bytes <= 8 ? 16 : 8;
  constexpr int n = pack_size(In::widest, items);
  constexpr std::size_t tile = std::size_t{sorting_threads} * items;
  const std::size_t aligned = first_pack(describe("samples", in), n);
  const std::size_t lead = aligned == no_packs ? 0 : (128 - aligned) % 128;
  const std::size_t tiles = ceil_div(lead + size, tile);

  const device_facts& device = facts(operation);
  const int bits = part_bits(device);
  const std::size_t pass = lesser<std::size_t>(binner.count, bins_per_pass(device));
  const auto parts = static_cast<unsigned>(ceil_div(pass, std::size_t{1} << bits));
  const unsigned copies = std::bit_floor(lesser<unsigned>(sorting_cells / (parts + 1), warp_size));
  const geometry collecting{.blocks = round_up(2 * parts, device.multiprocessors),
                            .threads = collecting_threads,
                            .shared_bytes = (sizeof(unsigned) << bits) + spare_bytes};

  // Long inputs go in equal rounds of tiles, which bounds the scratch.
  const std::size_t round = ceil_div(tiles, ceil_div(size, std::size_t{1} << 26));
  const std::size_t header = round_up(parts * sizeof(unsigned), 256);
  const scratch memory(operation, header + round * (tile + parts + 1) * sizeof(std::uint16_t),
                       where);
  auto* const low_bits = reinterpret_cast<std::uint16_t*>(memory.as<std::byte>() + header);
  sorted_tiles sorted{.low_bits = low_bits,
                      .starts = low_bits + round * tile,
                      .part_sizes = memory.as<unsigned>(),
                      .tile_items = tile,
                      .bins = {},
                      .parts = parts,
                      .bits = bits};

  if (!accumulate) clear_totals(operation, out, binner.count, where);
  for (std::size_t first_bin = 0; first_bin < binner.count; first_bin += pass) {
    sorted.bins = {first_bin, static_cast<unsigned>(lesser(pass, binner.count - first_bin))};
    sorted.parts = static_cast<unsigned>(ceil_div(sorted.bins.size, std::size_t{1} << bits));
    for (std::size_t done = 0; done < tiles; done += round) {
      const auto now = static_cast<unsigned>(lesser(round, tiles - done));
      check(cudaMemsetAsync(sorted.part_sizes, 0, header, where.stream()), operation,
            "clearing scratch");
      launch<sort_tiles_kernel<items, n, In, Binner>>(
          operation, {.blocks = now, .threads = sorting_threads}, where, in, binner, sorted,
          static_cast<std::ptrdiff_t>(done * tile - lead), size, aligned != no_packs, copies);
      launch<collect_parts_kernel<Totals>>(operation, collecting, where, sorted, now, out);
    }
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
