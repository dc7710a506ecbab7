#include "bench/logits/sample_passes.h"

#include <cmath>
#include <map>
#include <utility>

#include "bench/harness/random.h"
#include "kernels/common/sizes.h"

namespace kernelmark::bench {
namespace {

/// By operand, what the rows hold in turn.
using RowValues = std::map<std::string, std::vector<float>>;

/// From the first column to the last, and among masked ones. At a temperature of 0.5, each is 0.78 times as likely as
/// the one before it.
std::vector<float> sixteen_tokens(std::int64_t cols) {
  constexpr int kTokens = 16;
  std::vector<float> logits(cols, -HUGE_VALF);
  for (int rank = kTokens - 1; rank >= 0; --rank)
    logits[(kTokens - 1 - 5 * rank % kTokens) * (cols - 1) / (kTokens - 1)] = static_cast<float>(-rank) / 8;
  return logits;
}

/// So flat that a sampler which looks at only its best few thousand candidates misses most of the probability.
std::vector<float> long_tail(std::int64_t cols) {
  std::vector<float> logits(cols);
  for (std::int64_t id = 0; id < cols; ++id)
    logits[id] = -std::log(static_cast<float>(shuffled_index(0, id, cols) + 1)) / 2;
  return logits;
}

/// Leaves out the filters that the case lacks.
std::vector<Change> with_rows(const Case& c, Change logits, const RowValues& values) {
  std::vector<Change> changes = {std::move(logits)};
  for (const auto& [name, each] : values) {
    if (name == "temperature" || name == "uniform" || c.find(name) != nullptr) changes.push_back(repeating(name, each));
  }
  return changes;
}

CheckPass drawing(const Case& c, std::int64_t draws, CheckPass pass) {
  pass.redraws = {"uniform", "token_ids", detail::ceil_div(draws, c.size("rows"))};
  return pass;
}

/// Each filter alone, so tight that one token too few is plain to see; and top_p on what top_k has left.
void add_tight_filters(CheckPasses& passes, const Case& c, const Change& sixteen) {
  const auto add = [&](const char* name, const char* input, float top_k, float top_p, float min_p) {
    const RowValues values = {{"temperature", {0.5F}}, {"top_k", {top_k}}, {"top_p", {top_p}}, {"min_p", {min_p}}};
    passes.push_back(drawing(c, 256, {name, input, with_rows(c, sixteen, values)}));
  };
  const auto all = static_cast<float>(c.size("cols"));
  const bool has_top_k = c.find("top_k") != nullptr;
  const bool has_top_p = c.find("top_p") != nullptr;
  if (has_top_k) add("top_k", "16 tokens, and only a top_k of 4", 4, 1, 0);
  if (has_top_p) add("top_p", "16 tokens, and only a top_p of 0.6", all, 0.6F, 0);
  if (c.find("min_p") != nullptr) add("min_p", "16 tokens, and only a min_p of 0.4", all, 1, 0.4F);
  if (has_top_k && has_top_p) add("top_k, then top_p", "16 tokens, a top_k of 4 and a top_p of 0.55", 4, 0.55F, 0);
}

}  // namespace

CheckPasses sample_passes(const Case& c, const Problem& problem) {
  const Operand& logits = problem["logits"];
  const Change sixteen = repeating(logits.name, sixteen_tokens(logits.cols));
  const Change flat = within(logits, 1);

  CheckPasses passes = softmax_passes(logits);
  passes.push_back({"greedy", "the temperature is 0", with_rows(c, flat, {{"temperature", {0}}})});
  passes.push_back(
      {"least draw", "uniform is 0, and logits are masked", with_rows(c, masked(logits), {{"uniform", {0}}})});
  passes.push_back({"greatest draw", "uniform is just below 1, and logits are masked",
                    with_rows(c, masked(logits), {{"uniform", {1 - 0x1p-24F}}})});
  if (logits.rows > 1) {
    const RowValues mixed = {{"temperature", {2, 0, 1, 1, 1}},
                             {"top_k", {0x1p30F, 0, 1, 0, 0}},
                             {"top_p", {1, 1, 1, 0.001F, 1}},
                             {"min_p", {0, 0, 0, 0, 0.99F}}};
    passes.push_back({"mixed rows", "each row has filters of its own, and the others off", with_rows(c, flat, mixed)});
  }
  passes.push_back(drawing(
      c, 1024,
      {"distribution", "16 tokens, at a temperature of 0.5", with_rows(c, sixteen, {{"temperature", {0.5F}}})}));
  passes.push_back(drawing(
      c, 256,
      {"long tail", "the token of rank r has a weight of r^-0.5", {repeating(logits.name, long_tail(logits.cols))}}));
  add_tight_filters(passes, c, sixteen);
  return passes;
}

}  // namespace kernelmark::bench
