// Attention for multi-head and grouped-query models: a decode step and a causal prefill, contiguous or paged.
#include "bench/bench_attention.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <memory>
#include <numbers>
#include <numeric>

#include "baselines/attention/reference.cuh"
#include "baselines/attention/unfused.h"
#include "bench/family.h"
#include "bench/harness/device/cuda_check.h"
#include "bench/harness/expect.cuh"
#include "bench/harness/program.h"
#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

using baselines::AttentionReference;
using baselines::UnfusedAttention;

// What is right.

const float* attend_in_fp32(AttentionArgs args, Checker& check) {
  UnfusedAttention unfused(DType::kFp32);
  args.y_stride = args.q_heads * args.dim;
  args.y = check.scratch<float>(args.q_rows * args.y_stride);
  const std::int64_t bytes = unfused.workspace_bytes(args);
  args.options = {.workspace = check.scratch<std::byte>(bytes), .workspace_bytes = static_cast<std::size_t>(bytes)};
  KERNELMARK_CUDA(unfused(args, check.executor()));
  return static_cast<const float*>(args.y);
}

/// Float64 for as many queries as its budget allows, spread over rows and heads, and the unfused form for the rest.
void expect_attention(const AttentionArgs& args, Checker& check) {
  const AttentionReference reference(args);
  const std::int64_t queries = args.q_rows * args.q_heads;
  const std::int64_t context = args.context;
  const std::int64_t dim = args.dim;
  const double work = static_cast<double>(queries * dim) * static_cast<double>(context);
  std::int64_t period = static_cast<std::int64_t>(work / float64_budget(check)) | 1;
  while (std::gcd(period, args.q_heads) > 1) period += 2;
  const float* wide = period > 1 ? attend_in_fp32(args, check) : nullptr;

  const std::int64_t samples = (queries + period - 1) / period;
  const double* scores = tabulate(check, samples * context, [=] __host__ __device__(std::int64_t i) {
    const AttentionReference::Query query = reference.query(i / context * period);
    return i % context < query.keys ? reference.score(query, i % context) : 0;
  });
  const double* log_sums = tabulate(check, samples, [=] __host__ __device__(std::int64_t i) {
    return AttentionReference::log_sum_exp(reference.query(i * period), scores + i * context);
  });
  const double* largest = tabulate(check, args.batch * args.kv_heads * dim, [=] __host__ __device__(std::int64_t i) {
    return reference.largest_value(i / dim / args.kv_heads, i / dim % args.kv_heads, i % dim);
  });

  // Tensor cores take the weights in the operands' dtype.
  check.allow_term_error(unit_roundoff(args.dtype));
  expect(check, "y", context, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const std::int64_t number = row * args.q_heads + col / dim;
    const std::int64_t sample = number / period;
    const AttentionReference::Query query = reference.query(number);
    const double value = number % period == 0
                             ? reference.output(query, scores + sample * context, log_sums[sample], col % dim)
                             : wide[number * dim + col % dim];
    return Expected{value, largest[(query.sequence * args.kv_heads + query.kv_head) * dim + col % dim]};
  });
}

// What is run.

enum class Phase { kDecode, kPrefill };

constexpr std::int64_t kUsualPage = 16;

LayerShape layer(const Model& model, std::int64_t batch, std::int64_t context) {
  return {"attention",
          {{"batch", batch},
           {"context", context},
           {"q_heads", local_heads(model)},
           {"kv_heads", local_kv_heads(model)},
           {"dim", model.head_dim}},
          model.layers};
}

template <Phase kPhase>
std::vector<LayerShape> model_shapes(const Model& model, std::int64_t tokens) {
  if ((tokens > kMaxDecodeTokens) != (kPhase == Phase::kPrefill)) return {};
  return {kPhase == Phase::kPrefill ? layer(model, 1, tokens) : layer(model, tokens, decode_context(model))};
}

template <Phase kPhase>
std::vector<LayerShape> usual_shapes(const Model& model) {
  using Sizes = std::vector<std::pair<std::int64_t, std::int64_t>>;
  const Sizes sizes = kPhase == Phase::kDecode ? Sizes{{1, 4096}, {1, 32768}, {8, 4096}, {32, 2048}, {64, 1024}}
                                               : Sizes{{1, 2048}, {1, 4096}, {4, 1024}, {8, 512}};
  std::vector<LayerShape> shapes;
  for (const auto& [batch, context] : sizes) {
    shapes.push_back(layer(model, batch, context));
    shapes.emplace_back(layer(model, batch, context)).shape.emplace_back("page", kUsualPage);
  }
  return shapes;
}

/// From half the context to all of it. Multiples of the golden ratio spread evenly, for any batch, with no seed.
std::vector<std::int32_t> paged_lengths(std::int64_t batch, std::int64_t context) {
  std::vector<std::int32_t> lengths(batch);
  for (std::int64_t i = 0; i < batch; ++i) {
    const double share = std::fmod(static_cast<double>(i + 1) * std::numbers::phi, 1);
    lengths[i] = static_cast<std::int32_t>(context - std::llround(share * static_cast<double>(context / 2)));
  }
  return lengths;
}

/// All but the pointers, and the rows of a paged prefill.
AttentionArgs sizes_of(const Case& c, Phase phase) {
  const std::int64_t context = c.size("context");
  const std::int64_t dim = c.size("dim");
  const std::int64_t page = c.size_or("page", context);
  return {.dtype = c.dtype,
          .prefill = phase == Phase::kPrefill,
          .batch = c.size("batch"),
          .context = context,
          .q_heads = c.size("q_heads"),
          .kv_heads = c.size("kv_heads"),
          .dim = dim,
          .scale = static_cast<float>(1 / std::sqrt(dim)),
          .q_rows = c.size("batch") * (phase == Phase::kPrefill ? context : 1),
          .q_stride = c.size("q_heads") * dim,
          .cache = {.page_stride = c.size("kv_heads") * page * dim,
                    .head_stride = page * dim,
                    .slot_stride = dim,
                    .page_size = page,
                    .page_table_stride = (context + page - 1) / page},
          .y_stride = c.size("q_heads") * dim};
}

void require_sense(const Case& c) {
  if (c.size("q_heads") % c.size("kv_heads") != 0) throw InputError("q_heads must be a multiple of kv_heads");
  const auto real = [&](const char* axis) { return static_cast<double>(c.size(axis)); };
  if (real("batch") * real("context") > std::numeric_limits<std::int32_t>::max())
    throw InputError("batch x context must be below 2^31");
  if (real("q_heads") * real("dim") > 1 << 24) throw InputError("q_heads x dim must be 2^24 or less");
}

template <Phase kPhase>
Problem problem(const Case& c) {
  require_sense(c);
  const AttentionArgs a = sizes_of(c, kPhase);
  const bool paged = c.find("page") != nullptr;
  const std::vector<std::int32_t> lengths = paged ? paged_lengths(a.batch, a.context) : std::vector<std::int32_t>();
  std::vector<std::int32_t> starts = {0};
  std::partial_sum(lengths.begin(), lengths.end(), std::back_inserter(starts));
  const std::int64_t tokens = paged ? starts.back() : a.batch * a.context;
  const double squares = paged ? std::inner_product(lengths.begin(), lengths.end(), lengths.begin(), 0.0, std::plus(),
                                                    std::multiplies<double>())
                               : static_cast<double>(tokens * a.context);
  const double pairs = a.prefill ? squares / 2 : static_cast<double>(tokens);

  // The scores' deviation is then 2: a few keys in a hundred carry a row, and leaving some out shows.
  constexpr Values kScoring{.low = -2.5F, .high = 2.5F};
  const std::int64_t rows = a.prefill ? tokens : a.batch;
  const auto cached = [&](const char* name, Values values) {
    const std::int64_t slots = a.batch * a.cache.page_table_stride * a.kv_heads * a.cache.page_size;
    // A decode step finds its cache as it finds weights: long since out of the L2.
    const OperandKind kind = a.prefill ? OperandKind::kInput : OperandKind::kWeight;
    return Operand{name, kind, c.dtype, slots, a.dim, values, tokens * a.kv_heads * a.dim};
  };
  const auto indices = [](const char* name, const std::vector<std::int32_t>& given) {
    return Operand{name, OperandKind::kInput, DType::kInt32, 1, std::ssize(given), {}, {}, given};
  };
  std::vector<Operand> operands = {{"q", OperandKind::kInput, c.dtype, rows, a.q_stride, kScoring},
                                   cached("k", kScoring),
                                   cached("v", {}),
                                   {"y", OperandKind::kOutput, c.dtype, rows, a.y_stride}};
  if (paged) {
    operands.push_back({"page_table",
                        OperandKind::kInput,
                        DType::kInt32,
                        a.batch,
                        a.cache.page_table_stride,
                        {.kind = Values::Kind::kShuffle}});
    operands.push_back(indices("lengths", lengths));
    if (a.prefill) operands.push_back(indices("q_starts", starts));
  }
  return {operands, 4 * pairs * static_cast<double>(a.q_heads * a.dim), {{"scale", a.scale}}};
}

template <Phase kPhase>
AttentionArgs make_args(const Case& c, const OperandSet& set) {
  AttentionArgs a = sizes_of(c, kPhase);
  a.q_rows = set.operand("q").rows;
  a.q = set["q"];
  a.cache.k = set["k"];
  a.cache.v = set["v"];
  a.y = set["y"];
  a.options = set.options;
  if (c.find("page") != nullptr) {
    a.cache.page_table = static_cast<const std::int32_t*>(set["page_table"]);
    a.lengths = static_cast<const std::int32_t*>(set["lengths"]);
    if (a.prefill) a.q_starts = static_cast<const std::int32_t*>(set["q_starts"]);
  }
  return a;
}

Refusal not_covered(const Case& c) {
  if (c.model && c.model->latent) return "latent attention (MLA) is not covered";
  if (c.size("dim") != 64 && c.size("dim") != 128) return "only head sizes 64 and 128 are covered";
  return only_16_bits(c);
}

Launch<AttentionArgs> prepare_unfused(const AttentionArgs& shape) {
  return [unfused = std::make_shared<UnfusedAttention>(shape.dtype)](const AttentionArgs& args, cudaStream_t stream) {
    return (*unfused)(args, Executor::gpu(stream));
  };
}

void run_unfused_on_host(const AttentionArgs& args) {
  KERNELMARK_CUDA(UnfusedAttention(args.dtype)(args, Executor::host()));
}

template <Phase kPhase>
OpDefinition<AttentionArgs> definition(std::string name) {
  const auto own_workspace = [](const Case& c) { return attention_workspace_bytes(sizes_of(c, kPhase)); };
  const auto workspace = [](const Case& c) { return UnfusedAttention(c.dtype).workspace_bytes(sizes_of(c, kPhase)); };
  return {.name = std::move(name),
          .axes = {{.name = "batch", .max = 1 << 20},
                   {"context"},
                   {"q_heads"},
                   {"kv_heads"},
                   {"dim"},
                   {.name = "page", .optional = true, .max = 1 << 16}},
          .roles = {"attention"},
          .model_shapes = model_shapes<kPhase>,
          .problem = problem<kPhase>,
          .make_args = make_args<kPhase>,
          .expect = expect_attention,
          .references = {"cublaslt", "loop"},
          .implementations = {{.name = "kernelmark", .launch = attention, .workspace = own_workspace},
                              {.name = "cublaslt", .workspace = workspace, .prepare = prepare_unfused},
                              {.name = "loop",
                               .run_on_host = run_unfused_on_host,
                               .workspace = workspace,
                               .decline = too_slow_for_a_loop(problem<kPhase>)}},
          .usual_shapes = usual_shapes<kPhase>,
          .decline = not_covered};
}

}  // namespace

Op<AttentionArgs>& attention_decode_op() {
  static Op<AttentionArgs> op(definition<Phase::kDecode>("attention_decode"));
  return op;
}

Op<AttentionArgs>& attention_prefill_op() {
  static Op<AttentionArgs> op(definition<Phase::kPrefill>("attention_prefill"));
  return op;
}

}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  return run_program(argc, argv, {attention_decode_op().any(), attention_prefill_op().any()});
}
