// Finishing sums that a block has staged in shared memory. Few warps share a multiprocessor, so
// each thread takes several rows at once, and their latencies overlap.
#pragma once

#include <lanework/gemm/output.cuh>

namespace lanework::detail {

/// The rows x columns sums from `corner` on, which lie `pitch` apart at `first`.
template <class Sum>
struct staged_sums {
  gemm_place corner;
  int rows, columns;
  const Sum* first;
  int pitch;
};

/// Each thread takes Width neighbouring columns, in rows that are Down apart from `top`.
template <int Width, int Down, bool Scales, class Output, class Sum>
LANEWORK_DEVICE void finish_columns(const Output& output, const typename Output::weights& weights,
                                    const staged_sums<Sum>& staged, int top, int left) {
  using value = typename Output::value_type;
  using out = typename Output::out_type;
  constexpr int height = Width == 1 ? 8 : 16 / Width;
  const std::size_t batch = staged.corner.batch;
  const std::size_t column = staged.corner.column + left;
#pragma unroll 1
  for (; top < staged.rows && left < staged.columns; top += height * Down) {
    const std::size_t row = staged.corner.row + top;
    const auto for_rows = [&](const auto& f) {
#pragma unroll
      for (int i = 0; i < height; ++i) {
        if (i * Down < staged.rows - top) f(i);
      }
    };
    pack<value, Width> values[height]{};
    for_rows([&](int i) {
      const auto sums = load_pack<Width>(staged.first + (top + i * Down) * staged.pitch + left);
      values[i] = make_pack<Width>([&](int j) { return output.weigh(weights, sums[j]); });
    });
    if constexpr (Scales && Output::scales) {
#pragma unroll 1
      for (int side = 0; side < 2; ++side) {  // their product might overflow
        const matrices<const float> scales = side == 0 ? output.row_scales : output.column_scales;
        if (scales.data == nullptr) continue;
        for_rows([&](int i) {
#pragma unroll
          for (int j = 0; j < Width; ++j)
            values[i][j] *= *scales.at(batch, row + i * Down, column + j);
        });
      }
    }
    if (weights.adds_c) {
      pack<out, Width> old[height]{};
      const out* const c = output.c.at(batch, row, column);
      for_rows([&](int i) { old[i] = load_pack<Width>(c + i * Down * output.c.row_stride); });
#pragma unroll
      for (int i = 0; i < height * Width; ++i)
        values[i / Width][i % Width] +=
            multiply(weights.beta, convert<value>(old[i / Width][i % Width]));
    }
    pack<out, Width> results[height]{};
    for_rows([&](int i) {
      results[i] = make_pack<Width>([&](int j) {
        const std::size_t own_row = row + i * Down;
        return output.finish(values[i][j], batch, output.transposed ? column + j : own_row,
                             output.transposed ? own_row : column + j);
      });
    });
    out* const d = output.d.at(batch, row, column);
    for_rows([&](int i) { store_pack(d + i * Down * output.d.row_stride, results[i]); });
  }
}

/// Threads finish a tile that is at most Columns wide, or store its bare sums if K is split.
template <int Columns, int Threads, bool Scales, class Output, class Sum>
LANEWORK_DEVICE void finish_staged(const Output& output, const typename Output::weights& weights,
                                   const staged_sums<Sum>& staged) {
  static_assert(Threads % Columns == 0);
  constexpr int run = Output::run;
  constexpr int down = Threads / Columns * run;
  const int thread = static_cast<int>(threadIdx.x % Threads);
  const int top = thread / (Columns / run);
  const int left = thread % (Columns / run) * run;
  if (output.partials != nullptr) {
    Sum* const partial = output.partial(staged.corner) + left;
#pragma unroll 2
    for (int row = top; row < staged.rows && left < staged.columns; row += down) {
      *reinterpret_cast<uint4*>(partial + row * output.partial_pitch()) =
          *reinterpret_cast<const uint4*>(staged.first + row * staged.pitch + left);
    }
  } else if (output.runs_align && staged.columns % run == 0) {
    finish_columns<run, down, Scales>(output, weights, staged, top, left);
  } else {
    finish_columns<1, Threads / Columns, Scales>(output, weights, staged, thread / Columns,
                                                 thread % Columns);
  }
}

}  // namespace lanework::detail
