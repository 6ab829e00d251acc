"""Answers for people: verdicts, audits and warnings."""
