#include "bench/harness/problem.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "bench/model/input_error.h"

namespace kernelmark::bench {

std::int64_t Operand::bytes() const {
  // Low enough that sums over operands and sets cannot overflow.
  constexpr double kMaxBytes = 0x1p50;
  if (static_cast<double>(rows) * static_cast<double>(cols) * static_cast<double>(size_of(dtype)) > kMaxBytes) {
    throw InputError(fmt::format("the size of {} overflows: {} x {} is more than 2^50 bytes", name, rows, cols));
  }
  return rows * stride() * size_of(dtype);
}

std::int64_t Operand::touched_bytes() const { return touched_elements ? *touched_elements * size_of(dtype) : bytes(); }

std::size_t Problem::index_of(std::string_view name, std::optional<std::size_t> owner) const {
  const auto found =
      std::ranges::find_if(operands, [&](const Operand& o) { return o.name == name && o.owner == owner; });
  if (found != operands.end()) return found - operands.begin();
  if (owner) return index_of(name);
  throw std::logic_error(fmt::format("the problem has no operand '{}'", name));
}

bool Problem::is_seen_by(std::optional<std::size_t> implementation, const Operand& operand) const {
  if (operand.owner) return operand.owner == implementation;
  return !operands[index_of(operand.name, implementation)].owner;
}

std::int64_t Problem::bytes_of(OperandKind kind) const {
  std::int64_t total = 0;
  for (const Operand& operand : operands) total += operand.kind == kind ? operand.touched_bytes() : 0;
  return total;
}

std::int64_t Problem::traffic_bytes() const {
  std::int64_t total = bytes_of(OperandKind::kInOut);
  for (const Operand& operand : operands) total += operand.touched_bytes();
  return total;
}

std::int64_t Problem::memory_bytes() const {
  std::int64_t total = 0;
  for (const Operand& operand : operands) total += operand.bytes();
  return total;
}

void* OperandSet::find(std::string_view name) const {
  return std::ranges::count(problem->operands, name, &Operand::name) > 0 ? (*this)[name] : nullptr;
}

}  // namespace kernelmark::bench
