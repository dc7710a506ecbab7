#pragma once

#include <gtest/gtest.h>

#include <string>

#include "bench/model/input_error.h"

namespace kernelmark::test {

/// Whether `action` throws an InputError whose message holds `expected`.
template <class Action>
testing::AssertionResult refuses(const Action& action, const std::string& expected) {
  try {
    action();
  } catch (const bench::InputError& error) {
    if (std::string(error.what()).find(expected) != std::string::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

}  // namespace kernelmark::test
