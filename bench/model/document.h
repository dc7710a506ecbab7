// A YAML or JSON file as a tree whose every node knows where it came from, so that any complaint about a value can
// name the file, the line and the key.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "bench/model/input_error.h"

namespace kernelmark::bench {

inline constexpr std::size_t kMaxFileBytes = 1 << 20;
inline constexpr std::size_t kMaxNesting = 32;
inline constexpr std::size_t kMaxAliases = 100;

struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::shared_ptr<const std::string> file;
  int line = 1;
  std::string key;  ///< Its key, or for a list's item the list's.
  std::string text;
  std::vector<Node> children;

  /// "file:line: key"
  [[nodiscard]] std::string place() const;

  [[noreturn]] void fail(std::string_view cause) const;

  /// The value of a key of this map; null where it is absent or null.
  [[nodiscard]] const Node* find(std::string_view name) const;

  [[nodiscard]] const Node& require(std::string_view name) const;

  void expect_map() const;

  /// Refuses any key of this map that is not among `valid`.
  void allow_only(const std::vector<std::string>& valid) const;

  /// A list's items; anything else counts as a list of one.
  [[nodiscard]] std::vector<const Node*> items() const;

  [[nodiscard]] const std::string& scalar() const;

  /// `parser(scalar())`, with this node's place added to its complaint.
  template <class Parser>
  auto parse(const Parser& parser) const {
    const std::string& value = scalar();
    return located(place(), [&] { return parser(value); });
  }
};

/// `file` is the name that messages give.
Node parse_document(std::string_view text, const std::string& file, std::size_t max_bytes = kMaxFileBytes);

Node read_document(const std::filesystem::path& path, std::size_t max_bytes = kMaxFileBytes);

/// Our own files may say `version: 1`. Refuses any other, which only a later release could have written.
void check_format_version(const Node& root);

/// `text` as a path, with a leading "~/" expanded: shells leave it alone in "--model=~/x".
std::filesystem::path user_path(std::string_view text);

}  // namespace kernelmark::bench
