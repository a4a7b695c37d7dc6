// Temporary device memory for one operation.
#pragma once

#include <cstddef>
#include <cstdint>
#include <lanework/core/executor.cuh>
#include <lanework/core/pool.cuh>

namespace lanework::detail {

/// Valid for the work queued on the stream while this object lives. It comes from the caller's
/// allocator if there is one, and otherwise from the pool. Zero bytes cost nothing and give null.
class scratch {
 public:
  enum class contents : std::uint8_t {
    undefined,
    /// All zero, for a single kernel, which must zero it again if `is_mailbox()`. No state may pass
    /// to a second kernel: another host thread's call on the same stream can come between.
    signals,
  };

  scratch(const char* operation, std::size_t bytes, const executor& where,
          contents wanted = contents::undefined)
      : scratch(bytes, where) {  // delegating, so that the destructor runs if the body throws
    if (bytes == 0) return;
    if (where.has_allocator()) {
      data_ = where.allocate(operation, bytes);
    } else {
      take_from_pool(operation, wanted == contents::signals && bytes <= mailbox_bytes);
    }
    if (wanted == contents::signals && !is_mailbox_) {
      check(cudaMemsetAsync(data_, 0, bytes, where.stream()), operation, "clearing scratch");
    }
  }

  ~scratch() {
    if (data_ == nullptr) return;
    if (where_.has_allocator()) {
      where_.deallocate(data_, bytes_);
    } else if (graph_block_ != nullptr) {
      graph_block_->in_use = false;
    } else if (!is_mailbox_) {
      pool::deallocate(data_, where_.stream());
    }
  }

  scratch(const scratch&) = delete;
  scratch& operator=(const scratch&) = delete;

  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(data_);
  }
  [[nodiscard]] bool is_mailbox() const { return is_mailbox_; }

 private:
  scratch(std::size_t bytes, const executor& where) : where_(where), bytes_(bytes) {}

  void take_from_pool(const char* operation, bool mailbox) {
    pool& source = pool::current(operation);
    cudaStream_t stream = where_.stream();
    cudaStreamCaptureStatus status{};
    unsigned long long capture = 0;
    cudaGraph_t graph = nullptr;
    check(cudaStreamGetCaptureInfo(stream, &status, &capture, &graph), operation,
          "querying the stream");
    if (status == cudaStreamCaptureStatusInvalidated) {
      throw_cuda_error(cudaErrorStreamCaptureInvalidated, operation, "capturing");
    }
    if (status == cudaStreamCaptureStatusActive) {
      graph_block_ = &source.lend_to_graph(operation, mailbox ? mailbox_bytes : bytes_, mailbox,
                                           stream, capture, graph);
      data_ = graph_block_->data;
    } else if (mailbox) {
      data_ = source.mailbox(operation, stream);
    }
    is_mailbox_ = mailbox && data_ != nullptr;
    if (data_ == nullptr) data_ = source.allocate(operation, bytes_, stream);
  }

  executor where_;
  std::size_t bytes_;
  void* data_ = nullptr;
  pool::graph_block* graph_block_ = nullptr;
  bool is_mailbox_ = false;
};

}  // namespace lanework::detail
