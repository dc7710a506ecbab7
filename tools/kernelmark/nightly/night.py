"""One night, from its jobs to its place in the history."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kernelmark import reader
from kernelmark.compare import console, junit, markdown
from kernelmark.compare.comparison import Comparison, compare
from kernelmark.compare.verdicts import Rules, Verdict, judge
from kernelmark.files import write_output, write_whole
from kernelmark.nightly import history
from kernelmark.nightly.jobs import Job, Outcome, digest_of, forget
from kernelmark.nightly.plan import Plan, rechecks
from kernelmark.report import page
from kernelmark.report.cards import Card
from kernelmark.results import Results
from kernelmark.text import counted, microseconds, percent
from kernelmark.tool import Exit, ToolError, say

_NIGHTS_IN_REPORT = 60

Launcher = Callable[[Path, list[Job]], None]


@dataclass
class Night:
    root: Path
    plan: Plan
    rules: Rules
    launch: Launcher
    accept: bool
    gate: str | None = None  # As the user wrote it.

    def run(self) -> Exit:
        folder = history.workbench(self.root, self.plan.fingerprint())
        jobs = self.plan.jobs()
        outcomes = self._resume(folder, jobs)
        results = reader.merge(job.results(folder) for job in jobs)
        gpu = self._the_gpu(folder, results, outcomes)
        series = history.Series(self.root, gpu, self.plan.suite_name)

        baseline = self._baseline(series)
        comparison = compare(baseline or Results(), results, self.rules)
        is_gated = any(self.rules.gates(finding.row) for finding in comparison.findings)
        if self.gate is not None and not is_gated and not any(outcome.fault for outcome in outcomes):
            example = next(iter(results.rows.values())).title
            raise ToolError(
                f"--gate {self.gate!r} matches no row; names look like {example}. The night is kept for a rerun"
            )
        outcomes_again = self._measure_suspects_again(folder, jobs, comparison)
        comparison.notes += dict.fromkeys(note for outcome in outcomes + outcomes_again for note in outcome.notes)
        faults = [outcome.fault for outcome in outcomes + outcomes_again if outcome.fault]
        comparison.faults += faults
        failed = [f.row for f in comparison.findings if f.verdict is Verdict.FAILED and comparison.fails(f)]
        broken = faults + [f"{row.title} failed" for row in dict.fromkeys(failed + history.wrong_kernels(results))]
        if not is_gated:
            comparison.notes.append("no row can fail this night: they all only warn; --gate says which should")
        if baseline and any(finding.verdict is Verdict.NEW for finding in comparison.findings):
            comparison.notes.append("new cases have no baseline until a night that holds them is accepted")
        if baseline and baseline.rows.keys().isdisjoint(results.rows):
            comparison.faults.append("baseline: no case in common; other flags need a --history of their own")

        card = Card(gpu, [*series.recent(_NIGHTS_IN_REPORT - 1), results], results)
        write_whole(folder / "summary.md", markdown.render(comparison))
        write_whole(folder / "junit.xml", junit.render(comparison))
        write_whole(folder / "report.html", page.render([card], gate=comparison))
        history.write_record(folder, comparison.headline(), comparison.notes, broken)
        filed = series.file(folder, results)
        write_output(f"{console.render(comparison, unchanged=False)}Report: {filed / 'report.html'}\n")

        if not self.accept and baseline is not None:
            return Exit.RED if comparison.is_red else Exit.OK
        if broken:
            say(f"this night is not accepted as the baseline: {broken[0]}")
            return Exit.RED
        history.accept(filed)
        return Exit.OK

    def _resume(self, folder: Path, jobs: list[Job]) -> list[Outcome]:
        """Keeps nothing of an interrupted night if a file that it read has changed since, or the commit."""
        kept = {job.name: outcome for job in jobs if (outcome := job.outcome(folder))}
        if any(digest_of(Path(path)) != digest for each in kept.values() for path, digest in each.inputs.items()):
            say("a model or a suite has changed since, so every program runs again")
            forget(folder, but=[])
            return self._finish(folder, jobs)

        outcomes = self._finish(folder, jobs)
        new = [job for job in jobs if job.name not in kept]
        if kept and new:
            old_commits, new_commits = (_commits(folder, part) for part in ([j for j in jobs if j not in new], new))
            if old_commits and new_commits and old_commits != new_commits:
                say("the commit has changed since, so the programs that had finished run again")
                forget(folder, but=new)
                return self._finish(folder, jobs)
        return outcomes

    def _finish(self, folder: Path, jobs: list[Job]) -> list[Outcome]:
        if waiting := [job for job in jobs if job.outcome(folder) is None]:
            self.launch(folder, waiting)
        outcomes = {job.name: job.outcome(folder) for job in jobs}
        if unfinished := [name for name, outcome in outcomes.items() if outcome is None]:
            raise ToolError(f"{', '.join(unfinished)} did not finish; the same command resumes the night in {folder}")
        return [outcome for outcome in outcomes.values() if outcome]

    def _the_gpu(self, folder: Path, results: Results, outcomes: list[Outcome]) -> str:
        """The one model that the night ran on. Without one, it has no place in the history."""
        gpus = results.values_of("gpu_name")
        if results.rows and len(gpus) <= 1:
            return gpus[0] if gpus else "unknown"
        for fault in filter(None, (outcome.fault for outcome in outcomes)):
            say(fault)
        where = f"what there is of this night is in {history.set_aside(folder)}"
        if results.rows:
            raise ToolError(f"the shards ran on different GPUs, {' and '.join(gpus)}; {where}")
        codes = {outcome.code for outcome in outcomes if outcome.fault} or {Exit.BAD_INPUT}
        code = next((code for code in (Exit.NO_GPU, Exit.BAD_INPUT) if code in codes), Exit.RED)
        raise ToolError(f"no program timed any case; {where}", code)

    def _baseline(self, series: history.Series) -> Results | None:
        try:
            return series.baseline()
        except ToolError:
            if self.accept:
                return None
            raise

    def _measure_suspects_again(self, folder: Path, jobs: list[Job], comparison: Comparison) -> list[Outcome]:
        """A row stays slower unless a fresh process clears it. A wrong result gets no second chance."""
        suspects = [f for f in comparison.findings if f.verdict is Verdict.SLOWER and comparison.fails(f)]
        if not suspects:
            return []
        say(f"measuring {counted(len(suspects), 'suspect')} again")
        again = [
            recheck
            for job in jobs
            for recheck in rechecks(job, [f.row.name for f in suspects if f.row.run.path == folder / job.output])
        ]
        outcomes = self._finish(folder, again)
        results = reader.merge(job.results(folder) for job in again)
        second = {finding.row.name: finding for finding in judge(comparison.baseline, results, self.rules)}
        for suspect in suspects:
            finding = second[suspect.row.name]
            if finding.change is None:
                suspect.notes.append(f"measured again: {finding.after.error if finding.after else 'no result'}")
                continue
            suspect.notes.append(f"measured again: {microseconds(finding.after_us)} us ({percent(finding.change)})")
            if finding.verdict is not Verdict.SLOWER:
                suspect.verdict = Verdict.NOISY
        return outcomes


def _commits(folder: Path, jobs: list[Job]) -> list[str]:
    return reader.merge(job.results(folder) for job in jobs).values_of("git_commit")
