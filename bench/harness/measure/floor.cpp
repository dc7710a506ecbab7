#include "bench/harness/measure/floor.h"

#include <algorithm>

#include "bench/harness/measure/batch.h"

namespace kernelmark::bench {
namespace {

double best_seconds(OperandSets& sets, const std::vector<Launcher>& launchers) {
  const Launcher launcher = fastest(sets, launchers);
  Batch batch(sets, launcher, choose_launches(sets, launcher));
  batch.warm_up();
  return batch.median_seconds(5);
}

}  // namespace

double Floor::seconds(const Problem& problem, DType dtype) {
  // Operands that fill the card leave no room for a stream of their size, so one of several equal parts is timed.
  constexpr std::int64_t kMostBytes = std::int64_t{8} << 30;
  const std::int64_t parts = problem.traffic_bytes() / kMostBytes + 1;
  const auto bytes = [&](auto... kinds) {
    return ((problem.bytes_of(kinds) + ...) / parts + baselines::kStreamGranule - 1) / baselines::kStreamGranule *
           baselines::kStreamGranule;
  };
  const double moving =
      static_cast<double>(parts) * stream_seconds({.input = bytes(OperandKind::kInput, OperandKind::kTable),
                                                   .weight = bytes(OperandKind::kWeight),
                                                   .output = bytes(OperandKind::kOutput),
                                                   .in_out = bytes(OperandKind::kInOut)});

  // Below this many FLOPs per byte no card is short of arithmetic, so element-wise programs never wait for cuBLASLt.
  constexpr double kMemoryBoundIntensity = 4;
  if (problem.flops <= kMemoryBoundIntensity * static_cast<double>(problem.traffic_bytes())) return moving;
  return std::max(moving, problem.flops / peak_flops_per_second(problem.factors.value_or(dtype)));
}

double Floor::stream_seconds(const Traffic& traffic) {
  if (const auto known = stream_seconds_.find(traffic); known != stream_seconds_.end()) return known->second;
  using baselines::StreamArgs;
  auto variants =
      rig_.settings().on_gpu() ? baselines::stream_variants() : host_variant<StreamArgs>(baselines::stream_on_host);
  if (traffic == Traffic{} && rig_.settings().on_gpu()) {
    variants = {{"", [](const StreamArgs&, cudaStream_t stream) { return baselines::launch_empty_kernel(stream); }}};
  }
  OperandSets sets(rig_, stream_problem(traffic, DType::kFp32), {0});
  return stream_seconds_[traffic] = best_seconds(sets, make_launchers(variants, stream_args));
}

double Floor::peak_flops_per_second(DType dtype) {
  if (const auto known = peak_rates_.find(dtype); known != peak_rates_.end()) return known->second;
  const bool on_gpu = rig_.settings().on_gpu();
  double best = 0;
  for (const std::int64_t size : on_gpu ? std::vector<std::int64_t>{4096, 8192} : std::vector<std::int64_t>{64}) {
    OperandSets sets(rig_, matmul_problem(size, size, size, dtype), {on_gpu ? baselines::kCublasLtWorkspace : 0});
    const auto product_of = [](const OperandSet& set) {
      return baselines::as_product(matmul_args(set), set.operand("y").dtype);
    };
    const auto variants = baselines::product_variants(on_gpu, product_of(sets.at(0, 0)));
    best = std::max(best, sets.problem().flops / best_seconds(sets, make_launchers(variants, product_of)));
  }
  return peak_rates_[dtype] = best;
}

}  // namespace kernelmark::bench
