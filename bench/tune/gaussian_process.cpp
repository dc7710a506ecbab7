#include "bench/tune/gaussian_process.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace kernelmark::bench {
namespace {

using Eigen::ArrayXXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// The amplitudes, from the end of the parameters.
enum Amplitude : Index { kShared = 3, kOwn = 2, kNoise = 1 };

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

  Term(const MatrixXd& a, const MatrixXd& b, const VectorXd& log_relevance, double log_amplitude)
      : points(a * log_relevance.array().exp().matrix().asDiagonal()), variance(std::exp(2 * log_amplitude)) {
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
      parameters_(VectorXd::Zero(features_ + config_features + 3)) {
  // Configs differ by tens of percent, mostly alike from shape to shape, and a time repeats within a percent.
  parameters_.tail(3) << std::log(0.15), std::log(0.07), std::log(0.01);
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
  const Eigen::LLT<MatrixXd> factor(
      covariance(shared_term(known.features, known.features), own_term(known.features), same_task_of(known.tasks)));
  const MatrixXd whitened = factor.matrixL().solve(shared_term(known.features, candidates).covariance);
  const MatrixXd values = factor.matrixL().solve(MatrixXd(known.values));
  const MatrixXd prior = shared_term(candidates, candidates).covariance + own_term(candidates).covariance;
  return {.mean = whitened.transpose() * values,
          .covariance = (prior - whitened.transpose() * whitened).array() + kLevelVariance,
          .noise_variance = noise_variance()};
}

GaussianProcess::Term GaussianProcess::shared_term(const MatrixXd& a, const MatrixXd& b) const {
  return {a, b, parameters_.head(features_), parameters_[parameters_.size() - kShared]};
}

GaussianProcess::Term GaussianProcess::own_term(const MatrixXd& features) const {
  const MatrixXd configs = features.rightCols(config_features_);
  return {configs, configs, parameters_.segment(features_, config_features_), parameters_[parameters_.size() - kOwn]};
}

double GaussianProcess::noise_variance() const {
  return std::exp(2 * parameters_[parameters_.size() - kNoise]) + kJitter;
}

MatrixXd GaussianProcess::covariance(const Term& shared, const Term& own, const MatrixXd& same_task) const {
  MatrixXd sum = shared.covariance.array() + same_task.array() * (own.covariance.array() + kLevelVariance);
  sum.diagonal().array() += noise_variance();
  return sum;
}

VectorXd GaussianProcess::gradient(const Samples& samples) const {
  const Term shared = shared_term(samples.features, samples.features);
  const Term own = own_term(samples.features);
  const MatrixXd same_task = same_task_of(samples.tasks);
  const Index count = samples.values.size();
  const MatrixXd inverse = covariance(shared, own, same_task).llt().solve(MatrixXd::Identity(count, count));

  // Each derivative is half the sum of these weights times that of the covariance.
  const VectorXd alpha = inverse * samples.values;
  const MatrixXd weights = alpha * alpha.transpose() - inverse;
  const MatrixXd own_weights = weights.cwiseProduct(same_task);
  VectorXd slope(parameters_.size());
  slope << shared.by_relevance(weights), own.by_relevance(own_weights), shared.by_amplitude(weights),
      own.by_amplitude(own_weights), weights.trace() * (noise_variance() - kJitter);
  return slope;
}

}  // namespace kernelmark::bench
