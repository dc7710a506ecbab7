#include "bench/tune/search.h"

#include <algorithm>

namespace kernelmark::bench {

void Search::record(std::size_t candidate, std::optional<double> time) {
  tried_[candidate] = true;
  if (time) {
    observations_.insert(std::ranges::upper_bound(observations_, *time, {}, &Observation::time), {candidate, *time});
  } else {
    failures_.push_back(candidate);
  }
}

std::size_t Search::next(std::mt19937_64& random) const {
  if (!forecast_ || observations_.empty()) return draw(random);

  // A failure counts as slow, which steers the search away from its neighbours.
  std::vector<Observation> seen = observations_;
  for (const std::size_t failure : failures_) seen.push_back({failure, 2 * observations_.back().time});
  const std::vector<double> promise = forecast_(seen);
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < promise.size(); ++i) {
    if (!tried_[i] && (!best || promise[i] > promise[*best])) best = i;
  }
  return best.value();
}

std::size_t Search::draw(std::mt19937_64& random) const {
  // Not a standard distribution, whose numbers would differ from library to library.
  std::size_t candidate = 0;
  for (std::size_t skip = random() % (tried_.size() - trials()); tried_[candidate] || skip-- > 0;) ++candidate;
  return candidate;
}

}  // namespace kernelmark::bench
