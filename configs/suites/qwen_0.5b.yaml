description: Qwen2.5-0.5B with unfused projections, at decode and at prefills of 128, 512 and 2048.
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
