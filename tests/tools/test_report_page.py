"""The page in headless Chromium."""

import html
import json
import re

import pytest

from programs import run
from result_files import HOSTILE, REPORT, document, failed, recorded_night, row, save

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


def test_it_opens_on_the_summary_and_needs_nothing_else(browse, nights):
    headings, images, links, overflows = browse(
        nights,
        """return [
          texts("h2"),
          all("img").map((image) => image.src.startsWith("data:") && image.naturalWidth > 0),
          all("[href]").map((link) => page.querySelector(link.getAttribute("href")) !== null),
          page.documentElement.scrollWidth > page.documentElement.clientWidth];""",
    )
    assert headings[:4] == ["Summary", "Where a forward pass's time goes", "rmsnorm", "add_rmsnorm"]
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
        """return [all("[onerror]").length, all("script").length, all("img").map((image) => image.naturalWidth > 0),
                   texts("#rows td:first-child")];""",
    )
    assert (planted, scripts, images) == (0, 1, [True] * 3)
    assert ["<img src=x onerror=alert(1)></script></td>&amp;" in cell for cell in cells] == [True] * 3
