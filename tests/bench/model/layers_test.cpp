#include "bench/model/layers.h"

#include <algorithm>
#include <map>
#include <regex>

#include "bench/model/builtin.h"
#include "bench/model/model_source.h"
#include "bench/model/weights.h"
#include "tests/support/input_errors.h"

namespace kernelmark::bench {
namespace {

Model builtin(const std::string& name, std::int64_t tp = 1) {
  std::vector<std::string> warnings;
  const Model model = load_model({name, "test"}, warnings);
  EXPECT_TRUE(warnings.empty()) << name;
  return with_tensor_parallelism(model, tp);
}

using Sizes = std::map<std::string, std::vector<std::int64_t>>;

Sizes norm_sizes(const Model& model, std::int64_t tokens) {
  Sizes sizes;
  for (const Norm& n : norms(model, tokens)) sizes[n.role + (n.adds_residual ? "+" : "")] = {n.rows, n.cols, n.calls};
  return sizes;
}

Sizes projection_sizes(const Model& model) {
  Sizes sizes;
  for (const Projection& p : projections(model)) sizes[p.role] = {p.n, p.k, p.layers};
  return sizes;
}

// A slip in any size of a model would move its total away from that of its published text model.
TEST(Layers, BuiltInModelsHaveTheirParameterCounts) {
  const std::map<std::string, double> billions = {
      {"llama7b", 6.74},        {"llama70b", 69.0},           {"llama3_1b", 1.236},       {"llama3_8b", 8.03},
      {"llama3_70b", 70.6},     {"llama3_405b", 405.9},       {"llama4_scout", 107.8},    {"qwen2.5_0.5b", 0.494},
      {"qwen2.5_7b", 7.61},     {"qwen2.5_72b", 72.7},        {"qwen3_8b", 8.19},         {"qwen3_30b_a3b", 30.5},
      {"qwen3_235b_a22b", 235}, {"qwen3_next_80b_a3b", 79.7}, {"deepseek_v2_lite", 15.7}, {"deepseek_v3", 671},
      {"kimi_k2", 1026},        {"gpt_oss_20b", 20.91},       {"gpt_oss_120b", 116.83},   {"gemma3_27b", 27.01},
      {"mixtral_8x7b", 46.7}};
  ASSERT_EQ(builtin_names("models").size(), billions.size());
  for (const auto& [name, known] : billions) {
    const WeightCounts counts = count_weights(builtin(name));
    EXPECT_NEAR((counts.total + counts.embedding) / 1e9 / known, 1, 0.002) << name;
  }
}

TEST(Layers, NormsAreReplicatedButHeadsAreSplit) {
  EXPECT_EQ(norm_sizes(builtin("llama7b", 8), 16), (Sizes{{"hidden", {16, 4096, 1}}, {"hidden+", {16, 4096, 64}}}));
  EXPECT_EQ(
      norm_sizes(builtin("qwen3_30b_a3b", 8), 3),
      (Sizes{
          {"hidden", {3, 2048, 1}}, {"hidden+", {3, 2048, 96}}, {"q_norm", {12, 128, 48}}, {"k_norm", {3, 128, 48}}}));
  EXPECT_EQ(norm_sizes(builtin("deepseek_v3", 8), 2), (Sizes{{"hidden", {2, 7168, 1}},
                                                             {"hidden+", {2, 7168, 122}},
                                                             {"q_latent", {2, 1536, 61}},
                                                             {"kv_latent", {2, 512, 61}}}));
  EXPECT_FALSE(norm_sizes(builtin("deepseek_v2_lite"), 1).contains("q_latent"));
}

TEST(Layers, ProjectionsOfOneRank) {
  EXPECT_EQ(projection_sizes(builtin("llama3_70b", 16)), (Sizes{{"qkv", {768, 8192, 80}},
                                                                {"o", {8192, 512, 80}},
                                                                {"gate_up", {3584, 8192, 80}},
                                                                {"down", {8192, 1792, 80}},
                                                                {"lm_head", {8016, 8192, 1}}}));
  const Sizes deepseek = projection_sizes(builtin("deepseek_v3", 4));
  EXPECT_EQ(deepseek.at("qkv_a"), (std::vector<std::int64_t>{2112, 7168, 61}));
  EXPECT_EQ(deepseek.at("q_b"), (std::vector<std::int64_t>{6144, 1536, 61}));
  EXPECT_EQ(deepseek.at("down"), (std::vector<std::int64_t>{7168, 4608, 3}));
  EXPECT_EQ(deepseek.at("router"), (std::vector<std::int64_t>{256, 7168, 58}));
  EXPECT_EQ(deepseek.at("expert_gate_up"), (std::vector<std::int64_t>{1024, 7168, 58}));
}

TEST(Layers, RowsAndCallsFollowTheStep) {
  const Model model = builtin("deepseek_v3");
  const std::vector<Projection> all = projections(model);
  const auto usage = [&](const std::string& role, std::int64_t tokens) {
    const Usage found = usage_of(model, *std::ranges::find(all, role, &Projection::role), tokens);
    return std::vector{found.rows, found.calls};
  };
  using Pair = std::vector<std::int64_t>;
  EXPECT_EQ(usage("o", 4096), (Pair{4096, 61}));
  EXPECT_EQ(usage("lm_head", 128), (Pair{128, 1}));
  EXPECT_EQ(usage("lm_head", 4096), (Pair{1, 1}));
  EXPECT_EQ(usage("kv_b", 16), (Pair{16, 0}));
  EXPECT_EQ(usage("kv_b", 1024), (Pair{1024, 61}));
  // 8 of 256 experts: 16 tokens reach 256 (1 - (31/32)^16) = 102 of them.
  EXPECT_EQ(usage("expert_down", 1), (Pair{1, 58L * 8}));
  EXPECT_EQ(usage("expert_down", 16), (Pair{1, 58L * 102}));
  EXPECT_EQ(usage("expert_down", 4096), (Pair{128, 58L * 256}));
}

Sizes sizes_of(const std::vector<RowOp>& layers) {
  Sizes sizes;
  for (const RowOp& layer : layers) sizes[layer.role] = {layer.rows, layer.cols, layer.calls};
  return sizes;
}

TEST(Layers, ScoresSpanTheContextOfADecodeStepOrThePrefillItself) {
  EXPECT_EQ(sizes_of(softmaxes(builtin("qwen2.5_0.5b"), 1)),
            (Sizes{{"hidden", {1, 896, 0}}, {"scores", {14, 4096, 0}}, {"logits", {1, 151936, 0}}}));
  EXPECT_EQ(sizes_of(softmaxes(builtin("llama3_8b", 8), 1024)),
            (Sizes{{"hidden", {1024, 4096, 0}}, {"scores", {4096, 1024, 0}}, {"logits", {1024, 128256, 0}}}));
}

TEST(Layers, EachKindOfMlpHasItsActivation) {
  EXPECT_EQ(sizes_of(activations(builtin("deepseek_v3", 8), 4096)),
            (Sizes{{"mlp", {4096, 2304, 3}}, {"expert", {128, 256, 58L * 256}}, {"shared", {4096, 256, 58}}}));
}

TEST(Layers, RopeTurnsWholeHeadsOrThePositionalPartOfLatentOnes) {
  const auto sizes = [](const Model& model) {
    const Rotation r = rotation(model);
    return std::vector{r.q_heads, r.kv_heads, r.dim, r.rotary};
  };
  using Four = std::vector<std::int64_t>;
  EXPECT_EQ(sizes(builtin("llama3_70b", 16)), (Four{4, 1, 128, 128}));
  EXPECT_EQ(sizes(builtin("deepseek_v3", 8)), (Four{16, 1, 64, 64}));
  Model partial = builtin("llama3_8b");
  partial.rope.dim = 51;
  EXPECT_EQ(sizes(partial), (Four{32, 8, 128, 52}));
}

TEST(Layers, AForwardPassNamesEachKindOfKernel) {
  // A family that is not named here tests its own parts.
  const std::regex ops("((add_)?rmsnorm|gemm|softmax|rope|attention|swiglu|sparse_gemv|quantize)(_bwd|_full|_fp8)?/.*");
  std::vector<std::string> parts = forward_pass(builtin("qwen3_30b_a3b"));
  std::erase_if(parts, [&](const std::string& part) { return !std::regex_match(part, ops); });
  EXPECT_EQ(parts,
            (std::vector<std::string>{"rmsnorm/hidden", "add_rmsnorm/hidden", "rmsnorm/q_norm", "rmsnorm/k_norm",
                                      "gemm/qkv", "gemm/o", "gemm/router", "gemm/expert_gate_up", "gemm/expert_down",
                                      "gemm/lm_head", "rope/qk", "attention/attention", "swiglu/expert"}));
}

TEST(Layers, TheStepRunsInOrderAndCountsEveryLayer) {
  std::string listed;
  for (const StepOp& op : step(builtin("gemma3_27b"), 2048))
    listed += op.missing_op + (op.missing_op.empty() ? "" : "/") + op.role + ":" + std::to_string(op.calls) + " ";
  EXPECT_EQ(listed,
            "hidden:125 qkv:62 q_norm:62 k_norm:62 qk:62 windowed:52 o:62 hidden:124 gate_up:62 geglu/mlp:62 down:62 "
            "attention:10 lm_head:1 ");
}

TEST(Layers, ADeltaNetIsSplitByItsHeads) {
  const Sizes sizes = projection_sizes(builtin("qwen3_next_80b_a3b", 4));
  EXPECT_EQ(sizes.at("delta_qkvz"), (std::vector<std::int64_t>{3072, 2048, 36}));
  EXPECT_EQ(sizes.at("delta_ba"), (std::vector<std::int64_t>{16, 2048, 36}));
  EXPECT_EQ(sizes.at("delta_o"), (std::vector<std::int64_t>{2048, 1024, 36}));
  EXPECT_EQ(sizes.at("qkv"), (std::vector<std::int64_t>{2560, 2048, 12}));
}

TEST(Layers, AModelThatAProgramMakesOrChangesNeedsNoLayerList) {
  Model model = builtin("deepseek_v3", 8);
  const Sizes read = projection_sizes(model);
  model.layer_list.clear();
  EXPECT_EQ(projection_sizes(model), read);

  model = builtin("llama3_8b");
  model.layers = 3;
  model.dense_width = 100;
  EXPECT_EQ(projection_sizes(model).at("down"), (std::vector<std::int64_t>{4096, 100, 3}));
}

TEST(Layers, TensorParallelismMustDivide) {
  EXPECT_EQ(local_heads(builtin("qwen2.5_0.5b", 2)), 7);
  EXPECT_TRUE(test::refuses([] { builtin("qwen2.5_0.5b", 4); }, "num_attention_heads (14)"));
  EXPECT_TRUE(test::refuses([] { builtin("qwen2.5_0.5b", 7); }, "num_key_value_heads (2)"));
}

}  // namespace
}  // namespace kernelmark::bench
