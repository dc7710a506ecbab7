# Launch configs that kernelmark has tuned. Each --tune rewrites this file.
version: 1
gpus:
  "NVIDIA H200":
    "add_rmsnorm":
      bf16:
        "rows:512/cols:4096": {config: "threads:256/vectors:2/rows:1/cluster:1/one_wave:0/prefetch_kb:0", time_us: 5.37587, built_in_us: 5.40182}
        "rows:7/cols:769": {config: "threads:1024/vectors:0/rows:1/cluster:1/one_wave:0/prefetch_kb:0", time_us: 2.276, built_in_us: 5.5685}
    "gemm":
      bf16:
        "m:128/n:264/k:361": {config: "kernel:0/tile_m:16/tile_n:16/tile_k:32/warps:6/split:1/cluster_m:1/cluster_n:1/band:0", time_us: 3.76619, built_in_us: 21.4254}
        "m:16/n:896/k:4096": {config: "kernel:0/tile_m:16/tile_n:8/tile_k:128/warps:4/split:4/cluster_m:1/cluster_n:1/band:0", time_us: 4.25825, built_in_us: 6.31888}
        "m:256/n:512/k:1024": {config: "kernel:1/tile_m:64/tile_n:32/tile_k:64/warps:4/split:2/cluster_m:1/cluster_n:1/band:8", time_us: 4.0105, built_in_us: 4.196}
    "gemm_fp8":
      bf16:
        "m:16/n:896/k:4096/scaling:block": {config: "kernel:0/tile_m:16/tile_n:32/tile_k:128/warps:8/split:4/cluster_m:1/cluster_n:1/band:0", time_us: 4.014, built_in_us: 4.18981}
        "m:256/n:512/k:1024/scaling:row": {config: "kernel:2/tile_m:64/tile_n:32/tile_k:128/warps:4/split:1/cluster_m:1/cluster_n:1/band:4", time_us: 3.88875, built_in_us: 3.88875}
    "rmsnorm":
      bf16:
        "rows:512/cols:4096": {config: "threads:256/vectors:2/rows:1/cluster:1/one_wave:1/prefetch_kb:0", time_us: 3.58859, built_in_us: 3.58859}
        "rows:7/cols:769": {config: "threads:1024/vectors:0/rows:1/cluster:1/one_wave:0/prefetch_kb:0", time_us: 2.17819, built_in_us: 4.52569}
    "softmax":
      bf16:
        "rows:512/cols:4096": {config: "threads:256/vectors:2/rows:1/cluster:1/one_wave:0/prefetch_kb:0", time_us: 3.80471, built_in_us: 3.80471}
        "rows:7/cols:769": {config: "threads:128/vectors:0/rows:1/cluster:1/one_wave:0/prefetch_kb:0", time_us: 2.35044, built_in_us: 2.35044}
    "softmax_bwd":
      bf16:
        "rows:512/cols:4096": {config: "threads:256/vectors:1/rows:1/cluster:2/one_wave:0/prefetch_kb:0", time_us: 4.77348, built_in_us: 4.77348}
        "rows:7/cols:769": {config: "threads:128/vectors:0/rows:1/cluster:1/one_wave:0/prefetch_kb:0", time_us: 2.09019, built_in_us: 2.09019}
    "sparse_gemv":
      bf16:
        "n:1024/k:1536/sparsity:50": {config: "tile_n:32/tile_k:4096/split:1/stages:3", time_us: 3.15419, built_in_us: 3.15419}
