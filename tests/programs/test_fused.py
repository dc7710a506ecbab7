"""What is special to bench_fused."""

import pytest

from programs import FUSED, plan, results, run


def shapes(*flags, op):
    cases = plan(FUSED, *flags, f"--benchmark_filter=^{op}/.*/kernelmark")
    assert {case["calls"] for case in cases} == {0}
    return [case["name"].split("/bf16/")[1].removesuffix("/kernelmark") for case in cases]


def test_a_dense_step_has_five_gemms_of_a_few_tokens():
    assert shapes("--model=llama3_8b", "--tokens=1,17", op="fused_gemm") == [
        "tokens:1/m:1/n:6144/k:4096/norm:1/epilogue:store",
        "tokens:1/m:1/n:4096/k:4096/norm:0/epilogue:residual",
        "tokens:1/m:1/n:14336/k:4096/norm:1/epilogue:swiglu",
        "tokens:1/m:1/n:4096/k:14336/norm:0/epilogue:residual",
        "tokens:1/m:1/n:128256/k:4096/norm:1/epilogue:store",
    ]


@pytest.mark.parametrize(("model", "most"), [("llama3_8b", 4), ("llama3_70b", 2), ("llama3_405b", 1)])
def test_a_model_gives_the_norm_to_the_gemm_while_a_block_holds_all_tokens(model, most):
    names = shapes(f"--model={model}", "--tokens=1,2,3,4,5,16", op="qkv_rope_cache")
    assert [name.endswith("norm:1") for name in names] == [tokens <= most for tokens in (1, 2, 3, 4, 5, 16)]


def test_a_model_gives_its_norms_and_its_latent():
    assert shapes("--model=qwen3_8b,deepseek_v3", "--tokens=4", op="rope_cache") == [
        "tokens:4/q_heads:32/kv_heads:8/dim:128/style:neox/norm:1",
        "tokens:4/q_heads:128/kv_heads:1/dim:64/style:interleaved/norm:1/latent:512",
    ]


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        ("m:1/n:8/k:60/norm:0/epilogue:store", "multiple of 8"),
        ("m:1/n:8/k:16392/norm:1/epilogue:store", "at most 16384"),
        ("tokens:1/q_heads:1/kv_heads:1/dim:24/style:neox/norm:0", "a multiple of 16"),
        ("rows:1/cols:32776", "at most 32768"),
    ],
)
def test_what_a_kernel_cannot_serve_is_a_named_skip(shape, reason):
    assert reason in run(FUSED, f"--case={shape}", "--plan").stderr


SMALL_CASES = {
    "m:1,5/n:13/k:72/norm:0,1/epilogue:store,residual,swiglu,geglu,clamped/bias:1": 20,
    "tokens:19/q_heads:3/kv_heads:2/dim:48/style:neox,interleaved/norm:0,1/rotary:32,48/kv:plain,fp8": 16,
    "tokens:1,5/hidden:8/q_heads:3/kv_heads:1/dim:24/style:neox,interleaved/norm:0,1/rotary:16/bias:1/kv:plain,fp8": 16,
    "rows:3/cols:8,136": 4,
}
LARGE_CASES = {
    "m:1,2,7/n:1,9001/k:8,3592/norm:1/epilogue:residual,swiglu": 24,
    "m:1,2,16/n:300/k:904,32768/norm:0/epilogue:store": 6,
    "m:1,2,8,9,40/n:2251,8190,9001/k:2056,13000/norm:0/epilogue:swiglu/bias:1": 30,
    "tokens:1,70/q_heads:5/kv_heads:1/dim:64,256/style:neox/norm:1/latent:8,512": 8,
    "tokens:1,2,3,16/hidden:2048,4104/q_heads:32/kv_heads:8/dim:128/style:neox/norm:0,1": 16,
    "tokens:7,16/hidden:520/q_heads:128/kv_heads:8/dim:128/style:neox/norm:0": 2,
    "rows:1,200/cols:1024,2056,9000,32768": 16,
}


def test_every_form_passes_the_full_check(device):
    flags = [f"--case={shape}" for shape in SMALL_CASES] + ["--dtype=fp16", "--check=full", "--cache=warm"]
    only_ours = ["--benchmark_filter=/kernelmark"] * ("cpu" not in device)
    assert len(results(FUSED, *flags, *only_ours, device, "--once")["benchmarks"]) == sum(SMALL_CASES.values())


def test_every_tile_is_right_as_a_dependent_launch(gpu):
    flags = [f"--case={shape}" for shape in LARGE_CASES] + ["--benchmark_filter=/kernelmark", "--pdl", "--once"]
    assert len(results(FUSED, *flags)["benchmarks"]) == sum(LARGE_CASES.values())
