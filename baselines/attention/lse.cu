#include "baselines/attention/lse.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "baselines/attention/reference.cuh"

namespace kernelmark::baselines {

void lse_on_host(const AttentionArgs& args) {
  if (args.lse == nullptr) return;
  const AttentionReference reference(args);
  for (std::int64_t number = 0; number < args.q_rows * args.q_heads; ++number) {
    const AttentionReference::Query query = reference.query(number);
    std::vector<double> scores(query.keys);
    for (std::int64_t key = 0; key < query.keys; ++key) scores[key] = reference.score(query, key);
    args.lse[number] = static_cast<float>(AttentionReference::log_sum_exp(query, scores.data()));
  }
}

void merge_attention_on_host(const MergeAttentionArgs& a) {
  for (std::int64_t at = 0; at < a.rows * a.heads; ++at) {
    const auto [low, high] = std::minmax<double>({a.parts[0].lse[at], a.parts[1].lse[at]});
    const double lse = low == -HUGE_VAL ? high : high + std::log1p(std::exp(low - high));
    const std::int64_t row = at / a.heads;
    for (std::int64_t col = at % a.heads * a.dim; col < (at % a.heads + 1) * a.dim; ++col) {
      double sum = 0;
      for (const AttentionPart& part : a.parts) {
        if (part.lse[at] != -HUGE_VAL)
          sum += std::exp(part.lse[at] - lse) * load(a.dtype, part.y, row * part.y_stride + col);
      }
      store(a.dtype, a.y, row * a.y_stride + col, static_cast<float>(sum));
    }
    if (a.lse != nullptr) a.lse[at] = static_cast<float>(lse);
  }
}

}  // namespace kernelmark::baselines
