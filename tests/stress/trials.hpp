// One call of an operation on drawn data, checked against the host.
#pragma once

#include <cuda_runtime.h>

#include <cstddef>
#include <random>
#include <span>

namespace stress {

struct setting {
  std::size_t size;    ///< about this many items, and at least 1
  std::size_t offset;  ///< of each array from an aligned address, in items
  cudaStream_t stream;
  std::mt19937& random;
};

struct trial {
  const char* name;
  bool (*is_right)(const setting&);  ///< safe to call from several threads
  bool waits_for_blocks;             ///< whether blocks of different clusters wait for each other
};

std::span<const trial> integer_trials();
std::span<const trial> float_trials();

/// Takes all shared memory of this many multiprocessors until the host sets `*release`, or for ten
/// seconds. Each block adds one to `*holding` as it starts, and takes it away as it ends.
void hold_multiprocessors(int count, int* holding, int* release, cudaStream_t stream);

}  // namespace stress
