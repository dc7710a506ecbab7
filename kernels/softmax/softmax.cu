// The host side of both directions: check the arguments, choose a kernel, launch it.
#include "kernelmark/softmax.h"

#include <cstdint>

#include "kernels/common/operands.h"
#include "kernels/common/row_launch.cuh"
#include "kernels/softmax/choose_launch.h"
#include "kernels/softmax/sm80_softmax_narrow.cuh"
#include "kernels/softmax/sm80_softmax_wide.cuh"

namespace kernelmark {
namespace detail {
namespace {

/// The arguments of either direction.
struct Call {
  DType dtype;
  SoftmaxParams params;
  RowOperands operands;
  LaunchOptions options;

  /// With lengths that count accesses, not elements.
  [[nodiscard]] SoftmaxParams in_accesses() const {
    SoftmaxParams p = params;
    operands.count_in_accesses({&p.width, &p.input_strides[0], &p.input_strides[1], &p.output_stride});
    return p;
  }
};

Call call_of(const SoftmaxArgs& a) {
  return {a.dtype,
          {a.rows, a.cols, {a.x}, {a.x_stride}, a.y, a.y_stride},
          {a.dtype, a.cols, {{a.x, a.x_stride}, {a.y, a.y_stride}}},
          a.options};
}

Call call_of(const SoftmaxBwdArgs& a) {
  return {a.dtype,
          {a.rows, a.cols, {a.y, a.dy}, {a.y_stride, a.dy_stride}, a.dx, a.dx_stride},
          {a.dtype, a.cols, {{a.y, a.y_stride}, {a.dy, a.dy_stride}, {a.dx, a.dx_stride}}},
          a.options};
}

constexpr int accesses_at_a_time(bool in_vectors, int inputs) { return in_vectors ? 4 / inputs : 8; }

RowProblem problem_of(const Call& call, int inputs, const DeviceTraits& device) {
  const SoftmaxParams p = call.in_accesses();
  const bool in_vectors = call.operands.in_vectors();
  const int access_bytes = inputs * (in_vectors ? kVectorBytes : static_cast<int>(size_of(call.dtype)));
  RowProblem problem{
      .rows = p.rows,
      .width = p.width,
      .in_vectors = in_vectors,
      .device = device,
      .layouts = inputs == 1 ? std::span<const RowLayout>(kSoftmaxLayouts) : kSoftmaxBwdLayouts,
      .prefetched_inputs = inputs == 1 ? 1 : 0,  // With two inputs, enough is in flight without a prefetch.
      .usual_walk = choose_walk(p.rows, p.width, access_bytes, accesses_at_a_time(in_vectors, inputs), device),
      .can_walk = can_walk};
  if (inputs == 1 && call.operands.in_phase()) problem.peel_if_needed(call.params.width, size_of(call.dtype));
  return problem;
}

template <template <class, int> class Direction, class Access>
cudaError_t launch_wide(SoftmaxParams p, const Walk& walk, const DeviceTraits& device, cudaStream_t stream) {
  constexpr int kInputs = Direction<Access, 1>::kInputs;
  p.slice = slice_of(p.width, walk.cluster);
  const Grid grid{.blocks = p.rows,
                  .threads = walk.threads,
                  .split = walk.cluster,
                  .shared_bytes = staged_bytes(p.slice * kInputs * sizeof(typename Access::Bits), device),
                  .pdl = p.pdl};
  p.staged = grid.shared_bytes > 0;
  p.prefetches_slice = device.hopper && p.staged;
  return launch(softmax_wide<Direction<Access, accesses_at_a_time(Access::kSize > 1, kInputs)>>, grid, p, stream);
}

template <template <class, int> class Direction, const auto& kLayouts>
cudaError_t run(const Call& call, cudaStream_t stream) {
  if (call.params.rows < 0 || call.params.width < 0 || call.params.width > INT32_MAX) return cudaErrorInvalidValue;
  if (call.params.rows == 0 || call.params.width == 0) return cudaSuccess;
  if (!call.operands.valid()) return cudaErrorInvalidValue;

  return dispatch_dtype(call.dtype, [&]<class T>() {
    DeviceTraits device;
    if (const cudaError_t status = usable_device_traits(call.options, device); status != cudaSuccess) return status;
    const RowProblem problem = problem_of(call, Direction<VectorAccess<T>, 1>::kInputs, device);
    const std::optional<RowConfig> config = problem.choose(call.options.config);
    if (!config) return cudaErrorInvalidConfiguration;
    const bool peels = config->layout && problem.peeled_vectors;
    SoftmaxParams p = peels ? call.params : call.in_accesses();
    p.pdl = call.options.pdl && device.hopper;
    p.prefetch = problem.prefetch(config->prefetch_kb);
    if (peels) return launch_peeled(p, call.dtype, *config->layout, stream);
    if (!config->layout) {
      return problem.in_vectors ? launch_wide<Direction, VectorAccess<T>>(p, config->walk, device, stream)
                                : launch_wide<Direction, ScalarAccess<T>>(p, config->walk, device, stream);
    }
    return dispatch_row_layout<kLayouts>(
        *config->layout, p.rows, p.pdl, [&]<class Team, int kVectors, bool kManyWaves>(const Grid& grid) {
          using Piece = Direction<VectorAccess<T>, kVectors>;
          return launch(softmax_narrow < Piece, Team, kManyWaves && Piece::kInputs == 1 >, grid, p, stream);
        });
  });
}

std::vector<LaunchConfig> list_configs(const Call& call, int inputs) {
  DeviceTraits device;
  const bool launches = call.params.rows > 0 && call.params.width > 0;
  if (!launches || usable_device_traits(call.options, device) != cudaSuccess) return {};
  return problem_of(call, inputs, device).configs();
}

}  // namespace
}  // namespace detail

cudaError_t softmax(const SoftmaxArgs& args, cudaStream_t stream) {
  return detail::run<detail::SoftmaxForward, detail::kSoftmaxLayouts>(detail::call_of(args), stream);
}

std::vector<LaunchConfig> softmax_configs(const SoftmaxArgs& args) {
  return detail::list_configs(detail::call_of(args), /*inputs=*/1);
}

cudaError_t softmax_bwd(const SoftmaxBwdArgs& args, cudaStream_t stream) {
  return detail::run<detail::SoftmaxBackward, detail::kSoftmaxBwdLayouts>(detail::call_of(args), stream);
}

std::vector<LaunchConfig> softmax_bwd_configs(const SoftmaxBwdArgs& args) {
  return detail::list_configs(detail::call_of(args), /*inputs=*/2);
}

}  // namespace kernelmark
