#include "kernels/common/operands.h"
#include "kernels/gemm/grouped/problem.h"

namespace kernelmark {
namespace detail {

bool is_valid(const GroupedGemmArgs& a) {
  const bool fp8 = a.format == WeightFormat::kFp8;
  if (!is_16_bits(a.dtype) || (!fp8 && a.format != WeightFormat::kPlain && !is_4_bits(a.format))) return false;
  if (!are_sizes({a.experts, a.m, a.n, a.k, a.capacity}) || a.experts > kMaxExperts) return false;
  if (a.experts * a.n > kMaxSize || a.experts * a.capacity > a.m) return false;
  if (a.experts == 0 || a.m == 0 || a.n == 0) return true;

  const DType operands = fp8 ? DType::kE4m3 : a.dtype;
  if (is_4_bits(a.format) && packed_w4_bytes(w4_shape(a.dtype, a.format, a.n, a.k, a.w.group)) == 0) return false;
  const std::int64_t w_stride = is_4_bits(a.format) ? a.k : a.w.stride;
  const RowOperands read(operands, a.k, {{a.x, a.x_stride}, {a.w.data, w_stride}});
  const RowOperands written(a.dtype, a.n, {{a.y, a.y_stride}});
  return a.k > 0 && read.valid() && read.in_vectors() && written.valid() && written.in_vectors() &&
         are_sizes({a.x_stride, w_stride, a.y_stride}) && is_array(a.counts) && lies_on(a.w.bias, 4) &&
         (!fp8 || (is_array(a.x_scale) && is_array(a.w.scale)));
}

GroupedProblem grouped_problem(const GroupedGemmArgs& a) {
  const GemmFp8Args scaled{a.dtype,   Scaling::kBlock,  a.m,        a.n,       a.k, a.x,        a.x_stride,
                           a.x_scale, a.w.data,         a.w.stride, a.w.scale, a.y, a.y_stride, a.options,
                           a.w.bias,  scale_blocks(a.k)};
  return {.gemm = a.format == WeightFormat::kFp8 ? GemmProblem(scaled) : GemmProblem(unscaled(scaled)),
          .groups = {a.counts, static_cast<int>(a.experts), static_cast<int>(a.capacity), static_cast<int>(a.m)},
          .usual_rows = a.m / a.experts,
          .w4 = is_4_bits(a.format) ? std::optional(w4_shape(a.dtype, a.format, a.n, a.k, a.w.group)) : std::nullopt};
}

cudaError_t launch_grouped(const GroupedProblem& p, const DeviceTraits& device, cudaStream_t stream) {
  if (p.w4) return launch_grouped_w4(p, device, stream);
  if (!device.wgmma) return launch_grouped_sm80(p, device.sm_count, stream);
  return (p.gemm.fp8 ? launch_grouped_fp8 : launch_grouped_16_bit)(p, device.sm_count, stream);
}

}  // namespace detail

cudaError_t grouped_gemm(const GroupedGemmArgs& a, cudaStream_t stream) {
  using namespace detail;
  if (!is_valid(a)) return cudaErrorInvalidValue;
  if (a.experts == 0 || a.m == 0 || a.n == 0) return cudaSuccess;
  DeviceTraits device;
  if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
  GroupedProblem problem = grouped_problem(a);
  problem.gemm.options.pdl = a.options.pdl && device.hopper;
  return launch_grouped(problem, device, stream);
}

}  // namespace kernelmark
