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

#include <lanework/arch/barrier.cuh>
#include <lanework/arch/opaque.cuh>
#include <lanework/segmented/reduce.cuh>
#include <lanework/sparse/popular.cuh>
#include <lanework/sparse/relay.cuh>

namespace lanework::detail {

/// The entries at which a row is too long for one thread to add up.
inline constexpr unsigned spmv_long_row = 16;

/// An odd number of items keeps a thread's own products free of bank conflicts, and a word must
/// hold a flag for each.
template <tiling Asked, class T>
constexpr tiling spmv_tiling() {
  constexpr tiling asked = or_default<Asked>({.threads = sizeof(T) <= 64 ? 256 : 32,
                                              .items = sizeof(T) <= 4    ? 11
                                                       : sizeof(T) <= 16 ? 7
                                                                         : 3});
  return {.threads = asked.threads, .items = std::clamp(asked.items | 1, 3, 31)};
}

/// The teams that share a multiprocessor at 64 registers a thread. Told so, the assembler does not
/// spill to fit in more.
LANEWORK_HOST_DEVICE constexpr int spmv_teams(int threads) { return lesser(1024 / threads, 8); }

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

template <class View>
inline constexpr bool is_plain_array = false;
template <class T>
inline constexpr bool is_plain_array<array_view<T>> = true;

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

struct slot_range {
  unsigned begin, end;
};

/// One thread's part of a tile's rows. The last of those, number `share.rows`, is unfinished.
template <int Threads, class Start>
class spmv_rows {
 public:
  LANEWORK_DEVICE spmv_rows(int member, const spmv_share<Start>& share, const Start* starts)
      : member_(member),
        share_(share),
        starts_(starts + share.first_row),
        kept_(make_pack<keeps>([&](int k) {
          const slot_range range = read(member + k * Threads);
          return range.begin | range.end << 16;
        })) {}

  /// Calls f(row, its slots) for each.
  template <class F>
  LANEWORK_DEVICE void for_each(const F& f) const {
#pragma unroll
    for (int k = 0; k < keeps; ++k) {
      const int row = member_ + k * Threads;
      if (row <= share_.rows) f(row, slot_range{kept_[k] & 0xffff, kept_[k] >> 16});
    }
#pragma unroll 1
    for (int row = member_ + keeps * Threads; row <= share_.rows; row += Threads) f(row, read(row));
  }

 private:
  static constexpr int keeps = 2;  ///< rows in registers, which are read along with the entries

  [[nodiscard]] LANEWORK_DEVICE slot_range read(int row) const {
    const Start end = starts_[lesser(row + 1, share_.rows)];
    return {share_.slot_of(starts_[lesser(row, share_.rows)]),
            share_.slot_of(row < share_.rows ? end : share_.high)};
  }

  int member_;
  spmv_share<Start> share_;
  const Start* starts_;
  pack<unsigned, keeps> kept_;
};

/// A team's shared memory. `member` is a thread's number in the team.
template <class T, int Threads, int Items>
struct alignas(greater<std::size_t>(alignof(T), 16)) spmv_tile {
  static constexpr int per_warp = warp_size * Items;

  shared_items<T, Threads * Items> slots;
  shared_items<T, Threads / warp_size> tails;  ///< each warp's sum after its last row end
  unsigned row_ends[Threads];                  ///< a bit for each of a thread's slots
  unsigned next;                               ///< the team's next tile

  LANEWORK_DEVICE void flag_row_end(unsigned slot) {
    atomicOr(&row_ends[slot / Items], 1U << slot % Items);
  }

  /// Leaves in the last slot of each row the sum of that row's slots within the warp.
  template <class Add>
  LANEWORK_DEVICE void sum_rows(int member, const T& zero, const Add& add) {
    T* const mine = &slots[member * Items];
    const unsigned ends = row_ends[member];
    const auto products = make_pack<Items>([&](int k) { return mine[k]; });
    T sum = zero;
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      sum = combine(add, sum, products[k]);
      if (ends >> k & 1) {
        mine[k] = sum;
        sum = zero;
      }
    }
    open_run<T> warp{zero, false};
    const T before = warp.append(sum, ends != 0, warp_size, add).value;
    if (ends != 0) {
      T& first = mine[__ffs(static_cast<int>(ends)) - 1];
      first = combine(add, before, first);
    }
    if (lane_index() == 0) tails[member / warp_size] = warp.value;
  }

  /// The total of a row, after `sum_rows`. It may have begun in an earlier warp.
  template <class Add>
  LANEWORK_DEVICE T pick_up(slot_range row, const T& zero, const Add& add) {
    if (row.begin >= row.end) return zero;
    T sum = slots[row.end - 1];
#pragma unroll 1
    for (unsigned warp = (row.end - 1) / per_warp; warp * per_warp > row.begin; --warp) {
      sum = combine(add, tails[warp - 1], sum);
    }
    return sum;
  }

  /// The same without `sum_rows`.
  template <class Add>
  LANEWORK_DEVICE T add_up(slot_range row, T sum, const Add& add) {
#pragma unroll 1
    for (unsigned slot = row.begin; slot < row.end; ++slot) sum = combine(add, sum, slots[slot]);
    return sum;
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
    if constexpr (Alone) return find_own_share(a, spmv_steps(Threads * Items));
    if constexpr (!Alone) return load_pack<1>(work.shares + number)[0];
  }();
  for (;;) {
    // Start reading the entries. An unused slot gets a column that is out of range.
    using index = std::conditional_t<decltype(a.columns)::bytes <= 4, unsigned, std::size_t>;
    const int slot = member / warp_size * tile.per_warp + lane_index();
    const auto mine_below = [&](int limit) {
      return (1U << lesser(greater(limit - slot + warp_size - 1, 0) / warp_size, Items)) - 1;
    };
    const unsigned used = mine_below(share.end) & ~mine_below(share.begin);
    const auto column = read_once_from(a.columns, share.origin + slot);
    const auto value = read_once_from(a.values, share.origin + slot);
    const auto columns = make_pack<Items>([&](int k) {
      return used >> k & 1 ? static_cast<index>(column(k * warp_size)) : ~index{0};
    });
    const auto values = make_pack<Items>(
        [&](int k) { return used >> k & 1 ? value(k * warp_size) : blank<decltype(value(0))>(); });

    const bool books = Teams > 1 && member == 0;
    const unsigned booked = books ? fetch_and_increment(work.taken) : 0;
    tile.row_ends[member] = 0;
    if constexpr (Teams > 1) sync_team();  // the last tile is done with
    const spmv_rows<Threads, value_t<decltype(a.starts)>> rows(member, share, a.starts.data);

    // Gather from the vector, with all of a thread's loads in flight, and multiply.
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
    if (runs_alone(tiles, device)) {
      using part = signal<typename row_relay<T>::part>;
      const scratch parts(operation, (tiles - 1) * sizeof(part), where, scratch::contents::signals);
      return launch<
          spmv_kernel<tile.threads, tile.items, 1, true, T, Matrix, X, Multiply, Results>>(
          operation, {.blocks = tiles, .threads = tile.threads, .shared_bytes = tile_bytes}, where,
          a, x, ring.multiply, results,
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
