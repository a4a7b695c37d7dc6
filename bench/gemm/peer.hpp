// Products by cuBLAS, and the sets of shapes to try.
#pragma once

#include <library_types.h>

#include <support/bench.cuh>

namespace gemm_bench {

/// Packed arrays. D is row-major, and so are A and B unless they are turned.
struct shape {
  std::size_t m, n, k;
  bool a_turned = false, b_turned = true;
  std::size_t batches = 1;

  [[nodiscard]] std::string name() const;
};

struct peer_product {
  shape size;
  cudaDataType in, out;
  const void *a, *b;
  void* d;
  cudaStream_t stream;
  bool tf32 = false;
  const void* bias = nullptr;  ///< if set, it is added and GELU applied
};

std::string peer_name(const peer_product& product);
bench::call peer_call(const peer_product& product);

using contest_maker = bench::contest (*)(const shape&, cudaStream_t);

void add(const std::string& name, contest_maker make, const shape& size,
         const std::string& label = "");
/// Adds each shape as more/NAME/SHAPE.
void add_more(const std::string& name, contest_maker make, const std::vector<shape>& sizes);

/// Sides from 1 to `most`, rounded up to a `multiple`, in any layout.
struct random_sides {
  std::size_t most = 8192, multiple = 1;
  bool logarithmic = false;  ///< every order of magnitude is as likely
};
/// Adds one benchmark over 30 seeded shapes.
void add_random(const std::string& name, contest_maker make, const random_sides& sides);

enum class form : std::uint8_t { product, batch, vector };
/// Adds survey/NAME_SHAPE with a seeded shape of each form. Every other one has sides that are
/// multiples of 8. cuBLAS takes `bytes` only in multiples of 16 and along K.
void add_survey(const std::string& name, contest_maker make, const std::vector<form>& forms,
                bool bytes = false);

void register_halves();
void register_floats();
void register_others();

}  // namespace gemm_bench
