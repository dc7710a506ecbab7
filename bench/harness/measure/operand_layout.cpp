#include "bench/harness/measure/operand_layout.h"

#include <algorithm>
#include <optional>

namespace kernelmark::bench {
namespace {

/// Which part of it a launch reads depends on the inputs.
bool is_sampled(const Operand& operand) {
  return operand.kind == OperandKind::kTable || (!operand.is_written() && operand.touched_bytes() < operand.bytes());
}

/// Sets that share a copy and pick different parts of it may find the L2's share of it there: a 64th at most.
std::int64_t copies_to_stay_cold(const Operand& sampled, std::int64_t l2_bytes, std::int64_t cold_sets) {
  return sampled.touches_one_part ? cold_sets : (64 * l2_bytes + sampled.bytes() - 1) / sampled.bytes();
}

}  // namespace

OperandLayout lay_out(const Problem& problem, const std::vector<std::int64_t>& workspace_bytes, Cache cache,
                      std::int64_t l2_bytes, std::int64_t max_sets) {
  const auto rotates = [&](const Operand& operand) {
    return cache == Cache::kCold ? operand.kind != OperandKind::kTable
                                 : cache == Cache::kWeights && operand.kind == OperandKind::kWeight;
  };
  const auto rotating_bytes_of = [&](std::optional<std::size_t> implementation) {
    std::int64_t bytes = 0;
    for (const Operand& operand : problem.operands) {
      if (rotates(operand) && problem.is_seen_by(implementation, operand)) bytes += operand.touched_bytes();
    }
    return bytes;
  };
  // The implementation that touches least must be cold too.
  std::int64_t rotating_bytes = rotating_bytes_of({});
  for (const Operand& operand : problem.operands)
    rotating_bytes = std::min(rotating_bytes, rotating_bytes_of(operand.owner));
  const bool any_rotates = std::ranges::any_of(problem.operands, rotates);

  const std::int64_t cold_bytes = 8 * l2_bytes;
  rotating_bytes = std::max<std::int64_t>(rotating_bytes, 1);
  const std::int64_t cold_sets = std::max<std::int64_t>((cold_bytes + rotating_bytes - 1) / rotating_bytes, 1);

  OperandLayout layout;
  if (any_rotates) {
    layout.sets = std::min(std::max<std::int64_t>(cold_sets, 2), max_sets);
    layout.may_revisit = layout.sets * rotating_bytes >= cold_bytes;
  }

  std::int64_t& end = layout.total_bytes;
  const auto place = [&](std::int64_t bytes) {
    const Slot slot{.offset = end + kGuardBytes, .bytes = bytes};
    end = slot.offset + bytes + slot.guard_bytes_after();
    return slot;
  };
  // Places the chosen operands side by side, and that many times.
  layout.operands.resize(problem.operands.size());
  const auto place_copies = [&](std::int64_t copies, const auto& chosen) {
    const std::int64_t start = end;
    std::vector<Slot*> slots;
    for (std::size_t i = 0; i < problem.operands.size(); ++i) {
      if (chosen(problem.operands[i])) slots.push_back(&(layout.operands[i] = place(problem.operands[i].bytes())));
    }
    const std::int64_t stride = end - start;
    for (Slot* slot : slots) *slot = {slot->offset, slot->bytes, copies, stride};
    end = start + copies * stride;
  };
  place_copies(1, [&](const Operand& operand) { return !rotates(operand) && !is_sampled(operand); });
  layout.shared_bytes = end;
  place_copies(layout.sets, [&](const Operand& operand) { return rotates(operand) && !is_sampled(operand); });
  for (const Operand& sampled : problem.operands) {
    if (!is_sampled(sampled)) continue;
    const std::int64_t enough = copies_to_stay_cold(sampled, l2_bytes, cold_sets);
    place_copies(rotates(sampled) ? std::min(layout.sets, enough) : 1,
                 [&](const Operand& operand) { return &operand == &sampled; });
  }

  for (const Operand& operand : problem.operands) {
    layout.originals.push_back(place(operand.kind == OperandKind::kInOut ? operand.bytes() : 0));
  }
  for (const std::int64_t bytes : workspace_bytes) layout.workspaces.push_back(place(bytes));
  return layout;
}

}  // namespace kernelmark::bench
