// The first half of an MLP from the tuned kernels: swiglu(rmsnorm(x) w^T), for four tokens of Qwen2.5-0.5B.
// An argument is a config for the product, as --tune prints it and a tuning file stores it.
#include <cuda_bf16.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

#include "kernelmark/gemm.h"
#include "kernelmark/rmsnorm.h"
#include "kernelmark/swiglu.h"

namespace {

constexpr std::int64_t kTokens = 4;
constexpr std::int64_t kHidden = 896;
constexpr std::int64_t kWidth = 4864;

void check(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "%s: %s\n", what, cudaGetErrorString(status));
  std::exit(1);
}

std::shared_ptr<void> filled(std::int64_t count, float value) {
  const std::vector<__nv_bfloat16> host(count, __float2bfloat16(value));
  void* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(__nv_bfloat16)), "cudaMalloc");
  check(cudaMemcpy(data, host.data(), count * sizeof(__nv_bfloat16), cudaMemcpyHostToDevice), "cudaMemcpy");
  return {data, cudaFree};
}

}  // namespace

int main(int argc, char** argv) {
  using namespace kernelmark;
  const std::optional<LaunchConfig> config = argc > 1 ? LaunchConfig::parse(argv[1]) : std::nullopt;
  if (argc > 1 && !config) check(cudaErrorInvalidConfiguration, argv[1]);

  constexpr float kWeight = 1.0F / 512;
  const auto x = filled(kTokens * kHidden, 3);
  const auto norm = filled(kHidden, 1);
  const auto w = filled(2 * kWidth * kHidden, kWeight);
  const auto gate_up = filled(kTokens * 2 * kWidth, 0);
  const auto y = filled(kTokens * kWidth, 0);

  // Each pointer is followed by its row stride. With `pdl`, a kernel starts while the one before it drains.
  const DType dtype = DType::kBf16;
  const RmsNormArgs first{dtype, kTokens, kHidden, x.get(), kHidden, norm.get(), x.get(), kHidden};
  GemmArgs second{dtype, kTokens, 2 * kWidth, kHidden, x.get(), kHidden, w.get(), kHidden, gate_up.get(), 2 * kWidth};
  second.options = {.pdl = true, .config = config ? &*config : nullptr};
  const SwigluArgs third{dtype, kTokens, kWidth, gate_up.get(), 2 * kWidth, y.get(), kWidth, {.pdl = true}};

  cudaStream_t stream = nullptr;
  check(rmsnorm(first, stream), "rmsnorm");
  check(gemm(second, stream), "gemm");
  check(swiglu(third, stream), "swiglu");

  __nv_bfloat16 result{};
  check(cudaMemcpy(&result, y.get(), sizeof(result), cudaMemcpyDeviceToHost), "cudaMemcpy");
  const float sum = kHidden * kWeight;  // The norm turns x into ones.
  const float expected = sum / (1 + std::exp(-sum)) * sum;
  std::printf("y[0, 0] = %.3f, expected %.3f\n", __bfloat162float(result), expected);
  return std::abs(__bfloat162float(result) / expected - 1) < 0.01F ? 0 : 1;
}
