#include "bench/harness/measure/operand_sets.h"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include "bench/harness/random.h"

namespace kernelmark::bench {
namespace {

std::optional<std::string> describe_broken_guard(Executor executor, const Region& region, const std::string& name) {
  const auto damage = find_broken_guard(executor, region);
  if (!damage) return std::nullopt;
  if (damage->index < 0) return fmt::format("wrote {} bytes before the start of {}", -damage->index, name);
  return fmt::format("wrote past the end of {}, at byte {} of {}", name, damage->index, region.slot.bytes);
}

template <class T>
Buffer upload(Device& device, const std::vector<T>& values) {
  const std::int64_t bytes = std::ssize(values) * std::int64_t{sizeof(T)};
  Buffer buffer = device.allocate(bytes);
  device.upload(buffer.get(), values.data(), bytes);
  return buffer;
}

Buffer upload_given(Device& device, const Operand& operand, const std::vector<std::int32_t>& given) {
  if (operand.dtype != DType::kInt32 || std::ssize(given) != operand.rows * operand.cols)
    throw std::logic_error(fmt::format("the given values of '{}' do not fit it", operand.name));
  return upload(device, given);
}

/// Every copy of the operand, in fp32.
Buffer generate(Device& device, const Operand& operand, const Region& region) {
  std::vector<float> elements(operand.rows * operand.cols);
  const std::int64_t bytes = std::ssize(elements) * std::int64_t{sizeof(float)};
  Buffer values = device.allocate(region.slot.copies * bytes);
  for (std::int64_t copy = 0; copy < region.slot.copies; ++copy) {
    operand.generator->fill(random_bits(region.seed, copy), elements);
    device.upload(values.get() + copy * bytes, elements.data(), bytes);
  }
  return values;
}

}  // namespace

OperandSets::OperandSets(Rig& rig, Problem problem, const std::vector<std::int64_t>& workspace_bytes,
                         std::int64_t max_sets, Memory memory)
    : rig_(rig),
      executor_(rig.device().executor()),
      problem_(std::move(problem)),
      layout_(lay_out(problem_, workspace_bytes, rig.settings().cache, rig.device().info().l2_bytes, max_sets)),
      own_memory_(memory == Memory::kOwn ? rig.device().allocate(layout_.total_bytes) : Buffer(nullptr, nullptr)),
      pool_(own_memory_ ? own_memory_.get() : rig.pool(layout_.total_bytes)) {
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    const Operand& operand = problem_.operands[i];
    if (operand.generator) {
      uploaded_.emplace(i, generate(rig.device(), operand, operand_region(i)));
    } else if (!operand.given.empty()) {
      uploaded_.emplace(i, upload_given(rig.device(), operand, operand.given));
    }
  }
  reset();
}

OperandSet OperandSets::at(std::int64_t set, std::size_t implementation) const {
  const Slot& scratch = layout_.workspaces.at(implementation);
  OperandSet operands{.problem = &problem_,
                      .pointers = {},
                      .options = {.pdl = rig_.settings().pdl,
                                  .constant_weights = true,
                                  .workspace = scratch.bytes > 0 ? pool_ + scratch.offset : nullptr,
                                  .workspace_bytes = static_cast<std::size_t>(scratch.bytes)},
                      .implementation = implementation,
                      .stream = executor_.stream};
  for (const Slot& slot : layout_.operands) operands.pointers.push_back(pool_ + slot.offset_in(set));
  return operands;
}

std::vector<Call> OperandSets::calls(const Launcher& launcher, std::int64_t first, std::int64_t count) const {
  std::vector<Call> out;
  out.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    OperandSet set = at(first + i, launcher.workspace);
    set.options.config = launcher.config.get();
    out.push_back(launcher.bind(set));
  }
  return out;
}

std::unique_ptr<Sequence> OperandSets::record(const Launcher& launcher, std::int64_t first, std::int64_t count,
                                              bool as_graph) const {
  Device& device = rig_.device();
  if (as_graph && launcher.framework) return device.record_in(*launcher.framework, calls(launcher, first, count));
  return device.record(calls(launcher, first, count), as_graph);
}

void OperandSets::launch_once(const Launcher& launcher) const { record(launcher, 0, 1, /*as_graph=*/false)->run(); }

void OperandSets::reset() {
  contents_ = Contents::kTimed;
  first_set_only_ = false;
  changes_.clear();
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    write_guards(executor_, operand_region(i));
    if (!problem_.operands[i].is_read() || problem_.operands[i].padding > 0) poison(executor_, operand_region(i));
    fill(i);
  }
  for (std::size_t i = 0; i < layout_.workspaces.size(); ++i) {
    if (layout_.workspaces[i].bytes > 0) write_guards(executor_, workspace_region(i));
    zero_workspace(i);
  }
  repack();
  // The weights are declared constant, so nothing that writes them may be in flight at a launch.
  rig_.device().synchronize();
}

void OperandSets::load(Contents contents) {
  const Contents before = std::exchange(contents_, contents);
  const bool first_is_last = layout_.sets == 1 && before != Contents::kFresh && contents != Contents::kFresh;
  const bool only_changes_differ = before == contents || first_is_last;
  const std::map<std::size_t, LoadedChange> undone = std::exchange(changes_, {});
  first_set_only_ = only_changes_differ;
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    if (!only_changes_differ || undone.contains(i)) fill(i);
  }
  repack();
  first_set_only_ = false;
  rig_.device().synchronize();
}

void OperandSets::load(const CheckPass& pass) {
  load(Contents::kTimed);
  first_set_only_ = true;
  for (const Change& change : pass.changes) {
    // An implementation's own operands change with the op's of the same name.
    for (std::size_t i = problem_.index_of(change.operand); i < problem_.operands.size(); ++i) {
      if (problem_.operands[i].name != change.operand) continue;
      LoadedChange& loaded = changes_[i];
      const auto cycle = [&](const std::vector<float>& values) {
        const Buffer& buffer = loaded.buffers.emplace_back(upload(rig_.device(), values));
        return Twist::Cycle{reinterpret_cast<const float*>(buffer.get()), std::ssize(values)};
      };
      loaded.values = change.values;
      loaded.twist = {cycle(change.scale.by_row), cycle(change.scale.by_col), cycle(change.shift.by_row),
                      cycle(change.shift.by_col), change.spike};
      if (!change.given.empty()) {
        loaded.buffers.push_back(upload_given(rig_.device(), problem_.operands[i], change.given));
        loaded.given = reinterpret_cast<const std::int32_t*>(loaded.buffers.back().get());
      }
      fill(i);
    }
  }
  repack();
  rig_.device().synchronize();
}

void OperandSets::redraw(std::string_view name, std::int64_t draw) {
  const std::size_t operand = problem_.index_of(name);
  changes_[operand].draws = Draws{kMaxOperandSets + 1 + draw};
  fill(operand);
}

std::vector<std::int64_t> OperandSets::draws_of(std::int64_t set) const {
  std::vector<std::int64_t> all;
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    if (problem_.operands[i].is_read()) all.push_back(draws(i).of(set % layout_.operands[i].copies));
  }
  return all;
}

void OperandSets::restore_in_outs() {
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    if (problem_.operands[i].kind == OperandKind::kInOut) fill(i);
  }
}

void OperandSets::poison_outputs() {
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    if (!problem_.operands[i].is_read()) poison(executor_, operand_region(i));
  }
}

void OperandSets::zero_workspace(std::size_t implementation) {
  const Slot& slot = layout_.workspaces.at(implementation);
  if (slot.bytes > 0) rig_.device().fill_bytes(pool_ + slot.offset, 0, slot.bytes);
}

void OperandSets::prepare_cache() {
  // Lines that a kernel loaded as evict_last outlast one clearing, and sets that are visited once would find them.
  const int clearings = rig_.settings().cache == Cache::kWarm ? 0 : layout_.may_revisit || !executor_.on_gpu ? 1 : 8;
  for (int i = 0; i < clearings; ++i) rig_.clear_cache();
  if (layout_.shared_bytes > 0) rig_.device().read(pool_, layout_.shared_bytes);
}

OperandSet OperandSets::before_launch(std::int64_t set, std::size_t implementation) {
  OperandSet operands = at(set, implementation);
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    if (problem_.operands[i].kind != OperandKind::kInOut) continue;
    Region original = operand_region(i);
    original.draws = {original.draws.of(set % original.slot.copies)};
    original.slot = layout_.originals[i];
    fill_random(executor_, original, problem_.operands[i]);
    operands.pointers[i] = pool_ + original.slot.offset;
  }
  return operands;
}

void OperandSets::draw_unrounded(std::int64_t set, std::size_t operand, std::int64_t rows, float* out) const {
  Operand wide = problem_.operands[operand];
  wide.dtype = DType::kFp32;
  wide.rows = rows;
  wide.padding = 0;
  const Region stored = operand_region(operand);
  const Draws draw{stored.draws.of(set % stored.slot.copies)};
  fill_random(executor_, {reinterpret_cast<std::byte*>(out), {}, stored.seed, draw}, wide);
}

std::vector<Region> OperandSets::outputs_from(std::int64_t set) const {
  std::vector<Region> regions;
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    if (!problem_.operands[i].is_written()) continue;
    Slot& slot = regions.emplace_back(operand_region(i)).slot;
    slot.offset = slot.offset_in(set);
  }
  return regions;
}

std::optional<std::string> OperandSets::find_stray_write() const {
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    if (auto found = describe_broken_guard(executor_, operand_region(i), problem_.operands[i].name)) return found;
  }
  for (std::size_t i = 0; i < layout_.workspaces.size(); ++i) {
    if (layout_.workspaces[i].bytes == 0) continue;
    if (auto found = describe_broken_guard(executor_, workspace_region(i), "the workspace")) return found;
  }
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    const Operand& operand = problem_.operands[i];
    if (const auto damage =
            operand.padding > 0 ? find_written_padding(executor_, operand_region(i), operand) : std::nullopt)
      return fmt::format("wrote past the end of row {} of {}", damage->index, operand.name);
    if (operand.is_written() || operand.repack) continue;
    if (const auto damage = find_changed_element(executor_, operand_region(i), operand)) {
      return fmt::format("changed its input {}[{}, {}] in operand set {}", operand.name, damage->index / operand.cols,
                         damage->index % operand.cols, damage->set);
    }
  }
  return std::nullopt;
}

void OperandSets::fill(std::size_t operand) {
  const Operand& own = problem_.operands[operand];
  if (own.is_read() && !own.repack) fill_random(executor_, operand_region(operand), own);
  must_repack_ |= own.kind == OperandKind::kWeight;
}

void OperandSets::repack() {
  if (!std::exchange(must_repack_, false)) return;
  for (std::size_t i = 0; i < problem_.operands.size(); ++i) {
    const Operand& operand = problem_.operands[i];
    if (!operand.repack) continue;
    for (std::int64_t copy = 0; copy < operand_region(i).slot.copies; ++copy) {
      const OperandSet set = at(copy, operand.owner.value());
      operand.repack(set.of_op(), set.pointers[i], executor_);
    }
  }
}

Draws OperandSets::draws(std::size_t operand) const {
  const std::int64_t last = (layout_.sets - 1) % layout_.operands[operand].copies;
  if (contents_ == Contents::kTimed) return {};
  if (contents_ == Contents::kFirstOrLast) return {last, 0};
  // A generator has made only the timed draws.
  const std::int64_t fresh = problem_.operands[operand].generator ? last : kMaxOperandSets;
  return {fresh, fresh};
}

Region OperandSets::operand_region(std::size_t operand) const {
  constexpr std::uint64_t kSeedsPerRun = 64;
  Region region{pool_, layout_.operands[operand],
                static_cast<std::uint64_t>(rig_.settings().seed) * kSeedsPerRun + operand, draws(operand)};
  if (first_set_only_) region.slot.copies = 1;
  if (const auto values = uploaded_.find(operand); values != uploaded_.end()) {
    if (problem_.operands[operand].generator) {
      region.generated = reinterpret_cast<const float*>(values->second.get());
    } else {
      region.given = reinterpret_cast<const std::int32_t*>(values->second.get());
    }
  }
  if (const auto change = changes_.find(operand); change != changes_.end()) {
    const LoadedChange& loaded = change->second;
    region.twist = loaded.twist;
    region.values = loaded.values;
    region.draws = loaded.draws.value_or(region.draws);
    if (loaded.values) region.generated = nullptr;
    if (loaded.given != nullptr) region.given = loaded.given;
  }
  return region;
}

Region OperandSets::workspace_region(std::size_t workspace) const {
  return {pool_, layout_.workspaces[workspace], problem_.operands.size()};
}

}  // namespace kernelmark::bench
