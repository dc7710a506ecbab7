#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace kernelmark::bench {

/// A fault in what the user gave: a flag, a model or a suite. Programs print it and exit with 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Runs `action`, and puts `place` in front of any InputError's message.
template <class Action>
auto located(const std::string& place, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    throw InputError(place + ": " + error.what());
  }
}

/// The user's text, fit for a one-line message: quoted, cut short, control characters escaped.
std::string quote(std::string_view text);

/// "unknown <what> 'name'; valid: a, b, c", with a suggestion where one is close.
std::string unknown_name(std::string_view what, std::string_view name, const std::vector<std::string>& valid);

}  // namespace kernelmark::bench
