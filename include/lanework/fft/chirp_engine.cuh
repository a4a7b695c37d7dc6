// Bluestein's convolution on chip, for a length that is known only at run time.
//
// The padding is ours to choose, so one small loop serves every line: a first stage of radix 2, 4
// or 8, and then stages of radix 8, except that the last but one may have radix 5, 6 or 7. Both
// transforms share that code and its twiddles. A thread holds half as many items as in the general
// kernel, which shortens the wait for a few lines.
#pragma once

#include <bit>
#include <lanework/fft/pass.cuh>

namespace lanework::detail::fourier {

/// Only the first Count of a thread's slots, so that the code for the others is dropped.
template <int Count>
struct first_slots {
  static constexpr int count = Count;
  const slot_table& all;

  [[nodiscard]] LANEWORK_DEVICE unsigned offset(int slot) const { return all.offset(slot); }
  [[nodiscard]] LANEWORK_DEVICE bool holds(unsigned thread, int slot) const {
    return slot < count && all.holds(thread, slot);
  }
  [[nodiscard]] LANEWORK_DEVICE bool is_below(unsigned end, unsigned first, int width,
                                              int slot) const {
    return slot < count && all.is_below(end, first, width, slot);
  }
};

template <class T, unsigned Possible>
class chirp_engine {
 public:
  using real = T;
  static constexpr bool fixed = false;
  static constexpr bool may_stage = false;
  static constexpr bool may_repeat = true;
  static constexpr bool always_chirps = true;
  static constexpr unsigned required = chirp_before | filters | chirp_after;
  static constexpr unsigned possible = Possible & ~(twiddle_before | twiddle_after | mirror_filter);
  static constexpr int slots = 8;
  static constexpr int most_threads = 4096 / sizeof(T);

  /// The longest padded line that it holds. With its twiddles, that takes under twice its size.
  static unsigned longest(const device_facts& device) {
    const std::size_t fitting = std::bit_floor(device.shared_per_block / (2 * sizeof(complex<T>)));
    return static_cast<unsigned>(lesser<std::size_t>(fitting, slots * most_threads));
  }

  /// A block that has a multiprocessor to itself idles it at each barrier. The general kernel has
  /// fewer of those, and is then the quicker for a large batch, except along rows of floats.
  static bool takes(const pass& job, const chip& on, const device_facts& device) {
    constexpr bool is_single = std::is_same_v<T, float>;
    constexpr std::size_t most_in_pairs = is_single ? 512 : 320;  // threads, by their registers
    const bool across = job.in.across || job.out.across;
    const std::size_t threads = job.what.length / slots;
    const bool is_alone = threads * (across ? banks<T> / 4 : 1) > most_in_pairs;
    const bool is_large =
        job.lines * threads > std::size_t{2} * most_threads * device.multiprocessors;
    const bool is_slower = is_alone && is_large && (across || !is_single);
    return (job.what.tasks & required) == required && on.has_short_chirp(job.what.length, across) &&
           !is_slower;
  }

  chirp_engine(const pass& job, std::size_t /*spare_threads*/)
      : tasks_(job.what.tasks),
        threads_(job.what.length / slots),
        odd_radix_(8 * threads_ / std::bit_ceil(threads_)),
        before_odd_(threads_ / odd_radix_),
        first_radix_(2U << (std::countr_zero(before_odd_) - 1) % 3),
        gap_shift_(std::countr_zero<unsigned>(
            job.in.across || job.out.across ? greater(first_radix_, 4U) : banks<T>)),
        table_items_(3 * ((8 * before_odd_ - first_radix_) / 7 + threads_)),
        w_(job.what.length),
        in_(job.what.length, slots, threads_, job.what.in_count),
        bins_(job.what.length, slots, threads_, job.what.length),
        out_(job.what.length, slots, threads_, job.what.out_count) {}

  [[nodiscard]] line_needs needs() const {
    const unsigned length = slots * threads_;
    return {.threads = static_cast<int>(threads_),
            .line_items = static_cast<int>(length + (length >> lesser(gap_shift_, 3U))),
            .table_items = static_cast<int>(table_items_),
            .most_threads = most_threads,
            .waits_often = true};
  }

  [[nodiscard]] LANEWORK_DEVICE bool does(unsigned task) const {
    return (task & required) != 0 || (possible & task & tasks_) != 0;
  }
  /// The unpadded line ends at most one item past the middle of the padded one.
  [[nodiscard]] LANEWORK_DEVICE first_slots<5> in() const { return {in_}; }
  [[nodiscard]] LANEWORK_DEVICE first_slots<8> bins() const { return {bins_}; }
  [[nodiscard]] LANEWORK_DEVICE first_slots<5> out() const { return {out_}; }
  [[nodiscard]] LANEWORK_DEVICE unsigned table_items() const { return table_items_; }

  /// A stage that follows radices whose product is `done` has three rows of `done` twiddles. The
  /// columns are numbered from the last stage, which has most of them.
  LANEWORK_DEVICE void prepare() const {
#pragma unroll 1
    for (unsigned number = threadIdx.x; 3 * number < table_items_; number += blockDim.x) {
      unsigned column = number;
      unsigned done = threads_;
      unsigned rate = 1;
#pragma unroll 1
      while (column >= done) {
        column -= done;
        rate *= done == before_odd_ ? odd_radix_ : 8;
        done = done == threads_ ? before_odd_ : done / 8;
      }
      complex<T>* table =
          dynamic_shared<complex<T>>() + (table_items_ - 3 * (number - column + done) + column);
      const complex<T> w = w_.power<T>(column * rate);
      table[0] = w;
      table[done] = w * w;
      table[2 * done] = w_.power<T>(4 * column * rate);
    }
  }

  /// Each transform ends in a product with a table. `ask_for_factors(is_back)` starts its loads,
  /// and returns a function that multiplies.
  LANEWORK_DEVICE void run(complex<T> (&x)[slots], seat<T> first, const auto& later_seat,
                           const auto& ask_for_factors) const {
    const seat<T> then = later_seat();
    const shared_pointer line(then.shared);
    shared_pointer first_line(first.shared);
#pragma unroll 1
    for (bool is_back = false;; is_back = true) {
      const seat<T> here{first_line.get(), first.thread};
      if (first_radix_ == 8) first_stage<8>(x, here);
      if (first_radix_ == 4) first_stage<4>(x, here);
      if (first_radix_ == 2) first_stage<2>(x, here);
      const seat<T> there{line.get(), then.thread};
      const gaps spread = middle_stages(there);
      const auto finish = ask_for_factors(is_back);
      last_stage(x, there, spread);
      finish();
      if (is_back) return;
      first_line = line;
      first.thread = then.thread;
    }
  }

 private:
  /// Spreads a line over the banks: a gap follows each `period` of items, a power of two or 0 for
  /// none.
  struct gaps {
    unsigned period, shift;

    LANEWORK_DEVICE unsigned operator()(unsigned i) const { return i + ((i & -period) >> shift); }
  };

  template <int Radix>
  LANEWORK_DEVICE void first_stage(const complex<T> (&x)[slots], seat<T> here) const {
    constexpr int rounds = slots / Radix;
    complex<T> wings[rounds][Radix];
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
#pragma unroll
      for (int k = 0; k < Radix; ++k) wings[round][k] = x[round + k * rounds];
      codelet(wings[round]);
    }
    __syncthreads();
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const unsigned i = (here.thread + round * threads_) * Radix;
      write(wings[round], here.shared + (i + (i >> gap_shift_)), 1);
    }
  }

  /// Returns the gaps that they leave for the last stage.
  LANEWORK_DEVICE gaps middle_stages(seat<T> here) const {
    const complex<T>* table = dynamic_shared<complex<T>>();
    gaps spread{1U << gap_shift_, gap_shift_};
#pragma unroll 1
    for (unsigned done = first_radix_; 8 * done <= threads_; table += 3 * done, done *= 8) {
      const unsigned column = here.thread & (done - 1);
      complex<T> wings[8];
      __syncthreads();
      read(wings, here.shared + spread(here.thread), spread(threads_));
      twiddled_codelet(wings, table + column, done);
      __syncthreads();
      write(wings, here.shared + (here.thread + 8 * (here.thread - column)), done);
      spread = {8 * done, 3};
    }
    if (odd_radix_ == 8) return spread;
    if (odd_radix_ == 5) odd_stage<5>(here, spread, table);
    if (odd_radix_ == 6) odd_stage<6>(here, spread, table);
    if (odd_radix_ == 7) odd_stage<7>(here, spread, table);
    return {};
  }

  LANEWORK_DEVICE void last_stage(complex<T> (&x)[slots], seat<T> here, gaps spread) const {
    const complex<T>* table = dynamic_shared<complex<T>>() + (table_items_ - 3 * threads_);
    __syncthreads();
    read(x, here.shared + spread(here.thread), spread(threads_));
    twiddled_codelet(x, table + here.thread, threads_);
  }

  /// It has more butterflies than there are threads, and leaves no gaps.
  template <int Radix>
  LANEWORK_DEVICE void odd_stage(seat<T> here, gaps spread, const complex<T>* table) const {
    const unsigned butterflies = 8 * before_odd_;
    const unsigned column = here.thread & (before_odd_ - 1);
    const auto for_rounds = [&](const auto& f) {
      f(0, here.thread);
      if (here.thread + threads_ < butterflies) f(1, here.thread + threads_);
    };
    complex<T> wings[2][Radix]{};
    __syncthreads();
    for_rounds([&](int round, unsigned j) {
      read(wings[round], here.shared + spread(j), spread(butterflies));
      twiddle(wings[round], table + column, before_odd_);
      codelet(wings[round]);
    });
    __syncthreads();
    for_rounds([&](int round, unsigned j) {
      write(wings[round], here.shared + (j + (Radix - 1) * (j - column)), before_odd_);
    });
  }

  template <int N>
  LANEWORK_DEVICE static void read(complex<T> (&x)[N], const complex<T>* from, unsigned step) {
#pragma unroll
    for (int k = 0; k < N; ++k) x[k] = from[k * step];
  }
  template <int N>
  LANEWORK_DEVICE static void write(const complex<T> (&x)[N], complex<T>* to, unsigned step) {
#pragma unroll
    for (int k = 0; k < N; ++k) to[k * step] = x[k];
  }

  unsigned tasks_, threads_;
  unsigned odd_radix_;   // of the last stage but one, which at 8 is like the others
  unsigned before_odd_;  // the product of the radices before it
  unsigned first_radix_;
  unsigned gap_shift_;  // suits the threads that write the first stage's results together
  unsigned table_items_;
  roots w_;
  slot_table in_, bins_, out_;
};

}  // namespace lanework::detail::fourier
