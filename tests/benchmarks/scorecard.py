"""Figures printed beside their targets."""

import sys


class Scorecard:
    def __init__(self):
        self._misses = 0

    def heading(self, text):
        print(f"\n{text}", flush=True)

    def note(self, what, figure):
        print(f"  {what:<52}{figure}", flush=True)

    def compared(self, what, seconds, reference):
        self.note(what, f"{seconds / reference:.2f}x  ({ms(seconds)} against {ms(reference)})")

    def at_most(self, what, value, limit, unit, detail=""):
        self._judge(what, value <= limit, value, limit, unit, detail)

    def at_least(self, what, value, limit, unit, detail=""):
        self._judge(what, value >= limit, value, limit, unit, detail)

    def above(self, what, value, limit, unit):
        self._judge(what, value > limit, value, limit, unit, "must be above it")

    def _judge(self, what, met, value, limit, unit, detail):
        self._misses += not met
        verdict = f"target {limit:.4g}{unit}: {'met' if met else 'MISSED'}"
        self.note(what, f"{value:.2f}{unit}, {verdict}{f'  ({detail})' if detail else ''}")

    def ratio(self, what, seconds, reference, limit):
        self.at_most(what, seconds / reference, limit, "x", f"{ms(seconds)} against {ms(reference)}")

    def exit(self):
        print(f"\n{self._misses} missed." if self._misses else "\nEvery target is met.")
        sys.exit(1 if self._misses else 0)


def ms(seconds):
    return f"{seconds * 1e3:,.2f} ms"
