// Planted faults, each a right rmsnorm with one thing done wrong. They run on the GPU and on the host alike.
#include <csignal>
#include <cstring>
#include <stdexcept>

#include "baselines/rmsnorm/thrust.h"
#include "bench/bench_rmsnorm.h"

namespace {

using kernelmark::RmsNormArgs;
using kernelmark::baselines::Executor;
using kernelmark::bench::Case;
using kernelmark::bench::rmsnorm_op;

void normalise(const RmsNormArgs& args, Executor executor) { kernelmark::baselines::thrust_rmsnorm(args, executor); }

/// Sets every byte of one element.
void overwrite(const RmsNormArgs& args, Executor executor, const void* matrix, std::int64_t index, int byte) {
  const std::int64_t size = kernelmark::size_of(args.dtype);
  void* element = static_cast<char*>(const_cast<void*>(matrix)) + index * size;
  if (executor.on_gpu) {
    cudaMemsetAsync(element, byte, size, executor.stream);
  } else {
    std::memset(element, byte, size);
  }
}

using Fault = std::function<void(const RmsNormArgs&, Executor)>;

kernelmark::bench::Implementation<RmsNormArgs> faulty(const std::string& name, const Fault& run) {
  return {.name = name,
          .launch =
              [run](const RmsNormArgs& args, cudaStream_t stream) {
                run(args, Executor::gpu(stream));
                return cudaSuccess;
              },
          .run_on_host = [run](const RmsNormArgs& args) { run(args, Executor::host()); },
          .workspace =
              [](const Case& c) {
                return kernelmark::baselines::thrust_rmsnorm_workspace(c.size("rows"), c.size("cols"));
              }};
}

/// The right result, and then `fault`.
Fault then(const Fault& fault) {
  return [fault](const RmsNormArgs& args, Executor executor) {
    normalise(args, executor);
    fault(args, executor);
  };
}

void writes_nothing(const RmsNormArgs& /*a*/, Executor /*e*/) {}
void one_wrong(const RmsNormArgs& a, Executor e) { overwrite(a, e, a.y, a.rows * a.cols - 1, 0x44); }
void one_nan(const RmsNormArgs& a, Executor e) { overwrite(a, e, a.y, 5, 0xff); }
void past_end(const RmsNormArgs& a, Executor e) { overwrite(a, e, a.y, a.rows * a.cols, 0); }
void before_start(const RmsNormArgs& a, Executor e) { overwrite(a, e, a.y, -1, 0); }
void changes_input(const RmsNormArgs& a, Executor e) { overwrite(a, e, a.x, 3, 0x44); }

void past_workspace(const RmsNormArgs& a, Executor e) {
  overwrite(a, e, static_cast<char*>(a.options.workspace) + a.options.workspace_bytes, 0, 0);
}

void drops_eps(RmsNormArgs a, Executor e) {
  a.eps = 0;
  normalise(a, e);
}

/// As a kernel that caches a pointer would.
void keeps_first_weights(RmsNormArgs a, Executor e) {
  static const void* const first = a.weight;
  a.weight = first;
  normalise(a, e);
}

/// Passes its check, and fails some repetitions later if it is launched anew each time.
void fails_late(const RmsNormArgs& /*a*/, Executor /*e*/) {
  static int launches = 0;
  if (++launches > 6000) throw std::runtime_error("worn \"out\",\nat last");
}

void synchronises(const RmsNormArgs& /*a*/, Executor e) {
  if (e.on_gpu) cudaStreamSynchronize(e.stream);
}

/// Outside a graph, nothing but the timer orders this with the stream that it was given.
void on_own_stream(const RmsNormArgs& a, Executor e) {
  static cudaStream_t own = nullptr;
  if (e.on_gpu && own == nullptr) cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
  normalise(a, e.on_gpu ? Executor::gpu(own) : e);
}

void on_default_stream(const RmsNormArgs& a, Executor e) { normalise(a, e.on_gpu ? Executor::gpu(nullptr) : e); }

/// Its time grows with `repeats`. With none it is the fastest, and wrong.
kernelmark::bench::Implementation<RmsNormArgs> tunable() {
  auto implementation = faulty("knobs", [](const RmsNormArgs& a, Executor e) {
    const int repeats = a.options.config != nullptr ? (*a.options.config)["repeats"] : 8;
    for (int i = 0; i < repeats; ++i) normalise(a, e);
  });
  implementation.configs = [](const RmsNormArgs& a) {
    std::vector<kernelmark::LaunchConfig> configs;
    for (const int repeats : {8, 0, 16, 1, 4, 12, 6}) {
      if (a.rows > 1) configs.push_back({{"repeats", repeats}, {"idle", 1}});
    }
    return configs;
  };
  return implementation;
}

/// It does in `prepare` what no launch may do, and fails if it is prepared twice.
kernelmark::bench::Launch<RmsNormArgs> prepare_once(const RmsNormArgs& /*sample*/) {
  static int calls = 0;
  if (++calls > 1) throw std::runtime_error("prepared twice");
  cudaDeviceSynchronize();
  return kernelmark::rmsnorm;
}

void illegal_access(RmsNormArgs a, Executor e) {
  if (!e.on_gpu) std::raise(SIGSEGV);
  a.y = nullptr;
  normalise(a, e);
}

KERNELMARK_REGISTER(rmsnorm_op(), faulty("writes_nothing", writes_nothing));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("one_wrong", then(one_wrong)));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("one_nan", then(one_nan)));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("past_end", then(past_end)));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("before_start", then(before_start)));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("past_workspace", then(past_workspace)));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("changes_input", then(changes_input)));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("drops_eps", drops_eps));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("keeps_first_weights", keeps_first_weights));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("fails_late", then(fails_late)));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("synchronises", then(synchronises)));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("on_own_stream", on_own_stream));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("on_default_stream", on_default_stream));
KERNELMARK_REGISTER(rmsnorm_op(), tunable());
KERNELMARK_REGISTER(rmsnorm_op(), {.name = "prepared", .prepare = prepare_once});
KERNELMARK_REGISTER(rmsnorm_op(), faulty("illegal_access", illegal_access));
KERNELMARK_REGISTER(rmsnorm_op(), faulty("right", normalise));

}  // namespace
