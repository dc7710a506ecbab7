"""What the programs say of each model's forward pass, in their results' context."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from kernelmark.results import Results, Run


@dataclass(frozen=True)
class Stored:
    """How a quantized model's checkpoint has its weights."""

    variant: str
    roles: frozenset[str]  # Those that are quantized, in some layers or all.


def stored_weights(results: Results, model: str) -> Stored | None:
    match next(_said_of(reversed(results.runs), "stored_weights", model), None):
        case {"pass": str(variant), "roles": list(roles)}:
            return Stored(variant, frozenset(map(str, roles)))
    return None


def quantized_roles(results: Results, model: str, variant: str) -> frozenset[str]:
    """Those that a variant other than the model's own would quantize. Older files do not say."""
    roles = next(_said_of(reversed(results.runs), "fp8_roles", model), None)
    return frozenset(map(str, roles) if variant.startswith(("FP8 ", "W4A16 ")) and isinstance(roles, list) else ())


def named_contexts(runs: Iterable[Run], model: str, tokens: int) -> set[str]:
    """Of the decode steps of that batch which the runs were asked for by --batch or --context."""
    return {context for context, _ in _part_lists(runs, model, tokens) if context is not None}


def expected_parts(results: Results, model: str, tokens: int, context: str | None) -> list[str] | None:
    """The parts of a plain pass. Older files have one list for all token counts, and the oldest have none."""
    for listed_context, parts in _part_lists(reversed(results.runs), model, tokens):
        if listed_context == context:
            return parts
    lists = (each for each in _said_of(reversed(results.runs), "forward_pass", model) if isinstance(each, list))
    listed = next(lists, None)
    return listed and [str(part) for part in listed]


def _part_lists(runs: Iterable[Run], model: str, tokens: int) -> Iterator[tuple[str | None, list[str]]]:
    """Each after the context that its step was asked for at, if any."""
    for lists in _said_of(runs, "pass_parts", model):
        for entry in lists if isinstance(lists, list) else []:
            match entry:
                case {"tokens": list(counts), "parts": list(parts)} if tokens in counts:
                    context = entry.get("context")
                    yield str(context) if type(context) is int else None, [str(part) for part in parts]


def _said_of(runs: Iterable[Run], key: str, model: str) -> Iterator[object]:
    for run in runs:
        by_model = run.context.get(key)
        if isinstance(by_model, dict) and model in by_model:
            yield by_model[model]
