"""A commit that a run has shown to bring a transition about."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Proof:
    sha: str
    subject: str
    evidence: str
    link: str | None = None
