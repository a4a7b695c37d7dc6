// Where an operation runs: the last argument of every call.
#pragma once

#include <concepts>
#include <cstddef>
#include <lanework/core/config.cuh>
#include <lanework/core/error.cuh>
#include <memory>
#include <new>

namespace lanework {

/// Hands out device memory aligned to 256 bytes, usable in stream order. Failure is an exception
/// or a null pointer.
template <class A>
concept stream_ordered_allocator = requires(A& a, void* p, std::size_t bytes, cudaStream_t stream) {
  { a.allocate(bytes, stream) } -> std::convertible_to<void*>;
  a.deallocate(p, bytes, stream);
};

namespace detail {

template <class S>
concept stream_like = std::is_convertible_v<const S&, cudaStream_t> || requires(const S& s) {
  { s.get() } -> std::convertible_to<cudaStream_t>;
};

}  // namespace detail

/// A stream of the current device and, optionally, the allocator to take memory from. It owns
/// neither. Write `stream` or `{stream, allocator}`.
class executor {
 public:
  // What a null stream means depends on how the caller's file is compiled. The template argument
  // carries that here, where it is settled, so that no code the linker may merge ever sees one.
  template <bool PerThread = LANEWORK_PER_THREAD_STREAM>
  executor(cudaStream_t stream = nullptr) : stream_(resolve(stream, PerThread)) {}

  template <detail::stream_like Stream, bool PerThread = LANEWORK_PER_THREAD_STREAM>
  executor(const Stream& stream) : stream_(resolve(stream, PerThread)) {}

  template <detail::stream_like Stream, stream_ordered_allocator Allocator,
            bool PerThread = LANEWORK_PER_THREAD_STREAM>
  executor(const Stream& stream, Allocator& allocator)
      : stream_(resolve(stream, PerThread)),
        allocator_(&allocator),
        allocate_([](void* self, std::size_t bytes, cudaStream_t on) -> void* {
          return static_cast<Allocator*>(self)->allocate(bytes, on);
        }),
        deallocate_([](void* self, void* data, std::size_t bytes, cudaStream_t on) {
          static_cast<Allocator*>(self)->deallocate(data, bytes, on);
        }) {}

  [[nodiscard]] cudaStream_t stream() const { return stream_; }
  [[nodiscard]] bool has_allocator() const { return allocator_ != nullptr; }

  /// Calls the allocator, which must be present, on behalf of `operation`.
  [[nodiscard]] void* allocate(const char* operation, std::size_t bytes) const {
    std::string cause = "it returned null";
    try {
      if (void* data = allocate_(allocator_, bytes, stream_)) return data;
    } catch (const std::bad_alloc& failure) {
      cause = failure.what();
    }
    throw error(errc::out_of_memory,
                detail::text("lanework::", operation, ": out of memory: asked the allocator for ",
                             bytes, " bytes: ", cause));
  }
  void deallocate(void* data, std::size_t bytes) const {
    deallocate_(allocator_, data, bytes, stream_);
  }

 private:
  template <class Stream>
  static cudaStream_t resolve(const Stream& stream, bool per_thread) {
    if constexpr (std::is_convertible_v<const Stream&, cudaStream_t>) {
      cudaStream_t handle = stream;
      return handle != nullptr ? handle : per_thread ? cudaStreamPerThread : cudaStreamLegacy;
    } else {
      return resolve(static_cast<cudaStream_t>(stream.get()), per_thread);
    }
  }

  cudaStream_t stream_;
  void* allocator_ = nullptr;
  void* (*allocate_)(void*, std::size_t, cudaStream_t) = nullptr;
  void (*deallocate_)(void*, void*, std::size_t, cudaStream_t) = nullptr;
};

/// Owns a stream. Declare it before the buffers that use it, so that it outlives them.
class stream {
 public:
  explicit stream(unsigned flags = cudaStreamDefault) {
    cudaStream_t created = nullptr;
    detail::check(cudaStreamCreateWithFlags(&created, flags), "stream", "creating the stream");
    handle_.reset(created);
  }

  [[nodiscard]] cudaStream_t get() const { return handle_.get(); }
  void wait() const { detail::check(cudaStreamSynchronize(get()), "stream::wait", "queued work"); }

 private:
  struct destroy {
    void operator()(cudaStream_t handle) const { cudaStreamDestroy(handle); }
  };
  std::unique_ptr<CUstream_st, destroy> handle_;
};

}  // namespace lanework
