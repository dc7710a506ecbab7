#include "baselines/rope/thrust.h"

#include "baselines/common/for_each.cuh"
#include "baselines/rope/reference.cuh"

namespace kernelmark::baselines {

cudaError_t thrust_rope(const RopeArgs& a, Executor executor) {
  const std::int64_t rotary = a.rotary == 0 ? a.dim : a.rotary;
  const std::int64_t half = rotary / 2;
  for (const RopeHeads& t : {a.q, a.k}) {
    const std::int64_t pairs = ((t.in == t.out ? rotary : a.dim) + 1) / 2;
    const auto turn = [=] __host__ __device__(std::int64_t token, std::int64_t i) {
      const std::int64_t pair = i % pairs;
      const std::int64_t in = head_offset(a, t.in_strides, token, i / pairs);
      const std::int64_t out = head_offset(a, t.out_strides, token, i / pairs);
      const bool apart = a.style == RopeStyle::kNeox && pair < half;
      const std::int64_t first = apart ? pair : 2 * pair;
      const std::int64_t second = apart ? pair + half : first + 1 < a.dim ? first + 1 : first;
      const float x = load(a.dtype, t.in, in + first);
      const float y = load(a.dtype, t.in, in + second);
      const float* cos = a.cos_sin + a.positions[token] * rotary + pair;
      store(a.dtype, t.out, out + first, pair < half ? x * cos[0] - y * cos[half] : x);
      store(a.dtype, t.out, out + second, pair < half ? y * cos[0] + x * cos[half] : y);
    };
    for_each_element(executor, a.batch * a.tokens, t.heads * pairs, turn);
  }
  return cudaSuccess;
}

}  // namespace kernelmark::baselines
