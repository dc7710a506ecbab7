#include <algorithm>
#include <map>
#include <numeric>
#include <vector>

#include "baselines/matmul/matmul.h"
#include "baselines/matmul/scales.cuh"

namespace kernelmark::baselines {
namespace {

/// Every value of a dtype of at most 16 bits, by its bits. The host converts them in software, which is far slower.
std::vector<float> values_of(DType dtype) {
  std::vector<float> values(std::size_t{1} << 8 * size_of(dtype));
  std::vector<std::uint16_t> words(values.size());
  std::iota(words.begin(), words.end(), 0);
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = is_fp8(dtype) ? decode_fp8(dtype, static_cast<std::uint8_t>(i)) : load(dtype, words.data(), i);
  return values;
}

/// `count` elements of a matrix, `step` apart, in fp32.
void widen(const Product::Matrix<const void>& matrix, std::int64_t first, std::int64_t step, std::int64_t count,
           float* out) {
  static const std::map<DType, std::vector<float>> tables = {{DType::kFp16, values_of(DType::kFp16)},
                                                             {DType::kBf16, values_of(DType::kBf16)},
                                                             {DType::kE4m3, values_of(DType::kE4m3)},
                                                             {DType::kE5m2, values_of(DType::kE5m2)}};
  const auto look_up = [&](const auto* bits) {
    const float* values = tables.at(matrix.dtype).data();
    for (std::int64_t i = 0; i < count; ++i) out[i] = values[bits[first + i * step]];
  };
  if (size_of(matrix.dtype) == 1) return look_up(static_cast<const std::uint8_t*>(matrix.data));
  if (size_of(matrix.dtype) == 2) return look_up(static_cast<const std::uint16_t*>(matrix.data));
  for (std::int64_t i = 0; i < count; ++i) out[i] = load(matrix.dtype, matrix.data, first + i * step);
}

}  // namespace

void multiply_on_host(const Product& p) {
  const ScaledView x = ScaledView::x_of(p);
  const ScaledView w = ScaledView::w_of(p);
  const bool k_by_n = p.w_layout == WeightLayout::kKByN;
  std::vector<float> xs(p.m * p.k);
  std::vector<float> ws(p.k);
  for (std::int64_t batch = 0; batch < p.batch; ++batch) {
    for (std::int64_t row = 0; row < p.m; ++row)
      widen(p.x, batch * p.x.batch_stride + row * p.x.stride, 1, p.k, xs.data() + row * p.k);
    for (std::int64_t col = 0; col < p.n; ++col) {
      widen(p.w, batch * p.w.batch_stride + (k_by_n ? col : col * p.w.stride), k_by_n ? p.w.stride : 1, p.k, ws.data());
      for (std::int64_t row = 0; row < p.m; ++row) {
        float sum = 0;
        for (std::int64_t first = 0; first < p.k; first += kScaleBlock) {
          const float* const terms = xs.data() + row * p.k + first;
          const float block =
              std::inner_product(terms, terms + std::min(p.k - first, kScaleBlock), ws.data() + first, 0.0F);
          sum += block * x.scale(row, first) * w.scale(col, first);
        }
        sum *= p.factor;
        if (p.bias != nullptr) sum += load(p.y.dtype, p.bias, col);
        store(p.y.dtype, p.y.data, batch * p.y.batch_stride + row * p.y.stride + col, sum);
      }
    }
  }
}

void matmul_on_host(const GemmArgs& args) { multiply_on_host(as_product(args)); }

}  // namespace kernelmark::baselines
