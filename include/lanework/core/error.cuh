// The library's one exception type.
#pragma once

#include <cuda_runtime.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace lanework {

enum class errc : std::uint8_t {
  invalid_argument,  ///< a shape, overlap, null pointer, option or stated limit
  no_device,         ///< no GPU, or no driver that can run this build
  out_of_memory,     ///< the library stays usable
  cuda,              ///< any other failure of the CUDA runtime
};

/// The message names the operation, the argument and the values.
class error : public std::runtime_error {
 public:
  error(errc code, const std::string& message, cudaError_t status = cudaSuccess)
      : std::runtime_error(message), code_(code), status_(status) {}

  [[nodiscard]] errc code() const noexcept { return code_; }
  /// What the CUDA runtime returned, or cudaSuccess where it was not the cause.
  [[nodiscard]] cudaError_t cuda_status() const noexcept { return status_; }

 private:
  errc code_;
  cudaError_t status_;
};

namespace detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::string result;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      result += std::to_string(part);
    } else {
      result += part;
    }
  };
  (append(parts), ...);
  return result;
}

template <class... Parts>
[[noreturn]] void reject(const char* operation, const Parts&... parts) {
  throw error(errc::invalid_argument, text("lanework::", operation, ": ", parts...));
}

[[noreturn]] inline void throw_cuda_error(cudaError_t status, const char* operation,
                                          const std::string& step) {
  cudaGetLastError();  // reported here, so it must not also surface in the caller's next check
  const bool no_device = status == cudaErrorNoDevice || status == cudaErrorInsufficientDriver ||
                         status == cudaErrorStubLibrary;
  const errc other = status == cudaErrorMemoryAllocation ? errc::out_of_memory : errc::cuda;
  throw error(no_device ? errc::no_device : other,
              text("lanework::", operation, ": ", no_device ? "no CUDA device" : step + " failed",
                   ": ", cudaGetErrorString(status)),
              status);
}

/// Judges a runtime call by its own status: the last-error slot may hold someone else's.
template <class... Step>
void check(cudaError_t status, const char* operation, const Step&... step) {
  if (status != cudaSuccess) throw_cuda_error(status, operation, text(step...));
}

}  // namespace detail
}  // namespace lanework
