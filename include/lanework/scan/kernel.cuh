// The scan kernel. A block parks its tile in shared memory, reduces it, looks back for what came
// before, and then scans the tile in place and writes it out.
//
// A block that is looking back has no loads in flight, and one slow load holds up every later tile.
// Two things keep DRAM busy regardless: tiles are as large as three blocks per multiprocessor
// allow, and each block prefetches a tile far ahead into L2, which makes the real loads short and
// even.
#pragma once

#include <lanework/block/look_back.cuh>
#include <lanework/block/scan.cuh>
#include <lanework/block/stage.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

enum class scan_kind : std::uint8_t { inclusive, exclusive };

struct scan_plan {
  int items;  ///< per thread: an odd number of packs, which avoids bank conflicts
  std::size_t tiles;
  unsigned prefetch_tiles;  ///< how far ahead
};

/// `tile.items` of 0 picks the size. Items take `staged_bytes` in shared memory, beside
/// `fixed_shared` per block, and `input_bytes` in global memory.
constexpr scan_plan plan_scan(std::size_t size, tiling tile, std::size_t staged_bytes,
                              std::size_t input_bytes, std::size_t fixed_shared,
                              const device_facts& device) {
  const std::size_t n = pack_size(staged_bytes);
  const std::size_t threads = tile.threads;
  const auto odd_at_most = [](std::size_t x) { return (greater<std::size_t>(x, 1) - 1) | 1; };
  std::size_t packs = odd_at_most(tile.items / n);
  if (tile.items == 0) {
    const std::size_t blocks = lesser(std::max<std::size_t>(3, 768 / threads),
                                      device.threads_per_multiprocessor / threads);
    const std::size_t room = device.shared_per_multiprocessor / blocks;
    const std::size_t most =
        (room - lesser(room, fixed_shared + 1024)) / (threads * n * staged_bytes);
    // A small input is spread over the multiprocessors, unless one block does it without looking
    // back.
    const std::size_t alone = ceil_div(size, threads * n);
    const std::size_t spread = greater<std::size_t>(ceil_div(alone, device.multiprocessors), 3);
    packs = lesser((alone <= 9 ? alone : spread) | 1, odd_at_most(most));
  }
  const std::size_t tile_size = threads * packs * n;
  const std::size_t ahead =
      device.l2_bytes / 12 / (tile_size * greater<std::size_t>(input_bytes, 1));
  return {.items = static_cast<int>(packs * n),
          .tiles = greater<std::size_t>(ceil_div(size, tile_size), 1),
          .prefetch_tiles = static_cast<unsigned>(greater<std::size_t>(ahead, 1))};
}

/// Where a scan starts afresh. `at(position)` gives a cursor whose `next()` says whether that item,
/// and then each following one, is the head of a segment.
struct one_segment {
  struct cursor {
    LANEWORK_DEVICE static bool next() { return false; }
  };
  LANEWORK_DEVICE static cursor at(std::size_t /*position*/) { return {}; }
};

struct equal_segments {
  divisor length;

  struct cursor {
    unsigned length, to_head;  // capped far above what one thread walks

    LANEWORK_DEVICE bool next() {
      const bool head = to_head == 0;
      to_head = (head ? length : to_head) - 1;
      return head;
    }
  };
  [[nodiscard]] LANEWORK_DEVICE cursor at(std::size_t position) const {
    const auto capped = [](std::size_t x) {
      return static_cast<unsigned>(lesser<std::size_t>(x, UINT_MAX));
    };
    const std::size_t past_head = length.remainder(position);
    return {capped(length.value()), past_head == 0 ? 0 : capped(length.value() - past_head)};
  }
};

/// The combined items of a run, from its last head if it has one.
template <class T, bool Segmented>
struct run_total {
  T value;
  bool has_head;
};
template <class T>
struct run_total<T, false> {
  T value;
  static constexpr bool has_head = false;

  LANEWORK_DEVICE run_total(const T& total, bool /*has_head*/) : value(total) {}
};

template <class Op>
struct join_runs {
  const Op& op;

  template <class Run>
  LANEWORK_DEVICE Run operator()(const Run& a, const Run& b) const {
    return {b.has_head ? b.value : combine(op, a.value, b.value), a.has_head || b.has_head};
  }
};

/// What a scan computes, in T, on items staged as Staged.
template <class T, class Staged, scan_kind Kind, class Op, class Heads, class Init, class Result>
struct scan_job {
  using value_type = T;
  using staged = Staged;
  using total_type = run_total<T, !std::is_same_v<Heads, one_segment>>;

  Op op;
  Heads heads;
  scalar<Init> init;
  scalar<Result> start;
  device_item<Result> total;

  [[nodiscard]] LANEWORK_DEVICE bool has_seed() const { return start || init; }
  [[nodiscard]] LANEWORK_DEVICE T seed() const {
    return start ? convert<T>(start.get()) : convert<T>(init.get());
  }

  /// Combines a thread's staged items, the first of which is at `position`.
  LANEWORK_DEVICE total_type reduce(Staged* items, int count, std::size_t position,
                                    const T& seed) const {
    auto cursor = heads.at(position);
    T sum = seed;
    bool any = false;
    bool has_head = false;
    for_each_staged<false>(items, count, [&](const Staged& item) {
      const bool head = cursor.next();
      sum = any && !head ? combine(op, sum, convert<T>(item)) : convert<T>(item);
      any = true;
      has_head |= head;
    });
    if (has_seed() && any && (has_head || position == 0)) sum = combine(op, seed, sum);
    return {sum, has_head};
  }

  /// Scans them in place, after `before` if `any_before`, and returns the last running total.
  LANEWORK_DEVICE T scan(Staged* items, int count, std::size_t position, const T& seed, T before,
                         bool any_before) const {
    auto cursor = heads.at(position);
    T running = before;
    T local = before;
    bool any_local = false;
    for_each_staged<true>(items, count, [&](Staged& item) {
      if (cursor.next()) {
        running = before = seed;
        any_before = has_seed();
        any_local = false;
      }
      const T x = convert<T>(item);
      if constexpr (Kind == scan_kind::exclusive) item = convert<Staged>(running);
      if constexpr (inexact_number<T>) {
        // Small items added one by one to a large prefix would each be rounded, perhaps away.
        local = any_local ? combine(op, local, x) : x;
        any_local = true;
        running = any_before ? combine(op, before, local) : local;
      } else {
        running = any_before ? combine(op, running, x) : x;
        any_before = true;
      }
      if constexpr (Kind == scan_kind::inclusive) item = convert<Staged>(running);
    });
    return running;
  }
};

struct scan_extent {
  std::size_t capacity;
  bool backwards;
  bool input_aligned, output_aligned;
};

inline namespace LANEWORK_BUILD {

template <int Threads, int N, class In, class Out, class Job>
LANEWORK_KERNEL(Threads, sizeof(typename Job::value_type) <= 16 && Threads <= 256 ? 3 : 1)
void scan_kernel(In in, Out out, Job job, scan_extent extent, scan_plan plan,
                 look_back<typename Job::total_type> chain) {
  const std::size_t size = in.limit(extent.capacity);
  const int tile_size = Threads * plan.items;
  const std::size_t tile_first = std::size_t{blockIdx.x} * tile_size;
  const auto seed = job.seed();
  if (tile_first >= size) {
    if (blockIdx.x == 0 && threadIdx.x == 0 && job.total)
      array_view(job.total.get(), 1).set(0, seed);
    return;
  }
  const auto tiles =
      static_cast<unsigned>(size == extent.capacity ? plan.tiles : ceil_div(size, tile_size));

  // Stage this warp's share of the tile, and prefetch its share of a later one.
  const int warp_items = warp_size * plan.items;
  const auto warp_run = [&](std::size_t from) {
    const std::size_t first = from + warp_index() * warp_items;
    return run{first, count_within(size, first, warp_items), size, extent.backwards};
  };
  auto* tile = dynamic_shared<typename Job::staged>();
  prefetch_run(in, warp_run(tile_first + std::size_t{plan.prefetch_tiles} * tile_size));
  stage_in<N>(in, warp_run(tile_first), extent.input_aligned, tile + warp_index() * warp_items);

  // Reduce each thread's consecutive items, then scan the threads and the tiles.
  const join_runs<decltype(job.op)> join{job.op};
  auto* mine = tile + threadIdx.x * plan.items;
  const std::size_t position = tile_first + threadIdx.x * plan.items;
  const int count = count_within(size, position, plan.items);
  const int valid = (count_within(size, tile_first, tile_size) + plan.items - 1) / plan.items;
  const auto threads = scan_threads<Threads>(job.reduce(mine, count, position, seed), join, valid);
  const auto earlier = chain.template prefix<Threads>(tiles, threads.total, join);

  // Scan the items, and write them out.
  if (count > 0) {
    auto before = threadIdx.x == 0 ? earlier.before : threads.exclusive;
    if (blockIdx.x > 0 && threadIdx.x > 0) before = join(earlier.before, before);
    const auto last = job.scan(mine, count, position, seed, position == 0 ? seed : before.value,
                               position > 0 || job.has_seed());
    if (position + count == size && job.total) array_view(job.total.get(), 1).set(0, last);
  }
  stage_out<N>(out, warp_run(tile_first), extent.output_aligned, tile + warp_index() * warp_items);
  chain.finish(tiles, earlier);
}

/// Scans `size` positions of arranged views.
template <tiling Asked, class In, class Out, class Job>
void run_scan(const char* operation, const In& in, const Out& out, const Job& job, std::size_t size,
              bool backwards, const executor& where) {
  using staged = typename Job::staged;
  using total = typename Job::total_type;
  static_assert(sizeof(staged) <= 1024, "lanework: items may have up to 1024 bytes");
  constexpr tiling tile = or_default<Asked>({.threads = sizeof(staged) <= 64    ? 256
                                                        : sizeof(staged) <= 256 ? 128
                                                                                : 32});
  constexpr int n = pack_size(std::max({In::widest, Out::widest, sizeof(staged)}));
  constexpr std::size_t fixed_shared = (tile.threads / warp_size + 8) * sizeof(total);
  const scan_plan plan =
      plan_scan(size, tile, sizeof(staged), In::bytes, fixed_shared, facts(operation));

  const scan_extent extent{.capacity = size,
                           .backwards = backwards,
                           .input_aligned = packs_align(describe("input", in), n),
                           .output_aligned = packs_align(describe("output", out), n)};
  const geometry grid{.blocks = plan.tiles,
                      .threads = tile.threads,
                      .shared_bytes = sizeof(staged) * tile.threads * plan.items};
  const scratch memory(operation, look_back<total>::bytes(plan.tiles), where,
                       scratch::contents::signals);
  launch<scan_kernel<tile.threads, n, In, Out, Job>>(operation, grid, where, in, out, job, extent,
                                                     plan, look_back<total>(memory, plan.tiles));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
