// The host side of both ops: check the arguments, choose a kernel, launch it.
#include "kernelmark/rmsnorm.h"

#include <cstdint>

#include "kernels/common/operands.h"
#include "kernels/common/row_config.h"
#include "kernels/common/row_launch.cuh"
#include "kernels/rmsnorm/sm80_rmsnorm_one_pass.cuh"
#include "kernels/rmsnorm/sm80_rmsnorm_two_pass.cuh"

namespace kernelmark {
namespace detail {
namespace {

constexpr int kFewThreads = 128;

RmsNormParams params_of(const RmsNormArgs& a) {
  return {.x = a.x,
          .weight = a.weight,
          .y = a.y,
          .x_stride = a.x_stride,
          .y_stride = a.y_stride,
          .rows = a.rows,
          .width = a.cols,
          .eps = a.eps};
}

RmsNormParams params_of(const AddRmsNormArgs& a) {
  return {.x = a.x,
          .residual = a.residual,
          .weight = a.weight,
          .y = a.x,
          .x_stride = a.x_stride,
          .residual_stride = a.residual_stride,
          .y_stride = a.x_stride,
          .rows = a.rows,
          .width = a.cols,
          .eps = a.eps};
}

template <bool kAdd>
RowOperands::Rows residual_or_x(const RmsNormParams& p) {
  return kAdd ? RowOperands::Rows{p.residual, p.residual_stride} : RowOperands::Rows{p.x, p.x_stride};
}

template <bool kAdd>
RowOperands operands_of(const RmsNormParams& p, DType dtype) {
  return {dtype, p.width, {{p.x, p.x_stride}, {p.y, p.y_stride}, residual_or_x<kAdd>(p), {p.weight, p.width}}};
}

RmsNormParams in_accesses(RmsNormParams p, const RowOperands& operands) {
  operands.count_in_accesses({&p.width, &p.x_stride, &p.residual_stride, &p.y_stride});
  return p;
}

template <bool kAdd>
RowProblem problem_of(const RmsNormParams& p, DType dtype, const DeviceTraits& device) {
  constexpr std::int64_t kNarrowRow = 2048;
  const RowOperands operands = operands_of<kAdd>(p, dtype);
  const std::int64_t width = in_accesses(p, operands).width;
  RowProblem problem{.rows = p.rows,
                     .width = width,
                     .in_vectors = operands.in_vectors(),
                     .device = device,
                     .layouts = kRowLayouts,
                     .prefetched_inputs = kAdd ? 2 : 1,
                     .usual_walk = {width <= kNarrowRow ? kFewThreads : kMaxBlockThreads},
                     .can_walk = [](const Walk& walk) {
                       return walk.cluster == 1 && (walk.threads == kFewThreads || walk.threads == kMaxBlockThreads);
                     }};
  // The weights may lie anywhere.
  if (RowOperands(dtype, p.width, {{p.x, p.x_stride}, {p.y, p.y_stride}, residual_or_x<kAdd>(p)}).in_phase())
    problem.peel_if_needed(p.width, size_of(dtype));
  return problem;
}

template <class Access, bool kAdd>
cudaError_t launch_two_pass(const RmsNormParams& p, const Walk& walk, cudaStream_t stream) {
  const auto kernel = walk.threads == kFewThreads ? rmsnorm_two_pass<Access, RowTeam<kFewThreads, 1, 1>, kAdd>
                                                  : rmsnorm_two_pass<Access, RowTeam<kMaxBlockThreads, 1, 1>, kAdd>;
  return launch(kernel, {.blocks = p.rows, .threads = walk.threads, .pdl = p.pdl}, p, stream);
}

template <bool kAdd, class Args>
cudaError_t normalise(const Args& a, cudaStream_t stream) {
  if (a.rows < 0 || a.cols < 0 || !(a.eps >= 0.0F)) return cudaErrorInvalidValue;
  if (a.rows == 0 || a.cols == 0) return cudaSuccess;
  RmsNormParams p = params_of(a);
  const RowOperands operands = operands_of<kAdd>(p, a.dtype);
  if (!operands.valid() || p.residual == p.x) return cudaErrorInvalidValue;
  p.inverse_cols = 1.0F / static_cast<float>(a.cols);

  return dispatch_dtype(a.dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(a.options, device); status != cudaSuccess) return status;
    p.pdl = a.options.pdl && device.hopper;
    p.constant_weights = a.options.constant_weights && p.pdl;
    const RowProblem problem = problem_of<kAdd>(p, a.dtype, device);
    const std::optional<RowConfig> config = problem.choose(a.options.config);
    if (!config) return cudaErrorInvalidConfiguration;
    p.prefetch = problem.prefetch(config->prefetch_kb);
    if (config->layout && problem.peeled_vectors) return launch_peeled(p, a.dtype, *config->layout, stream);
    p = in_accesses(p, operands);
    if (!config->layout) {
      return dispatch_access<T>(operands.in_vectors(),
                                [&]<class Access>() { return launch_two_pass<Access, kAdd>(p, config->walk, stream); });
    }
    return dispatch_row_layout<kRowLayouts>(
        *config->layout, p.rows, p.pdl, [&]<class Team, int kVectors, bool kManyWaves>(const Grid& grid) {
          return launch(rmsnorm_one_pass<T, Team, kVectors, kAdd, kManyWaves>, grid, p, stream);
        });
  });
}

template <bool kAdd, class Args>
std::vector<LaunchConfig> list_configs(const Args& a) {
  DeviceTraits device;
  if (a.rows <= 0 || a.cols <= 0 || usable_device_traits(a.options, device) != cudaSuccess) return {};
  return problem_of<kAdd>(params_of(a), a.dtype, device).configs();
}

}  // namespace
}  // namespace detail

cudaError_t rmsnorm(const RmsNormArgs& args, cudaStream_t stream) { return detail::normalise<false>(args, stream); }

std::vector<LaunchConfig> rmsnorm_configs(const RmsNormArgs& args) { return detail::list_configs<false>(args); }

cudaError_t add_rmsnorm(const AddRmsNormArgs& args, cudaStream_t stream) {
  return detail::normalise<true>(args, stream);
}

std::vector<LaunchConfig> add_rmsnorm_configs(const AddRmsNormArgs& args) { return detail::list_configs<true>(args); }

}  // namespace kernelmark
