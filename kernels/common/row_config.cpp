#include "kernels/common/row_config.h"

#include <algorithm>

#include "kernels/common/knobs.h"

namespace kernelmark::detail {
namespace {

constexpr KnobNames<6> kRowKnobs{{"threads", "vectors", "rows", "cluster", "one_wave", "prefetch_kb"}};
constexpr int kMaxPrefetchKb = 1024;

decltype(kRowKnobs)::Values knobs_of(const RowConfig& config, const RowProblem& problem) {
  if (!config.layout) return {config.walk.threads, 0, 1, config.walk.cluster, 0, 0};
  const RowLayout& layout = problem.layouts[*config.layout];
  return {layout.threads,    layout.vectors, layout.rows_per_block, layout.cluster, layout.many_waves() ? 0 : 1,
          config.prefetch_kb};
}

bool suits(const RowConfig& config, const RowProblem& problem) {
  const bool clusters = problem.device.hopper;
  if (!config.layout) return problem.can_walk(config.walk) && (clusters || config.walk.cluster == 1);
  const RowLayout& layout = problem.layouts[*config.layout];
  return problem.in_vectors && problem.width <= layout.capacity() && (clusters || layout.cluster == 1) &&
         config.prefetch_kb >= 0 && config.prefetch_kb <= kMaxPrefetchKb;
}

/// With as much of that prefetch as takes effect: all or none.
RowConfig holding(int layout, int prefetch_kb, const RowProblem& problem) {
  const bool prefetches = problem.layouts[layout].many_waves() && problem.prefetch(prefetch_kb).below > 0;
  return {.layout = layout, .prefetch_kb = prefetches ? prefetch_kb : 0};
}

RowConfig built_in(const RowProblem& p) {
  const auto layout = p.in_vectors ? choose_row_layout(p.rows, p.width, p.device, p.layouts) : std::nullopt;
  return layout ? holding(*layout, kUsualPrefetchKb, p) : RowConfig{.walk = p.usual_walk};
}

}  // namespace

std::optional<RowConfig> RowProblem::choose(const LaunchConfig* wanted) const {
  if (wanted == nullptr) return built_in(*this);
  const auto values = kRowKnobs.read(*wanted);
  if (!values) return std::nullopt;
  RowConfig config{.prefetch_kb = (*wanted)["prefetch_kb"], .walk = {(*wanted)["threads"], (*wanted)["cluster"]}};
  for (int next = 0; knobs_of(config, *this) != *values; ++next) {
    if (next == std::ssize(layouts)) return std::nullopt;
    config.layout = next;
  }
  return suits(config, *this) ? std::optional(config) : std::nullopt;
}

RowPrefetch RowProblem::prefetch(int kb_per_sm) const {
  if (prefetched_inputs == 0) return {};
  return choose_prefetch(rows, width * kVectorBytes * prefetched_inputs, device, kb_per_sm);
}

std::vector<LaunchConfig> RowProblem::configs() const {
  std::vector<LaunchConfig> list;
  const auto offer = [&](const RowConfig& config) {
    if (suits(config, *this)) kRowKnobs.add(list, knobs_of(config, *this));
  };
  offer(built_in(*this));

  // Launches in which nearly every thread idles are left out.
  const std::int64_t most = 8 * std::max<std::int64_t>(width, 16);
  for (int layout = 0; layout < std::ssize(layouts); ++layout) {
    if (layouts[layout].capacity() > most) continue;
    for (const int prefetch_kb : {0, 8, 16, 32, 64}) offer(holding(layout, prefetch_kb, *this));
  }
  for (int threads = 128; threads <= kMaxBlockThreads; threads *= 2) {
    for (int cluster = 1; cluster <= kMaxCluster && threads * cluster <= most / 4; cluster *= 2) {
      offer({.walk = {threads, cluster}});
    }
  }
  return list;
}

}  // namespace kernelmark::detail
