// FP8 as it is served: activations are quantized, and multiplied with quantized weights. The ops are in fp8/.
#include "bench/bench_fp8.h"

#include "bench/harness/program.h"

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {quantize_op().any(), gemm_fp8_op().any()});
}
