description: The sweep of TEAL's plot, 4096 -> 14336 at every sparsity.
dtype: fp16
sparsity: 0..100
cases:
  - {ops: sparse_gemv, shapes: n:14336/k:4096}
