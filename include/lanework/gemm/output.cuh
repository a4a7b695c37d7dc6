// From a kernel's sums to D. All that differs between calls happens here, so kernels only multiply.
#pragma once

#include <lanework/core/pack.cuh>
#include <lanework/core/scalar.cuh>
#include <lanework/gemm/problem.cuh>

namespace lanework::detail {

/// An item of D, and which part of a split K its sum covers.
struct gemm_place {
  std::size_t batch, row, column;
  unsigned split = 0;
};

struct no_epilogue {
  template <class Value>
  LANEWORK_HOST_DEVICE Value operator()(const Value& value) const {
    return value;
  }
};

/// Calls an epilogue with as many of the indices as it takes.
template <class Epilogue, class Value>
LANEWORK_DEVICE auto call_epilogue(const Epilogue& epilogue, const Value& value, std::size_t row,
                                   std::size_t column, std::size_t batch) {
  if constexpr (requires { epilogue(value, row, column, batch); }) {
    return epilogue(value, row, column, batch);
  } else if constexpr (requires { epilogue(value, row, column); }) {
    return epilogue(value, row, column);
  } else if constexpr (requires { epilogue(value); }) {
    return epilogue(value);
  } else {
    static_assert(sizeof(Epilogue) == 0,
                  "lanework: an epilogue takes (value), (value, row, column) or "
                  "(value, row, column, batch)");
    return value;
  }
}

template <class Value>
struct gemm_weights {
  Value alpha, beta;
  bool adds_c;
};

/// The rows of `d` run along memory if any axis does: a column-major D is computed as its
/// transpose.
template <class Sum, class Out, class Epilogue>
struct gemm_output {
  using sum_type = Sum;
  using value_type = gemm_value_t<Sum, Out>;
  using out_type = Out;
  using epilogue_type = Epilogue;
  using weights = gemm_weights<value_type>;

  /// Items of a row that `put` takes at once, at most.
  static constexpr int run = pack_size(sizeof(Sum));
  static constexpr bool scales = sizeof(Sum) == 4 && std::is_floating_point_v<value_type>;

  gemm_size size;
  matrices<Out> d;
  matrices<const Out> c;
  matrices<const float> row_scales, column_scales;  ///< broadcast to D; null stands for 1
  scalar<value_type> alpha, beta;
  float scale = 1;
  Epilogue epilogue;
  bool transposed = false;
  bool conjugates = false;                      ///< complex sums, before alpha
  bool runs_align = false;                      ///< in D, and in C if it is read
  std::size_t first_batch = 0, batch_step = 1;  ///< how the epilogue numbers these batches
  divisor stacked{max_size};  ///< the rows of one batch, where batches are stacked into one matrix
  Sum* partials = nullptr;    ///< if set, bare sums go here: splits x batches x m x partial_pitch

  [[nodiscard]] LANEWORK_HOST_DEVICE std::size_t partial_pitch() const {
    return round_up(size.n, run);
  }
  [[nodiscard]] LANEWORK_DEVICE Sum* partial(const gemm_place& at) const {
    return partials + ((at.split * size.batches + at.batch) * size.m + at.row) * partial_pitch() +
           at.column;
  }

  /// Reads global memory, so it comes after `wait_for_previous_kernel`.
  [[nodiscard]] LANEWORK_DEVICE weights load_weights() const {
    weights w{alpha.get(), beta.get(), false};
    if constexpr (scales) w.alpha *= scale;
    w.adds_c = w.beta != blank<value_type>();
    return w;
  }

  [[nodiscard]] LANEWORK_DEVICE value_type weigh(const weights& w, Sum sum) const {
    if constexpr (complex_number<Sum>) sum.imag(conjugates ? -sum.imag() : sum.imag());
    return multiply(w.alpha, convert<value_type>(sum));
  }

  /// Finishes and stores one item, which must lie inside D.
  LANEWORK_DEVICE void put(const weights& w, const gemm_place& at, const Sum& sum) const {
    if (partials != nullptr) {
      *partial(at) = sum;
    } else {
      put(w, at, pack<Sum, 1>{sum}, 1, 1);
    }
  }

  /// The same for the first `count` of N items of a row, `step` columns apart. If `step` is 1, the
  /// first column is a multiple of N, which divides `run`.
  template <int N>
  LANEWORK_DEVICE void put(const weights& w, const gemm_place& at, const pack<Sum, N>& sums,
                           int count, int step = 1) const {
    const bool packed = N == 1 || (step == 1 && count == N && runs_align);
    if (partials != nullptr) return store(partial(at), sums, step == 1, count, step);

    auto values = make_pack<N>([&](int j) { return weigh(w, sums[j]); });
    if constexpr (scales) {
      // One at a time, since their product may overflow where the result does not.
      if (row_scales.data != nullptr) {
        const float row_scale = *row_scales.at(at.batch, at.row, 0);
#pragma unroll
        for (int j = 0; j < N; ++j) values[j] *= row_scale;
      }
      if (column_scales.data != nullptr) {
#pragma unroll
        for (int j = 0; j < N; ++j) {
          if (j < count) values[j] *= *column_scales.at(at.batch, 0, at.column + j * step);
        }
      }
    }
    if (w.adds_c) {
      const Out* first = c.at(at.batch, at.row, at.column);
      const auto old = packed ? load_pack<N>(first) : make_pack<N>([&](int j) {
        return j < count ? first[j * step * c.column_stride] : blank<Out>();
      });
#pragma unroll
      for (int j = 0; j < N; ++j) values[j] += multiply(w.beta, convert<value_type>(old[j]));
    }
    const auto results = make_pack<N>([&](int j) {
      const std::size_t column = at.column + j * step;
      return j >= count ? blank<Out>()
                        : finish(values[j], at.batch, transposed ? column : at.row,
                                 transposed ? at.row : column);
    });
    store(d.at(at.batch, at.row, at.column), results, packed, count, step * d.column_stride);
  }

  /// The epilogue, for the caller's own row and column.
  [[nodiscard]] LANEWORK_DEVICE Out finish(const value_type& value, std::size_t batch,
                                           std::size_t row, std::size_t column) const {
    return round_to<Out>(call_epilogue(epilogue, value, stacked.remainder(row), column,
                                       first_batch + (batch + stacked.quotient(row)) * batch_step));
  }

 private:
  template <class T, int N>
  LANEWORK_DEVICE static void store(T* first, const pack<T, N>& items, bool packed, int count,
                                    std::size_t stride) {
    if (packed) return store_pack(first, items);
#pragma unroll
    for (int j = 0; j < N; ++j) {
      if (j < count) first[j * stride] = items[j];
    }
  }
};

/// A group of Threads finishes Rows x Columns sums that it has staged in shared memory, or the part
/// of them that lies inside D. `staged(row, column)` is a sum's address; runs are 16 aligned bytes.
/// Being a loop, this holds one small copy of the epilogue however large the tile.
template <int Rows, int Columns, int Threads, class Output, class Staged>
LANEWORK_DEVICE void put_tile(const Output& output, const typename Output::weights& weights,
                              const gemm_place& corner, int thread, const Staged& staged) {
  constexpr int run = Output::run;
  constexpr int across = Columns / run;
  static_assert(Threads % across == 0);
  const int rows = count_within(output.size.m, corner.row, Rows);
  const int columns = count_within(output.size.n, corner.column, Columns);
  // Where runs cannot move whole, neighbouring threads take neighbouring columns, to coalesce.
  const int step = output.runs_align || output.partials != nullptr ? 1 : across;
  const int column = thread % across * (step == 1 ? run : 1);
  if (column >= columns) return;
  const int count = lesser(run, step == 1 ? columns - column : (columns - column - 1) / across + 1);
#pragma unroll 1
  for (int row = thread / across; row < rows; row += Threads / across) {
    const auto sums =
        step == 1 ? load_pack<run>(staged(row, column))
                  : make_pack<run>([&](int j) { return *staged(row, column + j * across); });
    output.put(weights, {corner.batch, corner.row + row, corner.column + column, corner.split},
               sums, count, step);
  }
}

}  // namespace lanework::detail
