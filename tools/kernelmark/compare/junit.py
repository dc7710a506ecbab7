"""A comparison as JUnit XML: a test per row, which fails exactly where the gate does."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from kernelmark.compare.comparison import Comparison
from kernelmark.compare.verdicts import BAD, Finding, Verdict
from kernelmark.text import microseconds, percent, printable


def render(comparison: Comparison) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="kernelmark")
    for fault in comparison.faults:
        test = SubElement(suite, "testcase", classname="programs", name=printable(fault.partition(":")[0]))
        SubElement(test, "failure", type="fault", message=printable(fault))
    for finding in comparison.worst_first():
        title = printable(finding.row.title)
        test = SubElement(suite, "testcase", classname=title.partition("/")[0], name=title)
        if comparison.fails(finding):
            SubElement(test, "failure", type=finding.verdict.value, message=_message(finding))
        elif finding.verdict in BAD or finding.verdict is Verdict.STILL_FAILING:
            SubElement(test, "skipped", message=_message(finding))
        else:
            SubElement(test, "system-out").text = _message(finding)
    SubElement(suite, "system-out").text = "\n".join(map(printable, [*comparison.notes, comparison.limits()]))

    for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(attribute, str(sum(1 for _ in suite.iter(tag))))
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _message(finding: Finding) -> str:
    times = f"{microseconds(finding.before_us)} -> {microseconds(finding.after_us)} us"
    change = "" if finding.change is None else f" ({percent(finding.change)})"
    return printable("; ".join([f"{finding.verdict.value}: {times}{change}", *finding.notes]))
