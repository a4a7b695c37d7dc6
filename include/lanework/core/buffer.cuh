// An owning array in device memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cuda/std/span>
#include <lanework/core/executor.cuh>
#include <span>
#include <utility>
#include <vector>

namespace lanework {

/// Allocated and freed in the order of its stream, which must outlive it, as must an allocator
/// named with that stream. Copies run on that stream unless given another.
template <class T>
class buffer {
  static_assert(std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>,
                "lanework: a buffer's items must be trivially copyable");

 public:
  using value_type = T;

  buffer() = default;

  /// `size` uninitialised items.
  explicit buffer(std::size_t size, const executor& where = {}) : size_(size), home_(where) {
    if (size > PTRDIFF_MAX / sizeof(T)) {
      detail::reject("buffer", size, " items of ", sizeof(T), " bytes overflow the address space");
    }
    if (size == 0) return;
    if (where.has_allocator()) {
      data_ = static_cast<T*>(where.allocate("buffer", bytes()));
    } else {
      detail::check(cudaMallocAsync(&data_, bytes(), where.stream()), "buffer", "allocating ",
                    bytes(), " bytes");
    }
  }

  /// Unlike a vector's, the second argument is no initial value, and a 0 would pass for a stream.
  buffer(std::size_t size, std::integral auto value) = delete;

  /// A copy of host data.
  explicit buffer(std::span<const T> host, const executor& where = {})
      : buffer(host.size(), where) {
    copy_from(host);
  }

  buffer(buffer&& other) noexcept { swap(other); }
  buffer& operator=(buffer&& other) noexcept {
    buffer(std::move(other)).swap(*this);
    return *this;
  }

  ~buffer() {
    if (data_ == nullptr) return;
    if (home_.has_allocator()) {
      home_.deallocate(data_, bytes());
    } else if (cudaFreeAsync(data_, home_.stream()) != cudaSuccess) {
      cudaGetLastError();
    }
  }

  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  /// `count` items from `first`; by default, all that are left.
  [[nodiscard]] cuda::std::span<T> span(std::size_t first = 0, std::size_t count = rest) {
    return part(first, count);
  }
  [[nodiscard]] cuda::std::span<const T> span(std::size_t first = 0,
                                              std::size_t count = rest) const {
    return part(first, count);
  }

  /// Queues a copy from the host. Pinned memory must stay unchanged until the stream gets there;
  /// ordinary memory is free to change on return.
  void copy_from(std::span<const T> host) { copy_from(host, home_); }
  void copy_from(std::span<const T> host, const executor& where) {
    copy("buffer::copy_from", data_, host.data(), host.size(), where);
  }

  /// Copies to the host and waits for the stream.
  void copy_to(std::span<T> host) const { copy_to(host, home_); }
  void copy_to(std::span<T> host, const executor& where) const {
    read("buffer::copy_to", host.data(), host.size(), where);
  }

  /// Copies to a new vector and waits for the stream.
  [[nodiscard]] std::vector<T> to_host() const { return to_host(home_); }
  [[nodiscard]] std::vector<T> to_host(const executor& where) const {
    if constexpr (std::is_same_v<T, bool>) {  // vector<bool> holds bits
      std::vector<char> flags(size_);
      read("buffer::to_host", flags.data(), size_, where);
      return {flags.begin(), flags.end()};
    } else {
      std::vector<T> host(size_);
      read("buffer::to_host", host.data(), size_, where);
      return host;
    }
  }

  /// The item of a one-element buffer. Waits for the stream.
  [[nodiscard]] T value() const { return value(home_); }
  [[nodiscard]] T value(const executor& where) const {
    if (size_ != 1) detail::reject("buffer::value", "the buffer has ", size_, " items, not 1");
    alignas(T) std::byte item[sizeof(T)];
    read("buffer::value", item, 1, where);
    return *std::launder(reinterpret_cast<T*>(item));
  }

 private:
  static constexpr std::size_t rest = cuda::std::dynamic_extent;

  [[nodiscard]] std::size_t bytes() const { return size_ * sizeof(T); }

  [[nodiscard]] cuda::std::span<T> part(std::size_t first, std::size_t count) const {
    if (first > size_ || (count != rest && count > size_ - first)) {
      detail::reject("buffer::span", "asked for ", count == rest ? 0 : count, " items from ", first,
                     " of a buffer of ", size_);
    }
    return {data_ + first, count == rest ? size_ - first : count};
  }

  void copy(const char* operation, void* to, const void* from, std::size_t host_size,
            const executor& where) const {
    if (host_size != size_) {
      detail::reject(operation, "the host data has ", host_size, " items but the buffer has ",
                     size_);
    }
    if (size_ == 0) return;
    detail::check(cudaMemcpyAsync(to, from, bytes(), cudaMemcpyDefault, where.stream()), operation,
                  "copying");
  }

  void read(const char* operation, void* host, std::size_t size, const executor& where) const {
    copy(operation, host, data_, size, where);
    if (size_ > 0) detail::check(cudaStreamSynchronize(where.stream()), operation, "queued work");
  }

  void swap(buffer& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(home_, other.home_);
  }

  T* data_ = nullptr;
  std::size_t size_ = 0;
  executor home_;
};

template <class T>
buffer(const std::vector<T>&, const executor& = {}) -> buffer<T>;
template <class T, std::size_t Extent>
buffer(std::span<T, Extent>, const executor& = {}) -> buffer<std::remove_const_t<T>>;

}  // namespace lanework
