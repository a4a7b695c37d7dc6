// Runs the two parts that were linked into the program, twice each, in turn.
#include <lanework/core/device.cuh>

#include <cstdio>
#include <vector>

#include "parts.hpp"

namespace {

auto& parts() {
  static std::vector<bool (*)()> checks;
  return checks;
}

}  // namespace

bool register_part(bool (*check)()) noexcept {
  parts().push_back(check);
  return true;
}

int main() {
  if (parts().size() != 2) {
    std::printf("expected 2 parts, found %zu\n", parts().size());
    return 1;
  }
  if (!lanework::has_device()) {
    std::puts("no CUDA device");
    return 0;
  }
  for (const int part : {0, 1, 0, 1}) {
    if (!parts()[part]()) {
      std::printf("part %d gave a wrong result\n", part);
      return 1;
    }
  }
  std::puts("both parts are right");
}
