#include "bench/model/model_reader.h"

#include "bench/model/architecture.h"
#include "bench/model/builtin.h"
#include "bench/model/model_type.h"
#include "tests/support/input_errors.h"

namespace kernelmark::bench {
namespace {

/// A small model: `extra` from line 1, then the keys that every model needs.
Model read(const std::string& extra, Dialect dialect = Dialect::kOwn, std::vector<std::string>* warnings = nullptr) {
  const std::string text =
      extra +
      "\nhidden_size: 64\nnum_hidden_layers: 6\nnum_attention_heads: 8\nintermediate_size: 96\nvocab_size: 100\n";
  std::vector<std::string> ignored;
  return read_model(parse_document(text, "m.yaml"), dialect, "m", warnings != nullptr ? *warnings : ignored);
}

testing::AssertionResult refuses(const std::string& extra, const std::string& message,
                                 Dialect dialect = Dialect::kOwn) {
  return test::refuses([&] { read(extra, dialect); }, message);
}

TEST(ModelReader, FillsInWhatIsAbsentOrNull) {
  const Model model = read("head_dim: null\nnum_key_value_heads: ~\nrope_scaling: null\ntorch_dtype: float32");
  EXPECT_EQ(model.head_dim, 8);
  EXPECT_EQ(model.kv_heads, 8);
  EXPECT_EQ(model.dtype, DType::kBf16);
  EXPECT_EQ(model.rope, (Rope{10000, 8, false}));
  EXPECT_EQ(model.dense_width, 96);
  EXPECT_EQ(model, read(""));
}

TEST(ModelReader, ReadsBothSpellingsOfDtypeAndRope) {
  EXPECT_EQ(read("dtype: float16").dtype, DType::kFp16);
  EXPECT_EQ(read("rms_norm_eps: 1e-05").norm_eps, 1e-5);
  EXPECT_EQ(read("head_dim: 32\nrope_parameters: {rope_theta: 5, partial_rotary_factor: 0.25}").rope,
            (Rope{5, 8, false}));
}

TEST(ModelReader, TakesTheTextModelAndWhatItsTypeImplies) {
  std::vector<std::string> warnings;
  const Model model = read_model(parse_document(R"({"model_type": "gemma3", "torch_dtype": "float16",
      "vision_config": {"hidden_size": 7},
      "text_config": {"model_type": "gemma3_text", "hidden_size": 48, "num_hidden_layers": 2, "intermediate_size": 80}})",
                                                "config.json"),
                                 Dialect::kHuggingFace, "g", warnings);
  EXPECT_EQ(model.hidden, 48);
  EXPECT_EQ(model.vocab, 262208);
  EXPECT_EQ(model.head_dim, 256);
  EXPECT_EQ(model.dtype, DType::kFp16);
  EXPECT_TRUE(model.qk_norm && model.output_norms);
  EXPECT_TRUE(warnings.empty());
}

TEST(ModelReader, LatentAttentionIgnoresHeadDimAndKvHeads) {
  const Model model = read(
      "head_dim: 5\nnum_key_value_heads: 3\nq_lora_rank: 0\nkv_lora_rank: 32\nqk_nope_head_dim: 16\nqk_rope_head_dim: "
      "4\n"
      "v_head_dim: 12");
  EXPECT_EQ(model.latent, (LatentAttention{0, 32, 16, 4, 12}));
  EXPECT_EQ(model.head_dim, 20);
  EXPECT_EQ(model.rope, (Rope{10000, 4, true}));
}

TEST(ModelReader, KnowsEachFamilysExperts) {
  const std::string routed = "num_experts_per_tok: 2\n";
  const Model mixtral = read(routed + "num_local_experts: 4");
  EXPECT_EQ(mixtral.experts, (Experts{6, 4, 2, 96, 0}));
  EXPECT_EQ(mixtral.dense_width, 0);

  const Model deepseek = read(routed +
                              "n_routed_experts: 4\nmoe_intermediate_size: 16\nn_shared_experts: "
                              "2\nfirst_k_dense_replace: 1\nmoe_layer_freq: 2");
  EXPECT_EQ(deepseek.experts, (Experts{2, 4, 2, 16, 32}));  // Layers 2 and 4.
  EXPECT_EQ(deepseek.dense_width, 96);

  const Model llama4 = read(routed +
                            "model_type: llama4\nnum_local_experts: 4\ninterleave_moe_layer_step: "
                            "2\nintermediate_size_mlp: 200\nuse_qk_norm: true");
  EXPECT_EQ(llama4.experts, (Experts{3, 4, 2, 96, 96, /*sigmoid=*/true}));
  EXPECT_EQ(llama4.dense_width, 200);
  EXPECT_TRUE(llama4.qk_norm && llama4.qk_norm_only_with_rope);

  EXPECT_EQ(read(routed + "num_experts: 4\nmoe_intermediate_size: 16\nmlp_only_layers: [0, 5]").experts,
            (Experts{4, 4, 2, 16, 0}));
}

TEST(ModelReader, KnowsTheRouterAndWarnsOfGroupsThatCannotBe) {
  const std::string routed = "num_experts_per_tok: 2\nnum_experts: 8\n";
  EXPECT_EQ(read(routed + "scoring_func: sigmoid\nn_group: 4\ntopk_group: 2").experts,
            (Experts{6, 8, 2, 96, 0, /*sigmoid=*/true, 4, 2}));
  EXPECT_EQ(read(routed + "model_type: gpt_oss").experts, (Experts{6, 8, 2, 96, 0, false, 1, 1, /*clamped=*/true}));

  std::vector<std::string> warnings;
  EXPECT_EQ(read(routed + "n_group: 3\ntopk_group: 1", Dialect::kOwn, &warnings).experts, (Experts{6, 8, 2, 96, 0}));
  EXPECT_EQ(warnings.size(), 1U);
}

TEST(ModelReader, OnlyOurOwnFilesMayHoldNoStrangeKeys) {
  EXPECT_TRUE(refuses("\nhead_dimm: 4", "m.yaml:2: unknown key 'head_dimm' (did you mean head_dim?)"));
  EXPECT_EQ(read("model_type: deepseek\nhead_dimm: 4", Dialect::kHuggingFace), read(""));
  EXPECT_TRUE(refuses("version: 2", "m.yaml:1: version: this release reads version 1 only"));
}

TEST(ModelReader, RefusesWhatMakesNoSense) {
  EXPECT_TRUE(refuses("num_key_value_heads: 3", "m.yaml:1: num_key_value_heads: 3 KV heads do not divide"));
  EXPECT_TRUE(refuses("head_dim: 2000000000", "over the limit"));
  EXPECT_TRUE(refuses("rms_norm_eps: -1", "m.yaml:1: rms_norm_eps: must be above zero"));
  EXPECT_TRUE(refuses("kv_lora_rank: 8", "missing key 'qk_nope_head_dim'"));
  EXPECT_TRUE(refuses("num_experts: 2\nnum_experts_per_tok: 3", "m.yaml:2: num_experts_per_tok: is more than"));
  EXPECT_TRUE(refuses("moe_intermediate_size: 8", "needs one of n_routed_experts"));
}

TEST(ModelReader, RefusesLayersThatWouldGiveWrongShapes) {
  EXPECT_TRUE(refuses("model_type: jamba", "Mamba"));
  EXPECT_TRUE(refuses("layer_types: [full_attention, mamba]", "it has 'mamba' layers"));
  EXPECT_TRUE(refuses("block_configs: [{}]", "a shape of their own", Dialect::kHuggingFace));
}

// A misspelt section or key would be silently ignored.
TEST(ModelTypes, SayOnlyWhatIsRead) {
  const Node types = builtin_document("", "model_types").value_or(Node{});
  ASSERT_FALSE(types.children.empty());
  for (const Node& entry : types.children) {
    entry.allow_only({"like", "implies", "defaults", "names", "ignores", "requires", "known_by", "refused"});
    for (const char* section : {"implies", "defaults", "names", "ignores"}) {
      for (const Node* item : ModelType(entry.key).all(section))
        EXPECT_NE(model_keys("read").find(section == std::string("ignores") ? item->text : item->key), nullptr)
            << item->place();
    }
  }
}

TEST(ModelTypes, HaveASummaryForOtherPrograms) {
  const Architecture* gemma = find_architecture("gemma3_text");
  ASSERT_NE(gemma, nullptr);
  EXPECT_EQ(gemma->model_type, "gemma3");
  EXPECT_TRUE(gemma->qk_norm && gemma->output_norms && gemma->refusal.empty());
  EXPECT_EQ(gemma->vocab, 262208);
  EXPECT_EQ(gemma->rope_theta, 1e6);
  EXPECT_EQ(find_architecture("novel"), nullptr);
}

TEST(ModelReader, AnUnknownTypeRunsWithAWarning) {
  std::vector<std::string> warnings;
  EXPECT_EQ(read("model_type: novel", Dialect::kOwn, &warnings), read(""));
  ASSERT_EQ(warnings.size(), 1U);
  EXPECT_TRUE(warnings[0].starts_with("m.yaml:1: model_type: 'novel' is not known"));
}

}  // namespace
}  // namespace kernelmark::bench
