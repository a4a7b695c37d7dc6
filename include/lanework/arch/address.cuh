// Addresses in fewer instructions and registers than the compiler finds.
#pragma once

#include <cstdint>
#include <lanework/arch/opaque.cuh>

namespace lanework::detail {

/// first + index * spacing, which is one instruction if the spacing has 32 bits.
LANEWORK_DEVICE std::size_t scaled_address(std::size_t first, unsigned index, unsigned spacing) {
  std::size_t offset = 0;
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(offset) : "r"(spacing), "r"(index));
  return first + offset;
}
LANEWORK_DEVICE std::size_t scaled_address(std::size_t first, unsigned index, std::size_t spacing) {
  return first + index * spacing;
}

/// Takes one register, and is worked out once and not again under each condition.
template <class T>
class shared_pointer {
 public:
  LANEWORK_DEVICE explicit shared_pointer(T* shared)
      : address_(held(static_cast<std::uint32_t>(__cvta_generic_to_shared(shared)))) {}

  [[nodiscard]] LANEWORK_DEVICE T* get() const {
    return static_cast<T*>(__cvta_shared_to_generic(address_));
  }

 private:
  std::uint32_t address_;
};

}  // namespace lanework::detail
