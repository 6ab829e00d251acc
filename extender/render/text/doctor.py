"""`doctor` as text."""

from collections.abc import Iterator

from extender.doctor.report import DoctorResult
from extender.render.text.lines import BAD, GOOD, Line
from extender.util.text import counted


def doctor_text(result: DoctorResult) -> Iterator[Line]:
    advice, installed, report = result.advice, result.installations, result.report
    yield from (Line(f"Recommended mode: {advice.mode}", bold=True), Line(advice.reason), Line())
    yield from (Line(f"Installed: {title}, as {', '.join(names)}") for title, names in installed.items())
    if report.problems:
        yield Line(f"{counted(len(report.problems), 'problem')}:", BAD, bold=True)
    else:
        yield Line(f"No problem found{'' if installed else ', and no installation'}.", GOOD, bold=True)
    for problem in report.problems:
        yield from (Line(), Line(problem.message), Line(f"  Fix: {problem.fix}"))
    yield from [Line()] * bool(report.unchecked)
    yield from (Line(f"Not checked: {each}.") for each in report.unchecked)
