#include "bench/harness/plan/plan.h"

#include "bench/harness/measure/runner.h"
#include "bench/harness/op.h"
#include "bench/model/builtin.h"
#include "tests/support/input_errors.h"

namespace kernelmark::bench {
namespace {

using Names = std::vector<std::string>;

/// An op that no built-in list knows, with every kind of axis.
const Op<int>& spin_op() {
  static const Op<int> op({
      .name = "spin",
      .axes = {{"tokens"}, {.name = "skip", .min = 0}, {.name = "style", .words = {"a", "b"}, .optional = true}},
      .roles = {"wheel"},
      .model_shapes =
          [](const Model& model, std::int64_t tokens) {
            return std::vector<LayerShape>{{"wheel", {{"tokens", tokens}, {"skip", model.heads / model.tp}}, 1}};
          },
      .problem =
          [](const Case& c) {
            return Problem{{{"x", OperandKind::kInput, c.dtype, c.size("tokens"), c.size("skip")}}};
          },
      .make_args = {},
      .expect = {},
      .references = {},
      .implementations =
          {{.name = "only",
            .launch = [](const int&, cudaStream_t) { return cudaSuccess; },
            .decline = [](const Case& c) { return c.size("skip") == 13 ? Refusal("unlucky") : Refusal(); },
            .decline_on_gpu =
                [](const Case& c) { return c.size("skip") == 4 ? Refusal("not on this card") : Refusal(); }}},
  });
  return op;
}

Plan plan(const std::string& yaml, const std::string& filter = "") {
  const Ops ops = {spin_op().any()};
  std::vector<std::string> warnings;
  return make_plan(read_suite(parse_document(yaml, "s.yaml"), "", full_catalog(ops)), ops, filter, warnings);
}

Names names(const std::string& yaml, const std::string& filter = "") {
  Names out;
  for (const PlannedRow& row : plan(yaml, filter).rows) out.push_back(row.name);
  return out;
}

testing::AssertionResult refuses_suite(const std::string& yaml, const std::string& message) {
  return test::refuses([&] { plan(yaml); }, message);
}

TEST(Plan, WhatOnlyTheCardRefusesIsSkippedByNameOnceItIsKnown) {
  Plan planned = plan("cases: [tokens:1/skip:4, tokens:1/skip:5]");
  ASSERT_EQ(planned.rows.size(), 2);
  skip_what_cannot_run(planned, {.name = "card", .l2_bytes = 1024, .usable_bytes = 1 << 30}, Settings{}, false);
  ASSERT_EQ(planned.rows.size(), 1);
  ASSERT_EQ(planned.skipped.size(), 1);
  EXPECT_EQ(planned.skipped[0].name, "spin/custom/case/bf16/tokens:1/skip:4/only");
  EXPECT_EQ(planned.skipped[0].reason, "not on this card");
}

TEST(Plan, AnOpThatBearsABuiltInNameStillReadsTheBuiltInSuites) {
  AnyOp namesake = *spin_op().any();
  const Ops ops = {&namesake};
  for (const CatalogEntry& builtin : full_catalog({})) {
    namesake.name = builtin.op;
    const Catalog catalog = full_catalog(ops);
    for (const std::string& suite : builtin_names("suites"))
      EXPECT_NO_THROW(load_suite(suite, catalog)) << builtin.op << " in " << suite;
    const std::string yaml = "cases: [{ops: " + builtin.op + ", shapes: tokens:1/skip:5}]";
    std::vector<std::string> warnings;
    const Plan planned = make_plan(read_suite(parse_document(yaml, "s.yaml"), "", catalog), ops, "", warnings);
    ASSERT_EQ(planned.rows.size(), 1);
    EXPECT_EQ(planned.rows[0].name, builtin.op + "/custom/case/bf16/tokens:1/skip:5/only");
  }
}

TEST(Plan, NamesLeadWithTokensOnceAndEndWithTheSettings) {
  EXPECT_EQ(
      names("{models: llama7b, tokens: 2..3, tp: 8, cache: warm, timer: single, power: sustained, pdl: on}"),
      (Names{"spin/llama7b/wheel/fp16/tokens:2/skip:4/tp:8/cache:warm/timer:single/power:sustained/pdl:on/only",
             "spin/llama7b/wheel/fp16/tokens:3/skip:4/tp:8/cache:warm/timer:single/power:sustained/pdl:on/only"}));
}

TEST(Plan, ExplicitCasesAreNormalisedAndUnique) {
  EXPECT_EQ(
      names("cases: [style:B/skip:0/tokens:1e1, tokens:10/skip:0/style:b, my label/tokens:1/skip:1]"),
      (Names{"spin/custom/case/bf16/tokens:10/skip:0/style:b/only", "spin/custom/my_label/bf16/tokens:1/skip:1/only"}));
}

TEST(Plan, SweepsStartFromTheTopLevelKeys) {
  EXPECT_EQ(names("tokens: 1\ndtype: fp32\nsweeps: [{models: llama7b}, {models: llama70b, tokens: [2]}]"),
            (Names{"spin/llama7b/wheel/fp32/tokens:1/skip:32/only", "spin/llama70b/wheel/fp32/tokens:2/skip:64/only"}));
}

TEST(Plan, ARangeMayDoubleUpToANumberOrToEachModelsContext) {
  EXPECT_EQ(names("{models: llama7b, tokens: '3..24:doubling'}"), names("{models: llama7b, tokens: [3, 6, 12, 24]}"));
  EXPECT_EQ(names("{models: [llama7b, llama3_8b], tokens: '1024..context:doubling'}").size(), 3U + 8U);
  EXPECT_EQ(names("{models: llama7b, tokens: '8192..context:doubling'}"), Names{});
  EXPECT_TRUE(refuses_suite("tokens: 1024..context", "write '1024..context:doubling'"));
  EXPECT_TRUE(refuses_suite("tokens: 0..8:doubling", "must be at least 1"));
}

TEST(Plan, PassesOverOtherProgramsShares) {
  EXPECT_EQ(names("{cases: [rows:1/cols:2, {ops: launch}], sweeps: [{ops: rmsnorm}, {roles: q_norm}]}"), Names{});
}

TEST(Plan, ADeclinedCaseIsSkippedByName) {
  const Plan declined = plan("cases: tokens:1/skip:13");
  EXPECT_TRUE(declined.rows.empty());
  ASSERT_EQ(declined.skipped.size(), 1U);
  EXPECT_EQ(declined.skipped[0].name, "spin/custom/case/bf16/tokens:1/skip:13/only");
  EXPECT_EQ(declined.skipped[0].reason, "unlucky");
}

TEST(Plan, AModelThatDoesNotDivideIsSkippedUnlessNamed) {
  const Plan all = plan("{tp: 8, tokens: 1}");
  EXPECT_EQ(all.rows.size(), 19U);
  ASSERT_EQ(all.skipped.size(), 2U);
  EXPECT_EQ(all.skipped[0].name, "qwen2.5_0.5b");
  EXPECT_TRUE(refuses_suite("models: qwen2.5_0.5b\ntp: 8", "s.yaml:2: tp: qwen2.5_0.5b cannot run at tp 8"));
}

TEST(Plan, FiltersAsGoogleBenchmarkDoes) {
  const std::string suite = "{models: llama7b, tokens: [1, 16]}";
  EXPECT_EQ(names(suite, "all").size(), 2U);
  EXPECT_EQ(names(suite, "only/manual_time$").size(), 2U);
  EXPECT_EQ(names(suite, "-tokens:1/"), names(suite, "tokens:(16|32)/"));
  EXPECT_TRUE(test::refuses([&] { plan(suite, "nothing"); }, "matches no case"));
  EXPECT_TRUE(test::refuses([&] { plan(suite, "("); }, "not a valid regular expression"));
}

TEST(Plan, MistakesInASuiteAreLocated) {
  EXPECT_TRUE(refuses_suite("\ntoken: 1", "s.yaml:2: unknown key 'token' (did you mean tokens?)"));
  EXPECT_TRUE(refuses_suite("ops:\n- spin\n- rmsnrom", "s.yaml:3: ops: unknown op 'rmsnrom'"));
  EXPECT_TRUE(refuses_suite("roles: hiden", "unknown role 'hiden'"));
  EXPECT_TRUE(refuses_suite("models:\n- llama9", "s.yaml:2: models: no such file, and an unknown model 'llama9'"));
  EXPECT_TRUE(refuses_suite("models: []", "the list is empty"));
  EXPECT_TRUE(refuses_suite("tokens: 9..2", "runs backwards"));
  EXPECT_TRUE(refuses_suite("tokens: 1,024", "thousands separators"));
  EXPECT_TRUE(refuses_suite("cache: hot", "s.yaml:1: cache: unknown cache 'hot'; valid: cold, warm, weights"));
  EXPECT_TRUE(refuses_suite("cases:\n- rows:1/colz:2", "s.yaml:2: cases: unknown axis 'colz'"));
  EXPECT_TRUE(refuses_suite("cases: [rows:1]", "missing axis 'cols'"));
  EXPECT_TRUE(refuses_suite("cases: [{ops: spin, shapes: rows:1/cols:2}]", "unknown axis 'rows'"));
  EXPECT_TRUE(refuses_suite("cases: [tokens:1/tokens:2]", "appears twice"));
  EXPECT_TRUE(refuses_suite("cases: [tokens:0/skip:1]", "tokens: must be at least 1"));
  EXPECT_TRUE(refuses_suite("cases: [tokens:1/skip:1/style:c]", "valid: a, b"));
  EXPECT_TRUE(refuses_suite("cases: [tokens:1e10/skip:1e10]", "overflows"));
}

TEST(Plan, TooManyCasesAreRefusedBeforeAnyIsMade) {
  EXPECT_TRUE(refuses_suite("tokens: 1..2000000000", "limit of 1000000 cases"));
  EXPECT_TRUE(refuses_suite("tokens: 1..100000", "limit of 1000000 cases"));
}

}  // namespace
}  // namespace kernelmark::bench
