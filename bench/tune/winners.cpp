#include "bench/tune/winners.h"

#include <fmt/format.h>

#include <array>

#include "bench/model/document.h"
#include "bench/model/text.h"
#include "bench/tune/files.h"
#include "bench/tune/history.h"

namespace kernelmark::bench {
namespace {

/// About 400,000 winners.
constexpr std::size_t kMaxTuningBytes = 64 << 20;

const std::vector<Node>& entries_of(const Node& map) {
  if (map.kind != Node::Kind::kNull) map.expect_map();
  return map.children;
}

Winner read_winner(const Node& entry) {
  entry.allow_only({"config", "time_us", "built_in_us"});
  const auto time = [&](std::string_view key) {
    const Node* node = entry.find(key);
    return node != nullptr ? node->parse(parse_positive) : 0;
  };
  return {entry.require("config").parse(parse_config), time("time_us"), time("built_in_us"),
          fmt::format("{}:{}", *entry.file, entry.line)};
}

std::string in_quotes(const std::string& text) {
  std::string out = "\"";
  for (const char c : text) {
    const bool plain = c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ';
    out += plain ? std::string(1, c) : fmt::format("\\x{:02x}", c);
  }
  return out + "\"";
}

std::string to_yaml(const Winners& winners) {
  std::string text = "# Launch configs that kernelmark has tuned. Each --tune rewrites this file.\nversion: 1\ngpus:\n";
  std::array<std::string, 3> open;
  for (const auto& [key, winner] : winners) {
    const std::array<std::string, 3> path = {in_quotes(key.gpu), in_quotes(key.op), key.dtype};
    for (auto level = std::ranges::mismatch(path, open).in1 - path.begin(); level < std::ssize(path); ++level)
      text += fmt::format("{:{}}{}:\n", "", 2 * level + 2, path.at(level));
    open = path;
    const auto time = [](std::string_view name, double us) {
      return us > 0 ? fmt::format(", {}: {:.6g}", name, us) : "";
    };
    text += fmt::format("        {}: {{config: {}{}{}}}\n", in_quotes(key.shape), in_quotes(winner.config.to_string()),
                        time("time_us", winner.time_us), time("built_in_us", winner.built_in_us));
  }
  return text;
}

}  // namespace

Winners read_winners(const std::filesystem::path& path) {
  const Node root = read_document(path, kMaxTuningBytes);
  check_format_version(root);
  root.allow_only({"version", "gpus"});
  Winners winners;
  const Node* gpus = root.find("gpus");
  if (gpus == nullptr) return winners;
  for (const Node& gpu : entries_of(*gpus)) {
    for (const Node& op : entries_of(gpu)) {
      for (const Node& dtype : entries_of(op)) {
        const std::string dtype_name = located(dtype.place(), [&] { return to_string(parse_dtype(dtype.key)); });
        for (const Node& shape : entries_of(dtype)) {
          if (!winners.try_emplace({gpu.key, op.key, dtype_name, shape.key}, read_winner(shape)).second)
            shape.fail("appears twice for " + dtype_name);
        }
      }
    }
  }
  return winners;
}

void merge_winners(const std::filesystem::path& path, const Winners& winners) {
  update_file(path, [&] {
    Winners all = winners;
    if (has_contents(path)) all.merge(read_winners(path));
    return to_yaml(all);
  });
}

}  // namespace kernelmark::bench
