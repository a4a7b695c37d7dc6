// The sizes of the survey rows for grids and images.
#pragma once

#include <cmath>
#include <support/data.cuh>

namespace bench {

/// A fixed series of log-uniform sizes for each seed.
class survey_sides {
 public:
  explicit survey_sides(std::uint64_t seed) : seed_(seed) {}

  /// From `low` to `high`, rounded down to a multiple of `unit`.
  int operator()(int low, int high, int unit = 1) {
    const double share = static_cast<double>(random_bits(drawn_++, seed_) >> 11) * 0x1p-53;
    return static_cast<int>(low * std::pow(static_cast<double>(high) / low, share)) / unit * unit;
  }

 private:
  std::uint64_t seed_;
  std::uint64_t drawn_ = 0;
};

}  // namespace bench
