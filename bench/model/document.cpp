#include "bench/model/document.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <regex>
#include <set>
#include <sstream>
#include <utility>

#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

/// Builds the tree from yaml-cpp's events rather than from its nodes, so that the limits hold while it parses.
class TreeBuilder final : public YAML::EventHandler {
 public:
  explicit TreeBuilder(const std::string& file) : file_(std::make_shared<const std::string>(file)) {
    root_.file = file_;
  }

  Node take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At a stray ',' yaml-cpp yields empty documents for ever.
    if (std::exchange(document_start_, mark.pos) == mark.pos) node_at(mark, Node::Kind::kNull).fail("syntax error");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add(node_at(mark, Node::Kind::kNull), anchor); }

  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = node_at(mark, Node::Kind::kScalar);
    node.text = value;
    add(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Node here = node_at(mark, Node::Kind::kNull);
    const auto target = anchors_.find(anchor);
    if (target == anchors_.end()) here.fail("an alias refers to the node that contains it");
    if (++aliases_ > kMaxAliases) here.fail(fmt::format("more than {} aliases", kMaxAliases));
    count_copy(target->second, open_.size(), here);
    add(target->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(node_at(mark, Node::Kind::kList), anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(node_at(mark, Node::Kind::kMap), anchor);
  }
  void OnMapEnd() override { close(); }

 private:
  struct Container {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> pending_key{};
    std::set<std::string> keys{};
  };

  [[nodiscard]] Node node_at(const YAML::Mark& mark, Node::Kind kind) const {
    Node node;
    node.kind = kind;
    node.file = file_;
    node.line = mark.line + 1;
    if (!open_.empty()) {
      const Container& parent = open_.back();
      if (parent.pending_key) node.key = parent.pending_key->text;
      if (parent.node.kind == Node::Kind::kList) node.key = parent.node.key;
    }
    return node;
  }

  static void check_depth(std::size_t depth, const Node& where) {
    if (depth > kMaxNesting) where.fail(fmt::format("nested more than {} levels deep", kMaxNesting));
  }

  void count_copy(const Node& node, std::size_t depth, const Node& where) {
    check_depth(depth, where);
    copied_bytes_ += node.key.size() + node.text.size() + 2;
    if (copied_bytes_ > kMaxFileBytes) where.fail("anchors and aliases expand to more than 1 MB");
    for (const Node& child : node.children) count_copy(child, depth + 1, where);
  }

  void open(Node node, YAML::anchor_t anchor) {
    check_depth(open_.size() + 1, node);
    open_.push_back({std::move(node), anchor});
  }

  void close() {
    Container done = std::move(open_.back());
    open_.pop_back();
    add(std::move(done.node), done.anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      count_copy(node, 0, node);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      if (node.kind == Node::Kind::kNull) return;
      if (root_.kind != Node::Kind::kNull) node.fail("a second document starts here; a file holds one");
      root_ = std::move(node);
    } else if (open_.back().node.kind == Node::Kind::kList) {
      open_.back().node.children.push_back(std::move(node));
    } else {
      add_to_map(open_.back(), std::move(node));
    }
  }

  static void add_to_map(Container& map, Node node) {
    constexpr std::size_t kLongestKey = 256;  // A list's items each hold a copy.
    if (map.pending_key) {
      node.key = std::move(map.pending_key->text);
      node.line = map.pending_key->line;
      map.pending_key.reset();
      map.node.children.push_back(std::move(node));
      return;
    }
    if (node.kind != Node::Kind::kScalar) node.fail("expected a key");
    if (node.text.size() > kLongestKey) node.fail(fmt::format("a key is over {} characters long", kLongestKey));
    if (!map.keys.insert(node.text).second) node.fail(fmt::format("the key {} appears twice", quote(node.text)));
    map.pending_key = std::move(node);
  }

  std::shared_ptr<const std::string> file_;
  Node root_;
  std::vector<Container> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::size_t aliases_ = 0;
  std::size_t copied_bytes_ = 0;
  int document_start_ = -1;
};

/// JSON writes an emoji as two escaped surrogates, which YAML forbids. No value that we use can hold one.
std::string without_surrogates(std::string_view text) {
  if (text.find("\\u") == std::string_view::npos) return std::string(text);
  static const std::regex surrogate(R"(\\u[dD][89a-fA-F][0-9a-fA-F]{2})");
  return std::regex_replace(std::string(text), surrogate, R"(\ufffd)");
}

}  // namespace

std::string Node::place() const { return fmt::format("{}:{}{}{}", *file, line, key.empty() ? "" : ": ", key); }

void Node::fail(std::string_view cause) const { throw InputError(fmt::format("{}: {}", place(), cause)); }

const Node* Node::find(std::string_view name) const {
  expect_map();
  const auto found = std::ranges::find(children, name, &Node::key);
  return found == children.end() || found->kind == Kind::kNull ? nullptr : &*found;
}

const Node& Node::require(std::string_view name) const {
  if (const Node* value = find(name)) return *value;
  const auto empty = std::ranges::find(children, name, &Node::key);
  if (empty != children.end()) empty->fail("needs a value");
  fail(fmt::format("missing key {}", quote(name)));
}

void Node::expect_map() const {
  if (kind != Kind::kMap)
    fail(kind == Kind::kNull ? "is empty; expected 'key: value' pairs" : "expected 'key: value' pairs");
}

void Node::allow_only(const std::vector<std::string>& valid) const {
  expect_map();
  for (const Node& child : children) {
    if (std::ranges::count(valid, child.key) == 0) {
      throw InputError(fmt::format("{}:{}: {}", *file, child.line, unknown_name("key", child.key, valid)));
    }
  }
}

std::vector<const Node*> Node::items() const {
  if (kind != Kind::kList) return {this};
  std::vector<const Node*> out;
  out.reserve(children.size());
  for (const Node& child : children) out.push_back(&child);
  return out;
}

const std::string& Node::scalar() const {
  if (kind != Kind::kScalar) fail(kind == Kind::kNull ? "needs a value" : "expected a single value");
  return text;
}

Node parse_document(std::string_view text, const std::string& file, std::size_t max_bytes) {
  if (text.size() > max_bytes)
    throw InputError(fmt::format("{}: larger than the limit of {} MB", file, max_bytes >> 20));
  std::string lines = without_surrogates(text);
  if (lines.find('\n') == std::string::npos) std::ranges::replace(lines, '\r', '\n');  // yaml-cpp misses a lone CR.
  std::istringstream stream(lines);
  TreeBuilder builder(file);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    throw InputError(fmt::format("{}:{}: syntax error: {}", file, std::max(error.mark.line, 0) + 1, quote(error.msg)));
  }
  return builder.take_root();
}

Node read_document(const std::filesystem::path& path, std::size_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string text;
  for (std::array<char, 1 << 16> piece{}; file && text.size() <= max_bytes;) {
    file.read(piece.data(), piece.size());
    text.append(piece.data(), file.gcount());
  }
  if (!file.is_open() || file.bad()) {
    throw InputError(fmt::format("{}: cannot be read: {}", path.string(), std::strerror(errno)));
  }
  return parse_document(text, path.string(), max_bytes);
}

void check_format_version(const Node& root) {
  const Node* version = root.find("version");
  if (version != nullptr && version->parse(parse_size) != 1) version->fail("this release reads version 1 only");
}

std::filesystem::path user_path(std::string_view text) {
  const char* home = std::getenv("HOME");
  if (home != nullptr && text.starts_with("~/")) return std::filesystem::path(home) / text.substr(2);
  return text;
}

}  // namespace kernelmark::bench
