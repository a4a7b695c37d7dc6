#include <support/data.cuh>

namespace bench {
namespace {

constexpr int read_threads = 1024;
constexpr int read_words = 2;
constexpr int copy_threads = 256;

__device__ unsigned sink;

__global__ void read_kernel(const uint4* data, std::size_t words) {
  const std::size_t first = std::size_t{blockIdx.x} * read_threads * read_words + threadIdx.x;
  unsigned seen = 0;
#pragma unroll
  for (int k = 0; k < read_words; ++k) {
    const uint4 word = data[lw::detail::lesser(first + k * read_threads, words - 1)];
    seen ^= word.x ^ word.y ^ word.z ^ word.w;
  }
  if (seen == 0x9e3779b9) sink = seen;  // all but never, yet it keeps the loads
}

__global__ void copy_kernel(const uint4* from, uint4* to, std::size_t words) {
  const std::size_t i = std::size_t{blockIdx.x} * copy_threads + threadIdx.x;
  if (i < words) to[i] = from[i];
}

}  // namespace

call read_ceiling(const void* data, std::size_t bytes, cudaStream_t stream) {
  return [=] {
    const std::size_t blocks = lw::detail::ceil_div(bytes / 16, read_threads * read_words);
    read_kernel<<<blocks, read_threads, 0, stream>>>(static_cast<const uint4*>(data), bytes / 16);
  };
}

call copy_ceiling(const void* from, void* to, std::size_t bytes, cudaStream_t stream) {
  return [=] {
    copy_kernel<<<lw::detail::ceil_div(bytes / 16, copy_threads), copy_threads, 0, stream>>>(
        static_cast<const uint4*>(from), static_cast<uint4*>(to), bytes / 16);
  };
}

}  // namespace bench
