// The survey's seeded shapes. peers/attention.py reads each from its row's name.
#pragma once

#include <array>
#include <cmath>
#include <support/data.cuh>

namespace attention_bench {

struct survey_shape {
  int batches, heads, key_heads, tokens, dim;
  bool causal;

  /// Shape `n`, of `least` to `most` tokens. Every other length is a multiple of 64.
  static survey_shape draw(int n, int most_batches, int least, int most) {
    const auto bits = [n](int field) { return bench::random_bits(8 * n + field, 2026); };
    const auto between = [&](int field, double low, double high) {
      return static_cast<int>(low * std::pow(high / low, (bits(field) >> 11) * 0x1p-53));
    };
    const int heads = 4 * between(0, 2, 13), grain = n % 2 == 0 ? 64 : 1;
    return {.batches = between(1, 1, most_batches + 1),
            .heads = heads,
            .key_heads = bits(2) % 2 == 0 ? heads : heads / 4,
            .tokens = between(3, least, most) / grain * grain,
            .dim = std::array{128, 64, 128, 96, 64, 256}[n % 6],
            .causal = bits(4) % 2 == 0};
  }

  [[nodiscard]] std::string name(const char* operation_and_type) const {
    return lw::detail::text("survey/", operation_and_type, "_", batches, "x", heads, "x", key_heads,
                            "x", tokens, "x", dim, causal ? "_causal" : "");
  }
};

/// Short calls are replayed from a graph, here and by the peer.
inline bench::timing timing_of(double batches, double heads, double tokens, double dim) {
  return batches * heads * tokens * tokens * dim < 0x1p34 ? bench::timing::graph
                                                          : bench::timing::stream;
}

}  // namespace attention_bench
