// Forward transforms of a few items in registers, built up from templates.
#pragma once

#include <cmath>
#include <lanework/block/fft/complex.cuh>

namespace lanework::detail::fourier {

template <class T, int N>
struct root_table {
  complex<T> power[N];

  LANEWORK_HOST_DEVICE constexpr root_table() : power{} {
    for (int k = 0; k < N; ++k) power[k] = roots(N).rounded_power<T>(k);
  }
};

/// x exp(-2 pi i k / N), for a k that is a constant once loops are unrolled.
template <int N, class T>
LANEWORK_HOST_DEVICE complex<T> rotate(complex<T> x, int k) {
  constexpr root_table<T, N> w;
  if (k == 0) return x;
  if (4 * k == N) return times_minus_i(x);
  return x * w.power[k];
}

LANEWORK_HOST_DEVICE constexpr int least_prime_factor(int n) {
  int p = 2;
  while (n % p != 0) ++p;
  return p;
}

/// The largest power of n's least prime factor that divides it.
LANEWORK_HOST_DEVICE constexpr int first_prime_power(int n) {
  const int p = least_prime_factor(n);
  int power = p;
  while (n % (power * p) == 0) power *= p;
  return power;
}

/// a + w b and a - w b, in six multiply-adds and not eight operations.
template <class T>
LANEWORK_HOST_DEVICE void butterfly(complex<T> a, complex<T> b, complex<T> w, complex<T>& sum,
                                    complex<T>& difference) {
  sum = multiply_add(w, b, a);
  difference = {std::fma(T{2}, a.re, -sum.re), std::fma(T{2}, a.im, -sum.im)};
}

template <class T, int N>
LANEWORK_HOST_DEVICE void codelet(complex<T> (&x)[N]);

/// The even items and the odd ones.
template <class T, int N>
struct halves {
  complex<T> even[N / 2], odd[N / 2];

  LANEWORK_HOST_DEVICE explicit halves(const complex<T> (&x)[N]) {
    LANEWORK_UNROLL
    for (int k = 0; k < N / 2; ++k) {
      even[k] = x[2 * k];
      odd[k] = x[2 * k + 1];
    }
  }
};

template <class T, int N>
LANEWORK_HOST_DEVICE void power_of_two_codelet(complex<T> (&x)[N]) {
  constexpr root_table<T, N> w;
  halves<T, N> half(x);
  codelet(half.even);
  codelet(half.odd);
  LANEWORK_UNROLL
  for (int k = 0; k < N / 2; ++k) {
    if (k == 0 || 4 * k == N) {
      x[k] = half.even[k] + rotate<N>(half.odd[k], k);
      x[k + N / 2] = half.even[k] - rotate<N>(half.odd[k], k);
    } else {
      butterfly(half.even[k], half.odd[k], w.power[k], x[k], x[k + N / 2]);
    }
  }
}

/// Bins k and N - k share their cosines and their sines, which quarters the multiplications.
template <class T, int N>
LANEWORK_HOST_DEVICE void odd_prime_codelet(complex<T> (&x)[N]) {
  constexpr root_table<T, N> w;
  constexpr int half = N / 2;
  const complex<T> first = x[0];
  complex<T> sum[half];
  complex<T> difference[half];
  LANEWORK_UNROLL
  for (int j = 1; j <= half; ++j) {
    sum[j - 1] = x[j] + x[N - j];
    difference[j - 1] = x[N - j] - x[j];
    x[0] = x[0] + sum[j - 1];
  }
  LANEWORK_UNROLL
  for (int k = 1; k <= half; ++k) {
    complex<T> even = first + w.power[k].re * sum[0];
    complex<T> odd = w.power[k].im * difference[0];
    LANEWORK_UNROLL
    for (int j = 2; j <= half; ++j) {
      even = even + w.power[j * k % N].re * sum[j - 1];
      odd = odd + w.power[j * k % N].im * difference[j - 1];
    }
    x[k] = even + times_minus_i(odd);
    x[N - k] = even - times_minus_i(odd);
  }
}

/// B transforms of A items, then A of B. Coprime factors need no rotations in between, only
/// another numbering of the items (Good and Thomas).
template <int A, int B, bool Coprime, class T>
LANEWORK_HOST_DEVICE void composite_codelet(complex<T> (&x)[A * B]) {
  constexpr int n = A * B;
  complex<T> rows[A][B];
  LANEWORK_UNROLL
  for (int b = 0; b < B; ++b) {
    complex<T> column[A];
    LANEWORK_UNROLL
    for (int a = 0; a < A; ++a) column[a] = x[(a * B + b * (Coprime ? A : 1)) % n];
    codelet(column);
    LANEWORK_UNROLL
    for (int a = 0; a < A; ++a) rows[a][b] = Coprime ? column[a] : rotate<n>(column[a], a * b);
  }
  LANEWORK_UNROLL
  for (int a = 0; a < A; ++a) codelet(rows[a]);
  LANEWORK_UNROLL
  for (int k = 0; k < n; ++k) x[k] = rows[k % A][Coprime ? k % B : k / A];
}

/// x[k] = sum of x[j] exp(-2 pi i j k / N).
template <class T, int N>
LANEWORK_HOST_DEVICE void codelet(complex<T> (&x)[N]) {
  if constexpr (N > 1) {
    constexpr int prime = least_prime_factor(N);
    constexpr int power = first_prime_power(N);
    if constexpr (prime == 2 && power == N) {
      power_of_two_codelet(x);
    } else if constexpr (prime == N) {
      odd_prime_codelet(x);
    } else if constexpr (power < N) {
      composite_codelet<power, N / power, true>(x);
    } else {
      composite_codelet<prime, N / prime, false>(x);
    }
  }
}

/// How many of w, w^2, w^4, ... a butterfly of this radix takes from a table.
LANEWORK_HOST_DEVICE constexpr int tabled_powers(int radix) {
  int count = 0;
  while ((1 << count) < radix) ++count;
  return count;
}

/// x[k] *= w^k, given w^(2^b) at table[b * pitch]. Products of those few powers keep the table
/// small, and the error well below that of a recurrence.
template <class T, int N>
LANEWORK_HOST_DEVICE void twiddle(complex<T> (&x)[N], const complex<T>* table, unsigned pitch) {
  constexpr int tabled = tabled_powers(N);
  complex<T> w[N];
  LANEWORK_UNROLL
  for (int b = 0; b < tabled; ++b) w[1 << b] = table[b * pitch];
  LANEWORK_UNROLL
  for (int k = 1; k < N; ++k) {
    const int part = k > 4 && k % 4 != 0 ? k % 4 : k & -k;
    if (part != k) w[k] = w[k - part] * w[part];
    x[k] = x[k] * w[k];
  }
}

/// `twiddle` and then `codelet` for a power of two, with a fifth less arithmetic: the twiddles join
/// the rotations inside the codelet.
template <class T, int N>
LANEWORK_HOST_DEVICE void twiddled_codelet(complex<T> (&x)[N], const complex<T>* table,
                                           unsigned pitch) {
  if constexpr (N > 1) {
    constexpr int quarter = N > 2 ? N / 4 : 1;
    halves<T, N> half(x);
    twiddled_codelet(half.even, table + pitch, pitch);
    twiddled_codelet(half.odd, table + pitch, pitch);
    LANEWORK_UNROLL
    for (int k = 0; k < N / 2; ++k) {
      const complex<T> w = rotate<N>(*table, k % quarter);
      butterfly(half.even[k], half.odd[k], k < quarter ? w : times_minus_i(w), x[k], x[k + N / 2]);
    }
  }
}

}  // namespace lanework::detail::fourier
