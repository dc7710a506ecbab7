// The check and the implementations of attention.
#include <memory>
#include <numeric>

#include "baselines/attention/reference.cuh"
#include "baselines/attention/unfused.h"
#include "bench/attention/problem.h"
#include "bench/bench_attention.h"
#include "bench/family.h"
#include "bench/harness/device/cuda_check.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

using baselines::AttentionReference;
using baselines::UnfusedAttention;

// What is right.

const float* attend_in_fp32(AttentionArgs args, Checker& check) {
  UnfusedAttention unfused(DType::kFp32);
  args.y_stride = args.q_heads * args.value_dim();
  args.y = check.scratch<float>(args.q_rows * args.y_stride);
  const std::int64_t bytes = unfused.workspace_bytes(args);
  args.options = {.workspace = check.scratch<std::byte>(bytes), .workspace_bytes = static_cast<std::size_t>(bytes)};
  KERNELMARK_CUDA(unfused(args, check.executor()));
  return static_cast<const float*>(args.y);
}

/// Float64 for as many queries as its budget allows, spread over rows and heads, and the unfused form for the rest.
void expect_attention(const AttentionArgs& args, Checker& check) {
  const AttentionReference reference(args);
  const baselines::Sequences sequences{args};
  const std::int64_t queries = args.q_rows * args.q_heads;
  const std::int64_t keys = sequences.window_before(args.context).count();  // The most that one query sees.
  const std::int64_t dim = args.value_dim();
  const double work = static_cast<double>(queries * args.dim) * static_cast<double>(keys);
  std::int64_t period = static_cast<std::int64_t>(work / float64_budget(check)) | 1;
  while (std::gcd(period, args.q_heads) > 1) period += 2;
  const float* wide = period > 1 ? attend_in_fp32(args, check) : nullptr;

  const std::int64_t samples = (queries + period - 1) / period;
  const double* scores = tabulate(check, samples * keys, [=] __host__ __device__(std::int64_t i) {
    const AttentionReference::Query query = reference.query(i / keys * period);
    return i % keys < query.keys ? reference.score(query, i % keys) : 0;
  });
  const double* log_sums = tabulate(check, samples, [=] __host__ __device__(std::int64_t i) {
    return AttentionReference::log_sum_exp(reference.query(i * period), scores + i * keys);
  });
  const auto largest_of = [=] __host__ __device__(std::int64_t i, std::int64_t first, std::int64_t end) {
    return reference.largest_value(i / dim / args.kv_heads, i / dim % args.kv_heads, i % dim, first, end);
  };
  const double* largest = reduce_rows(check, args.batch * args.kv_heads * dim, sequences.live_at(args.context).count(),
                                      largest_of, Larger{});
  const double* outputs = reduce_rows(
      check, samples * dim, keys, [=] __host__ __device__(std::int64_t i, std::int64_t first, std::int64_t end) {
        const std::int64_t sample = i / dim;
        return reference.output(reference.query(sample * period), scores + sample * keys, log_sums[sample], i % dim,
                                first, end);
      });

  // Tensor cores take the weights in the operands' dtype.
  check.allow_term_error(unit_roundoff(args.dtype));
  expect(check, "y", keys, [=] __host__ __device__(std::int64_t row, std::int64_t col) {
    const std::int64_t number = row * args.q_heads + col / dim;
    const AttentionReference::Query query = reference.query(number);
    const double value =
        number % period == 0 ? outputs[number / period * dim + col % dim] : wide[number * dim + col % dim];
    return Expected{value, largest[(query.sequence * args.kv_heads + query.kv_head) * dim + col % dim]};
  });
}

// What is run.

template <AttentionPhase kPhase>
AttentionArgs make_args(const Case& c, const OperandSet& set) {
  AttentionArgs a = attention_sizes(c, kPhase);
  a.q_rows = set.operand("q").rows;
  a.q = set["q"];
  a.q_stride = set.stride("q");
  a.cache.k = set["k"];
  a.cache.v = set[is_latent(c) ? "k" : "v"];
  a.y = set["y"];
  a.y_stride = set.stride("y");
  a.options = set.options;
  if (c.find("page") != nullptr) a.cache.page_table = static_cast<const std::int32_t*>(set["page_table"]);
  if (c.find("page") != nullptr || c.find("ragged") != nullptr) {
    a.lengths = static_cast<const std::int32_t*>(set["lengths"]);
    if (a.prefill) a.q_starts = static_cast<const std::int32_t*>(set["q_starts"]);
  }
  if (a.cache.is_fp8) {
    a.cache.k_scale = static_cast<const float*>(set["k_scale"]);
    a.cache.v_scale = static_cast<const float*>(set[is_latent(c) ? "k_scale" : "v_scale"]);
  }
  if (c.find("sinks") != nullptr) a.sinks = static_cast<const float*>(set["sinks"]);
  return a;
}

Launch<AttentionArgs> prepare_unfused(const AttentionArgs& shape) {
  return [unfused = std::make_shared<UnfusedAttention>(shape.dtype)](const AttentionArgs& args, cudaStream_t stream) {
    return (*unfused)(args, Executor::gpu(stream));
  };
}

void run_unfused_on_host(const AttentionArgs& args) {
  KERNELMARK_CUDA(UnfusedAttention(args.dtype)(args, Executor::host()));
}

template <AttentionPhase kPhase>
Op<AttentionArgs> make_op(const OpSpec& spec) {
  const auto workspace = [](const Case& c) {
    const float some_sink = 0;
    AttentionArgs sizes = attention_sizes(c, kPhase);
    if (c.find("sinks") != nullptr) sizes.sinks = &some_sink;
    return UnfusedAttention(c.dtype).workspace_bytes(sizes);
  };
  const auto padded_problem = [](Case c) {
    std::erase_if(c.shape, [](const AxisValue& given) { return given.axis == "ragged"; });
    return attention_problem(c, kPhase);
  };
  const auto unserved_head = [](const Case& c) -> Refusal {
    if (attention_serves(attention_sizes(c, kPhase))) return {};
    return "heads may have up to 256 columns, or a latent of up to 512 and a rope part of up to 64";
  };
  return {spec,
          {make_args<kPhase>,
           expect_attention,
           {"cublaslt", "loop"},
           {{.name = "kernelmark",
             .launch = attention,
             .workspace = [](const Case& c) { return attention_workspace_bytes(attention_sizes(c, kPhase)); },
             .decline = unserved_head,
             .features = {kEveryFeature}},
            {.name = "cublaslt", .workspace = workspace, .prepare = prepare_unfused, .features = {kEveryFeature}},
            {.name = "loop",
             .run_on_host = run_unfused_on_host,
             .workspace = workspace,
             .decline = too_slow_for_a_loop(padded_problem),
             .features = {kEveryFeature}}}}};
}

}  // namespace

Op<AttentionArgs>& attention_decode_op() {
  static Op<AttentionArgs> op = make_op<AttentionPhase::kDecode>(attention_decode_spec());
  return op;
}

Op<AttentionArgs>& attention_prefill_op() {
  static Op<AttentionArgs> op = make_op<AttentionPhase::kPrefill>(attention_prefill_spec());
  return op;
}

Op<AttentionArgs>& mla_decode_op() {
  static Op<AttentionArgs> op = make_op<AttentionPhase::kDecode>(mla_decode_spec());
  return op;
}

Ops attention_ops() {
  return {attention_decode_op().any(), attention_prefill_op().any(), mla_decode_op().any(), batched_gemm_op().any()};
}

}  // namespace kernelmark::bench
