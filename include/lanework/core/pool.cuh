// The private memory from which scratch comes when the caller names no allocator.
#pragma once

#include <atomic>
#include <cstdint>
#include <lanework/core/device.cuh>
#include <lanework/core/executor.cuh>
#include <map>
#include <mutex>

namespace lanework {
namespace detail {

/// Lets this thread allocate while some stream is being captured, without joining that capture.
class outside_capture {
 public:
  outside_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  ~outside_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  outside_capture(const outside_capture&) = delete;
  outside_capture& operator=(const outside_capture&) = delete;

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// A mailbox is a block that is all zero between kernels. Blocks of a grid signal each other
/// through it and wipe it behind them, so that a small call is one launch and nothing else.
inline constexpr std::size_t mailbox_bytes = std::size_t{64} << 10;

class pool {
 public:
  /// Memory that lives as long as the graph, its clones and their launches. A graph that used pool
  /// allocations directly would gain memory nodes, which are slow and forbid cloning.
  struct graph_block {
    void* data;
    std::size_t bytes;
    cudaStream_t stream;  // captured work on one stream is ordered, so later calls reuse the block
    bool is_mailbox;
    std::atomic<bool>* any_orphans;
    std::atomic<bool> in_use = true;
    std::atomic<bool> orphaned = false;
  };

  static pool& current(const char* operation) {
    static per_device<pool> all;
    return all.current(operation, [&](int device) { return pool(operation, device); });
  }

  void* allocate(const char* operation, std::size_t bytes, cudaStream_t stream) {
    const outside_capture relaxed;
    if (any_orphans_.exchange(false)) free_orphans(stream);
    void* data = nullptr;
    check(cudaMallocFromPoolAsync(&data, bytes, handle_, stream), operation, "allocating ", bytes,
          " bytes of scratch");
    return data;
  }

  static void deallocate(void* data, cudaStream_t stream) {
    const outside_capture relaxed;
    if (cudaFreeAsync(data, stream) != cudaSuccess) cudaGetLastError();
  }

  /// The stream's own mailbox, or null once too many streams have one: CUDA does not tell when a
  /// stream is gone, so mailboxes are never taken back.
  void* mailbox(const char* operation, cudaStream_t stream) {
    constexpr std::size_t most_mailboxes = 256;
    const outside_capture relaxed;
    unsigned long long id = 0;  // unlike the handle, never reused
    check(cudaStreamGetId(stream, &id), operation, "identifying the stream");
    const std::scoped_lock lock(mailbox_mutex_);
    if (const auto found = mailboxes_.find(id); found != mailboxes_.end()) return found->second;
    if (mailboxes_.size() == most_mailboxes) return nullptr;
    void* data = allocate_mailbox(operation, stream);
    return mailboxes_[id] = data;
  }

  /// The caller clears `in_use` once its work is captured.
  graph_block& lend_to_graph(const char* operation, std::size_t bytes, bool is_mailbox,
                             cudaStream_t captured, unsigned long long capture, cudaGraph_t graph) {
    {
      const std::scoped_lock lock(graph_mutex_);
      for (auto [it, end] = graph_blocks_.equal_range(capture); it != end; ++it) {
        graph_block& block = it->second;
        const bool fits = block.is_mailbox == is_mailbox && block.bytes >= bytes;
        if (fits && block.stream == captured && !block.in_use.exchange(true)) return block;
      }
    }
    const outside_capture relaxed;
    const stream side(cudaStreamNonBlocking);
    void* data = is_mailbox ? allocate_mailbox(operation, side.get())
                            : allocate(operation, bytes, side.get());
    side.wait();

    std::unique_lock lock(graph_mutex_);
    const auto entry =
        graph_blocks_.emplace(std::piecewise_construct, std::tuple(capture), std::tuple());
    graph_block& block = entry->second;
    block.data = data;
    block.bytes = bytes;
    block.stream = captured;
    block.is_mailbox = is_mailbox;
    block.any_orphans = &any_orphans_;
    lock.unlock();
    cudaUserObject_t owner = nullptr;
    check(cudaUserObjectCreate(&owner, &block, orphan, 1, cudaUserObjectNoDestructorSync),
          operation, "tying scratch to the graph");
    check(cudaGraphRetainUserObject(graph, owner, 1, cudaGraphUserObjectMove), operation,
          "tying scratch to the graph");
    return block;
  }

  void trim() {
    const outside_capture relaxed;
    const stream side(cudaStreamNonBlocking);
    free_orphans(side.get());
    side.wait();
    check(cudaMemPoolTrimTo(handle_, 0), "trim_scratch", "trimming the pool");
  }

  [[nodiscard]] std::size_t bytes(cudaMemPoolAttr which) const {
    std::uint64_t value = 0;
    check(cudaMemPoolGetAttribute(handle_, which, &value), "scratch_bytes", "querying the pool");
    return value;
  }

 private:
  pool(const char* operation, int device) {
    const outside_capture relaxed;
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {.type = cudaMemLocationTypeDevice, .id = device};
    check(cudaMemPoolCreate(&handle_, &properties), operation, "creating the scratch pool");
    std::uint64_t keep_everything = UINT64_MAX;
    check(cudaMemPoolSetAttribute(handle_, cudaMemPoolAttrReleaseThreshold, &keep_everything),
          operation, "creating the scratch pool");
  }

  void* allocate_mailbox(const char* operation, cudaStream_t stream) {
    void* data = allocate(operation, mailbox_bytes, stream);
    check(cudaMemsetAsync(data, 0, mailbox_bytes, stream), operation, "clearing scratch");
    return data;
  }

  // Runs on one of CUDA's threads, which may not call CUDA: the next allocation frees the block.
  static void CUDART_CB orphan(void* pointer) {
    auto* block = static_cast<graph_block*>(pointer);
    std::atomic<bool>* any_orphans = block->any_orphans;
    block->orphaned = true;
    *any_orphans = true;
  }

  void free_orphans(cudaStream_t stream) {
    const std::scoped_lock lock(graph_mutex_);
    std::erase_if(graph_blocks_, [&](const auto& entry) {
      if (!entry.second.orphaned) return false;
      deallocate(entry.second.data, stream);
      return true;
    });
  }

  cudaMemPool_t handle_ = nullptr;
  std::mutex mailbox_mutex_;
  std::map<unsigned long long, void*> mailboxes_;  // by stream id
  std::mutex graph_mutex_;
  std::multimap<unsigned long long, graph_block> graph_blocks_;  // by capture id
  std::atomic<bool> any_orphans_ = false;
};

}  // namespace detail

/// Bytes of device memory that the current device's scratch pool holds, in use or not.
[[nodiscard]] inline std::size_t scratch_bytes() {
  return detail::pool::current("scratch_bytes").bytes(cudaMemPoolAttrReservedMemCurrent);
}

/// Returns the pool's idle memory to the system. Wait for your streams first: the scratch of work
/// that may still be running is not idle.
inline void trim_scratch() { detail::pool::current("trim_scratch").trim(); }

}  // namespace lanework
