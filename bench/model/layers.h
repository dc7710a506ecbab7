// A model's step as each family sees it, at a token count.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "bench/model/model.h"
#include "bench/model/step.h"

namespace kernelmark::bench {

/// `model` split over `tp` ranks. Throws an InputError that says what does not divide.
Model with_tensor_parallelism(Model model, std::int64_t tp);

/// An RMS normalisation of [rows, cols]. Norms are replicated, not split.
struct Norm {
  std::string role;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t calls;  ///< In one forward pass.
  bool adds_residual = false;
};

std::vector<Norm> norms(const Model& model, std::int64_t tokens);

/// The weights of Y[M, n] = X[M, k] W[n, k]^T.
struct Projection {
  std::string role;
  std::int64_t n;
  std::int64_t k;
  std::int64_t layers;                ///< That have it.
  std::int64_t quantized_layers = 0;  ///< In which its weights are quantized, if the model's are.
};

std::vector<Projection> projections(const Model& model);

/// Of all models.
std::vector<std::string> projection_roles();

/// Up to this many tokens are taken for a decode step, one to a sequence; more, for the prefill of one sequence.
inline constexpr std::int64_t kMaxDecodeTokens = 256;

inline bool is_decode(const Model& model, std::int64_t tokens) {
  return model.step_context || tokens <= kMaxDecodeTokens;
}

struct Usage {
  std::int64_t rows;   ///< M
  std::int64_t calls;  ///< In one forward pass.
};

Usage usage_of(const Model& model, const Projection& projection, std::int64_t tokens);

/// A softmax or SwiGLU whose result is [rows, cols].
struct RowOp {
  std::string role;
  std::int64_t rows;
  std::int64_t cols;
  std::int64_t calls;  ///< In one forward pass.
};

/// What each sequence of a decode step is taken to have behind it, if the model's context allows.
inline constexpr std::int64_t kDecodeContext = 4096;

inline std::int64_t decode_context(const Model& model) {
  return model.step_context.value_or(std::min(kDecodeContext, model.max_context.value_or(kDecodeContext)));
}

/// None has `calls`: engines fuse the scores' into their attention, and a forward pass ends before the logits'.
std::vector<RowOp> softmaxes(const Model& model, std::int64_t tokens);

/// A prefill needs the logits of its last token alone.
inline std::int64_t logit_rows(const Model& model, std::int64_t tokens) {
  return is_decode(model, tokens) ? tokens : 1;
}

/// Only the SwiGLUs.
std::vector<RowOp> activations(const Model& model, std::int64_t tokens);

/// The keys of each sequence in a step of `tokens`.
inline std::int64_t context_of(const Model& model, std::int64_t tokens) {
  return is_decode(model, tokens) ? decode_context(model) : tokens;
}

/// Every kind of kernel in one forward pass with the weights as they are stored, as "op/role", whether or not a run
/// measures it. It follows from the families' shapes, and so is defined in kernelmark::harness.
std::vector<std::string> forward_pass(const Model& model);

}  // namespace kernelmark::bench
