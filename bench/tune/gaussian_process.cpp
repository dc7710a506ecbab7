#include "bench/tune/gaussian_process.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace kernelmark::bench {
namespace {

using Eigen::ArrayXXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr double kLevelVariance = 1;
constexpr double kJitter = 1e-5;

MatrixXd same_task_of(const Eigen::VectorXi& tasks) {
  const Index count = tasks.size();
  return (tasks.replicate(1, count).array() == tasks.transpose().replicate(count, 1).array()).cast<double>();
}

}  // namespace

/// A Matern 3/2 covariance: times have kinks, where a tile stops dividing a size or a wave fills up.
struct GaussianProcess::Term {
  MatrixXd points;  ///< The rows' features, in length scales.
  double variance;
  ArrayXXd decay;
  MatrixXd covariance;

  Term(const MatrixXd& a, const MatrixXd& b, const VectorXd& log_relevance, double own_variance)
      : points(a * log_relevance.array().exp().matrix().asDiagonal()), variance(own_variance) {
    const MatrixXd others = b * log_relevance.array().exp().matrix().asDiagonal();
    MatrixXd squares = -2 * points * others.transpose();
    squares.colwise() += points.rowwise().squaredNorm();
    squares.rowwise() += others.rowwise().squaredNorm().transpose();
    const ArrayXXd distance = (3 * squares.array().max(0)).sqrt();
    decay = (-distance).exp();
    covariance = variance * (1 + distance) * decay;
  }

  // Half the sum of `weights` times the covariance's derivative, for a term between some points and themselves.

  [[nodiscard]] VectorXd by_relevance(const MatrixXd& weights) const {
    const MatrixXd pull = weights.array() * decay;
    const MatrixXd offsets = pull.rowwise().sum().asDiagonal() * points - pull * points;
    return -3 * variance * points.cwiseProduct(offsets).colwise().sum().transpose();
  }

  [[nodiscard]] double by_amplitude(const MatrixXd& weights) const { return weights.cwiseProduct(covariance).sum(); }
};

GaussianProcess::GaussianProcess(Index shape_features, Index config_features)
    : features_(shape_features + config_features),
      config_features_(config_features),
      parameters_(VectorXd::Zero(features_ + config_features + kAmplitudes)) {
  // Configs differ by tens of percent, mostly alike from shape to shape, and a time repeats within a percent.
  parameters_.tail(kAmplitudes) << std::log(0.15), std::log(0.07), std::log(0.01);
}

void GaussianProcess::fit(const Samples& samples) {
  if (samples.values.size() == 0) return;
  constexpr int kSteps = 50;
  constexpr double kStepSize = 0.15;

  // Adam, with a standard normal prior round the start: a few samples cannot move a parameter far.
  const VectorXd start = parameters_;
  Eigen::ArrayXd mean = Eigen::ArrayXd::Zero(start.size());
  Eigen::ArrayXd square = mean;
  for (int step = 1; step <= kSteps; ++step) {
    const Eigen::ArrayXd slope = gradient(samples) - (parameters_ - start);
    mean += 0.1 * (slope - mean);
    square += 0.001 * (slope.square() - square);
    const double unbias = std::sqrt(1 - std::pow(0.999, step)) / (1 - std::pow(0.9, step));
    parameters_.array() += kStepSize * unbias * mean / (square.sqrt() + 1e-9);
  }
}

Belief GaussianProcess::predict(const Samples& known, const MatrixXd& candidates) const {
  const Eigen::LLT<MatrixXd> factor(covariance(shared_term(known.features, known.features),
                                               own_term(known.features, known.features), same_task_of(known.tasks)));
  const MatrixXd whitened = factor.matrixL().solve(shared_term(known.features, candidates).covariance);
  const MatrixXd values = factor.matrixL().solve(MatrixXd(known.values));
  const auto covariance_of = [process = *this, candidates, whitened](Index i) -> VectorXd {
    const MatrixXd one = candidates.row(i);
    const VectorXd prior =
        process.shared_term(candidates, one).covariance + process.own_term(candidates, one).covariance;
    return (prior - whitened.transpose() * whitened.col(i)).array() + kLevelVariance;
  };
  const double prior_variance = variance_of(kShared) + variance_of(kOwn) + kLevelVariance;
  return {.mean = whitened.transpose() * values,
          .variance = prior_variance - whitened.colwise().squaredNorm().transpose().array(),
          .covariance = covariance_of,
          .noise_variance = variance_of(kNoise) + kJitter};
}

GaussianProcess::Term GaussianProcess::shared_term(const MatrixXd& a, const MatrixXd& b) const {
  return {a, b, parameters_.head(features_), variance_of(kShared)};
}

GaussianProcess::Term GaussianProcess::own_term(const MatrixXd& a, const MatrixXd& b) const {
  return {a.rightCols(config_features_), b.rightCols(config_features_),
          parameters_.segment(features_, config_features_), variance_of(kOwn)};
}

double GaussianProcess::variance_of(Amplitude amplitude) const {
  return std::exp(2 * parameters_.tail(kAmplitudes)[amplitude]);
}

MatrixXd GaussianProcess::covariance(const Term& shared, const Term& own, const MatrixXd& same_task) const {
  MatrixXd sum = shared.covariance.array() + same_task.array() * (own.covariance.array() + kLevelVariance);
  sum.diagonal().array() += variance_of(kNoise) + kJitter;
  return sum;
}

VectorXd GaussianProcess::gradient(const Samples& samples) const {
  const Term shared = shared_term(samples.features, samples.features);
  const Term own = own_term(samples.features, samples.features);
  const MatrixXd same_task = same_task_of(samples.tasks);
  const Index count = samples.values.size();
  const MatrixXd inverse = covariance(shared, own, same_task).llt().solve(MatrixXd::Identity(count, count));

  // Each derivative is half the sum of these weights times that of the covariance.
  const VectorXd alpha = inverse * samples.values;
  const MatrixXd weights = alpha * alpha.transpose() - inverse;
  const MatrixXd own_weights = weights.cwiseProduct(same_task);
  VectorXd slope(parameters_.size());
  slope << shared.by_relevance(weights), own.by_relevance(own_weights), shared.by_amplitude(weights),
      own.by_amplitude(own_weights), weights.trace() * variance_of(kNoise);
  return slope;
}

}  // namespace kernelmark::bench
