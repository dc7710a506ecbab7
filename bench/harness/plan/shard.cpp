#include "bench/harness/plan/shard.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "bench/model/input_error.h"
#include "bench/model/text.h"

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kMaxShards = 10'000;

/// FNV-1a, folded so that the low bits depend on all the others. std::hash differs between standard libraries.
std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash ^ (hash >> 32);
}

}  // namespace

Shard Shard::parse(std::string_view text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2) throw InputError(fmt::format("expected i/N, such as 1/4, not {}", quote(text)));
  const std::int64_t count = parse_integer(parts[1], 1, kMaxShards);
  const auto number = [&] { return parse_integer(parts[0], 1, count); };
  return {located(fmt::format("shards count from 1 to {}", count), number), count};
}

std::string Shard::to_string() const { return fmt::format("{}/{}", number, count); }

std::vector<bool> Shard::share_of(const std::vector<std::string>& cases) const {
  std::vector<std::pair<std::uint64_t, std::size_t>> by_hash;
  by_hash.reserve(cases.size());
  for (const std::string& name : cases) by_hash.emplace_back(stable_hash(name), by_hash.size());
  std::ranges::sort(by_hash);

  // Each case takes the shard that its hash names, or else the next one with room.
  const std::int64_t even_share = std::ssize(cases) / count;
  std::int64_t left_over = std::ssize(cases) % count;
  std::vector<std::int64_t> sizes(count);
  std::vector<bool> share(cases.size());
  for (const auto& [hash, index] : by_hash) {
    auto shard = static_cast<std::int64_t>(hash % count);
    while (sizes[shard] >= even_share + (left_over > 0 ? 1 : 0)) shard = (shard + 1) % count;
    if (++sizes[shard] > even_share) --left_over;
    share[index] = shard + 1 == number;
  }
  return share;
}

}  // namespace kernelmark::bench
