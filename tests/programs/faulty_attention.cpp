// Planted faults for bench_attention's check, on the host.
#include <cstddef>
#include <numbers>
#include <utility>
#include <vector>

#include "baselines/attention/unfused.h"
#include "bench/bench_attention.h"

namespace kernelmark::bench {
namespace {

/// A fault changes the arguments, or copies of their small arrays, of a right implementation.
struct Launched : AttentionArgs {
  std::vector<std::int32_t> own_lengths;
  std::vector<float> own_sinks;
};

Implementation<AttentionArgs> faulty(std::string name, void (*change)(Launched&), std::vector<std::string> features) {
  return {.name = std::move(name),
          .run_on_host =
              [change](const AttentionArgs& given) {
                Launched args{given, {}, {}};
                if (given.lengths != nullptr) {
                  args.own_lengths.assign(given.lengths, given.lengths + given.batch);
                  args.lengths = args.own_lengths.data();
                }
                if (given.sinks != nullptr) {
                  args.own_sinks.assign(given.sinks, given.sinks + given.q_heads);
                  args.sinks = args.own_sinks.data();
                }
                change(args);
                baselines::UnfusedAttention unfused(args.dtype);
                std::vector<std::byte> workspace(unfused.workspace_bytes(args));
                args.options = {.workspace = workspace.data(), .workspace_bytes = workspace.size()};
                unfused(args, baselines::Executor::host());
              },
          .features = std::move(features)};
}

void right(Launched& /*args*/) {}
void drops_a_page(Launched& a) { a.own_lengths.at(0) -= 16; }
void shares_a_table(Launched& a) { a.cache.page_table_stride = 0; }
void scales_a_little_off(Launched& a) { a.scale *= 1.02F; }
void one_key_too_many(Launched& a) { ++a.window; }
void one_key_too_few(Launched& a) { --a.window; }
void drops_the_sinks(Launched& a) { a.sinks = nullptr; }
void drops_the_cap(Launched& a) { a.softcap = 0; }
void swaps_the_scales(Launched& a) { std::swap(a.cache.k_scale, a.cache.v_scale); }
void takes_values_from_the_end(Launched& a) {
  a.cache.v = static_cast<const std::byte*>(a.cache.k) + 2 * (a.dim - a.v_dim);
}

void counts_sinks_twice(Launched& a) {
  for (float& sink : a.own_sinks) sink += std::numbers::ln2_v<float>;
}

bool plant() {
  for (Op<AttentionArgs>* op : {&attention_decode_op(), &attention_prefill_op(), &mla_decode_op()}) {
    op->add(faulty("right", right, {kEveryFeature}));
    op->add(faulty("plain", right, {}));
    op->add(faulty("shares_a_table", shares_a_table, {}));
    op->add(faulty("scales_a_little_off", scales_a_little_off, {}));
    op->add(faulty("one_key_too_many", one_key_too_many, {"window"}));
    op->add(faulty("one_key_too_few", one_key_too_few, {"window"}));
    op->add(faulty("counts_sinks_twice", counts_sinks_twice, {"sinks", "window"}));
    op->add(faulty("drops_the_sinks", drops_the_sinks, {"sinks", "window"}));
    op->add(faulty("drops_the_cap", drops_the_cap, {"softcap"}));
    op->add(faulty("swaps_the_scales", swaps_the_scales, {"k_scale"}));
  }
  attention_decode_op().add(faulty("drops_a_page", drops_a_page, {}));
  mla_decode_op().add(faulty("takes_values_from_the_end", takes_values_from_the_end, {}));
  return true;
}

[[maybe_unused]] const bool kPlanted = plant();

}  // namespace
}  // namespace kernelmark::bench
