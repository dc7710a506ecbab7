// The implementations of bench_gemm. bench/product.cu has the check.
#include "bench/bench_gemm.h"
#include "bench/family.h"
#include "bench/product.h"

namespace kernelmark::bench {

Op<GemmArgs>& gemm_op() {
  static Op<GemmArgs> op(
      gemm_spec(),
      {
          .make_args = product_args,
          .expect = expect_product,
          .references = {"cublaslt", "loop"},
          .implementations = {{.name = "kernelmark", .launch = gemm, .decline = only_16_bits, .configs = gemm_configs},
                              cublaslt_best(),
                              cublaslt_default(),
                              product_loop()},
      });
  return op;
}

Ops gemm_ops() { return {gemm_op().any()}; }

}  // namespace kernelmark::bench
