"""How much error each built-in op allows PyTorch, and by default any other Python kernel."""

from kernelmark.rounding import Precision

# Eager PyTorch rounds between steps that a fused kernel keeps in fp32.
_TWO_STEPS = Precision(roundings=2)
_ROUNDED_TERMS = Precision(roundings=2, sums_in_output=4)
_EAGER = {
    "rmsnorm": _TWO_STEPS,
    "add_rmsnorm": Precision(roundings=4),
    "rmsnorm_bwd": _ROUNDED_TERMS,
    "softmax_bwd": _ROUNDED_TERMS,
    "softmax_full": _ROUNDED_TERMS,
    "swiglu": _TWO_STEPS,
    "fused_gemm": _ROUNDED_TERMS,
    "add_rmsnorm_quantize": Precision(term_error=2.0**-7),  # Compiled, it normalises the sum before it is rounded.
}
_APPROXIMATE_DIVISION = Precision(term_error=2.0**-20)


def eager_precision(op: str, *, exact_quantize: bool) -> Precision:
    """What PyTorch needs on `op`. Compiled, it divides approximately, which moves a quantized value next to a tie."""
    return _APPROXIMATE_DIVISION if op == "quantize" and not exact_quantize else _EAGER.get(op, Precision())
