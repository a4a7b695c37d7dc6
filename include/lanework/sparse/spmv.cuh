// A CSR matrix times a vector, in the tiles of shares.cuh.
//
// A team of threads reads a tile's entries side by side, whatever rows they are in, and parks their
// products in shared memory. It sums them afresh after each row's end, and each row then picks up
// its total; short rows just add up their own. Only a tile's first row needs what other tiles have
// read, and a small last kernel sees to those. A small product is one kernel `alone`: each block
// finds its own share, and gets that part of its first row by the relay of relay.cuh.
//
// Usually a block is one team with one tile. Where the table of popular.cuh may pay, a block fills
// its multiprocessor, and its teams share the table and take one tile after another.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/sparse/popular.cuh>
#include <lanework/sparse/relay.cuh>
#include <lanework/sparse/tile.cuh>

namespace lanework::detail {

/// The teams that share a multiprocessor at 64 registers a thread. Told so, the assembler does not
/// spill to fit in more.
LANEWORK_HOST_DEVICE constexpr int spmv_teams(int threads) { return lesser(1024 / threads, 8); }

/// Returns a function that reads item `first` + k, for a constant k. An array's items are marked as
/// the first to leave the caches, which are better spent on the vector.
template <class View>
LANEWORK_DEVICE auto read_once_from(const View& view, std::size_t first) {
  using T = decltype(view.get(first));
  if constexpr (is_plain_array<View> && sizeof(T) == alignof(T) && sizeof(T) <= 16) {
    using word = word_t<sizeof(T)>;
    // Left to itself, the compiler would work out the address again under each load's predicate.
    const auto* from = reinterpret_cast<const word*>(held(view.address(first)));
    return [=](int k) { return words<T, word>{{__ldcs(from + k)}}.value(); };
  } else {
    return [&view, first](int k) { return view.get(first + k); };
  }
}

/// Writes each row's result, as `tie_ends_kernel` expects. Row i is closed by boundary i + 1.
template <class T, class Add, class Write>
struct spmv_results {
  T zero;
  Add op;
  Write write_row;

  [[nodiscard]] LANEWORK_DEVICE T seed() const { return zero; }
  LANEWORK_DEVICE void write(std::size_t boundary, const T& /*seed*/,
                             const open_run<T>& sum) const {
    write_row(boundary - 1, sum.value);
  }
};

/// What the kernels of one product pass to each other.
template <class Matrix, class T>
struct spmv_work {
  unsigned tiles;
  row_relay<T> relay{};  ///< in place of all that follows, for a kernel alone
  share_of<Matrix>* shares = nullptr;
  loose_ends<T>* loose = nullptr;
  unsigned* taken = nullptr;  ///< tiles, after each team's first
  election poll{};
};

inline namespace LANEWORK_BUILD {

template <int Threads, int Items, int Teams, bool Alone, class T, class Matrix, class X,
          class Multiply, class Results>
LANEWORK_KERNEL(Teams* Threads, Alone ? spmv_teams(Threads) : 0)
void spmv_kernel(Matrix a, X x, Multiply multiply, Results results, spmv_work<Matrix, T> work) {
  const int team = Teams == 1 ? 0 : shuffle(static_cast<int>(threadIdx.x / Threads), 0);
  const int member = static_cast<int>(Teams == 1 ? threadIdx.x : threadIdx.x % Threads);
  const auto sync_team = [&] { Teams == 1 ? __syncthreads() : sync_named(1 + team, Threads); };
  auto* const tiles = dynamic_shared<spmv_tile<T, Threads, Items>>();
  auto& tile = tiles[team];
  const T zero = results.zero;
  const auto& add = results.op;
  wait_for_previous_kernel();

  auto* const table = reinterpret_cast<candidate*>(tiles + Teams);
  bool uses_table = false;
  if constexpr (Teams > 1) uses_table = work.poll.template copy_winners<Teams * Threads>(table);

  unsigned number = blockIdx.x * Teams + team;
  if (number >= work.tiles) return;
  auto share = [&] {
    if constexpr (Alone) return find_own_share<Threads>(a, spmv_steps(Threads * Items));
    if constexpr (!Alone) return load_pack<1>(work.shares + number)[0];
  }();
  for (;;) {
    // Start reading the entries. An unused slot gets a column that is out of range.
    constexpr bool has_long_columns = decltype(a.columns)::bytes > 4;
    using index = std::conditional_t<has_long_columns && !Alone, std::size_t, unsigned>;
    const int slot = member / warp_size * tile.per_warp + lane_index();
    const auto mine_below = [&](int limit) {
      return (1U << lesser(greater(limit - slot + warp_size - 1, 0) / warp_size, Items)) - 1;
    };
    const unsigned used = mine_below(share.end) & ~mine_below(share.begin);
    const auto column = read_once_from(a.columns, share.origin + slot);
    const auto value = read_once_from(a.values, share.origin + slot);
    const auto given = make_pack<Items>([&](int k) {
      using word = std::conditional_t<has_long_columns, std::size_t, unsigned>;
      return used >> k & 1 ? static_cast<word>(column(k * warp_size)) : ~word{0};
    });
    const auto values = make_pack<Items>(
        [&](int k) { return used >> k & 1 ? value(k * warp_size) : blank<decltype(value(0))>(); });

    const bool books = Teams > 1 && member == 0;
    const unsigned booked = books ? fetch_and_increment(work.taken) : 0;
    tile.row_ends[member] = 0;
    if constexpr (Teams > 1) sync_team();  // the last tile is done with
    const spmv_rows<Threads, value_t<decltype(a.starts)>> rows(member, share, a.starts.data);

    // Gather from the vector, with all of a thread's loads in flight, and multiply.
    const auto columns = make_pack<Items>(
        [&](int k) { return static_cast<index>(lesser<std::size_t>(given[k], ~index{0})); });
    const auto width = static_cast<index>(x.limit(a.width));
    const bool has_entries = Teams == 1 ? slot - lane_index() < share.end : used != 0;
    if (has_entries && width > 0) {
      // Left to itself, the assembler saves registers by waiting for the first loads before it
      // issues the others. So a mask frees the columns' registers, and a fence follows the loads.
      unsigned real = 0;
#pragma unroll
      for (int k = 0; k < Items; ++k) real |= unsigned{columns[k] < width} << k;
      if constexpr (Teams == 1) real = held(real);
      const auto factors = [&] {
        if constexpr (Teams > 1) {
          if (uses_table) return look_up_items(x, columns, width - 1, table, work.poll.places);
        }
        return make_pack<Items>([&](int k) { return x.get(lesser(columns[k], width - 1)); });
      }();
      if constexpr (Teams == 1) __syncwarp();
#pragma unroll
      for (int k = 0; k < Items; ++k) {
        const bool is_real = Teams == 1 ? real >> k & 1 : columns[k] < width;
        tile.slots[slot + k * warp_size] =
            is_real ? convert<T>(multiply(values[k], factors[k])) : zero;
      }
    } else {
#pragma unroll
      for (int k = 0; k < Items; ++k) tile.slots[slot + k * warp_size] = zero;
    }
    if (books) tile.next = gridDim.x * Teams + booked;

    // If every row is short, a thread can add each up. Otherwise all threads share the sums.
    bool uneven = Teams > 1;
    if constexpr (Teams == 1) {
      rows.for_each([&](int, slot_range row) { uneven |= row.end >= row.begin + spmv_long_row; });
      uneven = __syncthreads_or(uneven);
    }
    unsigned next = work.tiles;
    auto next_share = share;
    if (uneven) {
      rows.for_each([&](int, slot_range row) {
        if (row.begin < row.end) tile.flag_row_end(row.end - 1);
      });
      sync_team();
      if constexpr (Teams > 1) {
        next = tile.next;
        next_share = load_pack<1>(work.shares + lesser(next, work.tiles - 1))[0];
      }
      tile.sum_rows(member, zero, add);
      sync_team();
    }

    // Any sooner, the next kernel's blocks would crowd onto the multiprocessors with room to spare.
    if constexpr (Alone) admit_next_kernel();

    // The first row and the unfinished one are shared with other tiles.
    const bool continues_a_row = number > 0 && share.rows > 0;
    if (!Alone && member == 0)
      work.loose[number].boundary = continues_a_row ? share.first_row + 1 : 0;
    T leading = zero;
    rows.for_each([&](int row, slot_range range) {
      const T sum = uneven ? tile.pick_up(range, zero, add) : tile.add_up(range, zero, add);
      const bool begins_here = row > 0 || number == 0;
      if (row == share.rows) {
        if constexpr (Alone) {
          if (share.first_row + row < a.rows()) work.relay.send(number, {sum, begins_here});
        } else {
          work.loose[number].total = {sum, true, row > 0};
        }
      } else if (begins_here) {
        results.write_row(share.first_row + row, sum);
      } else if constexpr (Alone) {
        leading = sum;
      } else {
        work.loose[number].leading = {sum, true};
      }
    });
    if constexpr (Alone) {
      if (continues_a_row && member < warp_size) {
        const T earlier = work.relay.collect(number, zero, add);
        if (member == 0) results.write_row(share.first_row, combine(add, earlier, leading));
      }
    }
    if (next >= work.tiles) return;
    number = next;
    share = next_share;
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
