#include "bench/harness/measure/operand_layout.h"

#include <algorithm>

namespace kernelmark::bench {

OperandLayout lay_out(const Problem& problem, const std::vector<std::int64_t>& workspace_bytes, Cache cache,
                      std::int64_t l2_bytes, std::int64_t max_sets) {
  const auto rotates = [&](const Operand& operand) {
    return cache == Cache::kCold || (cache == Cache::kWeights && operand.kind == OperandKind::kWeight);
  };
  std::int64_t rotating_bytes = 0;
  for (const Operand& operand : problem.operands) rotating_bytes += rotates(operand) ? operand.bytes() : 0;

  OperandLayout layout;
  if (rotating_bytes > 0) {
    const std::int64_t cold_bytes = 8 * l2_bytes;
    layout.sets = std::min(std::max<std::int64_t>((cold_bytes + rotating_bytes - 1) / rotating_bytes, 2), max_sets);
    layout.may_revisit = layout.sets * rotating_bytes >= cold_bytes;
  }

  std::int64_t& end = layout.total_bytes;
  const auto place = [&](std::int64_t bytes) {
    const Slot slot{.offset = end + kGuardBytes, .bytes = bytes};
    end = slot.offset + bytes + slot.guard_bytes_after();
    return slot;
  };
  const auto place_operands = [&](bool rotating) {
    for (std::size_t i = 0; i < problem.operands.size(); ++i) {
      if (rotates(problem.operands[i]) == rotating) layout.operands[i] = place(problem.operands[i].bytes());
    }
  };
  layout.operands.resize(problem.operands.size());
  place_operands(false);
  layout.shared_bytes = end;
  place_operands(true);
  const std::int64_t set_bytes = end - layout.shared_bytes;
  end += (layout.sets - 1) * set_bytes;
  for (Slot& slot : layout.operands) {
    if (slot.offset < layout.shared_bytes) continue;
    slot.copies = layout.sets;
    slot.stride = set_bytes;
  }

  for (const Operand& operand : problem.operands) {
    layout.originals.push_back(place(operand.kind == OperandKind::kInOut ? operand.bytes() : 0));
  }
  for (const std::int64_t bytes : workspace_bytes) layout.workspaces.push_back(place(bytes));
  return layout;
}

}  // namespace kernelmark::bench
