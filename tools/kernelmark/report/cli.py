"""Turns result files into one self-contained HTML page, and on request into PNG plots and a flat CSV."""

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from kernelmark import reader
from kernelmark.files import STANDARD_OUTPUT, refuse_to_overwrite, slug, write_whole
from kernelmark.report import flat_csv, page
from kernelmark.report.cards import Card, cards_of
from kernelmark.report.charts.canvas import figure_of, render
from kernelmark.report.gallery import MOST_CHARTS, gallery_of
from kernelmark.tool import Exit, ToolError, add_version, positive_integer, user_path


def main(arguments: Sequence[str]) -> int:
    options = _parser().parse_intermixed_args(arguments)
    found = (file for path in options.results for file in reader.result_files(path, deep=True))
    paths = list({path.resolve(): path for path in found}.values())
    outputs = [path for path in (options.output, options.csv) if path]
    files = [reader.read_file(path) for path in paths]
    refuse_to_overwrite(outputs, [path for file in files for path in file.runs[0].files])
    if not any(file.rows for file in files):
        raise ToolError(f"{', '.join(map(str, options.results))}: holds no timed case")
    cards = cards_of(files)
    write_whole(options.output, page.render(cards, most_charts=options.max_charts))
    if options.csv:
        write_whole(options.csv, flat_csv.render(cards))
    if options.png:
        _write_plots(options.png, cards, options.max_charts)
    if STANDARD_OUTPUT not in outputs:
        print(options.output.absolute())
    return Exit.OK


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "results", type=user_path, nargs="+", help="a JSON file, or a folder with such files at any depth"
    )
    parser.add_argument(
        "-o", "--output", type=user_path, default="report.html", metavar="FILE", help="the page (default: %(default)s)"
    )
    parser.add_argument("--png", type=user_path, metavar="FOLDER", help="also write each chart there")
    parser.add_argument("--csv", type=user_path, metavar="FILE", help="also write every row of every night")
    parser.add_argument(
        "--max-charts",
        type=positive_integer,
        default=MOST_CHARTS,
        metavar="N",
        help="per op and axis (default: %(default)s)",
    )
    add_version(parser)
    return parser


def _write_plots(folder: Path, cards: list[Card], most: int) -> None:
    taken: Counter[str] = Counter()
    for card in cards:
        for chart in gallery_of(card, most):
            name = slug(f"{card.gpu} {chart.title}" if len(cards) > 1 else chart.title)
            taken[name] += 1
            again = f"~{taken[name]}" if taken[name] > 1 else ""
            write_whole(folder / f"{name}{again}.png", render(figure_of(chart.plot()), "png"))
