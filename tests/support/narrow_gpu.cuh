// A way to reach the paths of large inputs in a quick test.
#pragma once

#include <lanework/core/device.cuh>
#include <support/gpu.cuh>

namespace test {

/// Pretends that the GPU has two multiprocessors, so that small inputs take the paths of large
/// ones.
class narrow_gpu {
 public:
  narrow_gpu() { device_.multiprocessors = 2; }
  ~narrow_gpu() { device_.multiprocessors = real_; }
  narrow_gpu(const narrow_gpu&) = delete;
  narrow_gpu& operator=(const narrow_gpu&) = delete;

 private:
  lw::device_facts& device_ = lw::detail::facts("test");
  int real_ = device_.multiprocessors;
};

}  // namespace test
