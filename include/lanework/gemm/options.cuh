// What a caller of gemm may choose.
#pragma once

#include <concepts>
#include <lanework/core/arguments.cuh>
#include <lanework/core/scalar.cuh>
#include <lanework/gemm/problem.cuh>

namespace lanework {

/// How floats are multiplied: `gemm<precision::tf32>(a, b, d)`.
enum class precision : std::uint8_t {
  fp32,   ///< fused multiply-adds, in double where that is quicker
  tf32,   ///< on tensor cores, with each factor rounded to 11 bits
  split,  ///< on tensor cores, as three products of 11-bit parts: about as exact as fp32
};

namespace detail {

/// A scalar that does not silently turn 0.5 into the integer 0.
template <class Value>
struct gemm_weight : scalar<Value> {
  using scalar<Value>::scalar;
  template <std::floating_point Fraction>
    requires std::is_integral_v<Value>
  gemm_weight(const Fraction&) = delete;
};

/// A number, or an array on the device.
struct gemm_scale : optional_array<const float> {
  float value = 1;

  using optional_array::optional_array;
  gemm_scale(double number) : value(static_cast<float>(number)) {}
  template <class Item>
  gemm_scale(Item* one) : optional_array(cuda::std::span{one, 1}) {}
};

}  // namespace detail

/// Value is the type that the epilogue receives, and Out that of D.
template <class Value, class Out = Value>
struct gemm_options {
  detail::gemm_weight<Value> alpha = 1;   ///< on the host or the device
  detail::gemm_weight<Value> beta{};      ///< likewise; by default 1 if `c` is given, and else 0
  detail::optional_array<const Out> c{};  ///< broadcasts to D; by default, D as it was
  /// For 8-bit A and B: a number, or floats on the device that broadcast to the batches and then
  /// the rows of A (columns of B).
  detail::gemm_scale a_scale{}, b_scale{};
  /// Takes the complex conjugate of that factor. A real one is its own.
  bool conjugate_a = false, conjugate_b = false;
};

}  // namespace lanework
