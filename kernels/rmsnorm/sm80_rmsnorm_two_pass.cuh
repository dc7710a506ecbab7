// RMSNorm for the rows that no one-pass kernel can take: wider than a team's registers, or with operands that are not
// equally far from a multiple of 16 bytes. A block walks its row twice, and the second walk mostly hits the cache. Each
// thread revisits only its own columns, so working in place needs no further barrier.
#pragma once

#include "kernels/common/access.cuh"
#include "kernels/common/ptx.cuh"
#include "kernels/common/row_team.cuh"
#include "kernels/rmsnorm/params.h"

namespace kernelmark::detail {

template <class Access, class Team, bool kAdd>
__global__ void __launch_bounds__(Team::kBlockThreads) rmsnorm_two_pass(const RmsNormParams p) {
  using Bits = typename Access::Bits;
  static_assert(Team::kRows == 1, "no row lies past the matrix");
  __shared__ typename Team::template Shared<float> shared;

  const std::int64_t row = Team::row();
  const Bits* x = static_cast<const Bits*>(p.x) + row * p.x_stride;
  Bits* residual = static_cast<Bits*>(p.residual) + row * p.residual_stride;
  Bits* y = static_cast<Bits*>(p.y) + row * p.y_stride;

  Team::open(shared);
  ptx::wait_and_launch_dependents_if(p.pdl);

  // Add and square.
  float squares = 0.0F;
#pragma unroll 4
  for (std::int64_t column = Team::lane(); column < p.width; column += Team::kSize) {
    Bits bits = x[column];
    if constexpr (kAdd) {
      bits = Access::add(bits, residual[column]);
      residual[column] = bits;
    }
    const auto value = Access::unpack(bits);
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) squares += value[i] * value[i];
  }
  const float scale = rsqrtf(Team::total(shared, squares) * p.inverse_cols + p.eps);

  // Weigh, scale and store.
  const Bits* source = kAdd ? residual : x;
#pragma unroll 4
  for (std::int64_t column = Team::lane(); column < p.width; column += Team::kSize) {
    auto value = Access::unpack(Bits(source[column]));
    const auto weight = Access::unpack(Bits(static_cast<const Bits*>(p.weight)[column]));
#pragma unroll
    for (int i = 0; i < Access::kSize; ++i) value[i] = value[i] * weight[i] * scale;
    y[column] = Access::pack(value);
  }
}

}  // namespace kernelmark::detail
