"""A small transformers Llama whose norms and linears are kernelmark.ops, against the stock model. From this folder:

python tiny_llama.py --trace=trace.json
kernelmark import trace.json -o llama.yaml
kernelmark run all --suite=llama.yaml
"""

import argparse
import copy
import functools
import sys

import torch
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile, record_function
from transformers import LlamaConfig, LlamaForCausalLM
from transformers.models.llama.modeling_llama import LlamaRMSNorm

from kernelmark import ops

_TOLERANCE = 0.02  # Of the logits' norm. Two right bf16 models differ by their roundings.


def use_kernelmark(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(module, LlamaRMSNorm):
            module.forward = functools.partial(ops.rmsnorm, weight=module.weight, eps=module.variance_epsilon)  # type: ignore[method-assign]
        elif isinstance(module, nn.Linear):
            module.forward = functools.partial(ops.gemm, w=module.weight, bias=module.bias)  # type: ignore[method-assign]


@torch.no_grad()
def logits_of(model: nn.Module, tokens: Tensor) -> Tensor:
    """Of a prefill, and of one decode step after it. The labels become the roles of the imported cases."""
    with record_function("prefill"):
        prefill = model(tokens[:, :-1])
    with record_function("decode"):
        decode = model(tokens[:, -1:], past_key_values=prefill.past_key_values)
    return torch.cat((prefill.logits, decode.logits), dim=1).float()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--trace", help="write a profiler trace of the model with kernelmark.ops here")
    options = parser.parse_args()

    torch.manual_seed(0)
    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = LlamaConfig.from_dict(sizes | {"num_hidden_layers": 2, "vocab_size": 1000, "attention_bias": True})
    stock: nn.Module = LlamaForCausalLM(config)
    for parameter in stock.to(options.device, torch.bfloat16).eval().parameters():
        if parameter.dim() == 1:  # Norms start as ones and biases as zeros, which would hide a mistake.
            parameter.data += 0.1 * torch.randn_like(parameter)
    ours = copy.deepcopy(stock)
    use_kernelmark(ours)

    tokens = torch.randint(1000, (2, 17), device=options.device)
    expected = logits_of(stock, tokens)
    with profile(activities=[ProfilerActivity.CPU], record_shapes=True) as profiler:
        actual = logits_of(ours, tokens)
    if options.trace:
        profiler.export_chrome_trace(options.trace)
    error = float((actual - expected).norm() / expected.norm())
    print(f"The logits differ from the stock model's by {error:.4f} of their norm.")
    return 0 if error < _TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
