// What the card can do at best: launch a kernel, move bytes, and multiply dense matrices.
#include "bench/bench_ceilings.h"

#include "bench/bench_gemm.h"
#include "bench/harness/measure/ceiling_problems.h"
#include "bench/model/input_error.h"

namespace kernelmark::bench {
namespace {

/// `bytes` is the size of each buffer, so a copy moves twice as many.
OpSpec move_spec(std::string name, bool reads, bool writes) {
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
  return {.name = std::move(name), .axes = {{"bytes"}}, .fixed_shapes = sizes, .problem = problem, .ceiling = true};
}

}  // namespace

OpSpec launch_spec() {
  const auto no_operands = [](const Case&) { return Problem{}; };
  return {.name = "launch", .axes = {}, .fixed_shapes = {Shape{}}, .problem = no_operands, .ceiling = true};
}

OpSpec read_spec() { return move_spec("read", true, false); }

OpSpec write_spec() { return move_spec("write", false, true); }

OpSpec copy_spec() { return move_spec("copy", true, true); }

OpSpec matmul_spec() {
  std::vector<Shape> cubes;
  for (const std::int64_t size : {2048, 4096, 8192}) cubes.push_back({{"m", size}, {"n", size}, {"k", size}});
  return {.name = "matmul",
          .axes = {{"m"}, {"n"}, {"k"}},
          .fixed_shapes = cubes,
          .problem = product_problem,
          .ceiling = true};
}

std::vector<OpSpec> ceilings_family() { return {launch_spec(), read_spec(), write_spec(), copy_spec(), matmul_spec()}; }

}  // namespace kernelmark::bench
