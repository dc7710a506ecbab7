// Planted faults for bench_attention's check, on the host.
#include <cstddef>
#include <utility>
#include <vector>

#include "baselines/attention/unfused.h"
#include "bench/bench_attention.h"

namespace kernelmark::bench {
namespace {

Implementation<AttentionArgs> faulty(std::string name, void (*change)(AttentionArgs&)) {
  return {.name = std::move(name), .run_on_host = [change](AttentionArgs args) {
            std::vector<std::int32_t> lengths(args.lengths, args.lengths + args.batch);
            args.lengths = lengths.data();
            change(args);
            baselines::UnfusedAttention unfused(args.dtype);
            std::vector<std::byte> workspace(unfused.workspace_bytes(args));
            args.options = {.workspace = workspace.data(), .workspace_bytes = workspace.size()};
            unfused(args, baselines::Executor::host());
          }};
}

void right(AttentionArgs& /*args*/) {}
void drops_a_page(AttentionArgs& a) { const_cast<std::int32_t*>(a.lengths)[0] -= 16; }
void shares_a_table(AttentionArgs& a) { a.cache.page_table_stride = 0; }
void scales_a_little_off(AttentionArgs& a) { a.scale *= 1.02F; }

}  // namespace
}  // namespace kernelmark::bench

using namespace kernelmark::bench;

KERNELMARK_REGISTER(attention_decode_op(), faulty("right", right));
KERNELMARK_REGISTER(attention_decode_op(), faulty("drops_a_page", drops_a_page));
KERNELMARK_REGISTER(attention_decode_op(), faulty("shares_a_table", shares_a_table));
KERNELMARK_REGISTER(attention_decode_op(), faulty("scales_a_little_off", scales_a_little_off));
