#include "bench/model/document.h"

#include "bench/model/text.h"
#include "tests/support/input_errors.h"

namespace kernelmark::bench {
namespace {

testing::AssertionResult refuses_text(const std::string& text, const std::string& message) {
  return test::refuses([&] { parse_document(text, "f.yaml").require("a").parse(parse_size); }, message);
}

TEST(Document, ReadsWhatEditorsSave) {
  for (const char* text :
       {"a: 7\n", "# note\ra: 7\r", "\357\273\277a: 7\r\nb: 1\r\n", "a: '7'", "---\na: 7 # note\n...\n---\n",
        "{\n\t\"a\":7,\n\t\"b\": \"\\ud83e\\udd17\"\n}", "b: &n 7\na: *n"}) {
    EXPECT_EQ(parse_document(text, "f.yaml").require("a").parse(parse_size), 7) << text;
  }
}

TEST(Document, MessagesGiveFileLineKeyAndCause) {
  EXPECT_TRUE(refuses_text("b: 1\n\na: -3\n", "f.yaml:3: a: must be at least 1, not '-3'"));
  EXPECT_TRUE(refuses_text("b: 1\na:\nc: 2", "f.yaml:2: a: needs a value"));
  EXPECT_TRUE(refuses_text("a: [1, 2]", "f.yaml:1: a: expected a single value"));
  EXPECT_TRUE(refuses_text("b: 1", "f.yaml:1: missing key 'a'"));
  EXPECT_TRUE(refuses_text("a: 1\na: 2", "f.yaml:2: the key 'a' appears twice"));
  EXPECT_TRUE(refuses_text("a: 1\n---\na: 2", "f.yaml:3: a second document"));
  EXPECT_TRUE(refuses_text("{\"a\": 1,\n", "syntax error"));
  EXPECT_TRUE(refuses_text("{\"a\": 1},\n", "syntax error"));
  EXPECT_TRUE(refuses_text("", "f.yaml:1: is empty"));
  EXPECT_TRUE(refuses_text("- a", "expected 'key: value'"));
}

TEST(Document, RefusesPastItsLimits) {
  EXPECT_TRUE(refuses_text("a: 1 #" + std::string(kMaxFileBytes, 'x'), "limit of 1 MB"));
  EXPECT_TRUE(refuses_text("a: " + std::string(100'000, '['), "nested more than 32"));
  EXPECT_TRUE(refuses_text("a: &self [*self]", "contains it"));

  std::string many = "b: &n 1\na: [";
  for (std::size_t i = 0; i <= kMaxAliases; ++i) many += "*n,";
  EXPECT_TRUE(refuses_text(many + "]", "more than 100 aliases"));

  std::string doubling = "k0: &k0 [x, x]\n";
  for (int i = 1; i < 28; ++i) {
    const std::string name = "k" + std::to_string(i);
    const std::string last = "*k" + std::to_string(i - 1);
    doubling.append(name).append(": &").append(name).append(" [").append(last).append(", ").append(last).append("]\n");
  }
  EXPECT_TRUE(refuses_text(doubling, "expand to more than 1 MB"));
}

}  // namespace
}  // namespace kernelmark::bench
