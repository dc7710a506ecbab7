#include "bench/tune/surrogate.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <numeric>

#include "bench/tune/features.h"
#include "bench/tune/gaussian_process.h"

namespace kernelmark::bench {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Tasks = std::vector<const Task*>;

// The cost is cubic in the samples. The fit sees a little of many tasks, and a forecast much of the nearest.
constexpr Index kFitSamples = 400;
constexpr Index kLeastFitSamplesPerTask = 16;
constexpr Index kForecastSamples = 900;
constexpr Index kForecastSamplesPerTask = 128;

/// With more, a search of a few trials that knows no other shape spends them all in the corners.
constexpr double kStandardDeviations = 1;

/// Log times over the task's best, flattened beyond 10%: else one config that is 100 times too slow would drown the
/// percents between the good ones.
VectorXd relative(const std::vector<double>& times) {
  constexpr double kKnee = 0.1;
  const Eigen::ArrayXd logs = Eigen::Map<const Eigen::ArrayXd>(times.data(), std::ssize(times)).log();
  return kKnee * ((logs - logs.minCoeff()) / kKnee).log1p();
}

/// Up to `count` of a task's trials: half are its fastest, and half are spread over the rest.
std::vector<Index> choose_trials(const Task& task, Index count) {
  std::vector<Index> order(task.times_us.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return task.times_us[i]; });
  if (std::ssize(order) <= count) return order;
  const Index half = count / 2;
  for (Index i = half; i < count; ++i)
    order[i] = order[half + (i - half + 1) * (std::ssize(order) - half) / (count - half) - 1];
  order.resize(count);
  return order;
}

/// From the first tasks, as many as fit.
Samples gather(const Features& features, const Tasks& tasks, Index per_task, Index most) {
  Samples all{MatrixXd(most, features.shape_count() + features.config_count()), VectorXd(most), Eigen::VectorXi(most)};
  Index count = 0;
  for (int index = 0; index < std::ssize(tasks) && count < most; ++index) {
    const MatrixXd points = features.of(*tasks[index]);
    const VectorXd values = relative(tasks[index]->times_us);
    for (const Index trial : choose_trials(*tasks[index], std::min(per_task, most - count))) {
      all.features.row(count) = points.row(trial);
      all.values[count] = values[trial];
      all.tasks[count++] = index;
    }
  }
  return {all.features.topRows(count), all.values.head(count), all.tasks.head(count)};
}

Index count_trials(const Tasks& tasks) {
  Index count = 0;
  for (const Task* task : tasks) count += std::ssize(task->times_us);
  return count;
}

Samples samples_to_fit(const Features& features, const Tasks& tasks) {
  const Index count = std::min(std::ssize(tasks), kFitSamples / kLeastFitSamplesPerTask);
  Tasks spread;
  for (Index i = 0; i < count; ++i) spread.push_back(tasks[i * std::ssize(tasks) / count]);
  return gather(features, spread, kFitSamples / std::max<Index>(count, 1), kFitSamples);
}

std::vector<double> promise_after(const Belief& belief, const std::vector<Observation>& seen) {
  std::vector<Index> tried;
  std::vector<double> times;
  MatrixXd cross(seen.size(), belief.mean.size());
  for (const auto& [candidate, time] : seen) {
    cross.row(std::ssize(tried)) = belief.covariance(static_cast<Index>(candidate));
    tried.push_back(static_cast<Index>(candidate));
    times.push_back(time);
  }
  MatrixXd among = cross(Eigen::seqN(0, cross.rows()), tried);
  among.diagonal().array() += belief.noise_variance;
  const MatrixXd gain = among.llt().solve(cross);
  const VectorXd mean = belief.mean + gain.transpose() * (relative(times) - belief.mean(tried));
  const VectorXd variance = belief.variance - gain.cwiseProduct(cross).colwise().sum().transpose();
  const VectorXd bound = kStandardDeviations * variance.cwiseMax(0).cwiseSqrt() - mean;
  return {bound.begin(), bound.end()};
}

}  // namespace

struct Surrogate::Fit {
  Features features;
  GaussianProcess process;
  Index trials;
};

Forecast Surrogate::forecast(const std::vector<Task>& earlier, const Task& task) {
  Tasks related;
  for (const Task& other : earlier) {
    if (other.op == task.op) related.push_back(&other);
  }
  Tasks all = related;
  all.push_back(&task);
  const Features features(all);

  // A fit takes far longer than a forecast, and so serves until the features change or the trials have doubled.
  std::shared_ptr<const Fit>& fit = fits_[task.op];
  if (const Index trials = count_trials(related); !fit || fit->features != features || trials > 2 * fit->trials) {
    GaussianProcess process(features.shape_count(), features.config_count());
    process.fit(samples_to_fit(features, related));
    fit = std::make_shared<const Fit>(Fit{features, std::move(process), trials});
  }

  const Eigen::RowVectorXd here = features.of_shape(task.shape);
  const Eigen::RowVectorXd relevance = fit->process.relevance().head(features.shape_count());
  std::map<const Task*, double> distance;
  for (const Task* other : related)
    distance[other] = (features.of_shape(other->shape) - here).cwiseProduct(relevance).norm();
  std::ranges::stable_sort(related, {}, [&](const Task* other) { return distance[other]; });

  const Samples known = gather(features, related, kForecastSamplesPerTask, kForecastSamples);
  Belief belief = fit->process.predict(known, features.of(task));
  belief.covariance = [compute = std::move(belief.covariance), kept = std::map<Index, VectorXd>()](Index i) mutable {
    return kept.contains(i) ? kept[i] : kept[i] = compute(i);
  };
  return [shared = std::make_shared<const Belief>(std::move(belief))](const std::vector<Observation>& seen) {
    return promise_after(*shared, seen);
  };
}

}  // namespace kernelmark::bench
