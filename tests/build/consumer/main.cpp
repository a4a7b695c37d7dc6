// Prints the version of the headers that it was built with. On a GPU it also runs a kernel.
#include <lanework/core/buffer.cuh>
#include <lanework/core/device.cuh>
#include <lanework/version.cuh>

#include <cstdio>
#include <vector>

std::vector<int> four_squares();

int main() {
  std::printf("%d.%d.%d\n", LANEWORK_VERSION_MAJOR, LANEWORK_VERSION_MINOR, LANEWORK_VERSION_PATCH);
  return lanework::has_device() && four_squares() != std::vector{0, 1, 4, 9} ? 1 : 0;
}
