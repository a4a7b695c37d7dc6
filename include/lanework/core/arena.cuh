// A fixed block of device memory as an allocator.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <lanework/core/error.cuh>
#include <lanework/core/tiling.cuh>
#include <vector>

namespace lanework {

/// Serves the calls of one stream, from one thread, out of memory that the caller owns, without
/// calling the driver. Space is reused like a stack's: once everything above it is free as well.
class arena {
 public:
  arena(void* data, std::size_t bytes) : data_(static_cast<std::byte*>(data)), bytes_(bytes) {}

  [[nodiscard]] void* allocate(std::size_t bytes, cudaStream_t /*stream*/) {
    const auto base = reinterpret_cast<std::uintptr_t>(data_);
    const std::size_t top = live_.empty() ? 0 : live_.back().end;
    const std::size_t begin = detail::round_up(base + top, 256) - base;
    if (begin > bytes_ || bytes > bytes_ - begin) {
      throw error(errc::out_of_memory,
                  detail::text("lanework::arena: out of memory: asked for ", bytes, " bytes with ",
                               top, " of ", bytes_, " in use"));
    }
    live_.push_back({.data = data_ + begin, .end = begin + bytes});
    peak_ = std::max(peak_, begin + bytes);
    return data_ + begin;
  }

  void deallocate(void* data, std::size_t /*bytes*/, cudaStream_t /*stream*/) {
    std::erase_if(live_, [&](const block& b) { return b.data == data; });
  }

  /// The most bytes that were ever in use: the size that the same calls need.
  [[nodiscard]] std::size_t peak() const { return peak_; }

 private:
  struct block {
    void* data;
    std::size_t end;
  };
  std::byte* data_;
  std::size_t bytes_;
  std::size_t peak_ = 0;
  std::vector<block> live_;  // by address
};

}  // namespace lanework
