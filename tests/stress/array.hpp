// The trials' data.
#pragma once

#include <algorithm>
#include <climits>
#include <lanework/core/buffer.cuh>
#include <stress/trials.hpp>
#include <vector>

namespace lw = lanework;

namespace stress {

/// An array on the device at the setting's offset.
template <class T = unsigned>
class array {
 public:
  array(const setting& at, const std::vector<T>& host)
      : memory_(at.offset + host.size(), at.stream), offset_(at.offset) {
    std::vector<T> padded(offset_);
    padded.insert(padded.end(), host.begin(), host.end());
    memory_.copy_from(padded);
  }
  array(const setting& at, std::size_t size) : array(at, std::vector(size, T(12345))) {}

  auto operator*() { return memory_.span(offset_, memory_.size() - offset_); }

  [[nodiscard]] std::vector<T> items() const {
    std::vector<T> host = memory_.to_host();
    host.erase(host.begin(), host.begin() + offset_);
    return host;
  }
  [[nodiscard]] bool starts_with(const std::vector<T>& wanted) const {
    return std::equal(wanted.begin(), wanted.end(), items().begin());
  }

 private:
  lw::buffer<T> memory_;
  std::size_t offset_;
};

/// Whole numbers from 0 to `below` - 1.
template <class T = unsigned>
std::vector<T> draw(const setting& at, std::size_t size, unsigned below = UINT_MAX) {
  std::vector<T> x(size);
  for (T& item : x) item = T(static_cast<unsigned>(at.random() % below));
  return x;
}

inline std::size_t up_to(const setting& at, std::size_t most) { return 1 + at.random() % most; }

}  // namespace stress
