// The checks and the implementations of bench_ceilings.
#include <algorithm>
#include <cstring>

#include "baselines/common/elements.cuh"
#include "bench/bench_ceilings.h"
#include "bench/harness/expect.cuh"
#include "bench/harness/measure/ceiling_problems.h"
#include "bench/harness/op.h"
#include "bench/product.h"

namespace kernelmark::bench {
namespace {

using baselines::StreamArgs;

// launch, read, write and copy

struct MoveArgs {
  DType dtype;
  StreamArgs stream;
};

void expect_moved(const MoveArgs& args, Checker& check) {
  const baselines::Transfer transfer = args.stream.transfers[0];
  const DType dtype = args.dtype;
  const std::int64_t per_word = 4 / size_of(dtype);
  if (transfer.write_bytes == 0) return;
  expect(check, "output", 1, [=] __host__ __device__(std::int64_t, std::int64_t col) {
    if (transfer.read_bytes > 0) return Expected{baselines::load(dtype, transfer.source, col), 0};
    const std::uint32_t word = baselines::filler_word(col / per_word);
    alignas(4) unsigned char bytes[4];
    memcpy(bytes, &word, sizeof(word));
    return Expected{baselines::load(dtype, bytes, col % per_word), 0};
  });
}

std::vector<Variant<MoveArgs>> move_variants(const MoveArgs&) {
  std::vector<Variant<MoveArgs>> variants;
  for (const auto& variant : baselines::stream_variants()) {
    variants.push_back({variant.label, [launch = variant.launch](const MoveArgs& args, cudaStream_t stream) {
                          return launch(args.stream, stream);
                        }});
  }
  return variants;
}

Op<MoveArgs> move_op(const OpSpec& spec) {
  constexpr Precision kExact{.roundings = 0};
  const auto on_host = [](const MoveArgs& args) { baselines::stream_on_host(args.stream); };
  return Op<MoveArgs>(spec,
                      {
                          .make_args =
                              [](const Case& c, const OperandSet& set) {
                                return MoveArgs{c.dtype, stream_args(set)};
                              },
                          .expect = expect_moved,
                          .references = {"kernelmark", "loop"},
                          .implementations = {{.name = "kernelmark", .variants = move_variants, .precision = kExact},
                                              {.name = "loop", .run_on_host = on_host, .precision = kExact}},
                      });
}

struct NoArgs {};

Op<NoArgs> launch_op() {
  const auto launch = [](const NoArgs&, cudaStream_t stream) { return baselines::launch_empty_kernel(stream); };
  return Op<NoArgs>(launch_spec(), {
                                       .make_args = [](const Case&, const OperandSet&) { return NoArgs{}; },
                                       .expect = [](const NoArgs&, Checker&) {},
                                       .references = {"kernelmark", "loop"},
                                       .implementations = {{.name = "kernelmark", .launch = launch},
                                                           {.name = "loop", .run_on_host = [](const NoArgs&) {}}},
                                   });
}

// matmul

Op<GemmArgs> matmul_op() {
  return Op<GemmArgs>(matmul_spec(), {
                                         .make_args = product_args,
                                         .expect = expect_product,
                                         .references = {"cublaslt", "loop"},
                                         .implementations = {cublaslt_best(), product_loop()},
                                     });
}

}  // namespace

Ops ceilings_ops() {
  static const auto launch = launch_op();
  static const auto read = move_op(read_spec());
  static const auto write = move_op(write_spec());
  static const auto copy = move_op(copy_spec());
  static const auto matmul = matmul_op();
  return {launch.any(), read.any(), write.any(), copy.any(), matmul.any()};
}

}  // namespace kernelmark::bench
