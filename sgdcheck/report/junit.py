"""A summary as JUnit XML: a suite for each config and a case for each check."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from sgdcheck.report.escaping import printable, printable_lines
from sgdcheck.report.rows import Row, experiment_rows
from sgdcheck.results import Summary

_COUNTERS = {"failures": "failure", "errors": "error", "skipped": "skipped"}


def junit_xml(summary: Summary) -> str:
    """An inconclusive check and an experiment without checks are skipped, never passed."""
    root = Element("testsuites", name="sgdcheck")
    suites: dict[str, Element] = {}
    # CI servers merge cases of one name, which could hide a failure behind a pass.
    seen: Counter[tuple[str, str]] = Counter()
    for experiment in summary.experiments:
        config = printable(experiment.config) or "sgdcheck"
        if config not in suites:
            suites[config] = SubElement(root, "testsuite", name=config)
        for row in experiment_rows(experiment):
            name = printable(f"{row.experiment}: {row.claim or 'no check'}")
            seen[config, name] += 1
            if seen[config, name] > 1:
                name += f" ({seen[config, name]})"
            _describe(SubElement(suites[config], "testcase", classname=config, name=name), row)
    for element in (root, *suites.values()):
        element.set("tests", str(len(element.findall(".//testcase"))))
        for attribute, tag in _COUNTERS.items():
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _describe(case: Element, row: Row) -> None:
    facts = {
        "quantity": row.quantity,
        "measured": row.measured,
        "slack": row.slack,
        "verdict": row.verdict,
        "reason": row.reason,
    }
    details = printable_lines("\n".join(f"{key}: {text}" for key, text in facts.items() if text))
    if row.status == "pass":
        SubElement(case, "system-out").text = details
        return
    broken = "error" if row.verdict.startswith("error") else "failure"
    message = printable(f"{row.verdict}: {row.reason}")
    SubElement(case, broken if row.status == "fail" else "skipped", message=message).text = details
