#include "bench/harness/measure/ceiling_problems.h"

namespace kernelmark::bench {

Problem stream_problem(const Traffic& traffic, DType dtype) {
  Problem problem;
  const auto add = [&](const char* name, OperandKind kind, std::int64_t bytes) {
    if (bytes > 0) problem.operands.push_back({name, kind, dtype, 1, bytes / size_of(dtype)});
  };
  add("input", OperandKind::kInput, traffic.input);
  add("in_out", OperandKind::kInOut, traffic.in_out);
  add("weight", OperandKind::kWeight, traffic.weight);
  add("output", OperandKind::kOutput, traffic.output);
  return problem;
}

baselines::StreamArgs stream_args(const OperandSet& set) {
  const auto transfer = [&](const char* source, OperandKind read, const char* target, OperandKind written) {
    baselines::Transfer out{.read_bytes = set.problem->bytes_of(read),
                            .write_bytes = target != nullptr ? set.problem->bytes_of(written) : 0};
    if (out.read_bytes > 0) out.source = set[source];
    if (out.write_bytes > 0) out.target = set[target];
    return out;
  };
  return {.transfers = {transfer("input", OperandKind::kInput, "output", OperandKind::kOutput),
                        transfer("in_out", OperandKind::kInOut, "in_out", OperandKind::kInOut),
                        transfer("weight", OperandKind::kWeight, nullptr, {})}};
}

Problem matmul_problem(std::int64_t m, std::int64_t n, std::int64_t k, DType dtype) {
  return {.operands = {{"x", OperandKind::kInput, dtype, m, k},
                       {"w", OperandKind::kWeight, dtype, n, k},
                       {"y", OperandKind::kOutput, is_fp8(dtype) ? DType::kBf16 : dtype, m, n}},
          .flops = 2 * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k)};
}

GemmArgs matmul_args(const OperandSet& set) {
  const Operand& x = set.operand("x");
  const Operand& w = set.operand("w");
  return {.dtype = x.dtype,
          .m = x.rows,
          .n = w.rows,
          .k = x.cols,
          .x = set["x"],
          .x_stride = x.stride(),
          .w = set["w"],
          .w_stride = w.stride(),
          .y = set["y"],
          .y_stride = set.stride("y"),
          .options = set.options};
}

}  // namespace kernelmark::bench
