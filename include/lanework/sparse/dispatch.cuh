// Plans a sparse product, and launches its kernels.
#pragma once

#include <lanework/sparse/spmv.cuh>

namespace lanework::detail {

/// An odd number of items keeps a thread's own products free of bank conflicts, and a word must
/// hold a flag for each.
template <tiling Asked, class T>
constexpr tiling spmv_tiling() {
  constexpr tiling asked = or_default<Asked>({.threads = sizeof(T) <= 64 ? 256 : 32,
                                              .items = sizeof(T) <= 4    ? 11
                                                       : sizeof(T) <= 8  ? 9
                                                       : sizeof(T) <= 16 ? 7
                                                                         : 3});
  return {.threads = asked.threads, .items = std::clamp(asked.items | 1, 3, 31)};
}

/// The places of a table beside `tile_bytes` of shared memory, or 0 for none. A table repays its
/// election only if the matrix is large and reads each item many times, and L1 cannot hold them
/// all.
constexpr unsigned plan_places(std::size_t entries, std::size_t width, std::size_t tile_bytes,
                               const device_facts& device) {
  if (entries < 1 << 24 || entries / 8 < width || width < 1 << 16) return 0;
  // Each read in flight holds a line of L1, which is what shared memory leaves. Leaving this much
  // makes 92 KB of L1, or over 700 lines.
  constexpr std::size_t left_to_l1 = 66 << 10;
  const std::size_t all = device.shared_per_multiprocessor;
  const std::size_t room = all - lesser(all, left_to_l1 + tile_bytes);
  const std::size_t places = room / sizeof(candidate) / 2 * 2;
  return places < hashed_column::fewest_places ? 0 : static_cast<unsigned>(places);
}

/// Blocks that search and wait stand idle meanwhile, which after a few waves costs more than two
/// other kernels do. The relay's signals should also fit in a mailbox.
constexpr bool runs_alone(std::size_t tiles, const device_facts& device) {
  return tiles <= lesser(16 * static_cast<std::size_t>(device.multiprocessors), mailbox_bytes / 32);
}

inline namespace LANEWORK_BUILD {

/// For a product whose arguments are checked. `write_row(i, sum)` is called once for each row.
template <tiling Asked, class Matrix, class X, class T, class Add, class Multiply, class Write>
void run_spmv(const Matrix& a, const X& x, const semiring<T, Add, Multiply>& ring,
              const Write& write_row, const executor& where) {
  static_assert(sizeof(T) <= 256, "lanework: the sums of spmv may have up to 256 bytes");
  constexpr const char* operation = "spmv";
  constexpr tiling tile = spmv_tiling<Asked, T>();
  constexpr int steps = spmv_steps(tile.threads * tile.items);
  constexpr std::size_t tile_bytes = sizeof(spmv_tile<T, tile.threads, tile.items>);
  constexpr int tie_threads = sizeof(T) <= 128 ? 256 : 32;
  if (a.rows() == 0) return;
  const std::size_t tiles = ceil_div(a.rows() + a.columns.size, steps);
  if (tiles > INT_MAX) {
    reject(operation, "this size and tiling need ", tiles, " tiles; the limit is ", INT_MAX);
  }

  const device_facts& device = facts(operation);
  using Results = spmv_results<T, Add, Write>;
  const Results results{ring.zero, ring.add, write_row};
  if constexpr (sizeof(T) <= 8) {  // larger sums would take the relay too many registers
    if (runs_alone(tiles, device) && a.width <= UINT_MAX) {  // and so would 64-bit columns
      using part = signal<typename row_relay<T>::part>;
      const scratch parts(operation, (tiles - 1) * sizeof(part), where, scratch::contents::signals);
      return launch<
          spmv_kernel<tile.threads, tile.items, 1, true, T, Matrix, X, Multiply, Results>>(
          operation,
          {.blocks = tiles, .threads = tile.threads, .shared_bytes = tile_bytes, .early = true},
          where, a, x, ring.multiply, results,
          spmv_work<Matrix, T>{.tiles = static_cast<unsigned>(tiles), .relay = {parts.as<part>()}});
    }
  }

  // A table holds items of up to 4 bytes, for columns of 4.
  constexpr int teams = spmv_teams(tile.threads);
  constexpr bool may_elect = is_plain_array<X> && X::bytes <= 4 &&
                             decltype(a.columns)::bytes == 4 && sizeof(T) <= 4 && teams > 1;
  const election poll{
      .places = may_elect ? plan_places(a.columns.size, a.width, teams * tile_bytes, device) : 0};

  const std::size_t loose_at = round_up(tiles * sizeof(share_of<Matrix>), 256);
  const std::size_t taken_at = round_up(loose_at + tiles * sizeof(loose_ends<T>), 256);
  const std::size_t poll_at = taken_at + 256;
  const scratch memory(operation, poll_at + (poll.places > 0 ? poll.bytes() : 0), where);
  const auto at = [&]<class Item>(Item*& array, std::size_t offset) {
    array = reinterpret_cast<Item*>(memory.as<std::byte>() + offset);
  };
  spmv_work<Matrix, T> work{.tiles = static_cast<unsigned>(tiles), .poll = poll};
  at(work.shares, 0);
  at(work.loose, loose_at);
  at(work.taken, taken_at);
  at(work.poll.winners, poll_at);
  const std::size_t tie_blocks = tiles > 1 ? ceil_div(tiles, tie_threads) : 0;
  using chain = look_back<stretch_total<T>>;
  const scratch signals(operation, chain::bytes(tie_blocks), where, scratch::contents::signals);

  const auto multiprocessors = static_cast<std::size_t>(device.multiprocessors);
  const auto multiply_in = [&]<int Teams>(std::size_t blocks) {
    launch<find_shares_kernel<Matrix>>(operation,
                                       {.blocks = ceil_div(tiles, shares_per_block),
                                        .threads = shares_threads,
                                        .early = poll.places > 0},
                                       where, a, steps, work.tiles, work.shares, work.taken);
    // Only a product of a wave or so of blocks gains by starting early.
    launch<spmv_kernel<tile.threads, tile.items, Teams, false, T, Matrix, X, Multiply, Results>>(
        operation,
        {.blocks = blocks,
         .threads = Teams * tile.threads,
         .shared_bytes = Teams * tile_bytes + sizeof(candidate) * poll.places,
         .early = blocks <= 8 * multiprocessors},
        where, a, x, ring.multiply, results, work);
  };
  if constexpr (may_elect) {
    if (poll.places > 0) {
      check(cudaMemsetAsync(work.poll.winners, 0, poll.bytes(), where.stream()), operation,
            "clearing scratch");
      launch<elect_columns_kernel<Matrix, X>>(
          operation, {.blocks = election::samples / sample_threads, .threads = sample_threads},
          where, a, x, work.poll);
      multiply_in.template operator()<teams>(multiprocessors);
    }
  }
  if (poll.places == 0) multiply_in.template operator()<1>(tiles);
  launch<tie_ends_kernel<tie_threads, T, Results>>(
      operation, {.blocks = tie_blocks, .threads = tie_threads}, where, work.loose, tiles, results,
      chain(signals, tie_blocks));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
