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
  return problem.vectors() && *problem.vectors() <= layout.capacity() && (clusters || layout.cluster == 1) &&
         config.prefetch_kb >= 0 && config.prefetch_kb <= kMaxPrefetchKb;
}

/// With as much of that prefetch as takes effect: all or none.
RowConfig holding(int layout, int prefetch_kb, const RowProblem& problem) {
  const bool prefetches = problem.layouts[layout].many_waves() && problem.prefetch(prefetch_kb).below > 0;
  return {.layout = layout, .prefetch_kb = prefetches ? prefetch_kb : 0};
}

/// A prefetch only delays the loads where enough are in flight: in a single wave, or with many vectors to each thread.
/// A lone block with four vectors a thread must reach further ahead than the rest.
int peeled_prefetch_kb(const RowLayout& layout, const RowProblem& p) {
  const bool one_wave =
      p.rows <= std::int64_t{kMaxBlockThreads} * p.device.sm_count / (std::int64_t{layout.threads} * layout.cluster);
  if (one_wave || layout.vectors * p.prefetched_inputs > 5) return 0;
  return layout.vectors == 4 && layout.cluster == 1 ? 2 * kUsualPrefetchKb : kUsualPrefetchKb;
}

RowConfig built_in(const RowProblem& p) {
  const auto layout = p.vectors() ? choose_row_layout(p.rows, *p.vectors(), p.device, p.layouts) : std::nullopt;
  if (!layout) return {.walk = p.usual_walk};
  return holding(*layout, p.peeled_vectors ? peeled_prefetch_kb(p.layouts[*layout], p) : kUsualPrefetchKb, p);
}

}  // namespace

void RowProblem::peel_if_needed(std::int64_t cols, std::int64_t element_bytes) {
  if (in_vectors && choose_row_layout(rows, width, device, layouts)) return;
  layouts = kPeeledLayouts;
  peeled_vectors = detail::peeled_vectors(cols, element_bytes);
}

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
  return choose_prefetch(rows, std::max<std::int64_t>(vectors().value_or(0), 1) * kVectorBytes * prefetched_inputs,
                         device, kb_per_sm);
}

std::vector<LaunchConfig> RowProblem::configs() const {
  std::vector<LaunchConfig> list;
  const auto offer = [&](const RowConfig& config) {
    if (suits(config, *this)) kRowKnobs.add(list, knobs_of(config, *this));
  };
  offer(built_in(*this));
  if (peeled_vectors) offer({.walk = usual_walk});

  // Launches in which nearly every thread idles are left out.
  const auto most = [](std::int64_t accesses) { return 8 * std::max<std::int64_t>(accesses, 16); };
  for (int layout = 0; layout < std::ssize(layouts); ++layout) {
    if (layouts[layout].capacity() > most(vectors().value_or(0))) continue;
    for (const int prefetch_kb : {0, 8, 16, 32, 64}) offer(holding(layout, prefetch_kb, *this));
  }
  for (int threads = 128; threads <= kMaxBlockThreads; threads *= 2) {
    for (int cluster = 1; cluster <= kMaxCluster && threads * cluster <= most(width) / 4; cluster *= 2) {
      offer({.walk = {threads, cluster}});
    }
  }
  return list;
}

}  // namespace kernelmark::detail
