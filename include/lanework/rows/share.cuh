// Moving one thread's share of a row between memory and registers.
#pragma once

#include <lanework/core/launch.cuh>
#include <lanework/rows/readers.cuh>

namespace lanework::detail::rowwise {

/// Converts a pack. Floats become 16-bit floats two to an instruction.
template <class To, class From, int N>
LANEWORK_DEVICE pack<To, N> convert_pack(const pack<From, N>& x) {
  if constexpr (half_float<To> && std::is_same_v<From, float> && N % 2 == 0) {
    words<pack<To, N>> raw;
#pragma unroll
    for (int w = 0; w < N / 2; ++w) {
      if constexpr (std::is_same_v<To, __half>) {
        raw.word[w] = words<__half2>::of(__floats2half2_rn(x[2 * w], x[2 * w + 1])).word[0];
      } else {
        raw.word[w] =
            words<__nv_bfloat162>::of(__floats2bfloat162_rn(x[2 * w], x[2 * w + 1])).word[0];
      }
    }
    return raw.value();
  } else if constexpr (std::is_same_v<From, __nv_bfloat16> && std::is_same_v<To, float> &&
                       N % 2 == 0) {
    const auto raw = words<pack<From, N>>::of(x);
    return make_pack<N>([&](int k) {
      return __uint_as_float(k % 2 == 0 ? raw.word[k / 2] << 16 : raw.word[k / 2] & 0xffff0000);
    });
  } else {
    return make_pack<N>([&](int k) { return convert<To>(x[k]); });
  }
}

/// What one thread takes of a row in one round: up to Packs of N items, a team's packs apart. With
/// Edges it has room for two more items, one from before the row's first pack and one from after
/// its last.
template <int Packs, int N, bool Edges>
struct share {
  static constexpr int items = Packs * N + (Edges ? 2 : 0);

  std::size_t first;  ///< a column; it starts a pack of the row even if this thread has none
  int team;
  int left;  ///< the packs from the first to the row's end, or enough
  bool has_edge[2]{};
  std::size_t edge[2]{};

  [[nodiscard]] LANEWORK_DEVICE bool has(int p) const { return p * team < left; }
  [[nodiscard]] LANEWORK_DEVICE std::size_t column(int p) const {
    return first + static_cast<unsigned>(p * team * N);
  }

  /// Returns how many of the items are real. In place of a pack that does not exist it reads one
  /// that does, so that no branch comes between the loads.
  template <class Rule, class Real, class Read>
  LANEWORK_DEVICE int load(const Read& read, pack<Real, items>& x) const {
    const auto packs =
        make_pack<Packs>([&](int p) { return read(column(has(p) ? p : 0), count<N>{}); });
    [[maybe_unused]] const auto extra = make_pack<2>([&](int e) {
      return Edges ? read(has_edge[e] ? edge[e] : first, count<1>{})[0] : packs[0][0];
    });
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      const auto values = convert_pack<Real>(packs[p]);
#pragma unroll
      for (int k = 0; k < N; ++k) x[p * N + k] = values[k];
    }
    const Real padding = Rule::padding(x[0]);
    int real_items = Packs * N;
    if constexpr (Edges) {
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        x[Packs * N + e] = has_edge[e] ? convert<Real>(extra[e]) : padding;
        real_items += has_edge[e] ? 1 : 0;
      }
    }
    if (has(Packs - 1)) return real_items;
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      if (has(p)) continue;
      real_items -= N;
#pragma unroll
      for (int k = 0; k < N; ++k) x[p * N + k] = padding;
    }
    return real_items;
  }

  template <class T, class Real, class Affine>
  LANEWORK_DEVICE void store(line<T> row, const pack<Real, items>& x, const Affine& affine) const {
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      if (!has(p)) break;
      auto results = make_pack<N>([&](int k) { return x[p * N + k]; });
      affine.template apply<!Edges>(results, column(p));
      store_pack_whole(row.data + column(p) * row.stride, convert_pack<T>(results));
    }
    if constexpr (Edges) {
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        if (!has_edge[e]) continue;
        pack<Real, 1> result{{x[Packs * N + e]}};
        affine.template apply<true>(result, edge[e]);
        row.data[edge[e]] = convert<T>(result[0]);
      }
    }
  }
};

/// A thread's own place in shared memory for the first Items of one round.
template <class T, int Items>
struct parking {
  using raw = words<pack<T, Items>, uint4>;

  int round;

  [[nodiscard]] LANEWORK_DEVICE uint4& word(int w) const {
    return dynamic_shared<uint4>()[(round * raw::count + w) * blockDim.x + threadIdx.x];
  }
  LANEWORK_DEVICE void put(const auto& x) const {
    const raw items = raw::of(convert_pack<T>(make_pack<Items>([&](int i) { return x[i]; })));
#pragma unroll
    for (int w = 0; w < raw::count; ++w) word(w) = items.word[w];
  }
  template <class Real, int All>
  LANEWORK_DEVICE void get(pack<Real, All>& x) const {
    raw items;
#pragma unroll
    for (int w = 0; w < raw::count; ++w) items.word[w] = word(w);
    const auto values = convert_pack<Real>(items.value());
#pragma unroll
    for (int i = 0; i < All; ++i) x[i] = values[i < Items ? i : 0];
  }
};

}  // namespace lanework::detail::rowwise
