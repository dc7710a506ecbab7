// The program bench_fp8. Its ops are in quantize.cu and gemm_fp8.cpp.
#include "bench/bench_fp8.h"
#include "bench/harness/program.h"

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {quantize_op().any(), gemm_fp8_op().any()});
}
