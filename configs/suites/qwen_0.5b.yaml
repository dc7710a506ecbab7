description: Qwen2.5-0.5B with unfused projections, at prefills of 128 to 2048 and at decode over 128 to 8192.
sweeps:
  - {models: [qwen2.5_0.5b], tokens: [1, 128, 512, 2048], ops: rmsnorm}
cases:
  - ops: gemm
    shapes:
      - q/m:1/n:896/k:896
      - k/m:1/n:128/k:896
      - v/m:1/n:128/k:896
      - o/m:1/n:896/k:896
      - gate/m:1/n:4864/k:896
      - up/m:1/n:4864/k:896
      - down/m:1/n:896/k:4864
      - q/m:128/n:896/k:896
      - k/m:128/n:128/k:896
      - v/m:128/n:128/k:896
      - o/m:128/n:896/k:896
      - gate/m:128/n:4864/k:896
      - up/m:128/n:4864/k:896
      - down/m:128/n:896/k:4864
      - q/m:512/n:896/k:896
      - k/m:512/n:128/k:896
      - v/m:512/n:128/k:896
      - o/m:512/n:896/k:896
      - gate/m:512/n:4864/k:896
      - up/m:512/n:4864/k:896
      - down/m:512/n:896/k:4864
      - q/m:2048/n:896/k:896
      - k/m:2048/n:128/k:896
      - v/m:2048/n:128/k:896
      - o/m:2048/n:896/k:896
      - gate/m:2048/n:4864/k:896
      - up/m:2048/n:4864/k:896
      - down/m:2048/n:896/k:4864
  - ops: softmax
    shapes:
      - decode/rows:14/cols:128
      - decode/rows:14/cols:512
      - decode/rows:14/cols:2048
      - decode/rows:14/cols:8192
      - prefill/rows:1792/cols:128
      - prefill/rows:7168/cols:512
      - prefill/rows:28672/cols:2048
