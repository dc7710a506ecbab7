#include "bench/harness/measure/operand_layout.h"

#include <gtest/gtest.h>

#include <map>
#include <utility>

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kL2 = 50 << 20;

Problem problem(std::int64_t rows, std::int64_t cols) {
  return {{{"x", OperandKind::kInOut, DType::kBf16, rows, cols},
           {"w", OperandKind::kWeight, DType::kBf16, cols, cols},
           {"y", OperandKind::kOutput, DType::kBf16, rows, cols}}};
}

TEST(OperandLayout, ColdSetsTotalEightCachesWithinBounds) {
  const OperandLayout middle = lay_out(problem(2048, 4096), {}, Cache::kCold, kL2);  // 64 MB a set.
  EXPECT_EQ(middle.sets, 7);
  EXPECT_TRUE(middle.may_revisit);
  EXPECT_EQ(middle.shared_bytes, 0);
  EXPECT_EQ(lay_out(problem(1 << 20, 4096), {}, Cache::kCold, kL2).sets, 2);

  const OperandLayout tiny = lay_out(problem(1, 64), {}, Cache::kCold, kL2);
  EXPECT_EQ(tiny.sets, 256);
  EXPECT_FALSE(tiny.may_revisit);
}

TEST(OperandLayout, WarmHasOneSetAndWeightsRotatesOnlyThem) {
  const OperandLayout warm = lay_out(problem(1, 64), {}, Cache::kWarm, kL2);
  EXPECT_EQ(warm.sets, 1);
  EXPECT_TRUE(warm.may_revisit);

  const OperandLayout weights = lay_out(problem(2048, 4096), {}, Cache::kWeights, kL2);
  EXPECT_EQ(weights.sets, 13);
  EXPECT_EQ(weights.operands[0].offset_in(5), weights.operands[0].offset_in(0));
  EXPECT_NE(weights.operands[1].offset_in(5), weights.operands[1].offset_in(0));
  EXPECT_GT(weights.operands[1].offset, weights.shared_bytes);
}

TEST(OperandLayout, RepackedWeightsHaveAsManyCopiesAsThoseThatTheyAreMadeFrom) {
  const auto experts = [](const char* name, std::int64_t megabytes) {
    return Operand{name, OperandKind::kWeight, DType::kUint8, megabytes, 1 << 20, {}, (megabytes << 20) / 32};
  };
  Problem all{{experts("codes", 1024), experts("scales", 64), experts("codes", 4096)}};
  all.operands.back().owner = 0;
  all.operands.back().repack = [](const OperandSet&, void*, baselines::Executor) {};
  for (const Slot& slot : lay_out(all, {}, Cache::kCold, kL2).operands) EXPECT_EQ(slot.copies, 3);
}

TEST(OperandLayout, SetsFollowTheBytesTouchedAndShareWhatTheyOnlySample) {
  constexpr std::int64_t kElements = std::int64_t{4096} * 14336;
  const Problem sparse{{{"w", OperandKind::kWeight, DType::kFp16, 4096, 14336, {}, kElements / 10}}};
  EXPECT_EQ(lay_out(sparse, {}, Cache::kCold, kL2).sets, 36);
  EXPECT_EQ(lay_out(sparse, {}, Cache::kCold, kL2).operands[0].copies, 29);

  const Problem lookup{{{"x", OperandKind::kInput, DType::kFp16, 4096, 4096},
                        {"t", OperandKind::kTable, DType::kFp32, 65536, 128, {}, 128}}};
  const OperandLayout layout = lay_out(lookup, {}, Cache::kCold, kL2);
  EXPECT_EQ(layout.operands[0].copies, 13);
  EXPECT_EQ(layout.operands[1].copies, 1);
  EXPECT_EQ(layout.shared_bytes, 0) << "the table must not be warmed";
  EXPECT_EQ(lookup.traffic_bytes(), 4096 * 4096 * 2 + 128 * 4);
}

TEST(OperandLayout, SetsThatTouchTheSamePartShareNoCopyThatTheL2StillHolds) {
  Problem windowed{{{"k", OperandKind::kWeight, DType::kFp16, 32768, 512, {}, 1 << 20}}};  // It touches 2 MiB.
  EXPECT_LT(lay_out(windowed, {}, Cache::kCold, kL2).operands[0].copies << 21, 8 * kL2);
  windowed.operands[0].touches_one_part = true;
  EXPECT_GE(lay_out(windowed, {}, Cache::kCold, kL2).operands[0].copies << 21, 8 * kL2);

  windowed.operands[0].rows <<= 10;
  windowed.operands[0].touched_elements = 4 * kL2;
  EXPECT_EQ(lay_out(windowed, {}, Cache::kCold, kL2).operands[0].copies, 1);
}

TEST(OperandLayout, SetsFollowTheImplementationThatTouchesLeast) {
  Problem all = problem(2048, 4096);
  all.operands.push_back(
      {.name = "w", .kind = OperandKind::kWeight, .dtype = DType::kFp32, .rows = 4096, .cols = 4096});
  all.operands.back().owner = 0;
  EXPECT_EQ(lay_out(all, {}, Cache::kCold, kL2).sets, 7);

  all.operands.push_back(
      {.name = "w", .kind = OperandKind::kWeight, .dtype = DType::kE4m3, .rows = 4096, .cols = 2048});
  all.operands.back().owner = 1;
  EXPECT_EQ(lay_out(all, {}, Cache::kCold, kL2).sets, 10);  // 8 MB of w, and the op's x and y.
  EXPECT_EQ(lay_out(all, {}, Cache::kWeights, kL2).sets, 50);
}

TEST(OperandLayout, BuffersAreAlignedAndTheirGuardsNeverOverlap) {
  for (const Cache cache : {Cache::kCold, Cache::kWarm, Cache::kWeights}) {
    Problem mixed = problem(7, 769);
    mixed.operands.push_back({"table", OperandKind::kTable, DType::kFp32, 99, 6, {}, 6});
    mixed.operands.push_back({"sampled", OperandKind::kWeight, DType::kFp16, 4096, 4097, {}, 0});
    const OperandLayout layout = lay_out(mixed, {0, 1001}, cache, kL2);
    std::map<std::int64_t, std::int64_t> ends;
    for (const auto* slots : {&layout.operands, &layout.originals, &layout.workspaces}) {
      for (const Slot& slot : *slots) {
        for (std::int64_t copy = 0; copy < slot.copies; ++copy) {
          const std::int64_t offset = slot.offset_in(copy);
          EXPECT_EQ(offset % 256, 0);
          EXPECT_TRUE(ends.emplace(offset - kGuardBytes, offset + slot.bytes + slot.guard_bytes_after()).second);
        }
      }
    }
    std::int64_t previous_end = 0;
    for (const auto& [start, end] : ends) EXPECT_GE(start, std::exchange(previous_end, end));
    EXPECT_EQ(previous_end, layout.total_bytes);
  }
}

}  // namespace
}  // namespace kernelmark::bench
