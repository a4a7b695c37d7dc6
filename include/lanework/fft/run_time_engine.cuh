// Transforms on chip of any length: each stage switches to the code of its radix.
#pragma once

#include <lanework/fft/pass.cuh>
#include <lanework/fft/prime_stage.cuh>

namespace lanework::detail::fourier {

/// From here on, a power of two has only radices 8 and 16, and fills every slot.
inline constexpr unsigned shortest_lean = 64;

/// The general kernel is larger than the instruction cache, and each jump over code that a pass
/// does not need is a miss. A Lean one takes only powers of two, and has little to jump over.
template <class T, unsigned Possible, bool Lean = false>
class run_time_engine {
 public:
  using real = T;
  static constexpr bool fixed = false;
  static constexpr bool may_stage = !Lean;
  /// Twiddles are dear in double precision, and single precision has no register to spare.
  static constexpr bool may_repeat = std::is_same_v<T, double> && !Lean;
  static constexpr bool always_chirps = false;
  static constexpr unsigned possible = Possible;
  static constexpr int slots = run_time_slots;
  static constexpr int most_threads = most_threads_for(slots * sizeof(complex<T>));

  /// A line may take up to `spare_threads`, which would otherwise idle.
  run_time_engine(const pass& job, std::size_t spare_threads)
      : tasks_(job.what.tasks),
        plan_(job.what.length, sizeof(complex<T>), (tasks_ & filters) != 0, spare_threads),
        prime_(plan_.prime),
        total_(plan_.stages * ((tasks_ & filters) != 0 ? 2 : 1)),
        in_(slots_of(job, 0, job.what.in_count)),
        bins_(slots_of(job, plan_.stages - 1, job.what.length)),
        out_(slots_of(job, total_ - 1, job.what.out_count)) {}

  [[nodiscard]] line_needs needs() const { return plan_.needs; }

  [[nodiscard]] LANEWORK_DEVICE bool does(unsigned task) const {
    return (Possible & task & tasks_) != 0;
  }
  [[nodiscard]] LANEWORK_DEVICE const slot_table& in() const { return in_; }
  [[nodiscard]] LANEWORK_DEVICE const slot_table& bins() const { return bins_; }
  [[nodiscard]] LANEWORK_DEVICE const slot_table& out() const { return out_; }
  [[nodiscard]] LANEWORK_DEVICE unsigned table_items() const { return plan_.needs.table_items; }

  /// The block computes its twiddles while its loads are in flight, so no length needs a table.
  LANEWORK_DEVICE void prepare() const {
    if constexpr (!Lean) prime_.prepare(plan_.stage[0].w);
#pragma unroll 1
    for (int s = 1; s < total_; ++s) {
      const stage_plan& now = plan_.stage[s];
      const unsigned done = now.done.value;
      complex<T>* table = dynamic_shared<complex<T>>() + now.table;
#pragma unroll 1
      for (unsigned i = threadIdx.x; i < now.computed_items; i += blockDim.x) {
        // Every second row of the table is the square of the one before.
        const unsigned pair = now.done.quotient(i);
        const unsigned at = i + pair * done;
        const complex<T> w = now.w.power<T>((i - pair * done) << 2 * pair);
        table[at] = w;
        if (at + done < now.table_items) table[at + done] = w * w;
      }
    }
  }

  LANEWORK_DEVICE void run(complex<T> (&x)[slots], seat<T> first, const auto& later_seat,
                           const auto& /*filter*/) const
    requires Lean
  {
    const auto either = [&](const stage_plan& now, seat<T> here, bool reads, bool writes) {
      now.radix == 8 ? stage<8>(x, now, here, reads, writes)
                     : stage<16>(x, now, here, reads, writes);
    };
    either(plan_.stage[0], first, false, true);
    const seat<T> then = later_seat();
    const shared_pointer line(then.shared);
#pragma unroll 1
    for (int s = 1; s + 1 < total_; ++s)
      either(plan_.stage[s], {line.get(), then.thread}, true, true);
    either(plan_.stage[total_ - 1], {line.get(), then.thread}, true, false);
  }

  LANEWORK_DEVICE void run(complex<T> (&x)[slots], seat<T> first, const auto& later_seat,
                           const auto& filter) const
    requires(!Lean)
  {
    shared_pointer line(first.shared);
    unsigned thread = first.thread;
    const auto change_seat = [&] {
      const seat<T> then = later_seat();
      line = shared_pointer(then.shared);
      thread = then.thread;
    };
    int s = 0;
    if (plan_.prime.radix > 1) {
      const even_slots whole{plan_.stage[0].butterflies,
                             static_cast<unsigned>(plan_.needs.threads)};
      __syncthreads();
      write_in_order(x, whole, first);
      change_seat();
      __syncthreads();
      prime_.run({line.get(), thread});
      __syncthreads();
      if (total_ == 1) return read_in_order(x, whole, {line.get(), thread});
#pragma unroll
      for (int slot = 0; slot < slots; ++slot) x[slot] = {};  // frees their registers above
      ++s;
    }
#pragma unroll 1
    for (; s < total_; ++s) {
      if (s == plan_.stages) filter();
      const seat<T> here{line.get(), thread};
      const bool reads = s != 0 && s != plan_.stages;
      const bool writes = s + 1 != plan_.stages && s + 1 != total_;
      switch (const stage_plan& now = plan_.stage[s]; now.radix) {
          // clang-format off
        case 2: stage<2>(x, now, here, reads, writes); break;
        case 3: stage<3>(x, now, here, reads, writes); break;
        case 4: stage<4>(x, now, here, reads, writes); break;
        case 5: stage<5>(x, now, here, reads, writes); break;
        case 6: stage<6>(x, now, here, reads, writes); break;
        case 7: stage<7>(x, now, here, reads, writes); break;
        case 8: stage<8>(x, now, here, reads, writes); break;
        case 9: stage<9>(x, now, here, reads, writes); break;
        case 10: stage<10>(x, now, here, reads, writes); break;
        case 11: stage<11>(x, now, here, reads, writes); break;
        case 12: stage<12>(x, now, here, reads, writes); break;
        case 13: stage<13>(x, now, here, reads, writes); break;
        case 14: stage<14>(x, now, here, reads, writes); break;
        case 15: stage<15>(x, now, here, reads, writes); break;
        case 16: stage<16>(x, now, here, reads, writes); break;
        default: break;  // a line of one item
          // clang-format on
      }
      if (s == 0 && total_ > 1) change_seat();
    }
  }

 private:
  [[nodiscard]] slot_table slots_of(const pass& job, int stage, unsigned count) const {
    return {job.what.length, plan_.stage[stage].radix, static_cast<unsigned>(plan_.needs.threads),
            count};
  }

  template <int Radix>
  LANEWORK_DEVICE void stage(complex<T> (&x)[slots], const stage_plan& now, seat<T> here,
                             bool reads, bool writes) const {
    constexpr int rounds = slots / Radix;
    constexpr bool fused = Radix % 8 == 0;  // worth a second copy of the codelet
    const unsigned done = now.done.value;
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const unsigned j = here.thread + round * plan_.needs.threads;
      if (!Lean && j >= now.butterflies) continue;
      complex<T> wings[Radix];
      if (reads) {
        const unsigned group = now.done.quotient(j);
        const complex<T>* from = here.shared + (j + group * now.read_gap);
#pragma unroll
        for (int k = 0; k < Radix; ++k) wings[k] = from[k * now.read_step];
        const complex<T>* table = dynamic_shared<complex<T>>() + (now.table + j - group * done);
        if constexpr (fused) {
          twiddled_codelet(wings, table, done);
        } else {
          twiddle(wings, table, done);
        }
      } else {
#pragma unroll
        for (int k = 0; k < Radix; ++k) wings[k] = x[round * Radix + k];
      }
      if (!reads || !fused) codelet(wings);
#pragma unroll
      for (int k = 0; k < Radix; ++k) x[round * Radix + k] = wings[k];
    }
    // Saying that the spare slots hold nothing frees their registers.
#pragma unroll
    for (int slot = rounds * Radix; slot < slots; ++slot) x[slot] = {};
    if (!writes) return;

    __syncthreads();
#pragma unroll
    for (int round = 0; round < rounds; ++round) {
      const unsigned j = here.thread + round * plan_.needs.threads;
      if (!Lean && j >= now.butterflies) continue;
      complex<T>* to = here.shared + (j + now.done.quotient(j) * now.write_gap);
#pragma unroll
      for (int k = 0; k < Radix; ++k) to[k * done] = x[round * Radix + k];
    }
    __syncthreads();
  }

  unsigned tasks_;
  line_plan plan_;
  prime_stage<T> prime_;
  int total_;
  slot_table in_, bins_, out_;
};

}  // namespace lanework::detail::fourier
