#include "bench/compatibility.h"

#include <regex>

#include "bench/bench_rope.h"
#include "bench/bench_sparse_gemv.h"

namespace kernelmark::bench {

Problem with_generators(Problem problem) {
  for (Operand& operand : problem.operands) {
    const Values& v = operand.values;
    if (v.kind == Values::Kind::kSplit) operand.generator = split_magnitudes(v.small, v.low, v.high);
    if (v.kind == Values::Kind::kAngles) operand.generator = rope_table(v.theta, operand.cols);
  }
  return problem;
}

Origin origin_by_name(const std::string& implementation) {
  static const std::regex baselines(R"(cub|thrust|loop(_sparse|_bf16)?|splitk_atomic|gather|(cublaslt|torch)(_\w+)?)");
  return std::regex_match(implementation, baselines) ? Origin::kBaseline : Origin::kUser;
}

}  // namespace kernelmark::bench
