add_subdirectory(model)
add_subdirectory(tune)
add_subdirectory(harness)

kernelmark_add_library(product product.cu)
target_link_libraries(kernelmark_product PUBLIC kernelmark::harness)

kernelmark_bundle(fp8_checks fp8/gemm_check.cu ops/quantize.cu)
kernelmark_add_library(fp8_ops ops/gemm_fp8.cpp ${fp8_checks})
target_link_libraries(kernelmark_fp8_ops PUBLIC kernelmark::product)

kernelmark_bundle(w4a16_sources w4a16/check.cu w4a16/own_operands.cu)
kernelmark_add_library(w4a16_checks ${w4a16_sources})
target_link_libraries(kernelmark_w4a16_checks PUBLIC kernelmark::product)

kernelmark_add_library(moe_checks moe/checks.cu)
target_link_libraries(kernelmark_moe_checks PUBLIC kernelmark::w4a16_checks)

kernelmark_bundle(logits_sources logits/cross_entropy_check.cu logits/sample_check.cu)
kernelmark_add_library(logits_checks logits/choice.cpp logits/fit.cpp ${logits_sources})
target_link_libraries(kernelmark_logits_checks PUBLIC kernelmark::harness PRIVATE fmt::fmt)

kernelmark_add_library(fused_checks fused/checks.cu)
target_link_libraries(kernelmark_fused_checks PUBLIC kernelmark::harness)

kernelmark_add_library(step_parts step/chain.cpp step/check.cu step/launch.cpp step/linear_chain.cpp)
target_link_libraries(kernelmark_step_parts PUBLIC kernelmark::logits_checks kernelmark::w4a16_checks)

kernelmark_bundle(attention_ops ops/attention.cu ops/batched_gemm.cu)

# Messages, flags and a forward pass's parts are listed in this order.
kernelmark_add_family(ceilings ops/ceilings.cu kernelmark::product)
kernelmark_add_family(rmsnorm ops/rmsnorm.cu)
kernelmark_add_family(gemm ops/gemm.cpp kernelmark::product)
kernelmark_add_family(softmax ops/softmax.cu)
kernelmark_add_family(rope ops/rope.cu)
kernelmark_add_family(attention ${attention_ops} kernelmark::product)
kernelmark_add_family(swiglu ops/swiglu.cu)
kernelmark_add_family(sparse_gemv ops/sparse_gemv.cu)
kernelmark_add_family(fp8 ops/fp8.cpp kernelmark::fp8_ops)
kernelmark_add_family(moe ops/moe.cpp kernelmark::moe_checks)
kernelmark_add_family(w4a16 ops/w4a16.cpp kernelmark::w4a16_checks)
kernelmark_add_family(delta_net ops/delta_net.cu)
kernelmark_add_family(logits ops/logits.cpp kernelmark::logits_checks)
kernelmark_add_family(fused ops/fused.cpp kernelmark::fused_checks)
kernelmark_add_family(step ops/step.cpp kernelmark::step_parts)

# The specs are written in the harness's types, and the harness reads any suite through the specs.
kernelmark_add_specs(attention/check_passes.cpp attention/model_shapes.cpp attention/problem.cpp compatibility.cpp
                     logits/sample_passes.cpp moe/routing.cpp step/layout.cpp step/operands.cpp w4a16/axes.cpp w4a16/tensors.cpp)
kernelmark_unite(kernelmark_specs)
target_link_libraries(kernelmark_specs PRIVATE kernelmark::harness)
target_link_libraries(kernelmark_harness PRIVATE kernelmark::specs)

if(KERNELMARK_PYTHON)
  add_subdirectory(python)
endif()
