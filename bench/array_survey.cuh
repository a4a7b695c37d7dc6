// Seeded sizes for the survey/ rows of the operations on arrays.
#pragma once

#include <algorithm>
#include <cmath>
#include <support/data.cuh>

namespace bench {

/// Graph replays, up to a size whose kernels dwarf their launch.
inline timing timing_for(std::size_t items, std::size_t small = 1 << 24) {
  return items <= small ? timing::graph : timing::stream;
}

class array_survey {
 public:
  explicit array_survey(std::uint64_t seed) : seed_(seed) {}

  /// Log-uniform from 2^low to 2^high. Half the draws above 64 are made multiples of 64.
  std::size_t draw(double low, double high) {
    const std::uint64_t bits = random_bits(draws_++, seed_);
    const double share = static_cast<double>(bits >> 11) * 0x1p-53;
    const auto size = static_cast<std::size_t>(std::exp2(low + share * (high - low)));
    return size > 64 && bits % 2 == 0 ? size / 64 * 64 : size;
  }

  /// Adds `body(context, items)` as survey/NAME_ITEMS.
  void array(const std::string& name, const auto& body) {
    const std::size_t items = draw(12, 27);
    add(lw::detail::text("survey/", name, "_", items), [=](context& run) { body(run, items); });
  }

  /// Adds `body(context, rows, columns)` as survey/NAME_ROWSxCOLUMNS, with 2^narrowest columns or
  /// more.
  void matrix(const std::string& name, const auto& body, double narrowest = 1) {
    const std::size_t items = draw(17, 27);
    const std::size_t columns = draw(narrowest, 16);
    const std::size_t rows = items / columns;
    add(lw::detail::text("survey/", name, "_", rows, "x", columns),
        [=](context& run) { body(run, rows, columns); });
  }

 private:
  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
};

}  // namespace bench
