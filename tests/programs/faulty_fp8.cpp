// Planted faults for bench_fp8's checks, on the host.
#include <cmath>
#include <utility>

#include "baselines/matmul/matmul.h"
#include "baselines/quantize/thrust.h"
#include "bench/bench_fp8.h"
#include "bench/family.h"

namespace kernelmark::bench {
namespace {

Implementation<GemmFp8Args> product(std::string name, void (*change)(baselines::Product&)) {
  return {.name = std::move(name), .run_on_host = [change](const GemmFp8Args& args) {
            baselines::Product changed = baselines::as_product(args);
            change(changed);
            baselines::multiply_on_host(changed);
          }};
}

Implementation<QuantizeArgs> quantizer(std::string name, void (*spoil)(const QuantizeArgs&)) {
  return {.name = std::move(name),
          .run_on_host =
              [spoil](const QuantizeArgs& args) {
                baselines::thrust_quantize(args, baselines::Executor::host());
                spoil(args);
              },
          .workspace = by_rows_and_cols(baselines::thrust_quantize_workspace)};
}

void drops_a_term(baselines::Product& p) { --p.k; }
void ignores_blocks(baselines::Product& p) { p.scaling = Scaling::kTensor; }
void one_step_off(const QuantizeArgs& a) { static_cast<std::uint8_t*>(a.q)[a.q_stride + 2] ^= 1; }
void one_ulp_off(const QuantizeArgs& a) { a.scale[1] = std::nextafter(a.scale[1], 1.0F); }

}  // namespace
}  // namespace kernelmark::bench

using namespace kernelmark::bench;

KERNELMARK_REGISTER(gemm_fp8_op(), product("drops_a_term", drops_a_term));
KERNELMARK_REGISTER(gemm_fp8_op(), product("ignores_blocks", ignores_blocks));
KERNELMARK_REGISTER(quantize_op(), quantizer("one_step_off", one_step_off));
KERNELMARK_REGISTER(quantize_op(), quantizer("one_ulp_off", one_ulp_off));
