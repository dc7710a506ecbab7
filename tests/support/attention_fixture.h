// Runs a Scene on one path, and holds y and the LSE to the formula.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <vector>

#include "baselines/attention/lse.h"
#include "baselines/attention/reference.cuh"
#include "bench/harness/measure/comparison.h"
#include "tests/support/attention_stage.h"

namespace kernelmark::test {

/// The benchmark's own reference must agree with the formula.
inline void expect_agreement(const AttentionArgs& args, std::int64_t number, const std::vector<Expected>& formula) {
  const baselines::AttentionReference reference(args);
  const auto query = reference.query(number);
  std::vector<double> scores(query.keys);
  for (std::int64_t token = 0; token < query.keys; ++token) scores[token] = reference.score(query, token);
  const double log_sum = baselines::AttentionReference::log_sum_exp(query, scores.data());
  const std::int64_t i = number % args.value_dim();
  const double rounding_of_log_sum = query.keys > 0 ? 0x1p-52 * std::fabs(log_sum) : 0;
  EXPECT_NEAR(reference.output(query, scores.data(), log_sum, i), formula[i].value, 1e-12 + rounding_of_log_sum);
  EXPECT_GE(reference.largest_value(query.sequence, query.kv_head, i) + 1e-12, formula[i].terms);
}

/// A score's error is the LSE's, and a capped score may have that of tanh.approx.
inline void expect_lse(Trial& trial, AttentionArgs& args, const std::vector<double>& lses) {
  Matrix& lse = trial.output_of(DType::kFp32, args.q_rows, args.q_heads);
  args.lse = static_cast<float*>(lse.twin());
  const auto formula = [&](std::int64_t row, std::int64_t head) {
    const double value = lses[row * args.q_heads + head];
    return Expected{value, std::isinf(value) ? 0 : std::abs(value) + 8};
  };
  trial.expect(lse, args.dim, formula, {.term_error = args.softcap > 0 ? 0x1p-11 : 0x1p-18});
}

class AttentionTest : public PathTest {
 protected:
  void expect_right(const Scene& scene, DType dtype, bool prefill) {
    Trial trial(device(), dtype,
                fmt::format("prefill {} dim {} group {} page {} new {} window {} fp8 {} lengths {}", prefill, scene.dim,
                            scene.group, scene.page, scene.new_tokens, scene.window, scene.is_fp8, scene.lengths));
    const Stage stage(trial, scene, dtype, prefill);
    AttentionArgs args = stage.args(Side::kTwin);
    const Path& path = GetParam();
    const std::int64_t v_dim = args.value_dim();
    Stage::Head head;
    std::vector<double> lses;
    const auto formula = [&](std::int64_t row, std::int64_t col) {
      if (col % v_dim == 0) {
        head = stage.head_of_y(row, col / v_dim);
        lses.push_back(head.lse);
        if (path.kind == Path::kHost)
          expect_agreement(stage.args(Side::kHost), row * args.q_heads + col / v_dim, head.y);
      }
      return head.y[col % v_dim];
    };
    trial.expect(stage.y(), args.context, formula, {.term_error = bench::unit_roundoff(dtype)});

    baselines::UnfusedAttention unfused(dtype, scene.chunk_elements);
    const bool library = path.kind == Path::kLibrary;
    // A prefill without the LSE may have a kernel of its own.
    if (path.kind != Path::kThrust && (!prefill || dtype == DType::kBf16)) expect_lse(trial, args, lses);
    if (library && args.batch == 1 && scene.page == 0) args.cache.page_stride = 0;  // As a caller may leave it.
    args.options =
        trial.with_workspace(path.options, library ? static_cast<std::int64_t>(attention_workspace_bytes(args))
                                                   : unfused.workspace_bytes(args));
    trial.set_launch([&](Executor executor) {
      if (path.kind == Path::kHost) baselines::lse_on_host(args);
      return library ? attention(args, executor.stream) : unfused(args, executor);
    });
    if (path.options.pdl) {
      EXPECT_TRUE(trial.sees_what_the_preceding_kernel_wrote());
    } else {
      EXPECT_TRUE(device().executor().on_gpu ? trial.gives_the_same_bits_from_a_graph() : trial.is_right());
    }
  }

  void expect_decode(const Scene& scene) { expect_right(scene, DType::kBf16, /*prefill=*/false); }

  void expect_right(const Scene& scene) {
    for (const DType dtype : {DType::kFp16, DType::kBf16}) {
      for (const bool prefill : {false, true}) expect_right(scene, dtype, prefill);
    }
  }
};

}  // namespace kernelmark::test
