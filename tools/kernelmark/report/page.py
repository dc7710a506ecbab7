"""The HTML page. All that it needs is inside it, and its policy forbids it to load or run anything else."""

import base64
import hashlib
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from kernelmark import text
from kernelmark.compare.comparison import Comparison
from kernelmark.report import forward_pass, history, summary
from kernelmark.report.cards import Card
from kernelmark.report.charts.canvas import render as render_figure
from kernelmark.report.gallery import MOST_CHARTS, Chart, gallery_of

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
    environment.filters.update(us=text.microseconds, percent=text.percent, number=_number, image=_image)
    environment.globals.update(counted=text.counted, margin=summary.MARGIN - 1, columns=forward_pass.COLUMNS)
    script = (_TEMPLATES / "page.js").read_text(encoding="utf-8")
    return environment.get_template("page.html").render(
        gate=gate,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        parts=[
            {
                "card": card,
                "summary": summary.summarise(card.current),
                "gallery": gallery_of(card, most_charts),
                "passes": forward_pass.forward_passes(card.current),
                "traces": history.traces(card.nights),
            }
            for card in cards
        ],
    )


def _printable(value: object) -> object:
    return text.printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _number(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _image(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(render_figure(chart.draw(), "svg")).decode()
