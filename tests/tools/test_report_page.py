"""The page in headless Chromium."""

import html
import json
import re
import resource

import pytest

from programs import run
from result_files import HOSTILE, REPORT, document, failed, made_up_run, recorded_night, row, save

# The page's own policy would refuse an added script, so the test's runs in a page round it.
DRIVER = """<iframe src="report.html" width="1280"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document;
  const all = (selector) => Array.from(page.querySelectorAll(selector));
  const shown = (selector) => all(selector).filter((element) => element.offsetParent !== null);
  const texts = (selector) => shown(selector).map((element) => element.textContent.trim());
  const enter = (selector, property, value, event) => {
    all(selector)[0][property] = value;
    all(selector)[0].dispatchEvent(new Event(event));
  };
  document.querySelector("pre").textContent = JSON.stringify((() => { STEPS })());
};
</script>"""


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    run(REPORT, *(recorded_night(night, folder) for night in ("first", "second", "slowed")), cwd=folder)
    return folder


@pytest.fixture
def browse(need, tmp_path):
    chromium = need("chromium")

    def run_steps(folder, steps):
        (folder / "driver.html").write_text(DRIVER.replace("STEPS", steps))
        flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--disable-background-networking"]
        flags += [f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr", "--dump-dom"]
        result = run(chromium, *flags, (folder / "driver.html").as_uri())
        assert "CONSOLE" not in result.stderr  # A script's error, or something that the policy blocked.
        return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", result.stdout, re.DOTALL)[1]))

    return run_steps


def test_it_opens_on_the_forward_pass_and_needs_nothing_else(browse, nights):
    headings, images, links, overflows = browse(
        nights,
        """return [
          texts("h2"),
          shown("figure").map((figure) => figure.querySelector(".series").getBBox().width > 0),
          all("[href]").map((link) => page.querySelector(link.getAttribute("href")) !== null),
          page.documentElement.scrollWidth > page.documentElement.clientWidth];""",
    )
    assert headings[:4] == ["Where a forward pass's time goes", "Summary", "rmsnorm", "add_rmsnorm"]
    assert headings[-3:] == ["Roofline", "History 3 nights", "All rows"]
    assert set(images) == set(links) == {True}
    assert not overflows


def test_the_table_sorts_and_filters(browse, nights):
    rising, falling, names, count = browse(
        nights,
        """const times = () => texts("#rows td:nth-child(2)").map(Number);
        all("#rows th button")[1].click();
        const rising = times();
        all("#rows th button")[1].click();
        const falling = times();
        enter("#rows input", "value", "LLAMA3_8B add_ -thrust", "input");
        return [rising, falling, texts("#rows td:first-child"), texts("#rows output")];""",
    )
    assert len(rising) == 38
    assert rising == sorted(rising) == falling[::-1]
    assert sorted(row_name.split("/")[-1] for row_name in names) == ["cub", "cub", "kernelmark", "kernelmark"]
    assert count == ["4 of 38 rows"]


def test_a_picker_shows_one_forward_pass_at_a_time(browse, nights):
    parts, (gaps,) = browse(
        nights,
        """enter("#forward-pass select", "value", "llama3_8b bf16 tokens:4096", "change");
        return [texts("#forward-pass td:first-child"), texts("#forward-pass .choice p")];""",
    )
    assert parts == ["add_rmsnorm/hidden", "rmsnorm/hidden", "sum of these"]
    assert gaps.startswith("Not covered: gemm/qkv, gemm/o,")


def test_a_chart_is_drawn_when_it_is_picked_and_its_marks_lie_at_their_values(browse, tmp_path):
    cases = [("a", 1, 10), ("a", 2, 20), ("b", 1, 10), ("b", 2, 30), ("b", 3, 40)]
    save(tmp_path / "a.json", document(*(row(f"spin/m/{role}/bf16/tokens:{x}/mine", y) for role, x, y in cases)))
    run(REPORT, "a.json", cwd=tmp_path)
    before, tips, spots, ticks = browse(
        tmp_path,
        """const before = all("figure").map((figure) => figure.children.length > 0);
        enter("#op-1 select", "value", "m b bf16", "change");
        const middle = (shape) => {
          const box = shape.getBoundingClientRect();
          return [box.x + box.width / 2, box.y + box.height / 2];
        };
        const figure = shown("figure")[0];
        const tips = Array.from(figure.querySelectorAll(".series title"));
        const ticks = Array.from(figure.querySelectorAll("text"), (text) => [text.textContent, middle(text)]);
        return [before, tips.map((tip) => tip.textContent), tips.map((tip) => middle(tip.parentNode)), ticks];""",
    )
    assert (before, tips) == ([True, False], ["mine: 10", "mine: 30", "mine: 40"])
    at = dict(ticks)
    for spot, (x, y) in zip(spots, [("1", "10"), ("2", "30"), ("3", "40")], strict=True):
        assert spot == pytest.approx([at[x][0], at[y][1]], abs=2)


def test_the_default_suites_page_is_quick_and_small_and_every_chart_draws(browse, tmp_path):
    def seconds_used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    made_up_run(tmp_path / "in")
    start = seconds_used()
    run(REPORT, "in", cwd=tmp_path)
    assert seconds_used() - start < 15
    assert (tmp_path / "report.html").stat().st_size < 10e6
    charts, broken, overflows = browse(
        tmp_path,
        """const overflows = page.documentElement.scrollWidth > page.documentElement.clientWidth;
        all("figure:empty").forEach(frames[0].drawPlot);
        const broken = all("path[d*=NaN], path[d*=Infinity], path[d*=undefined]");
        return [all("figure > svg").length, broken.length, overflows];""",
    )
    assert (charts > 800, broken, overflows) == (True, 0, False)


def test_names_and_labels_stay_text(browse, tmp_path):
    part = HOSTILE.replace("/", "").replace(":", "")
    counters = {"GB/s": 1, "TFLOPs": 1, "sol": 0.5, "speedup": 2, "calls": 1, "label": HOSTILE}
    rows = [row(f"{part}/{part}/{part}/{part}/tokens:{tokens}/{part}", 5, **counters) for tokens in (1, 2)]
    context = dict.fromkeys(("gpu_name", "git_commit", "driver_version", "date"), HOSTILE)
    context |= {"skipped": [{"name": HOSTILE, "reason": HOSTILE}], "forward_pass": {part: [HOSTILE]}}
    for night in ("a", "b"):
        save(tmp_path / "in" / f"{night}.json", document(*rows, failed(HOSTILE, HOSTILE), **context))
    run(REPORT, "in", cwd=tmp_path)
    planted, scripts, images, cells = browse(
        tmp_path,
        """return [all("[onerror]").length, all("script").length,
                   texts("figure figcaption b").map((title) => title.length > 0), texts("#rows td:first-child")];""",
    )
    assert (planted, scripts, images) == (0, 1, [True] * 3)
    assert ["<img src=x onerror=alert(1)></script></td>&amp;" in cell for cell in cells] == [True] * 3
