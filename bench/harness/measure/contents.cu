#include "bench/harness/measure/contents.h"

#include <thrust/transform_reduce.h>

#include <cmath>

#include "baselines/common/for_each.cuh"
#include "baselines/common/fp8.cuh"

namespace kernelmark::bench {
namespace {

using baselines::Executor;

/// The finaliser of SplitMix64.
__host__ __device__ std::uint64_t mix(std::uint64_t key, std::uint64_t index) {
  std::uint64_t z = key + (index + 1) * 0x9e3779b97f4a7c15ULL;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebULL;
  return z ^ (z >> 31);
}

/// Where `index` goes in a shuffle of 0, ..., count - 1: a bijection on the next power of two, applied until it lands.
__host__ __device__ std::uint64_t shuffled(std::uint64_t key, std::uint64_t index, std::uint64_t count) {
  int bits = 1;
  while (std::uint64_t{1} << bits < count) ++bits;
  do {
    for (int round = 0; round < 4; ++round) {
      index = (index * 0x9e3779b97f4a7c15ULL + mix(key, round)) & ((std::uint64_t{1} << bits) - 1);
      index ^= index >> (bits + 1) / 2;
    }
  } while (index >= count);
  return index;
}

__host__ __device__ float table_entry(double theta, std::int64_t cols, std::int64_t index) {
  const std::int64_t half = cols / 2;
  const std::int64_t col = index % cols;
  const double angle = static_cast<double>(index / cols) * std::pow(theta, -static_cast<double>(col % half) / half);
  return static_cast<float>(col < half ? std::cos(angle) : std::sin(angle));
}

/// `unit` is random, from -1 to 1. Not inlined, so that filling and verifying run the same instructions.
__host__ __device__ __attribute__((noinline)) float unusual_value(Values values, std::int64_t cols, std::int64_t count,
                                                                  std::uint64_t key, std::int64_t index, float unit) {
  if (values.kind == Values::Kind::kAngles) return table_entry(values.theta, cols, index);
  if (shuffled(~key, index, count) < static_cast<std::uint64_t>(values.small)) return unit * values.low;
  const float least = values.low * (1 + 0x1p-6F);  // Still above `low` in any dtype.
  return copysignf(fmaf(fabsf(unit), values.high - least, least), unit);
}

// A pattern says what belongs at each of a region's `per_copy` places in each copy, through write() and holds().

struct RandomPattern {
  DType dtype;
  std::int64_t cols;
  Values values;
  std::uint64_t seed;
  std::int64_t per_copy;
  const std::int32_t* given;

  /// Such as a page table, whose entries a float cannot hold.
  __host__ __device__ bool is_exact() const { return given != nullptr || values.kind == Values::Kind::kShuffle; }
  __host__ __device__ std::int32_t exact_value(std::int64_t set, std::int64_t index) const {
    return given != nullptr ? given[index] : static_cast<std::int32_t>(shuffled(mix(seed, set), index, per_copy));
  }
  __host__ __device__ float value(std::int64_t set, std::int64_t index) const {
    const std::uint64_t key = mix(seed, set);
    const float unit = static_cast<float>(static_cast<std::int32_t>(mix(key, index))) * 0x1p-31F;
    if (values.kind != Values::Kind::kUniform) return unusual_value(values, cols, per_copy, key, index, unit);
    const float value = fmaf(unit, (values.high - values.low) / 2, (values.high + values.low) / 2);
    if (values.row_halvings == 0) return value;
    const auto row_hash = static_cast<std::uint32_t>(mix(~key, index / cols));
    return value / static_cast<float>(1U << row_hash % (values.row_halvings + 1));
  }
  __host__ __device__ void write(std::byte* data, std::int64_t set, std::int64_t index) const {
    if (!is_exact()) return baselines::store_any(dtype, data, index, value(set, index));
    reinterpret_cast<std::int32_t*>(data)[index] = exact_value(set, index);
  }
  __host__ __device__ bool holds(const std::byte* data, std::int64_t set, std::int64_t index) const {
    if (is_exact()) return reinterpret_cast<const std::int32_t*>(data)[index] == exact_value(set, index);
    return baselines::load_any(dtype, data, index) == baselines::round_to_any(dtype, value(set, index));
  }
};

struct PoisonPattern {
  std::int64_t per_copy;

  __host__ __device__ void write(std::byte* data, std::int64_t, std::int64_t index) const {
    data[index] = std::byte{0xff};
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
  return {operand.dtype, operand.cols, operand.values, region.seed, operand.rows * operand.cols, region.given};
}

template <class Pattern>
struct Write {
  Region region;
  Pattern pattern;

  __host__ __device__ void operator()(std::int64_t i) const {
    const std::int64_t copy = i / pattern.per_copy;
    pattern.write(region.pool + region.slot.offset + copy * region.slot.stride, region.first_set + copy,
                  i - copy * pattern.per_copy);
  }
};

template <class Pattern>
struct IndexIfDamaged {
  Region region;
  Pattern pattern;

  // Inlined into Thrust's unrolled reduction, this would take minutes to compile.
  __host__ __device__ __attribute__((noinline)) std::int64_t operator()(std::int64_t i) const {
    const std::int64_t copy = i / pattern.per_copy;
    const bool whole = pattern.holds(region.pool + region.slot.offset + copy * region.slot.stride,
                                     region.first_set + copy, i - copy * pattern.per_copy);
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
  write(executor, region, random_pattern(region, operand));
}

void poison(Executor executor, const Region& region) { write(executor, region, PoisonPattern{region.slot.bytes}); }

void write_guards(Executor executor, const Region& region) { write(executor, region, GuardPattern(region)); }

std::optional<Damage> find_changed_element(Executor executor, const Region& region, const Operand& operand) {
  return find_damage(executor, region, random_pattern(region, operand));
}

std::optional<Damage> find_broken_guard(Executor executor, const Region& region) {
  const GuardPattern pattern(region);
  std::optional<Damage> damage = find_damage(executor, region, pattern);
  if (damage) damage->index = pattern.offset(damage->index);
  return damage;
}

}  // namespace kernelmark::bench
