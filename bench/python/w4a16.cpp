// The kernels with 4-bit weights, for kernelmark.ops. On the host the weights are unpacked for the 16-bit baselines.
#include "baselines/moe/per_expert.h"
#include "baselines/w4a16/host.h"
#include "bench/python/kernel_launch.h"

namespace kernelmark::python {
namespace {

using baselines::Executor;
using baselines::PerExpertGemms;
using T = const Tensor&;
using Optional = const OptionalTensor&;

/// Once they are repacked, GPTQ's and AWQ's weights are alike.
WeightFormat format_of(const W4Shape& shape) {
  return shape.format == W4Format::kMxfp4 ? WeightFormat::kMxfp4 : WeightFormat::kGptq;
}

ExpertMatrices experts_of(const W4Shape& shape, T w, Optional bias) {
  return {data(w), 0, nullptr, data(bias), shape.group};
}

/// Points `w` to its weights in 16 bits, which the result holds.
std::vector<std::uint16_t> unpack(ExpertMatrices& w, const W4Shape& shape, Size experts) {
  std::vector<std::uint16_t> weights = baselines::unpack_on_host(shape, w.data, experts);
  w.data = weights.data();
  w.stride = shape.k;
  return weights;
}

void repack(const Target& on, const W4Shape& shape, T qweight, T scales, Optional qzeros, T packed) {
  const W4Checkpoint checkpoint{shape,          data<std::uint32_t>(qweight), stride(qweight), data(scales),
                                stride(scales), data<std::uint32_t>(qzeros),  stride(qzeros)};
  launch(on, RepackW4Args{checkpoint, data(packed)}, repack_w4, [](const RepackW4Args& args, Executor /*host*/) {
    baselines::repack_on_host(args);
    return cudaSuccess;
  });
}

void multiply(const Target& on, const W4Shape& shape, Size m, T x, T w, Optional bias, T y) {
  launch(on, GemmW4a16Args{shape, m, data(x), stride(x), data(w), data(y), stride(y), {}, data(bias)}, gemm_w4a16,
         [](const GemmW4a16Args& args, Executor /*host*/) {
           baselines::gemm_w4a16_on_host(args);
           return cudaSuccess;
         });
}

void multiply_groups(const Target& on, const W4Shape& shape, Size experts, Size m, T counts, T x, T w, Optional bias,
                     T y) {
  const GroupedGemmArgs args{.dtype = shape.dtype,
                             .format = format_of(shape),
                             .experts = experts,
                             .m = m,
                             .n = shape.n,
                             .k = shape.k,
                             .counts = data<std::int32_t>(counts),
                             .x = data(x),
                             .x_stride = stride(x),
                             .w = experts_of(shape, w, bias),
                             .y = data(y),
                             .y_stride = stride(y)};
  const auto on_host = [&](GroupedGemmArgs a, Executor host) {
    const auto weights = unpack(a.w, shape, experts);
    a.format = WeightFormat::kPlain;
    return PerExpertGemms()(a, host);
  };
  launch(on, args, grouped_gemm, on_host, {.on_host = PerExpertGemms::workspace_bytes(args)});
}

void run_layer(const Target& on, const W4Shape& gate_up_shape, const W4Shape& down_shape, Activation activation,
               Size tokens, Size top, Size experts, T x, T ids, T weights, Size first_expert, T gate_up,
               Optional gate_up_bias, T down, Optional down_bias, T y) {
  const MoeArgs args{.dtype = down_shape.dtype,
                     .format = format_of(down_shape),
                     .activation = activation,
                     .tokens = tokens,
                     .experts = experts,
                     .top = top,
                     .hidden = down_shape.n,
                     .inter = down_shape.k,
                     .x = data(x),
                     .x_stride = stride(x),
                     .ids = data<std::int32_t>(ids),
                     .weights = data<float>(weights),
                     .first_expert = first_expert,
                     .gate_up = experts_of(gate_up_shape, gate_up, gate_up_bias),
                     .down = experts_of(down_shape, down, down_bias),
                     .y = data(y),
                     .y_stride = stride(y)};
  const auto on_host = [&](MoeArgs a, Executor host) {
    const auto first = unpack(a.gate_up, gate_up_shape, experts);
    const auto second = unpack(a.down, down_shape, experts);
    a.format = WeightFormat::kPlain;
    return PerExpertGemms()(a, host);
  };
  launch(on, args, moe, on_host, {moe_workspace_bytes(args), PerExpertGemms::workspace_bytes(args)});
}

}  // namespace

void bind_w4a16_ops(nb::module_& module) {
  nb::enum_<W4Format>(module, "W4Format")
      .value("gptq", W4Format::kGptq)
      .value("gptq_v2", W4Format::kGptqV2)
      .value("awq", W4Format::kAwq)
      .value("mxfp4", W4Format::kMxfp4);
  nb::class_<W4Shape>(module, "W4Shape")
      .def(nb::init<DType, W4Format, Size, Size, Size>())
      .def_ro("n", &W4Shape::n)
      .def_ro("k", &W4Shape::k)
      .def_ro("group", &W4Shape::group)
      .def_prop_ro("groups", &W4Shape::groups)
      .def_prop_ro("packed_bytes", packed_w4_bytes);
  module.def("repack_w4", repack);
  module.def("gemm_w4a16", multiply);
  module.def("grouped_gemm_w4a16", multiply_groups);
  module.def("moe_w4a16", run_layer);
}

}  // namespace kernelmark::python
