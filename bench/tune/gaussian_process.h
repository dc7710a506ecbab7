// A Gaussian process over the times of many tasks. It takes each to be the sum of
//   its task's level, which is free, so that only differences within a task teach anything;
//   a function of shape and config that all tasks share;
//   a function of the config that is its task's alone;
//   and noise.
#pragma once

#include <Eigen/Core>
#include <functional>

namespace kernelmark::bench {

struct Samples {
  Eigen::MatrixXd features;  ///< A row for each: those of the shape, then those of the config.
  Eigen::VectorXd values;
  Eigen::VectorXi tasks;
};

/// About the values of one task's candidates.
struct Belief {
  Eigen::VectorXd mean;
  Eigen::VectorXd variance;
  /// Of one candidate with all. A search needs a few of these, and a kernel may have many thousands of configs.
  std::function<Eigen::VectorXd(Eigen::Index)> covariance;
  double noise_variance;
};

class GaussianProcess {
 public:
  /// Until it is fitted, both functions vary over about one unit of every feature.
  GaussianProcess(Eigen::Index shape_features, Eigen::Index config_features);

  /// Finds how much each feature and each term matters, by the samples' marginal likelihood.
  void fit(const Samples& samples);

  /// For a task that `known` does not hold.
  [[nodiscard]] Belief predict(const Samples& known, const Eigen::MatrixXd& candidates) const;

  /// The inverse length scales of the shared function.
  [[nodiscard]] Eigen::VectorXd relevance() const { return parameters_.head(features_).array().exp(); }

 private:
  struct Term;
  enum Amplitude { kShared, kOwn, kNoise, kAmplitudes };

  [[nodiscard]] Term shared_term(const Eigen::MatrixXd& a, const Eigen::MatrixXd& b) const;
  [[nodiscard]] Term own_term(const Eigen::MatrixXd& a, const Eigen::MatrixXd& b) const;
  [[nodiscard]] double variance_of(Amplitude amplitude) const;
  [[nodiscard]] Eigen::MatrixXd covariance(const Term& shared, const Term& own, const Eigen::MatrixXd& same_task) const;

  /// Of the log marginal likelihood.
  [[nodiscard]] Eigen::VectorXd gradient(const Samples& samples) const;

  Eigen::Index features_;
  Eigen::Index config_features_;
  /// Logarithms: of the shared function's inverse length scales, of the own one's, and of the three amplitudes.
  Eigen::VectorXd parameters_;
};

}  // namespace kernelmark::bench
