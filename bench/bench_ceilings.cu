// What the card can do at best: launch a kernel, move bytes, and multiply dense matrices.
#include <algorithm>
#include <cstring>

#include "baselines/common/elements.cuh"
#include "bench/harness/expect.cuh"
#include "bench/harness/measure/ceiling_problems.h"
#include "bench/harness/op.h"
#include "bench/harness/program.h"
#include "bench/model/input_error.h"
#include "bench/product.h"

namespace kernelmark::bench {
namespace {

using baselines::StreamArgs;

// launch, read, write and copy. `bytes` is the size of each buffer, so a copy moves twice as many.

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

Op<MoveArgs> move_op(std::string name, bool reads, bool writes) {
  // Powers of two, and two well-known weight matrices in 16 bits: 2112 x 7168 and 14336 x 4096.
  std::vector<Shape> sizes;
  for (const std::int64_t bytes : {8 << 10, 64 << 10, 1 << 20, 4 << 20, 8 << 20, 16 << 20, 2112 * 7168 * 2, 32 << 20,
                                   14336 * 4096 * 2, 256 << 20}) {
    sizes.push_back({{"bytes", bytes}});
  }
  const auto problem = [=](const Case& c) {
    const std::int64_t bytes = c.size("bytes");
    if (bytes % baselines::kStreamGranule != 0) throw InputError("bytes: must be a multiple of 16");
    return stream_problem({.input = reads ? bytes : 0, .output = writes ? bytes : 0}, c.dtype);
  };
  constexpr Precision kExact{.roundings = 0};
  const auto on_host = [](const MoveArgs& args) { baselines::stream_on_host(args.stream); };
  return Op<MoveArgs>({
      .name = std::move(name),
      .axes = {{"bytes"}},
      .fixed_shapes = sizes,
      .problem = problem,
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
  return Op<NoArgs>({
      .name = "launch",
      .axes = {},
      .fixed_shapes = {Shape{}},
      .problem = [](const Case&) { return Problem{}; },
      .make_args = [](const Case&, const OperandSet&) { return NoArgs{}; },
      .expect = [](const NoArgs&, Checker&) {},
      .references = {"kernelmark", "loop"},
      .implementations = {{.name = "kernelmark", .launch = launch},
                          {.name = "loop", .run_on_host = [](const NoArgs&) {}}},
  });
}

// matmul

Op<GemmArgs> matmul_op() {
  std::vector<Shape> cubes;
  for (const std::int64_t size : {2048, 4096, 8192}) cubes.push_back({{"m", size}, {"n", size}, {"k", size}});
  return Op<GemmArgs>({
      .name = "matmul",
      .axes = {{"m"}, {"n"}, {"k"}},
      .fixed_shapes = cubes,
      .problem = product_problem,
      .make_args = product_args,
      .expect = expect_product,
      .references = {"cublaslt", "loop"},
      .implementations = {cublaslt_best(), product_loop()},
  });
}

}  // namespace
}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  const auto launch = launch_op();
  const auto read = move_op("read", true, false);
  const auto write = move_op("write", false, true);
  const auto copy = move_op("copy", true, true);
  const auto matmul = matmul_op();
  return run_program(argc, argv, {launch.any(), read.any(), write.any(), copy.any(), matmul.any()});
}
