// What launch geometry needs to know about a GPU.
#pragma once

#include <cstddef>
#include <lanework/core/error.cuh>
#include <mutex>
#include <vector>

namespace lanework {

struct device_facts {
  int compute_capability;  ///< 90 for 9.0
  int multiprocessors;
  int threads_per_multiprocessor;
  std::size_t shared_per_block;  ///< bytes, with the opt-in past 48 KB
  std::size_t shared_per_multiprocessor;
  std::size_t l2_bytes;
};

[[nodiscard]] inline bool has_device() noexcept {
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) cudaGetLastError();
  return count > 0;
}

namespace detail {

/// One value for each device, made when that device is first used. The values are never destroyed,
/// because static destructors and CUDA's own threads may still need them at exit.
template <class T>
class per_device {
 public:
  template <class Make>
  T& current(const char* operation, Make make) {
    int device = 0;
    check(cudaGetDevice(&device), operation, "finding the current device");
    const auto index = static_cast<std::size_t>(device);
    const std::scoped_lock lock(mutex_);
    if (values_->size() <= index) values_->resize(index + 1);
    T*& value = (*values_)[index];
    if (value == nullptr) value = new T(make(device));
    return *value;
  }

 private:
  std::mutex mutex_;
  std::vector<T*>* values_ = new std::vector<T*>;
};

/// Writable, so that tests can impose a smaller GPU's limits.
inline device_facts& facts(const char* operation) {
  static per_device<device_facts> all;
  return all.current(operation, [&](int device) {
    const auto ask = [&](cudaDeviceAttr attribute) {
      int value = 0;
      check(cudaDeviceGetAttribute(&value, attribute, device), operation, "querying the device");
      return value;
    };
    const auto bytes = [&](cudaDeviceAttr what) { return static_cast<std::size_t>(ask(what)); };
    return device_facts{
        .compute_capability =
            10 * ask(cudaDevAttrComputeCapabilityMajor) + ask(cudaDevAttrComputeCapabilityMinor),
        .multiprocessors = ask(cudaDevAttrMultiProcessorCount),
        .threads_per_multiprocessor = ask(cudaDevAttrMaxThreadsPerMultiProcessor),
        .shared_per_block = bytes(cudaDevAttrMaxSharedMemoryPerBlockOptin),
        .shared_per_multiprocessor = bytes(cudaDevAttrMaxSharedMemoryPerMultiprocessor),
        .l2_bytes = bytes(cudaDevAttrL2CacheSize)};
  });
}

}  // namespace detail

/// The facts of the calling thread's current device.
[[nodiscard]] inline device_facts current_device() { return detail::facts("current_device"); }

}  // namespace lanework
