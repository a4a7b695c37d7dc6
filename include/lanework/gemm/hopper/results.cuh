// The Hopper kernel's epilogue. Each warp finishes its 16 rows by itself, in parts of 64 columns.
#pragma once

#include <lanework/gemm/hopper/handover.cuh>
#include <lanework/gemm/output.cuh>

namespace lanework::detail {

/// Where a thread's 32 sums of a part lie in D. A Whole part is all inside a D whose rows are
/// aligned, which saves the tests and the strides.
template <bool Whole>
struct part_place {
  std::size_t batch, first_row, first_column;
  int rows_left, columns_left;

  LANEWORK_DEVICE part_place(const tile_corner& corner, const gemm_size& size) {
    const int lane = static_cast<int>(threadIdx.x % warp_size);
    batch = static_cast<unsigned>(corner.batch);
    first_row = static_cast<unsigned>(corner.row + accumulator_row(lane, 0));
    first_column = static_cast<unsigned>(corner.column + accumulator_column(lane, 0));
    rows_left = static_cast<int>(size.m - first_row);
    columns_left = static_cast<int>(size.n - first_column);
  }

  [[nodiscard]] LANEWORK_DEVICE bool has_row(int i) const {
    return Whole || accumulator_row(0, i) < rows_left;
  }
  [[nodiscard]] LANEWORK_DEVICE bool has_column(int i) const {
    return Whole || accumulator_column(0, i) < columns_left;
  }
  [[nodiscard]] LANEWORK_DEVICE bool has(int i) const { return has_row(i) && has_column(i); }
  [[nodiscard]] LANEWORK_DEVICE std::size_t row(int i) const {
    return first_row + accumulator_row(0, i);
  }
  [[nodiscard]] LANEWORK_DEVICE std::size_t column(int i) const {
    return first_column + accumulator_column(0, i);
  }

  template <class T>
  [[nodiscard]] LANEWORK_DEVICE T* in(const matrices<T>& x, int i) const {
    return Whole ? x.at(batch, row(i), 0) + column(i) : x.at(batch, row(i), column(i));
  }
};

template <class Output>
struct result_writer {
  using sum = typename Output::sum_type;
  using value = typename Output::value_type;
  using out = typename Output::out_type;

  const hopper_job& job;
  const Output& output;
  typename Output::weights weights;
  hopper_outbox (&outboxes)[2];
  int next_outbox = 0;

  /// `corner` is that of this warp's rows.
  template <bool Scales>
  LANEWORK_DEVICE void write(const tile_corner& corner, const hopper_turn& turn,
                             const sum (&sums)[128]) {
    const int rows = static_cast<int>(output.size.m) - corner.row;
    const int columns = lesser(static_cast<int>(output.size.n) - corner.column, job.plan.columns);
    const int whole = job.direct && rows >= 16 && turn.piece < 0 ? greater(columns, 0) / 64 : 0;
#pragma unroll
    for (int part = 0; part < 4; ++part) {
      if (part >= whole) break;
      const tile_corner here{corner.batch, corner.row, corner.column + 64 * part};
      const part_place<true> at(here, output.size);
      store(here, at, finish<Scales>(at, sums + 32 * part));
    }

    // The careful way is a loop, so that there is one copy of it. It also deals with pieces.
    const auto for_pieces = [&](const auto& f) {
      if (turn.piece < 0 || turn.helps) return;
#pragma unroll 1
      for (unsigned i = 0; i < job.plan.pieces; ++i) f(handover<sum>(job, turn.piece + i));
    };
    for_pieces([](const auto& piece) { piece.wait(); });
#pragma unroll 1
    for (int part = whole; rows > 0 && 64 * part < columns; ++part) {
      auto own = make_pack<32>([&](int i) {
        return part < 2 ? (part == 0 ? sums[i] : sums[32 + i])
                        : (part == 2 ? sums[64 + i] : sums[96 + i]);
      });
      for_pieces([&](const auto& piece) { piece.add_to(part, own); });
      // Addresses worked out ahead of the loop would spill.
      const tile_corner here{held(corner.batch), held(corner.row), corner.column + 64 * part};
      const part_place<false> at(here, output.size);
      if (turn.helps) {
        handover<sum>(job, turn.piece).give(part, own);
      } else if (output.partials != nullptr) {
        store_partials(at, turn.split, own);
      } else {
        store(here, at, finish<Scales>(at, own));
      }
    }
    if (turn.helps) handover<sum>(job, turn.piece).announce();
  }

 private:
  template <bool Scales, bool Whole>
  [[nodiscard]] LANEWORK_DEVICE pack<out, 32> finish(const part_place<Whole>& at,
                                                     const auto& sums) const {
    auto values = make_pack<32>([&](int i) { return output.weigh(weights, sums[i]); });
    if constexpr (Scales && Output::scales) {
      if (const auto& scales = output.row_scales; scales.data != nullptr) {
#pragma unroll
        for (int i = 0; i < 32; ++i)
          values[i] *= at.has_row(i) ? *scales.at(at.batch, at.row(i), 0) : 0;
      }
      if (const auto& scales = output.column_scales; scales.data != nullptr) {
        const float* const first = scales.at(at.batch, 0, at.first_column);
#pragma unroll
        for (int i = 0; i < 32; ++i)
          values[i] *=
              at.has_column(i) ? first[accumulator_column(0, i) * scales.column_stride] : 0;
      }
    }
    if (weights.adds_c) {
#pragma unroll
      for (int i = 0; i < 32; i += 2) {
        const auto old = Whole ? load_pack<2>(at.in(output.c, i)) : make_pack<2>([&](int j) {
          return at.has(i + j) ? *at.in(output.c, i + j) : blank<out>();
        });
        values[i] += multiply(weights.beta, convert<value>(old[0]));
        values[i + 1] += multiply(weights.beta, convert<value>(old[1]));
      }
    }
    const bool turned = !Whole && output.transposed;
    return make_pack<32>([&](int i) {
      if (!std::is_same_v<typename Output::epilogue_type, no_epilogue> && !at.has(i))
        return blank<out>();
      return output.finish(values[i], at.batch, turned ? at.column(i) : at.row(i),
                           turned ? at.row(i) : at.column(i));
    });
  }

  /// Wider results fill whole sectors as they lie in the registers.
  template <bool Whole>
  LANEWORK_DEVICE void store(const tile_corner& /*corner*/, const part_place<Whole>& at,
                             const pack<out, 32>& results)
    requires(sizeof(out) != 2)
  {
#pragma unroll
    for (int i = 0; i < 32; i += 2) {
      if constexpr (Whole) {
        store_pack(at.in(output.d, i), pack<out, 2>{results[i], results[i + 1]});
      } else {
        if (at.has(i)) *at.in(output.d, i) = results[i];
        if (at.has(i + 1)) *at.in(output.d, i + 1) = results[i + 1];
      }
    }
  }

  /// 16-bit results are put in order in an outbox. They leave through the copy engine if they can.
  template <bool Whole>
  LANEWORK_DEVICE void store(const tile_corner& corner, const part_place<Whole>& /*at*/,
                             const pack<out, 32>& results)
    requires(sizeof(out) == 2)
  {
    const int lane = static_cast<int>(threadIdx.x % warp_size);
    auto* const items = reinterpret_cast<out*>(outboxes[next_outbox].items);
    next_outbox ^= 1;
    // The copy engine cuts a row off only at a multiple of 16 bytes.
    const int n = static_cast<int>(output.size.n);
    const bool as_tile = Whole || (job.stores_tiles && (n % 8 == 0 || corner.column + 64 <= n));
    as_tile ? wait_for_stores<1>() : wait_for_stores<0>();
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto eight = make_pack<8>([&](int j) { return results[8 * i + j]; });
      store_matrices(items + hopper_outbox::offset(lane % 16, 16 * i + lane / 16 * 8),
                     words<pack<out, 8>>::of(eight).word);
    }
    if (as_tile) {
      publish_shared_writes();
      __syncwarp();
      if (elect_one()) store_tile(job.d, corner, items);
      return;
    }
    __syncwarp();
    const int rows = static_cast<int>(output.size.m) - corner.row;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int column = lane + half * warp_size;
      const auto down =
          make_pack<16>([&](int row) { return items[hopper_outbox::offset(row, column)]; });
      if (corner.column + column >= n) break;
      out* to = output.d.at(corner.batch, corner.row, corner.column + column);
#pragma unroll
      for (int row = 0; row < 16; ++row, to += output.d.row_stride) {
        if (row < rows) *to = down[row];
      }
    }
  }

  /// The sums keep their type: a cast to bits would spread back into the loop along K, and
  /// serialise its products.
  LANEWORK_DEVICE void store_partials(const part_place<false>& at, unsigned split,
                                      const pack<sum, 32>& sums) const {
    using pair = std::conditional_t<std::is_same_v<sum, float>, float2, int2>;
#pragma unroll
    for (int i = 0; i < 32; i += 2) {
      sum* const row = output.partial({at.batch, at.row(i), at.first_column, split});
      if (at.has(i))
        *reinterpret_cast<pair*>(row + accumulator_column(0, i)) = {sums[i], sums[i + 1]};
    }
  }
};

}  // namespace lanework::detail
