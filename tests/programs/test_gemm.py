"""What is special to bench_gemm."""

from programs import GEMM, by_implementation, plan, results, run


def ours(*flags):
    return plan(GEMM, *flags, "--benchmark_filter=/kernelmark/")


def test_a_case_has_its_bytes_flops_and_calls():
    (case,) = [case for case in ours("--model=llama3_70b", "--tp=8", "--tokens=16") if case["role"] == "down"]
    assert case["name"] == "gemm/llama3_70b/down/bf16/tokens:16/m:16/n:8192/k:3584/tp:8/kernelmark"
    assert case["bytes"] == 2 * (16 * 3584 + 8192 * 3584 + 16 * 8192)
    assert (case["flops"], case["calls"]) == (2 * 16 * 8192 * 3584, 80)


def test_one_token_multiplies_by_each_active_weight_once():
    # The published counts of parameters: Llama 3's 8.03 billion and DeepSeek-V3's 37 active ones, less the embedding.
    for model, billions in (("llama3_8b", 7.5), ("deepseek_v3", 36)):
        flops = sum(case["flops"] * case["calls"] for case in ours(f"--model={model}", "--tokens=1"))
        assert abs(flops / 2e9 / billions - 1) < 0.02


def test_the_named_suites():
    assert [case["axes"] for case in ours("--suite=dsv3_fused_a")] == [
        {"tokens": m, "m": m, "n": 2112, "k": 7168} for m in range(1, 17)
    ]
    assert {(case["role"], case["axes"]["m"]) for case in ours("--suite=qwen_0.5b")} == {
        (role, m) for role in ("q", "k", "v", "o", "gate", "up", "down") for m in (1, 128, 512, 2048)
    }


def test_fp32_is_left_to_cublaslt():
    listing = run(GEMM, "--case=m:1/n:8/k:8", "--dtype=fp32", "--benchmark_list_tests")
    assert [name.split("/")[-2] for name in listing.stdout.split()] == ["cublaslt", "cublaslt_default"]
    assert "kernelmark: it takes fp16 and bf16" in listing.stderr


def test_the_reference_is_cublaslts_best_and_names_its_algorithm(gpu):
    rows = by_implementation(results(GEMM, "--case=m:17/n:4008/k:1376")["benchmarks"])
    assert rows["cublaslt"]["speedup"] == 1
    assert rows["cublaslt"]["label"].startswith("algo ")
    assert rows["cublaslt_default"]["label"].startswith("algo ")


def test_ragged_shapes_pass_the_check(gpu):
    sizes = ((4008, 1376), (4008, 360), (1001, 777), (1001, 360))
    cases = [f"--case=m:{m}/n:{n}/k:{k}" for m in (3, 17, 129, 1000) for n, k in sizes]
    rows = results(GEMM, *cases, "--dtype=fp16,bf16", "--once", "--benchmark_filter=kernelmark")["benchmarks"]
    assert len(rows) == 32
    assert max(row["rel_err"] for row in rows) < 2e-3
