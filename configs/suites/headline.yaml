description: The shapes on which the kernels are set against the best public ones.
dtype: bf16
cases:
  - ops: rmsnorm
    shapes:
      - rows:1/cols:896
      - rows:1/cols:4096
      - rows:32/cols:4096
      - rows:512/cols:4096
      - rows:4096/cols:896
      - rows:4096/cols:4096
      - rows:4096/cols:7168
      - rows:16384/cols:8192
      - rows:131072/cols:128
  - ops: add_rmsnorm
    shapes:
      - rows:1/cols:4096
      - rows:4096/cols:4096
