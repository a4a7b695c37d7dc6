// The stages of a transform on chip whose length is known only at run time.
//
// As in block/fft/stockham.cuh, a team of threads holds a line in registers. What is a constant
// there is a kernel parameter here, so that loads and stores need not know the radix.
#pragma once

#include <algorithm>
#include <lanework/arch/address.cuh>
#include <lanework/block/fft/stockham.cuh>

namespace lanework::detail::fourier {

/// The items that a thread holds, and so the largest radix.
inline constexpr int run_time_slots = 16;
inline constexpr int most_stages = 6;
/// A line may have one prime factor above 13, up to this.
inline constexpr unsigned largest_direct_prime = 127;
/// No longer line is tried on chip.
inline constexpr unsigned longest_line = 16384;

/// Divides numbers up to 2^15 by numbers up to 2^15.
struct small_divisor {
  unsigned value = 1;
  unsigned magic = 1U << 31;

  small_divisor() = default;
  constexpr explicit small_divisor(unsigned d) : value(d), magic(((1U << 31) + d - 1) / d) {}

  [[nodiscard]] LANEWORK_DEVICE unsigned quotient(unsigned n) const {
    return __umulhi(2 * n, magic);
  }
};

/// Thread t holds item t + offset(slot), if it holds any.
struct slot_table {
  /// Further than any line, yet safe to multiply by a width.
  static constexpr unsigned nowhere = 1U << 29;

  unsigned offsets[run_time_slots]{};
  unsigned holders[run_time_slots]{};

  /// The first `count` items of a line, as a stage of this radix takes and leaves them.
  constexpr slot_table(unsigned length, unsigned radix, unsigned threads, unsigned count) {
    const unsigned butterflies = length / radix;
    for (unsigned slot = 0; slot < run_time_slots; ++slot) {
      const unsigned first = slot / radix * threads;
      const unsigned offset = first + slot % radix * butterflies;
      const bool used = first < butterflies && offset < count;
      offsets[slot] = used ? offset : nowhere;
      holders[slot] = used ? lesser(butterflies - first, count - offset) : 0;
    }
  }

  [[nodiscard]] LANEWORK_HOST_DEVICE unsigned offset(int slot) const { return offsets[slot]; }
  [[nodiscard]] LANEWORK_HOST_DEVICE bool holds(unsigned thread, int slot) const {
    return thread < holders[slot];
  }
  /// Whether first + width * offset(slot) < count.
  [[nodiscard]] LANEWORK_HOST_DEVICE bool is_below(unsigned count, unsigned first, int width,
                                                   int slot) const {
    return static_cast<int>(width * offsets[slot]) < static_cast<int>(count - first);
  }
};

/// The same for a whole line that is dealt out in turn.
struct even_slots {
  unsigned length, threads;

  [[nodiscard]] LANEWORK_DEVICE unsigned offset(int slot) const { return slot * threads; }
  [[nodiscard]] LANEWORK_DEVICE bool holds(unsigned thread, int slot) const {
    return thread + offset(slot) < length;
  }
};

/// Between a thread's slots and a line that lies in order in shared memory.
template <class T, int Slots>
LANEWORK_DEVICE void read_in_order(complex<T> (&x)[Slots], const auto& layout, seat<T> place) {
  const complex<T>* first = shared_pointer(place.shared + place.thread).get();
#pragma unroll
  for (int slot = 0; slot < Slots; ++slot) {
    x[slot] = layout.holds(place.thread, slot) ? first[layout.offset(slot)] : complex<T>{};
  }
}

template <class T, int Slots>
LANEWORK_DEVICE void write_in_order(const complex<T> (&x)[Slots], const auto& layout,
                                    seat<T> place) {
  complex<T>* first = shared_pointer(place.shared + place.thread).get();
#pragma unroll
  for (int slot = 0; slot < Slots; ++slot) {
    if (layout.holds(place.thread, slot)) first[layout.offset(slot)] = x[slot];
  }
}

/// Butterfly j is in group g = j / done. It reads wing k from j + g read_gap + k read_step, and
/// writes it to j + g write_gap + k done.
struct stage_plan {
  unsigned radix = 1;
  unsigned butterflies = 1;
  small_divisor done{};  ///< the product of the earlier radices
  unsigned read_gap = 0, read_step = 0;
  unsigned write_gap = 0;
  unsigned table = 0, table_items = 0;  ///< its twiddles, in shared memory
  unsigned computed_items = 0;          ///< of those; the others are squares
  roots w;
};

/// What a line takes of a block.
struct line_needs {
  int threads = 1;
  int line_items = 1;   ///< of shared memory, for each line
  int table_items = 0;  ///< of shared memory, for all lines together
  int most_threads = 0;
  bool waits_often = false;  ///< at barriers, so that many blocks gain more than wide accesses do
};

constexpr int most_threads_for(std::size_t bytes_per_thread) {
  return bytes_per_thread <= 128 ? 1024 : bytes_per_thread <= 256 ? 512 : 256;
}

/// The fewest stages, and if possible none that leaves many slots empty, as radix 9 does.
constexpr radix_list run_time_radices(unsigned n) {
  constexpr radix_set all = radices_up_to(run_time_slots);
  const radix_list fewest = factor(n, all);
  for (const radix_set shunned : {1 << 9 | 1 << 10 | 1 << 6 | 1 << 12, 1 << 9 | 1 << 10, 1 << 9}) {
    radix_list fuller{.count = fewest.count};
    if (factor_into(n, fuller.count, run_time_slots, all & ~shunned, fuller.radix)) return fuller;
  }
  return fewest;
}

/// A first stage of a large prime radix. Each thread of a butterfly finds `pairs` pairs of bins.
struct prime_plan {
  unsigned radix = 1;
  unsigned pairs = 0;
  unsigned table_items = 0;
  small_divisor butterflies;
};

struct line_plan {
  line_needs needs;
  prime_plan prime;
  int stages = 0;  ///< of one transform
  /// A second transform takes the radices in reverse, so it starts from the first one's registers.
  stage_plan stage[2 * most_stages];

  constexpr line_plan(unsigned length, std::size_t item_bytes, bool twice,
                      std::size_t spare_threads = 0) {
    prime.radix = rough_part(length);
    const radix_list list = run_time_radices(length / prime.radix);
    needs.most_threads = most_threads_for(run_time_slots * item_bytes);
    needs.line_items = static_cast<int>(length) + 1;
    for (int s = 0; s < list.count; ++s) {
      const int r = list.radix[s];
      needs.threads = greater<int>(needs.threads, ceil_div(length / r, run_time_slots / r));
    }
    if (prime.radix > 1)
      add_prime(length, lesser<std::size_t>(spare_threads, needs.most_threads / 8));
    // The prime stage takes and leaves its items as one of radix 1 would.
    if (prime.radix > 1 || length == 1) {
      stage[stages++] = {.butterflies = length, .w = roots(prime.radix)};
    }
    // A large radix at the end has the smallest table.
    add_stages(length, list, !twice, stages, item_bytes);
    stages += list.count;
    if (twice) add_stages(length, list, true, stages, item_bytes);
  }

 private:
  /// Threads read the table `pairs` items apart, which must be odd if many are to miss each other's
  /// banks.
  constexpr void add_prime(unsigned length, std::size_t spare_threads) {
    const unsigned butterflies = length / prime.radix;
    const unsigned half = prime.radix / 2;
    const auto threads_with = [&](unsigned pairs) { return ceil_div(half, pairs) * butterflies; };
    const std::size_t threads =
        std::max<std::size_t>({static_cast<std::size_t>(needs.threads),
                               ceil_div(length, run_time_slots), threads_with(half <= 16 ? 8 : 7)});
    prime.pairs = 3;
    while (threads_with(prime.pairs) > greater(threads, spare_threads))
      prime.pairs = lesser(prime.pairs + 2, 8U);
    prime.table_items = round_up(half, prime.pairs) + half + 1;
    prime.butterflies = small_divisor(butterflies);
    needs.threads = static_cast<int>(greater(threads, threads_with(prime.pairs)));
    needs.table_items = static_cast<int>(prime.table_items);
  }

  constexpr void add_stages(unsigned length, const radix_list& list, bool reversed, int first,
                            std::size_t item_bytes) {
    unsigned done = prime.radix;
    unsigned gap = 0;
    for (int s = 0; s < list.count; ++s) {
      const unsigned radix = list.radix[reversed ? list.count - 1 - s : s];
      const unsigned butterflies = length / radix;
      const unsigned next_gap = s + 1 < list.count ? gap_after(done, radix, 128 / item_bytes) : 0;
      stage[first + s] = {.radix = radix,
                          .butterflies = butterflies,
                          .done = small_divisor(done),
                          .read_gap = gap,
                          .read_step = butterflies + butterflies / done * gap,
                          .write_gap = done * (radix - 1) + next_gap,
                          .table = static_cast<unsigned>(needs.table_items),
                          .table_items = done > 1 ? tabled_powers(radix) * done : 0,
                          .computed_items = done > 1 ? (tabled_powers(radix) + 1) / 2 * done : 0,
                          .w = roots(done * radix)};
      needs.table_items += stage[first + s].table_items;
      done *= radix;
      gap = next_gap;
      needs.line_items = greater<int>(needs.line_items, length + length / done * gap);
    }
  }

  /// Makes each written run start in the bank after the last one's end, where that costs little.
  static constexpr unsigned gap_after(unsigned done, unsigned radix, unsigned bank_count) {
    if (done == 1) return radix % 4 == 0 ? 1 : 0;
    const unsigned gap = (bank_count - done * (radix - 1) % bank_count) % bank_count;
    return 4 * gap <= done * radix ? gap : 0;
  }
};

}  // namespace lanework::detail::fourier
