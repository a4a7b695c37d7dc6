// Reducing segments. Items and boundaries, merged into one path, are shared out equally among the
// warps, so no mix of lengths can unbalance them.
//
// A warp works through its stretch a chunk at a time, with no block barrier: it flags the chunk's
// boundaries, scans the chunk in shared memory, and lets each boundary pick up the total just
// before it. Only a warp's first boundary needs what others have read. A small second kernel sees
// to those, because warps that waited for each other would all come to search at once, and leave
// DRAM idle.
#pragma once

#include <lanework/block/early.cuh>
#include <lanework/block/look_back.cuh>
#include <lanework/block/stage.cuh>
#include <lanework/segmented/boundaries.cuh>
#include <lanework/select/run_scan.cuh>

namespace lanework::detail {

/// A boundary takes about as long as this many items.
inline constexpr int boundary_weight = 4;

struct segment_plan {
  std::size_t stretch;  ///< of the path, per warp
  std::size_t blocks;
};

/// Stretches are long enough to pay for their search, and short enough for the last to end
/// together.
constexpr segment_plan plan_segments(std::size_t items, std::size_t boundaries, tiling tile,
                                     const device_facts& device) {
  const std::size_t path = items + boundary_weight * boundaries;
  const std::size_t chunk = warp_size * tile.items;
  const std::size_t chunks = ceil_div(path, chunk * 32 * device.multiprocessors);
  const std::size_t stretch = chunk * std::clamp<std::size_t>(chunks, 1, 8);
  return {.stretch = stretch, .blocks = ceil_div(path, stretch * (tile.threads / warp_size))};
}

/// A warp's shared memory.
template <class T, int Items>
struct alignas(greater<std::size_t>(alignof(T), 16)) segment_chunk {
  static constexpr int size = warp_size * Items;
  static constexpr int n = pack_size(sizeof(T));

  shared_items<T, size> items;
  std::uint8_t is_head[size + 1];

  /// Scans this lane's part of `count` items in place, afresh from each head, and appends it to
  /// `open`. Returns the total of the run that leads up to the part.
  template <class Op>
  LANEWORK_DEVICE T scan(int count, open_run<T>& open, const Op& op) {
    const int first = lane_index() * Items;
    const int mine = count == size ? Items : count - first;
    T total = open.value;
    unsigned heads = 0;
#pragma unroll
    for (int i = 0; i < Items; i += n) {
      auto x = load_pack<n>(&items[first + i]);
      const auto head = load_pack<n>(is_head + first + i);
#pragma unroll
      for (int k = 0; k < n; ++k) {
        if (i + k < mine) x[k] = total = i + k == 0 || head[k] ? x[k] : combine(op, total, x[k]);
        heads |= head[k];
      }
      store_pack(&items[first + i], x);
    }
    const open_run<T> before = open.append(total, heads != 0, (count + Items - 1) / Items, op);
    if (is_head[count]) open.any = false;
    return before.value;
  }
};

/// A stretch of the path: what follows its last boundary, if it has one.
template <class T>
struct stretch_total {
  T value;
  bool any, has_boundary;
};

template <class Op>
struct join_stretches {
  const Op& op;

  template <class Total>
  LANEWORK_DEVICE Total operator()(const Total& a, const Total& b) const {
    if (b.has_boundary) return b;
    return {!b.any   ? a.value
            : !a.any ? b.value
                     : combine(op, a.value, b.value),
            a.any || b.any, a.has_boundary};
  }
};

/// What a warp leaves to the second kernel.
template <class T>
struct loose_ends {
  stretch_total<T> total;
  open_run<T> leading;   ///< the items before its first boundary
  std::size_t boundary;  ///< which that is, or 0 if there is none
};

/// Writes each segment's result, given the boundary that closes it.
template <class T, class Bounds, class Out, class Init, class Op>
struct segment_results {
  Out out;
  scalar<Init> init;
  Op op;

  [[nodiscard]] LANEWORK_DEVICE T seed() const { return convert<T>(init.get()); }
  LANEWORK_DEVICE void write(std::size_t k, const T& seed, const open_run<T>& items) const {
    if (!Bounds::closes_segment(k)) return;
    out.set(Bounds::segment_before(k), items.any ? combine(op, seed, items.value) : seed);
  }
};

inline namespace LANEWORK_BUILD {

/// The input's packs of N align from position `phase` on, unless that is `no_packs`.
template <int Threads, int Items, int N, class T, class In, class Bounds, class Results>
LANEWORK_KERNEL(Threads)
void reduce_segments_kernel(In in, Bounds bounds, Results results, std::size_t stretch,
                            std::size_t phase, loose_ends<T>* ends) {
  take_turn();
  bounds.limit(in.limit(bounds.items));
  const int lane = lane_index();
  const int warp = shuffle(warp_index(), 0);  // tells the compiler that all lanes agree
  auto& chunk = dynamic_shared<segment_chunk<T, Items>>()[warp];
  for (int i = lane; i <= chunk.size; i += warp_size) chunk.is_head[i] = 0;
  const T seed = results.seed();
  const auto& op = results.op;
  const std::size_t number = std::size_t{blockIdx.x} * (Threads / warp_size) + warp;
  if (bounds.count == 0) {
    if (lane == 0) ends[number] = {{seed, false, false}, {}, 0};
    return;
  }

  // Find this warp's boundaries and items.
  const std::size_t from = number * stretch;
  const auto mine = bounds.template within<boundary_weight>(from, from + stretch);
  const auto item_at = [&](std::size_t step, std::size_t k) {
    const std::size_t item = step - lesser(step, boundary_weight * k);
    return lesser(greater(item, bounds[greater<std::size_t>(k, 1) - 1]),
                  bounds[lesser(k, bounds.count - 1)]);
  };
  std::size_t position = item_at(from, mine.first);
  const std::size_t end = greater(item_at(from + stretch, mine.last), position);

  open_run<T> open;
  open_run<T> leading;  // up to the first boundary, in lane 0
  unsigned done = 0;    // boundaries
  const auto all = static_cast<unsigned>(mine.last - mine.first);
  const auto reduce_chunk = [&](int count, bool aligned) {
    if (lane < 8 && done + 32 * lane < all) bounds.prefetch(mine.first + done + 32 * lane);
    stage_in<N>(in, run{position, count, end}, aligned, &chunk.items[0]);

    // Flag the boundaries up to the chunk's end. A stretch is short, so 32 bits place them.
    const auto index_of = [&](unsigned i) {
      return static_cast<int>(static_cast<unsigned>(bounds[mine.first + i] - position));
    };
    const auto in_chunk = [&](int index) { return lesser<unsigned>(index, count); };
    const int reach = position + count == end ? INT_MAX : count;
    constexpr int rounds = 4;  // of loads in flight
    unsigned next = done;
    for (bool more = next < all; more;) {
      const auto at = make_pack<rounds>(
          [&](int b) { return index_of(lesser(next + b * warp_size + lane, all - 1)); });
#pragma unroll
      for (int b = 0; b < rounds; ++b) {
        const int found =
            leading_lanes(__ballot_sync(all_lanes, next + lane < all && at[b] <= reach));
        if (lane < found) chunk.is_head[in_chunk(at[b])] = 1;
        next += found;
        more = found == warp_size;
        if (!more) break;
      }
    }
    __syncwarp();
    const bool was_open = open.any;
    const T before = count > 0 ? chunk.scan(count, open, op) : open.value;
    __syncwarp();

    // Each takes the total before it, and what led up to that item's lane if its segment did.
    for (; done < next; done = lesser(done + warp_size, next)) {
      const unsigned i = lesser(done + lane, next - 1);
      const unsigned at = in_chunk(index_of(i));
      const int begin = i > 0 ? index_of(i - 1) : -1;
      const unsigned last = greater(at, 1U) - 1;
      const int owner = last / Items;
      const T lead = shuffle(before, owner);
      open_run<T> total{chunk.items[last], static_cast<int>(at) > greater(begin, 0)};
      if (total.any && begin < owner * Items && (owner > 0 || was_open)) {
        total.value = combine(op, lead, total.value);
      }
      if (done + lane >= next) continue;
      chunk.is_head[at] = 0;
      if (i == 0) leading = total;
      if (i > 0) results.write(mine.first + i, seed, total);
    }
    __syncwarp();
    position += count;
  };
  do {
    // A short chunk comes first if that aligns the others.
    const int misfit = phase == no_packs ? 0 : static_cast<int>((phase - position) % warp_size);
    const int count = count_within(end, position, misfit > 0 ? misfit : chunk.size);
    const bool aligned = phase != no_packs && misfit == 0;
    if (aligned && count == chunk.size) {  // compiled apart, with no tests of the count
      reduce_chunk(chunk.size, true);
    } else {
      reduce_chunk(count, aligned);
    }
  } while (position < end);

  if (lane == 0)
    ends[number] = {{open.value, open.any, all > 0}, leading, all > 0 ? mine.first : 0};
}

/// Scans the warps' totals, which completes the segment that each one's first boundary closes.
template <int Threads, class T, class Results>
LANEWORK_KERNEL(Threads)
void tie_ends_kernel(const loose_ends<T>* ends, std::size_t count, Results results,
                     look_back<stretch_total<T>> chain) {
  take_turn();
  const std::size_t first = std::size_t{blockIdx.x} * Threads;
  // Member by member, since padding and unused members are not written.
  const loose_ends<T>& mine = ends[lesser(first + threadIdx.x, count - 1)];
  const stretch_total<T> total{mine.total.value, mine.total.any, mine.total.has_boundary};
  const std::size_t boundary = mine.boundary;
  stretch_total<T> whole = total;
  if (boundary > 0) whole = {mine.leading.value, mine.leading.any, false};
  const join_stretches<decltype(results.op)> join{results.op};
  const auto threads = scan_threads<Threads>(total, join, count_within(count, first, Threads));
  const auto earlier = chain.template prefix<Threads>(gridDim.x, threads.total, join);
  if (first + threadIdx.x < count && boundary > 0) {
    if (threadIdx.x > 0) whole = join(threads.exclusive, whole);
    if (blockIdx.x > 0) whole = join(earlier.before, whole);
    results.write(boundary, results.seed(), {whole.value, whole.any});
  }
  chain.finish(gridDim.x, earlier);
}

template <tiling Asked, class Input, class Offsets, class Output, class Init, class Op>
void reduce_segments(const char* operation, Input&& input, Offsets&& offsets, Output&& output,
                     const scalar<Init>& init, const Op& op, const executor& where) {
  const auto in = as_sequence(operation, "input", input);
  const auto cuts = as_sequence(operation, "offsets", offsets);
  const auto bounds = as_boundaries(operation, cuts, in.size);
  const auto out = as_sequence(operation, "output", as_output(output));
  if (out.size != bounds.segments()) {
    reject(operation, "output has ", out.size, " items but the offsets give ", bounds.segments(),
           " segments");
  }
  operands seeds;
  init.describe("init", seeds);
  check_arrays(operation, seeds);
  check_overlap(operation, in.arrays + cuts.arrays + seeds, out.arrays, in_place::forbidden);
  if (out.size == 0) return;

  using In = decltype(in.view);
  using T = accumulator_t<result_t<Output>, value_t<In>, Init>;
  using total = stretch_total<T>;
  static_assert(sizeof(T) <= 1024, "lanework: items may have up to 1024 bytes");
  // A block of one warp frees its place at once. An odd number of packs avoids bank conflicts.
  constexpr int pack = pack_size(sizeof(T));
  constexpr tiling asked =
      or_default<Asked>({.threads = 32, .items = static_cast<int>(112 / sizeof(T))});
  constexpr tiling tile{.threads = asked.threads,
                        .items = ((greater(asked.items / pack, 1) - 1) | 1) * pack};
  constexpr int n = pack_size(std::max(In::widest, sizeof(T)));
  const segment_plan plan = plan_segments(in.size, bounds.count, tile, facts(operation));
  const geometry grid{
      .blocks = plan.blocks,
      .threads = tile.threads,
      .shared_bytes = sizeof(segment_chunk<T, tile.items>) * (tile.threads / warp_size),
      .early = starts_early(in.size)};
  using Bounds = boundaries<decltype(cuts.view)>;
  using Results = segment_results<T, Bounds, decltype(out.view), Init, Op>;
  constexpr int tie_threads = sizeof(T) <= 128 ? 256 : 32;
  const Results results{out.view, init, op};
  const std::size_t warps = plan.blocks * (tile.threads / warp_size);
  const std::size_t tie_blocks = ceil_div(warps, tie_threads);
  const scratch ends(operation, warps * sizeof(loose_ends<T>), where);
  const scratch signals(operation, look_back<total>::bytes(tie_blocks), where,
                        scratch::contents::signals);
  launch<reduce_segments_kernel<tile.threads, tile.items, n, T, In, Bounds, Results>>(
      operation, grid, where, in.view, bounds, results, plan.stretch, first_pack(in.arrays, n),
      ends.as<loose_ends<T>>());
  launch<tie_ends_kernel<tie_threads, T, Results>>(
      operation, {.blocks = tie_blocks, .threads = tie_threads, .early = true}, where,
      ends.as<loose_ends<T>>(), warps, results, look_back<total>(signals, tie_blocks));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
