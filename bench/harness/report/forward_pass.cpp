// Which ops and roles make a model's forward pass follows from the families' shapes: those that have `calls`.
#include <algorithm>
#include <array>

#include "bench/harness/op_spec.h"
#include "bench/model/layers.h"

namespace kernelmark::bench {
namespace {

bool is_called(const OpSpec& op, const std::string& role, const Model& model) {
  if (!op.model_shapes || op.one_token || !op.pass.variant.empty()) return false;
  return std::ranges::any_of(std::array<std::int64_t, 2>{1, kMaxDecodeTokens + 1}, [&](std::int64_t tokens) {
    return std::ranges::any_of(op.model_shapes(model, tokens),
                               [&](const LayerShape& layer) { return layer.role == role && layer.calls > 0; });
  });
}

}  // namespace

std::vector<std::string> forward_pass(const Model& model) {
  std::vector<std::string> parts;
  for (const Family& family : builtin_families()) {
    std::vector<std::string> roles;
    for (const OpSpec& op : family.ops) roles.insert(roles.end(), op.roles.begin(), op.roles.end());
    for (const std::string& role : roles) {
      for (const OpSpec& op : family.ops) {
        const std::string part = (op.pass.counts_as.empty() ? op.name : op.pass.counts_as) + "/" + role;
        if (std::ranges::count(parts, part) == 0 && is_called(op, role, model)) parts.push_back(part);
      }
    }
  }
  return parts;
}

}  // namespace kernelmark::bench
