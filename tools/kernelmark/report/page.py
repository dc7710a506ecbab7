"""The HTML page. All that it needs is inside it, and its policy forbids it to load or run anything else."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from kernelmark import text
from kernelmark.breakdown.savings import savings_of
from kernelmark.breakdown.whole_step import key_of_pass, rows_by_step, whole_steps
from kernelmark.compare.comparison import Comparison
from kernelmark.report import forward_pass, history, summary
from kernelmark.report.cards import Card
from kernelmark.report.gallery import MOST_CHARTS, Chart, gallery_of
from kernelmark.results import Results

_TEMPLATES = Path(__file__).with_name("templates")


def render(cards: list[Card], *, most_charts: int = MOST_CHARTS, gate: Comparison | None = None) -> str:
    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        extensions=["jinja2.ext.do"],
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(us=text.microseconds, percent=text.percent, number=_number, plot_data=_plot_data)
    environment.globals.update(counted=text.counted, margin=summary.MARGIN - 1)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = "".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in ("plot.js", "page.js"))
    return environment.get_template("page.html").render(
        gate=gate,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        parts=[
            {
                "card": card,
                "summary": summary.summarise(card.current),
                "gallery": gallery_of(card, most_charts),
                "passes": _passes(card.current),
                "traces": history.traces(card.nights),
            }
            for card in cards
        ],
    )


def _passes(results: Results) -> list[dict[str, object]]:
    steps = rows_by_step(results)
    return [
        {
            "title": each.title,
            "pass": each,
            "savings": savings_of(results, ((part.label, part.calls, part.rows) for part in each.parts)),
            "wholes": whole_steps(steps.get(key_of_pass(each), [])),
        }
        for each in forward_pass.forward_passes(results)
    ]


def _printable(value: object) -> object:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _number(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _plot_data(chart: Chart) -> object:
    """Nested lists, in the order of each tuple's fields, with no more digits than a chart can use."""

    def shortened(value: object) -> object:
        if isinstance(value, tuple | list):
            return [shortened(item) for item in value]
        if isinstance(value, float):
            return int(value) if value.is_integer() and abs(value) < 1e15 else float(f"{value:.5g}")
        return value

    return shortened(chart.plot())
