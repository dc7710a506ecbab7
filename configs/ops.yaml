# Every op of every program. A suite serves them all, so each program needs this list to tell another's op, role or
# axis, which it passes over, from a misspelt one, which it refuses.
launch: {}
read: {axes: [bytes]}
write: {axes: [bytes]}
copy: {axes: [bytes]}
matmul: {axes: [m, n, k]}
rmsnorm: {axes: [rows, cols], roles: [hidden, q_norm, k_norm, q_latent, kv_latent]}
add_rmsnorm: {axes: [rows, cols], roles: [hidden]}
rmsnorm_bwd: {axes: [rows, cols], roles: [hidden, q_norm, k_norm, q_latent, kv_latent]}
gemm: {axes: [m, n, k], roles: [qkv, qkv_a, q, kv_a, q_b, kv_b, o, gate_up, down, router, expert_gate_up, expert_down, shared_gate_up, shared_down, lm_head]}
softmax: {axes: [rows, cols], roles: [hidden, scores, logits]}
softmax_bwd: {axes: [rows, cols], roles: [hidden, scores, logits]}
softmax_full: {axes: [rows, cols], roles: [hidden, scores, logits]}
rope: {axes: [tokens, q_heads, kv_heads, dim, style], optional_axes: [batch, rotary, inplace], roles: [qk]}
swiglu: {axes: [rows, cols], roles: [mlp, expert, shared]}
sparse_gemv: {axes: [n, k], optional_axes: [sparsity], roles: [qkv, qkv_a, q, kv_a, q_b, kv_b, o, gate_up, down, router, expert_gate_up, expert_down, shared_gate_up, shared_down, lm_head]}
quantize: {axes: [rows, cols], optional_axes: [scaling, format], roles: [qkv, qkv_a, q, kv_a, q_b, kv_b, o, gate_up, down, router, expert_gate_up, expert_down, shared_gate_up, shared_down, lm_head]}
gemm_fp8: {axes: [m, n, k], optional_axes: [scaling], roles: [qkv, qkv_a, q, kv_a, q_b, kv_b, o, gate_up, down, router, expert_gate_up, expert_down, shared_gate_up, shared_down, lm_head]}
attention_decode: {axes: [batch, context, q_heads, kv_heads, dim], optional_axes: [page], roles: [attention]}
attention_prefill: {axes: [batch, context, q_heads, kv_heads, dim], optional_axes: [page], roles: [attention]}
