// Whether a token is kept follows from the tokens above it, so no row needs a sort.
#include "baselines/common/elements.cuh"
#include "baselines/logits/filters.cuh"
#include "bench/harness/expect.cuh"
#include "bench/logits/checks.h"
#include "bench/logits/choice.h"
#include "bench/logits/fit.h"

namespace kernelmark::bench {
namespace {

using baselines::Filters;
using baselines::MatrixView;

struct JoinStandings {
  constexpr Standing operator()(const Standing& a, const Standing& b) const {
    return {a.tokens_above + b.tokens_above, a.mass_above + b.mass_above, a.mass + b.mass};
  }
};

/// The rank_key() of each row's kth token, bit by bit: the largest that fewer than k keys are below.
const std::uint32_t* kth_keys(const SampleArgs& a, Checker& check) {
  const baselines::Elements logits{a.dtype, a.logits, a.logits_stride};
  const std::uint32_t* found =
      tabulate<std::uint32_t>(check, a.rows, [] __host__ __device__(std::int64_t) { return 0U; });
  for (std::uint32_t bit = 1U << 31; bit > 0; bit /= 2) {
    const double* below = reduce_rows(check, a.rows, a.cols,
                                      [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
                                        int count = 0;
                                        for (std::int64_t col = first; col < end; ++col)
                                          count += baselines::rank_key(logits(row, col)) < (found[row] | bit);
                                        return count;
                                      });
    found = tabulate<std::uint32_t>(check, a.rows, [=] __host__ __device__(std::int64_t row) {
      return below[row] < baselines::filters_of(a, row).top_k ? found[row] | bit : found[row];
    });
  }
  return found;
}

const Choice* choices_of(const SampleArgs& a, Checker& check) {
  const MatrixView logits{a.dtype, a.logits, a.logits_stride};
  const double* maxima = reduce_rows(
      check, a.rows, a.cols,
      [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
        double max = -HUGE_VAL;
        for (std::int64_t col = first; col < end; ++col) max = fmax(max, logits(row, col));
        return max;
      },
      Larger{});
  const std::uint32_t* kth = a.top_k != nullptr ? kth_keys(a, check) : nullptr;
  const double declared = check.precision().term_error;
  return tabulate<Choice>(check, a.rows, [=] __host__ __device__(std::int64_t row) {
    const Filters filters = baselines::filters_of(a, row);
    const double max = maxima[row];
    const std::int32_t token = a.token_ids[row];
    return Choice{filters,
                  max,
                  declared + 0x1p-22 * (32 + fabs(max) / filters.temperature),
                  token,
                  token >= 0 && token < a.cols ? filters.exponent(logits(row, token), max) : 0,
                  kth != nullptr ? filters.exponent<double>(baselines::logit_of_key(kth[row]), max) : -HUGE_VAL};
  });
}

const Standing* standings_of(const SampleArgs& a, const Choice* choices, Checker& check) {
  const MatrixView logits{a.dtype, a.logits, a.logits_stride};
  return reduce_rows<Standing>(
      check, a.rows, a.cols,
      [=] __host__ __device__(std::int64_t row, std::int64_t first, std::int64_t end) {
        const Choice choice = choices[row];
        Standing sum{};
        for (std::int64_t col = first; col < end; ++col) {
          const double exponent = choice.filters.exponent(logits(row, col), choice.max);
          if (exponent < choice.last_exponent - choice.slack) continue;
          const double weight = exp(exponent);
          const bool is_above = exponent > choice.exponent + choice.slack;
          sum = JoinStandings{}(sum, {is_above ? 1.0 : 0, is_above ? weight : 0, weight});
        }
        return sum;
      },
      JoinStandings{});
}

std::vector<double> first_row(const SampleArgs& a, Checker& check) {
  const MatrixView logits{a.dtype, a.logits, a.logits_stride};
  const double* row = tabulate(check, a.cols, [=] __host__ __device__(std::int64_t col) { return logits(0, col); });
  return download(check.executor(), row, a.cols);
}

}  // namespace

void expect_sample(const SampleArgs& a, Checker& check) {
  const Choice* on_device = choices_of(a, check);
  const std::vector<Choice> choices = download(check.executor(), on_device, a.rows);
  const std::vector<Standing> standings = download(check.executor(), standings_of(a, on_device, check), a.rows);
  const double sums_error = Tolerance(DType::kFp32, check.precision(), a.cols).element({0, 1});

  if (!check.draws().empty()) {
    if (const auto why = misfit(first_row(a, check), choices[0].filters, choices[0].slack + sums_error, check.draws()))
      throw WrongResult(*why);
  }
  for (std::int64_t row = 0; row < a.rows; ++row) {
    if (const auto why = why_not_kept(choices[row], standings[row], a.cols, choices[row].slack + sums_error))
      throw WrongResult("token_ids[" + std::to_string(row) + "] is " + std::to_string(choices[row].token) + ", which " +
                        *why + ", in operand set " + std::to_string(check.set_index()));
  }
  check.accept_output("token_ids");
}

}  // namespace kernelmark::bench
