#include "bench/harness/measure/contents.h"

#include <thrust/transform_reduce.h>

#include <cmath>

#include "baselines/common/for_each.cuh"
#include "baselines/common/fp8.cuh"
#include "bench/harness/random.h"

namespace kernelmark::bench {
namespace {

using baselines::Executor;

// A pattern says what belongs at each of a region's `per_copy` places in each copy, through write() and holds().

struct RandomPattern {
  DType dtype;
  std::int64_t cols;
  std::int64_t padding;
  Values values;
  std::uint64_t seed;
  std::int64_t per_copy;
  const std::int32_t* given;
  const float* generated;
  Twist twist;
  std::int64_t appended_cols;

  /// Such as a page table, whose entries a float cannot hold.
  __host__ __device__ bool is_exact() const {
    return given != nullptr || values.kind == Values::Kind::kShuffle || values.kind == Values::Kind::kBits;
  }
  __host__ __device__ std::int32_t exact_value(std::int64_t draw, std::int64_t index) const {
    if (given != nullptr) return given[index];
    if (values.kind == Values::Kind::kBits)
      return static_cast<std::int32_t>(random_bits(random_bits(seed, draw), index));
    return static_cast<std::int32_t>(shuffled_index(random_bits(seed, draw), index, per_copy));
  }
  __host__ __device__ float uniform(std::uint64_t key, std::int64_t index) const {
    return fmaf(random_unit(key, index), (values.high - values.low) / 2, (values.high + values.low) / 2);
  }
  __host__ __device__ bool is_appended(std::int64_t index) const {
    return appended_cols > 0 && index % cols >= cols - appended_cols;
  }
  __host__ __device__ float usual_value(std::int64_t draw, std::int64_t index) const {
    if (generated != nullptr) return generated[draw * per_copy + index];
    const std::uint64_t key = random_bits(seed, draw);
    if (values.kind == Values::Kind::kExponential)
      return fmaf(random_exponential(key, index), values.high - values.low, values.low);
    const float value = uniform(key, index);
    if (values.row_halvings == 0) return value;
    const auto row_hash = static_cast<std::uint32_t>(random_bits(~key, index / cols));
    return value / static_cast<float>(1U << row_hash % (values.row_halvings + 1));
  }
  __host__ __device__ float value(std::int64_t draw, std::int64_t index) const {
    if (twist.row_scale.data == nullptr) return usual_value(draw, index);
    const std::int64_t row = index / cols;
    const std::int64_t col = index - row * cols;
    const float spike = twist.spike != 0 && col == spread_index(row, cols) ? twist.spike : 0;
    return fmaf(usual_value(draw, index), twist.row_scale[row] * twist.col_scale[col],
                fmaf(twist.row_shift[row], twist.col_shift[col], spike));
  }
  __host__ __device__ std::int64_t place(std::int64_t index) const {
    return padding == 0 ? index : index + index / cols * padding;
  }
  __host__ __device__ void write(std::byte* data, std::int64_t draw, std::int64_t index) const {
    if (!is_exact()) return baselines::store_any(dtype, data, place(index), value(draw, index));
    reinterpret_cast<std::int32_t*>(data)[place(index)] = exact_value(draw, index);
  }
  __host__ __device__ bool holds(const std::byte* data, std::int64_t draw, std::int64_t index) const {
    if (is_appended(index)) return true;
    if (is_exact()) return reinterpret_cast<const std::int32_t*>(data)[place(index)] == exact_value(draw, index);
    const float found = baselines::load_any(dtype, data, place(index));
    const float written = baselines::round_to_any(dtype, value(draw, index));
    return found == written || (found != found && written != written);
  }
};

/// The same for plain uniform values, as a whole model's weights are, in a fraction of the time. A place is 16 bytes.
template <DType kDType>
struct UniformVectors {
  static constexpr int kSize = 16 / size_of(kDType);

  RandomPattern elements;
  std::int64_t per_copy = elements.per_copy / kSize;

  __host__ __device__ uint4 vector(std::int64_t draw, std::int64_t index) const {
    const std::uint64_t key = random_bits(elements.seed, draw);
    uint4 bits{};
    alignas(16) std::byte stored[16];
    for (int i = 0; i < kSize; ++i) baselines::store_any(kDType, stored, i, elements.uniform(key, index * kSize + i));
    memcpy(&bits, stored, sizeof(bits));
    return bits;
  }
  __host__ __device__ void write(std::byte* data, std::int64_t draw, std::int64_t index) const {
    reinterpret_cast<uint4*>(data)[index] = vector(draw, index);
  }
  __host__ __device__ bool holds(const std::byte* data, std::int64_t draw, std::int64_t index) const {
    const uint4 found = reinterpret_cast<const uint4*>(data)[index];
    const uint4 written = vector(draw, index);
    return (found.x == written.x && found.y == written.y && found.z == written.z && found.w == written.w) ||
           elements.is_appended(index * kSize);
  }
};

/// Returns `action(vectors)`, or false where the pattern is no UniformVectors.
template <class Action>
bool in_vectors(const RandomPattern& p, const Action& action) {
  const bool is_plain = p.values.kind == Values::Kind::kUniform && p.values.row_halvings == 0 && p.given == nullptr &&
                        p.generated == nullptr && p.twist.row_scale.data == nullptr && p.padding == 0;
  if (!is_plain || p.cols % 16 != 0 || p.appended_cols % 16 != 0) return false;
  if (p.dtype == DType::kBf16) return action(UniformVectors<DType::kBf16>{p});
  if (p.dtype == DType::kFp16) return action(UniformVectors<DType::kFp16>{p});
  return p.dtype == DType::kE4m3 && action(UniformVectors<DType::kE4m3>{p});
}

/// A place is 16 bytes, or what is left.
struct PoisonPattern {
  std::int64_t bytes;
  std::int64_t per_copy = (bytes + 15) / 16;

  __host__ __device__ void write(std::byte* data, std::int64_t, std::int64_t index) const {
    if (16 * index + 16 <= bytes) {
      reinterpret_cast<uint4*>(data)[index] = {~0U, ~0U, ~0U, ~0U};
    } else {
      for (std::int64_t i = 16 * index; i < bytes; ++i) data[i] = std::byte{0xff};
    }
  }
};

/// A place is the padding of one row.
struct PaddingPattern {
  std::int64_t row_bytes;
  std::int64_t stride_bytes;
  std::int64_t per_copy;

  __host__ __device__ bool holds(const std::byte* data, std::int64_t, std::int64_t row) const {
    for (std::int64_t i = row_bytes; i < stride_bytes; ++i) {
      if (data[row * stride_bytes + i] != std::byte{0xff}) return false;
    }
    return true;
  }
};

struct GuardPattern {
  std::int64_t buffer_bytes;
  std::byte payload;
  std::int64_t per_copy;

  explicit GuardPattern(const Region& region)
      : buffer_bytes(region.slot.bytes),
        payload(static_cast<std::byte>(0x90 + region.seed % 64)),
        per_copy(kGuardBytes + region.slot.guard_bytes_after()) {}

  __host__ __device__ std::int64_t offset(std::int64_t index) const {
    return index - kGuardBytes + (index < kGuardBytes ? 0 : buffer_bytes);
  }
  __host__ __device__ std::byte value(std::int64_t index) const {
    return offset(index) % 2 == 0 ? payload : std::byte{0xff};
  }
  __host__ __device__ void write(std::byte* data, std::int64_t, std::int64_t index) const {
    data[offset(index)] = value(index);
  }
  __host__ __device__ bool holds(const std::byte* data, std::int64_t, std::int64_t index) const {
    return data[offset(index)] == value(index);
  }
};

RandomPattern random_pattern(const Region& region, const Operand& operand) {
  return {operand.dtype,   operand.cols,
          operand.padding, region.values.value_or(operand.values),
          region.seed,     operand.rows * operand.cols,
          region.given,    region.generated,
          region.twist,    operand.appended_cols};
}

template <class Pattern>
struct Write {
  Region region;
  Pattern pattern;

  __host__ __device__ void operator()(std::int64_t i) const {
    const std::int64_t copy = i / pattern.per_copy;
    pattern.write(region.copy(copy), region.draws.of(copy), i - copy * pattern.per_copy);
  }
};

template <class Pattern>
struct IndexIfDamaged {
  Region region;
  Pattern pattern;

  // Inlined into Thrust's unrolled reduction, this would take minutes to compile.
  __host__ __device__ __attribute__((noinline)) std::int64_t operator()(std::int64_t i) const {
    const std::int64_t copy = i / pattern.per_copy;
    const bool whole = pattern.holds(region.copy(copy), region.draws.of(copy), i - copy * pattern.per_copy);
    return whole ? INT64_MAX : i;
  }
};

struct Lesser {
  __host__ __device__ std::int64_t operator()(std::int64_t a, std::int64_t b) const { return a < b ? a : b; }
};

template <class Pattern>
void write(Executor executor, const Region& region, const Pattern& pattern) {
  baselines::for_each_index(executor, region.slot.copies * pattern.per_copy, Write<Pattern>{region, pattern});
}

template <class Pattern>
std::optional<Damage> find_damage(Executor executor, const Region& region, const Pattern& pattern) {
  const thrust::counting_iterator<std::int64_t> begin(0);
  const std::int64_t first = baselines::with_policy(executor, [&](auto policy) {
    return thrust::transform_reduce(policy, begin, begin + region.slot.copies * pattern.per_copy,
                                    IndexIfDamaged<Pattern>{region, pattern}, INT64_MAX, Lesser{});
  });
  if (first == INT64_MAX) return std::nullopt;
  return Damage{first / pattern.per_copy, first % pattern.per_copy};
}

}  // namespace

void fill_random(Executor executor, const Region& region, const Operand& operand) {
  const auto write_all = [&](const auto& pattern) {
    write(executor, region, pattern);
    return true;
  };
  const RandomPattern pattern = random_pattern(region, operand);
  if (!in_vectors(pattern, write_all)) write_all(pattern);
}

void poison(Executor executor, const Region& region) { write(executor, region, PoisonPattern{region.slot.bytes}); }

void write_guards(Executor executor, const Region& region) { write(executor, region, GuardPattern(region)); }

std::optional<Damage> find_changed_element(Executor executor, const Region& region, const Operand& operand) {
  const RandomPattern pattern = random_pattern(region, operand);
  if (in_vectors(pattern, [&](const auto& vectors) { return !find_damage(executor, region, vectors); })) return {};
  return find_damage(executor, region, pattern);
}

std::optional<Damage> find_written_padding(Executor executor, const Region& region, const Operand& operand) {
  const std::int64_t size = size_of(operand.dtype);
  return find_damage(executor, region, PaddingPattern{operand.cols * size, operand.stride() * size, operand.rows});
}

std::optional<Damage> find_broken_guard(Executor executor, const Region& region) {
  const GuardPattern pattern(region);
  std::optional<Damage> damage = find_damage(executor, region, pattern);
  if (damage) damage->index = pattern.offset(damage->index);
  return damage;
}

}  // namespace kernelmark::bench
