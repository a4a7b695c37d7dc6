// Float arithmetic that keeps subnormal numbers, even under --use_fast_math. They cost a GPU no
// time.
#pragma once

#include <lanework/core/config.cuh>

namespace lanework::detail {

LANEWORK_DEVICE float subnormal_multiply(float a, float b) {
  float product = 0;
  asm("mul.rn.f32 %0, %1, %2;" : "=f"(product) : "f"(a), "f"(b));
  return product;
}

LANEWORK_DEVICE float subnormal_fma(float a, float b, float c) {
  float sum = 0;
  asm("fma.rn.f32 %0, %1, %2, %3;" : "=f"(sum) : "f"(a), "f"(b), "f"(c));
  return sum;
}

}  // namespace lanework::detail
