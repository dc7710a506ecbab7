#include "bench/harness/measure/operand_layout.h"

#include <algorithm>
#include <optional>

namespace kernelmark::bench {
namespace {

/// Which part of it a launch reads depends on the inputs.
bool reads_a_part(const Operand& operand) {
  return operand.kind == OperandKind::kTable || (!operand.is_written() && operand.touched_bytes() < operand.bytes());
}

/// Sets that share a copy and pick different parts of it may find the L2's share of it there: a 64th at most.
std::int64_t copies_to_stay_cold(const Operand& sampled, std::int64_t l2_bytes, std::int64_t cold_sets) {
  return sampled.touches_one_part ? cold_sets : (64 * l2_bytes + sampled.bytes() - 1) / sampled.bytes();
}

bool rotates_under(Cache cache, const Operand& operand) {
  return cache == Cache::kCold ? operand.kind != OperandKind::kTable
                               : cache == Cache::kWeights && operand.kind == OperandKind::kWeight;
}

/// Of one set, for the implementation that touches least, which must be cold too. At least 1.
std::int64_t least_rotating_bytes(const Problem& problem, Cache cache) {
  const auto bytes_of = [&](std::optional<std::size_t> implementation) {
    std::int64_t bytes = 0;
    for (const Operand& operand : problem.operands) {
      if (rotates_under(cache, operand) && problem.is_seen_by(implementation, operand))
        bytes += operand.touched_bytes();
    }
    return bytes;
  };
  std::int64_t least = bytes_of({});
  for (const Operand& operand : problem.operands) least = std::min(least, bytes_of(operand.owner));
  return std::max<std::int64_t>(least, 1);
}

/// If any operand is repacked, the op's weights as one operand. All weights then get as many copies as that would, so
/// that each set's repacked ones are made from that set's.
std::optional<Operand> repacked_source(const Problem& problem) {
  if (std::ranges::none_of(problem.operands, [](const Operand& operand) { return operand.repack != nullptr; }))
    return {};
  Operand all{
      .name = "", .kind = OperandKind::kWeight, .dtype = DType::kUint8, .rows = 1, .cols = 0, .touched_elements = 0};
  for (const Operand& operand : problem.operands) {
    if (operand.kind != OperandKind::kWeight || operand.owner) continue;
    all.cols += operand.bytes();
    all.touched_elements = all.touched_bytes() + operand.touched_bytes();
    all.touches_one_part |= operand.touches_one_part;
  }
  return all;
}

}  // namespace

OperandLayout lay_out(const Problem& problem, const std::vector<std::int64_t>& workspace_bytes, Cache cache,
                      std::int64_t l2_bytes, std::int64_t max_sets) {
  const auto rotates = [&](const Operand& operand) { return rotates_under(cache, operand); };
  const bool any_rotates = std::ranges::any_of(problem.operands, rotates);

  const std::int64_t cold_bytes = 8 * l2_bytes;
  const std::int64_t rotating_bytes = least_rotating_bytes(problem, cache);
  const std::int64_t cold_sets = std::max<std::int64_t>((cold_bytes + rotating_bytes - 1) / rotating_bytes, 1);

  OperandLayout layout;
  if (any_rotates) {
    layout.sets = std::min(std::max(cold_sets, problem.least_sets), max_sets);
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
  const std::optional<Operand> source = repacked_source(problem);
  const auto copied_as = [&](const Operand& operand) -> const Operand& {
    return source && operand.kind == OperandKind::kWeight ? *source : operand;
  };
  const auto is_sampled = [&](const Operand& operand) { return reads_a_part(copied_as(operand)); };
  place_copies(1, [&](const Operand& operand) { return !rotates(operand) && !is_sampled(operand); });
  layout.shared_bytes = end;
  place_copies(layout.sets, [&](const Operand& operand) { return rotates(operand) && !is_sampled(operand); });
  for (const Operand& sampled : problem.operands) {
    if (!is_sampled(sampled)) continue;
    const std::int64_t enough = copies_to_stay_cold(copied_as(sampled), l2_bytes, cold_sets);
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
