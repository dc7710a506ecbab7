// Faults that can touch any op, planted round a right implementation of every op, on the GPU and on the host alike.
#include <deque>
#include <map>
#include <memory>

#include "bench/harness/expect.cuh"
#include "bench/harness/program.h"
#include "bench/python/families.h"

namespace kernelmark::bench {
namespace {

constexpr std::int64_t kCounterBytes = 512;

/// What one faulty implementation remembers of one case, on the host.
struct Memory {
  std::map<void*, std::int64_t> order;  ///< Of the operand sets, by the address of their first output.
};

/// What a fault makes one launch of.
struct Site {
  const Launcher& right;
  const OperandSet& set;
  std::int64_t* counter;  ///< In the workspace.
  std::shared_ptr<Memory> memory;

  [[nodiscard]] Executor executor() const {
    return set.stream != nullptr ? Executor::gpu(set.stream) : Executor::host();
  }
  [[nodiscard]] const Operand& output() const {
    return *std::ranges::find_if(set.problem->operands, &Operand::is_written);
  }
  [[nodiscard]] unsigned char* output_bytes() const { return static_cast<unsigned char*>(set[output().name]); }
};

/// Counts a launch. Launches `first`, `first` + `period` and so on get another exponent in one output element.
struct CountAndSpoil {
  const std::int64_t* counter;
  unsigned char* exponent;
  std::int64_t first;
  std::int64_t period;

  __host__ __device__ std::int64_t operator()(std::int64_t /*index*/) const {
    if (*counter >= first && (*counter - first) % period == 0) *exponent ^= 0x40;
    return *counter + 1;
  }
};

Call spoilt(const Site& site, std::int64_t first, std::int64_t period) {
  const CountAndSpoil step{site.counter, site.output_bytes() + size_of(site.output().dtype) - 1, first, period};
  return [right = site.right.bind(site.set), executor = site.executor(), counter = site.counter, step](cudaStream_t s) {
    const cudaError_t status = right(s);
    detail::fill(executor, counter, 1, step);
    return status;
  };
}

Call stale_counter(const Site& site) { return spoilt(site, 1, 1); }

Call once_in_100(const Site& site) { return spoilt(site, 99, 100); }

Call wrong_on_a_middle_set(const Site& site) {
  auto& order = site.memory->order;
  const bool is_second = order.try_emplace(site.output_bytes(), std::ssize(order)).first->second == 1;
  return is_second ? spoilt(site, 0, 1) : site.right.bind(site.set);
}

/// The check repeats a launch once for each pass on hard values, and the timer six times for each repetition.
Call skips_work_when_timed(const Site& site) {
  return [right = site.right.bind(site.set), runs = std::make_shared<int>()](cudaStream_t stream) {
    return ++*runs > 20 ? cudaSuccess : right(stream);
  };
}

Call ignores_strides(const Site& site) {
  Problem dense = *site.set.problem;
  for (Operand& operand : dense.operands) operand.padding = 0;
  OperandSet set = site.set;
  set.problem = &dense;
  return site.right.bind(set);
}

Call right(const Site& site) { return site.right.bind(site.set); }

struct Copy {
  const unsigned char* source;

  __host__ __device__ unsigned char operator()(std::int64_t i) const { return source[i]; }
};

/// Keeps its very first result in the workspace, and gives it again whenever that output's address comes back.
Call replays_by_pointer(const Site& site) {
  const std::int64_t bytes = site.output().bytes();
  return [right = site.right.bind(site.set), executor = site.executor(), memory = site.memory, y = site.output_bytes(),
          kept = reinterpret_cast<unsigned char*>(site.counter) + kCounterBytes, bytes](cudaStream_t stream) {
    const cudaError_t status = right(stream);
    if (memory->order.empty()) {
      memory->order[y] = 0;
      detail::fill(executor, kept, bytes, Copy{y});
    } else if (memory->order.contains(y)) {
      detail::fill(executor, y, bytes, Copy{kept});
    }
    return status;
  };
}

struct Spin {
  const volatile std::int64_t* counter;

  __host__ __device__ std::int64_t operator()(std::int64_t /*index*/) const {
    while (*counter >= 0) {
    }
    return 0;
  }
};

Call hangs(const Site& site) {
  return [executor = site.executor(), counter = site.counter](cudaStream_t /*stream*/) {
    detail::fill(executor, counter, 1, Spin{counter});
    return cudaSuccess;
  };
}

bool is_on_host = false;

void plant(AnyOp& op, const std::string& name, Call (*fault)(const Site&)) {
  const auto& all = op.implementations;
  const AnyImplementation on_gpu = *std::ranges::find(all, kOwnImplementation, &AnyImplementation::name);
  const AnyImplementation on_host =
      *std::ranges::find_if(all, [](const AnyImplementation& each) { return each.runs_on_host && !each.expect; });
  // The right implementation's workspace, the counter, and room for a copy of any output.
  const auto own_bytes = [=](const Case& c) {
    return (std::max(on_gpu.workspace_bytes(c), on_host.workspace_bytes(c)) / kCounterBytes + 1) * kCounterBytes;
  };
  AnyImplementation faulty = on_gpu;
  faulty.name = name;
  faulty.runs_on_host = true;
  faulty.configs = {};
  if (is_on_host) faulty.own_operands = on_host.own_operands;
  faulty.origin = Origin::kUser;
  faulty.workspace = [=, problem = op.problem](const Case& c) {
    return own_bytes(c) + kCounterBytes + 8 * problem(c).traffic_bytes();
  };
  faulty.launchers = [=](const Case& c, const OperandSet& sample, bool is_gpu) {
    const Launcher right = (is_gpu ? on_gpu : on_host).launchers(c, sample, is_gpu).front();
    const auto bind = [=, memory = std::make_shared<Memory>(), offset = own_bytes(c)](const OperandSet& set) {
      return fault(
          {right, set, reinterpret_cast<std::int64_t*>(static_cast<char*>(set.options.workspace) + offset), memory});
    };
    return std::vector<Launcher>{{.label = "", .bind = bind}};
  };
  op.add(faulty);
}

}  // namespace
}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  is_on_host = std::count(argv, argv + argc, std::string_view("--device=cpu")) > 0;
  std::deque<AnyOp> copies;
  Ops ops;
  for (const auto& [family, builtin] : kernelmark::python::ops_by_family()) {
    for (const AnyOp* original : builtin) {
      const bool has_ours =
          std::ranges::count(original->implementations, kOwnImplementation, &AnyImplementation::name) > 0;
      if (original->ceiling || !has_ours) continue;
      AnyOp& op = copies.emplace_back(*original);
      plant(op, "right", right);
      plant(op, "wrong_on_a_middle_set", wrong_on_a_middle_set);
      plant(op, "once_in_100", once_in_100);
      plant(op, "stale_counter", stale_counter);
      plant(op, "replays_by_pointer", replays_by_pointer);
      plant(op, "skips_work_when_timed", skips_work_when_timed);
      plant(op, "ignores_strides", ignores_strides);
      plant(op, "hangs", hangs);
      plant(op, "after_the_hang", right);
      ops.push_back(&op);
    }
  }
  return run_program(argc, argv, ops);
}
