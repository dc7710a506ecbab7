// The check and the implementations of bench_rope.
#include "baselines/rope/reference.cuh"
#include "baselines/rope/thrust.h"
#include "bench/bench_rope.h"
#include "bench/family.h"
#include "bench/harness/expect.cuh"

namespace kernelmark::bench {
namespace {

// What is right.

void expect_turned(Checker& check, const std::string& tensor, const RopeArgs& args, const RopeHeads& heads) {
  if (heads.heads == 0) return;
  const baselines::RopeReference reference(args, heads);
  const std::int64_t dim = args.dim;
  expect(check, rope_output(tensor, heads.in == heads.out), 2,
         [=] __host__ __device__(std::int64_t token, std::int64_t col) {
           return reference.output(token, col / dim, col % dim);
         });
}

void expect_rope(const RopeArgs& args, Checker& check) {
  expect_turned(check, "q", args, args.q);
  expect_turned(check, "k", args, args.k);
}

// What is run.

RopeArgs make_args(const Case& c, const OperandSet& set) {
  const std::int64_t dim = c.size("dim");
  const bool in_place = set.operand("q").is_written();
  const auto strides = [&](const std::string& name) {
    return HeadStrides{.head = dim, .token = set.stride(name), .batch = c.size("tokens") * set.stride(name)};
  };
  const auto tensor = [&](const std::string& name, std::int64_t heads) {
    const std::string out = rope_output(name, in_place);
    return heads == 0 ? RopeHeads{} : RopeHeads{heads, set[name], strides(name), set[out], strides(out)};
  };
  return {.dtype = c.dtype,
          .style = c.word("style") == "neox" ? RopeStyle::kNeox : RopeStyle::kInterleaved,
          .batch = c.size_or("batch", 1),
          .tokens = c.size("tokens"),
          .dim = dim,
          .rotary = set.operand("cos_sin").cols,
          .q = tensor("q", c.size("q_heads")),
          .k = tensor("k", c.size("kv_heads")),
          .positions = static_cast<const std::int32_t*>(set["positions"]),
          .cos_sin = static_cast<const float*>(set["cos_sin"]),
          .table_rows = set.operand("cos_sin").rows,
          .options = set.options};
}

}  // namespace

Op<RopeArgs>& rope_op() {
  static Op<RopeArgs> op(rope_spec(), {
                                          .make_args = make_args,
                                          .expect = expect_rope,
                                          .references = {"thrust"},
                                          .implementations = {{.name = "kernelmark", .launch = rope},
                                                              thrust_implementation(baselines::thrust_rope)},
                                      });
  return op;
}

Ops rope_ops() { return {rope_op().any()}; }

}  // namespace kernelmark::bench
