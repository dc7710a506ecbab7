// An op that kernelmark does not have: y = (x - mean) / sqrt(variance + eps) * weight + bias.
#include "baselines/common/elements.cuh"
#include "bench/family.h"
#include "bench/harness/expect.cuh"
#include "bench/harness/program.h"

using namespace kernelmark;
using namespace kernelmark::bench;
using std::int64_t;

constexpr float kEps = 1e-5F;

struct LayerNormArgs {
  int64_t rows, cols;
  baselines::Elements x, weight, bias;  // Matrices that read as floats.
  void* y;
};

// What is right, in float64. `terms` is what an element's rounding errors scale with.

void expect_layernorm(const LayerNormArgs& a, Checker& check) {
  const double* mean = tabulate(check, a.rows, [=] __host__ __device__(int64_t row) {
    double sum = 0;
    for (int64_t col = 0; col < a.cols; ++col) sum += a.x(row, col);
    return sum / a.cols;
  });
  const double* deviation = tabulate(check, a.rows, [=] __host__ __device__(int64_t row) {
    double sum = 0;
    for (int64_t col = 0; col < a.cols; ++col) sum += (a.x(row, col) - mean[row]) * (a.x(row, col) - mean[row]);
    return sqrt(sum / a.cols + kEps);
  });
  expect(check, "y", /*depth=*/a.cols, [=] __host__ __device__(int64_t row, int64_t col) {
    const double x = a.x(row, col), scale = a.weight(0, col) / deviation[row], bias = a.bias(0, col);
    return Expected{.value = (x - mean[row]) * scale + bias, .terms = (fabs(x) + fabs(mean[row])) * scale + fabs(bias)};
  });
}

// The implementations. `lanes` threads share a row, and `total` sums over them.

template <class Total>
__host__ __device__ void normalise_row(const LayerNormArgs& a, int64_t row, int lane, int lanes, Total total) {
  float sum = 0, squares = 0;
  for (int64_t col = lane; col < a.cols; col += lanes) sum += a.x(row, col);
  const float mean = total(sum) / a.cols;
  for (int64_t col = lane; col < a.cols; col += lanes) squares += (a.x(row, col) - mean) * (a.x(row, col) - mean);
  const float scale = 1 / sqrtf(total(squares) / a.cols + kEps);
  for (int64_t col = lane; col < a.cols; col += lanes) {
    const float y = (a.x(row, col) - mean) * scale * a.weight(0, col) + a.bias(0, col);
    baselines::store(a.x.dtype, a.y, row * a.cols + col, y);
  }
}

__global__ void warp_layernorm(const LayerNormArgs a) {
  normalise_row(a, blockIdx.x, threadIdx.x, 32, [](float value) {
    for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_xor_sync(~0U, value, lanes);
    return value;
  });
}

cudaError_t on_gpu(const LayerNormArgs& a, cudaStream_t stream) {
  warp_layernorm<<<a.rows, 32, 0, stream>>>(a);
  return cudaGetLastError();
}

void on_host(const LayerNormArgs& a) {
  for (int64_t row = 0; row < a.rows; ++row) normalise_row(a, row, 0, 1, std::identity());
}

// What is run.

std::vector<LayerShape> model_shapes(const Model& model, int64_t tokens) {
  return {{.role = "hidden", .shape = {{"rows", tokens}, {"cols", model.hidden}}, .calls = 0}};
}

Problem problem(const Case& c) {
  const Operand weight{"weight", OperandKind::kWeight, c.dtype, 1, c.size("cols"), {.low = 0.5, .high = 1.5}};
  const Operand bias{"bias", OperandKind::kWeight, c.dtype, 1, c.size("cols")};
  const Operand x = matrix(c, "x", OperandKind::kInput, {.low = -1, .high = 3, .row_halvings = 8});
  return {.operands = {x, weight, bias, matrix(c, "y", OperandKind::kOutput)}, .flops = 8 * elements(c)};
}

LayerNormArgs make_args(const Case& c, const OperandSet& set) {
  const auto input = [&](const char* name) { return baselines::Elements{c.dtype, set[name], c.size("cols")}; };
  return {c.size("rows"), c.size("cols"), input("x"), input("weight"), input("bias"), set["y"]};
}

int main(int argc, char** argv) {
  const Op<LayerNormArgs> op({
      .name = "layernorm",
      .axes = {{"rows"}, {"cols"}},
      .roles = {"hidden"},
      .model_shapes = model_shapes,
      .problem = problem,
      .make_args = make_args,
      .expect = expect_layernorm,
      .references = {"naive"},
      .implementations = {{.name = "naive", .launch = on_gpu, .run_on_host = on_host}},
  });
  return run_program(argc, argv, {op.any()});
}
