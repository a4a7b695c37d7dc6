// A first stage of a large prime radix p, which is summed directly.
//
// Bins k and p - k share their cosines and sines, and so do items m and p - m. As in Rader's
// algorithm, both are numbered by the powers of a generator g. The twiddle of bin g^a and item g^b
// then depends on a + b alone, so a thread reads a run of one short table.
#pragma once

#include <lanework/arch/address.cuh>
#include <lanework/core/launch.cuh>
#include <lanework/fft/stages.cuh>

namespace lanework::detail::fourier {

template <class T>
class prime_stage {
 public:
  explicit prime_stage(const prime_plan& plan) : plan_(plan) {
    const unsigned p = plan.radix;
    for (unsigned order = 1; order + 1 < p;) {
      ++generator_;
      order = 1;
      for (unsigned power = generator_; power != 1; power = power * generator_ % p) ++order;
    }
    for (unsigned c = 0, power = 1; c < plan.table_items; ++c, power = power * generator_ % p) {
      powers_[c] = static_cast<std::uint8_t>(power);
    }
  }

  /// The table is at the start of the block's shared memory.
  LANEWORK_DEVICE void prepare(const roots& w) const {
#pragma unroll 1
    for (unsigned c = threadIdx.x; c < plan_.table_items; c += blockDim.x) {
      dynamic_shared<complex<T>>()[c] = w.power<T>(powers_[c]);
    }
  }

  /// Works on a line in shared memory, between two barriers of the caller's. It costs little more
  /// than p instructions for each item.
  LANEWORK_DEVICE void run(seat<T> here) const {
    if (plan_.pairs == 3) return run<3>(here);
    if (plan_.pairs == 5) return run<5>(here);
    if (plan_.pairs == 7) return run<7>(here);
    run<8>(here);
  }

 private:
  template <int Pairs>
  struct sums {
    complex<T> items{};
    complex<T> cosines[Pairs]{}, sines[Pairs]{};
  };

  struct share {
    unsigned butterfly, first_pair;
  };

  /// Working it out again is cheaper than the registers to keep it in.
  [[nodiscard]] LANEWORK_DEVICE share share_of(unsigned thread) const {
    thread = held(thread);
    const unsigned group = plan_.butterflies.quotient(thread);
    return {thread - group * plan_.butterflies.value, group * plan_.pairs};
  }

  template <int Pairs>
  LANEWORK_DEVICE void run(seat<T> here) const {
    const unsigned p = plan_.radix;
    const share mine = share_of(here.thread);
    const complex<T>* items = shared_pointer(here.shared + mine.butterfly).get();
    sums<Pairs> sum;
    add_up(sum, items,
           dynamic_shared<complex<T>>() + (mine.first_pair < p / 2 ? mine.first_pair : 0));
    const complex<T> zeroth = *items;

    __syncthreads();
    const auto [j, first] = share_of(here.thread);
    if (first >= p / 2) return;
    complex<T>* bins = shared_pointer(here.shared + j * p).get();
    if (first == 0) *bins = sum.items + zeroth;
    unsigned k = powers_[first];
#pragma unroll
    for (int i = 0; i < Pairs; ++i) {
      const complex<T> even = sum.cosines[i] + zeroth;
      if (first + i < p / 2) {
        bins[k] = even + times_minus_i(sum.sines[i]);
        bins[p - k] = even - times_minus_i(sum.sines[i]);
      }
      k = k * generator_ - by_radix_.quotient(k * generator_) * p;
    }
  }

  /// Taking two pairs of items at a time halves the reads of the table.
  template <int Pairs>
  LANEWORK_DEVICE void add_up(sums<Pairs>& sum, const complex<T>* items,
                              const complex<T>* table) const {
    const unsigned p = plan_.radix;
    __builtin_assume(p > 16);
#pragma unroll 1
    for (unsigned b = 0; b < p / 2; b += 2, table += 2) {
      complex<T> even[2];
      complex<T> odd[2];
#pragma unroll
      for (int t = 0; t < 2; ++t) {
        const bool exists = t == 0 || b + 1 < p / 2;
        const unsigned m = powers_[b + t];
        const complex<T> early = exists ? items[m * plan_.butterflies.value] : complex<T>{};
        const complex<T> late = exists ? items[(p - m) * plan_.butterflies.value] : complex<T>{};
        even[t] = early + late;
        odd[t] = late - early;
      }
      sum.items = sum.items + (even[0] + even[1]);
#pragma unroll
      for (int i = 0; i < Pairs; ++i) {
#pragma unroll
        for (int t = 0; t < 2; ++t) {
          sum.cosines[i] = sum.cosines[i] + table[i + t].re * even[t];
          sum.sines[i] = sum.sines[i] + table[i + t].im * odd[t];
        }
      }
    }
  }

  prime_plan plan_;
  small_divisor by_radix_{plan_.radix};
  unsigned generator_ = 1;
  std::uint8_t powers_[largest_direct_prime + run_time_slots]{};
};

}  // namespace lanework::detail::fourier
