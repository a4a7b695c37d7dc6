// One part of a program. It is compiled several times, in different ways.
#include <lanework/reduce.cuh>
#include <lanework/scan.cuh>
#include <lanework/transform.cuh>

#include <numeric>
#include <vector>

#include "parts.hpp"

namespace lw = lanework;

namespace {

bool sums_and_scans() {
  constexpr int n = 1'000'003;
  lw::buffer<int> ones(n);
  lw::buffer<int> counts(n);
  lw::buffer<int> total(1);

  // The outputs may be memory in which the other part left the right answer.
  lw::fill(counts, -1);
  lw::fill(total, -1);
  lw::fill(ones, 1);
  lw::sum(ones, total);
  lw::inclusive_sum(ones, counts);

  std::vector<int> expected(n);
  std::iota(expected.begin(), expected.end(), 1);
  return total.value() == n && counts.to_host() == expected;
}

[[maybe_unused]] const bool registered = register_part(sums_and_scans);

}  // namespace
