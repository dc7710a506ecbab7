#include "bench/model/text.h"

#include "tests/support/input_errors.h"

namespace kernelmark::bench {
namespace {

using test::refuses;

TEST(Text, SizesAreWholeAndPositive) {
  for (const char* text : {"4096", " 4096 ", "+4096", "4096.0", "4.096e3"}) EXPECT_EQ(parse_size(text), 4096) << text;
  EXPECT_EQ(parse_size("010"), 10);
  EXPECT_TRUE(refuses([] { parse_size("0"); }, "at least 1"));
  EXPECT_TRUE(refuses([] { parse_size("-4"); }, "at least 1"));
  EXPECT_TRUE(refuses([] { parse_size("2.5"); }, "not a whole number"));
  EXPECT_TRUE(refuses([] { parse_size("2147483648"); }, "too large"));
  EXPECT_TRUE(refuses([] { parse_size("99999999999999999999999"); }, "too large"));
  for (const char* text : {"", "4k", "4,096", "nan", "inf", "true", "0x10", "1e999"}) {
    EXPECT_TRUE(refuses([&] { parse_size(text); }, "not a finite number")) << text;
  }
}

TEST(Text, DtypesAsPeopleSpellThem) {
  for (const char* text : {"bf16", "BF16", "bfloat16", "torch.bfloat16"}) EXPECT_EQ(parse_dtype(text), DType::kBf16);
  EXPECT_EQ(parse_dtype("half"), DType::kFp16);
  EXPECT_EQ(parse_dtype("Float32"), DType::kFp32);
  EXPECT_TRUE(refuses([] { parse_dtype("int8"); }, "valid: fp16, bf16, fp32"));
}

TEST(Text, NamePartsHoldNothingThatNeedsEscaping) {
  EXPECT_EQ(name_part("qwen2.5_0.5b-Instruct"), "qwen2.5_0.5b-Instruct");
  EXPECT_EQ(name_part(" my \"best\" org/model:v2\n"), "my_best_org_model_v2");
  EXPECT_EQ(name_part("\xff//"), "unnamed");
  EXPECT_TRUE(refuses([] { name_part(std::string(101, 'x')); }, "over 100 characters"));
}

TEST(Text, UnknownNamesSuggestOnlyWhatIsClose) {
  EXPECT_EQ(unknown_name("key", "hiden", {"rows", "hidden"}),
            "unknown key 'hiden' (did you mean hidden?); valid: rows, hidden");
  EXPECT_EQ(unknown_name("key", "x\n", {"m"}), "unknown key 'x\\x0a'; valid: m");
}

}  // namespace
}  // namespace kernelmark::bench
