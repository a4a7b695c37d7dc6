// A transform of a compile-time length, held in the registers of a team of threads.
//
// Butterfly j of a stage of radix R takes items j + k N / R. Between stages the items change hands
// through shared memory in Stockham's order, so they go in and come out in natural order.
#pragma once

#include <lanework/block/fft/codelets.cuh>
#include <lanework/block/fft/radices.cuh>
#include <lanework/core/tiling.cuh>
#include <numeric>

namespace lanework::detail::fourier {

/// For a stage that joins Radix transforms of length Done.
template <class T, int Done, int Radix>
struct stage_table {
  complex<T> power[tabled_powers(Radix) * Done];

  constexpr stage_table() : power{} {
    const roots w(Done * Radix);
    for (int i = 0; i < tabled_powers(Radix) * Done; ++i) {
      power[i] = w.rounded_power<T>(i % Done << i / Done);
    }
  }
};

template <class T, int Done, int Radix>
static __device__ constexpr stage_table<T, Done, Radix> stage_twiddles{};

/// A gap of `gap` items after every `period`.
struct padding {
  int period, gap;

  LANEWORK_HOST_DEVICE constexpr unsigned operator()(unsigned i) const {
    return i + i / period * gap;
  }
};

/// Shared memory serves this many items at once.
template <class T>
inline constexpr int banks = 128 / sizeof(complex<T>);

/// Neighbouring butterflies write runs of `done` items, `done * radix` apart, and read one long
/// run. The gaps make each written run start in the bank after the last one's end.
constexpr padding exchange_padding(int done, int radix, int threads, int bank_count) {
  const int span = done * radix;
  const int shift = (done % bank_count + bank_count - span % bank_count) % bank_count;
  if (done % bank_count == 0 || (done == 1 && radix % 2 == 1)) return {span, 0};
  if (done == 1 || bank_count % span == 0) {
    return {std::lcm(span, threads < bank_count ? 1 : bank_count), done};
  }
  return {span, shift};
}

/// The smallest pitch from `items` that is `wanted` modulo the number of banks.
constexpr int pitch_with_remainder(int items, int wanted, int bank_count) {
  return items + (wanted % bank_count + bank_count - items % bank_count) % bank_count;
}

/// The stages of a transform, and which thread holds what.
struct schedule {
  int length;
  radix_list radices;
  int threads = 1;
  int items = 1;  ///< per thread

  constexpr schedule(int n, int most_radix)
      : length(n), radices(factor(n, radices_up_to(most_radix))) {
    threads = threads_with(radices.radix[0]);
    if (threads > 512) threads = threads_with(greater(radices.radix[0], most_radix));
    for (int s = 0; s < radices.count; ++s) {
      items = greater(items, rounds(s, false) * radix(s, false));
    }
  }

  /// The team's size if a thread has room for this many items.
  [[nodiscard]] constexpr int threads_with(int room) const {
    int most = 1;
    for (int s = 0; s < radices.count; ++s) {
      most = greater<int>(most, ceil_div(length / radices.radix[s], room / radices.radix[s]));
    }
    return most;
  }
  [[nodiscard]] constexpr int radix(int stage, bool reversed) const {
    return radices.radix[reversed ? radices.count - 1 - stage : stage];
  }
  /// The butterflies of one thread.
  [[nodiscard]] constexpr int rounds(int stage, bool reversed) const {
    return static_cast<int>(ceil_div(length / radix(stage, reversed), threads));
  }
  /// The product of the radices before a stage.
  [[nodiscard]] constexpr int done(int stage, bool reversed) const {
    return stage == 0 ? 1 : done(stage - 1, reversed) * radix(stage - 1, reversed);
  }
  [[nodiscard]] constexpr padding padding_after(int stage, bool reversed, int bank_count) const {
    return exchange_padding(done(stage, reversed), radix(stage, reversed), threads, bank_count);
  }
  /// The shared memory of one transform, in items. Teams that share a warp take turns at the banks.
  [[nodiscard]] constexpr int shared_items(int bank_count) const {
    int most = length;
    for (int s = 0; s + 1 < radices.count; ++s) {
      for (const bool reversed : {false, true}) {
        most = greater<int>(most, padding_after(s, reversed, bank_count)(length - 1) + 1);
      }
    }
    return pitch_with_remainder(most, threads, bank_count);
  }
};

/// Radices up to 16, or up to 32 where that saves a stage of a long single-precision transform.
constexpr int default_radix(int n, std::size_t real_bytes) {
  const schedule narrow(n, 16);
  const schedule wide(n, 32);
  const bool saves = wide.radices.count < narrow.radices.count && wide.threads <= 512;
  return (real_bytes == 4 && n > 512 && saves) || narrow.threads > 1024 ? 32 : 16;
}

/// A thread's place: its transform's shared memory, and its rank in that team.
template <class T>
struct seat {
  complex<T>* shared;
  unsigned thread;
};

template <class T, int N, int MostRadix>
struct stockham {
  static constexpr schedule plan{N, MostRadix};
  static constexpr int length = N;
  static constexpr int stages = plan.radices.count;
  static constexpr int threads = plan.threads;
  static constexpr int items = plan.items;
  static constexpr int shared_items = plan.shared_items(banks<T>);

  template <int Stage, bool Reversed>
  struct stage {
    static constexpr int radix = plan.radix(Stage, Reversed);
    static constexpr int rounds = plan.rounds(Stage, Reversed);
    static constexpr int done = plan.done(Stage, Reversed);
    static constexpr int period = plan.padding_after(Stage, Reversed, banks<T>).period;
    static constexpr int gap = plan.padding_after(Stage, Reversed, banks<T>).gap;
    static constexpr int butterflies = N / radix;
    static constexpr int slots = rounds * radix;

    LANEWORK_HOST_DEVICE static unsigned butterfly(unsigned thread, int slot) {
      return thread + slot % rounds * threads;
    }
    LANEWORK_HOST_DEVICE static bool holds(unsigned thread, int slot) {
      return (slot % rounds + 1) * threads <= butterflies || butterfly(thread, slot) < butterflies;
    }
    /// The item in a slot, or N if it has none.
    LANEWORK_HOST_DEVICE static unsigned index(unsigned thread, int slot) {
      return holds(thread, slot) ? butterfly(thread, slot) + slot / rounds * butterflies : N;
    }

    // Both addresses are a part that depends on the thread, plus a constant.
    LANEWORK_HOST_DEVICE static unsigned written_at(unsigned thread, int slot) {
      const unsigned j = butterfly(thread, slot);
      return padding{period, gap}(j / done * (done * radix) + j % done) + slot / rounds * done;
    }
    LANEWORK_HOST_DEVICE static unsigned read_from(unsigned thread, int slot) {
      using before = stage<Stage - 1, Reversed>;
      constexpr padding padded{before::period, before::gap};
      const unsigned j = butterfly(thread, slot);
      const unsigned rest = slot / rounds * butterflies;
      return butterflies % padded.period == 0 ? padded(j) + padded(rest) : padded(j + rest);
    }
  };

  /// Where the samples and the bins lie.
  using samples = stage<0, false>;
  using bins = stage<0, true>;

  /// The forward transform, from the layout of `samples` to that of `bins`, or if Reversed from
  /// `bins` to `samples`. Threads may change seats at the first exchange. All threads of the block
  /// must call it together.
  template <bool Reversed, int Stage = 0>
  LANEWORK_DEVICE static void run(complex<T> (&x)[items], seat<T> first, seat<T> then) {
    using now = stage<Stage, Reversed>;
#pragma unroll
    for (int round = 0; round < now::rounds; ++round) {
      complex<T> wings[now::radix];
#pragma unroll
      for (int k = 0; k < now::radix; ++k) wings[k] = x[k * now::rounds + round];
      if constexpr (Stage > 0) {
        const complex<T>* table = stage_twiddles<T, now::done, now::radix>.power;
        twiddle(wings, table + now::butterfly(first.thread, round) % now::done, now::done);
      }
      codelet(wings);
#pragma unroll
      for (int k = 0; k < now::radix; ++k) x[k * now::rounds + round] = wings[k];
    }

    if constexpr (Stage + 1 < stages) {
      using next = stage<Stage + 1, Reversed>;
      __syncthreads();
#pragma unroll
      for (int slot = 0; slot < now::slots; ++slot) {
        if (now::holds(first.thread, slot)) {
          first.shared[now::written_at(first.thread, slot)] = x[slot];
        }
      }
      __syncthreads();
#pragma unroll
      for (int slot = 0; slot < next::slots; ++slot) {
        x[slot] = next::holds(then.thread, slot) ? then.shared[next::read_from(then.thread, slot)]
                                                 : complex<T>{};
      }
      run<Reversed, Stage + 1>(x, then, then);
    }
  }
};

}  // namespace lanework::detail::fourier
