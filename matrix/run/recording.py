"""Turn what the harness reported into an observation, with no path of this machine in it."""

import contextlib
import json
import os
import re
import signal
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from msgspec import structs

from matrix.core.job import Job
from matrix.core.observation import AT_EXIT, Caught, Frame, Raised, TestResult
from matrix.core.repro import INSTALLED
from matrix.core.utils import syntax
from matrix.core.utils.files import is_kernel_file
from matrix.core.utils.handlers import Handler, handlers
from matrix.core.utils.redact import redact, replace_all
from matrix.envs.environment import Environment
from matrix.errors import InputError
from matrix.judge.drift import missing_name
from matrix.run.scratch import Scratch

HARNESS = Path(__file__).parent / "harness"

_STACK_LINE = re.compile(r'^  File "(.*)", line (\d+) in (.*)$', re.MULTILINE)
_MAX_REPORT = 50 * 10**6
_MAX_STACK = 40


class Recorder:
    def __init__(self, environment: Environment, scratch: Scratch, *, sandboxed: bool):
        self.secrets: Mapping[str, str] | None = {}
        """What to redact, besides credentials and home. With None, nothing is redacted."""
        self.has_redacted = False
        self.opened: dict[str, bool] = {}
        """The outside paths that the last run opened, and whether each is an output."""
        self.imported: list[str] = []
        """The files of the modules that a run said it had imported."""
        self._sandboxed = sandboxed
        self._provider = cache(environment.provider)
        self._scratch = scratch
        self._names = {
            f"{scratch.work}/": "",
            str(scratch.folder): "<scratch>",
            str(environment.site_packages): "<site-packages>",
            str(environment.folder): "<env>",
            str(environment.cache): "<cache>",
            str(HARNESS): "<harness>",
            f"{environment.base}/lib/python": "<lib>/python",
        }

    def clean(self, text: str) -> str:
        """Replace the run's folders with names that are the same everywhere, and redact."""
        portable = self._portable(text)
        redacted = portable if self.secrets is None else redact(portable, self.secrets)
        self.has_redacted |= redacted != portable
        return redacted

    def _portable(self, text: str) -> str:
        """Replace the run's folders but redact nothing, for names that verdicts depend on."""
        return replace_all(text, self._names).encode(errors="replace").decode()

    def report(self, job: Job) -> dict[str, Any]:
        """Return the fields of an `Observation` that come from inside the process."""
        fields: dict[str, Any] = {}
        errors: list[Raised] = []
        caught: list[Caught] = []
        failed: list[str] = []
        skipped: list[str] = []
        tests: dict[str, TestResult] = {}
        begun, self.opened = AT_EXIT, {}
        for line in _read(self._scratch.events).splitlines():
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                event = json.loads(line)  # A crash or the repro itself may have damaged it.
                errors += self._chain(event.get("errors", ()), job)
                if "caught" in event:
                    at = event["handler"]  # It is 0 where the standard library hid the error.
                    swallowed = not at or _handler(job.repro.text, at).swallows
                    chain = self._chain(event["caught"], job)
                    caught.append(Caught(errors=chain, swallowed=swallowed))
                if "opened" in event and not is_kernel_file(event["opened"]):
                    path = event["opened"].encode().decode()  # JSON can store only UTF-8.
                    self.opened[path] = self.opened.get(path, False) or event["writes"]
                if "imported" in event:
                    self.imported = list(map(str, event["imported"]))
                if "test" in event:
                    (failed if event["failed"] else skipped).append(self.clean(event["test"]))
                if "begun" in event:
                    begun = self.clean(event["begun"])
                if "ended" in event:
                    tests.setdefault(self.clean(event["ended"]), self._test_result(event, job))
                if "seconds" in event:
                    fields["script_seconds"] = float(event["seconds"])
                    fields["import_seconds"] = float(event["importing"])
                if "stage" in event:
                    fields["stage"] = self._portable(event["stage"])
                if "cases" in event:
                    fields["cases"] = self._cases(event["cases"], job)
        if begun != AT_EXIT:
            tests.setdefault(begun, TestResult(outcome="unfinished"))
        stack = self._stack(_read(self._scratch.stack), job)
        frames = stack or (errors[0].frames if errors else ())
        return fields | {
            "errors": tuple(errors),
            "caught": None if job.command else tuple(dict.fromkeys(caught)),
            "failed_tests": tuple(failed),
            "skipped_tests": tuple(skipped),
            "tests": tests,
            "stack": stack,
            "importing": _importing(frames, job),
        }

    def _test_result(self, event: Mapping[str, Any], job: Job) -> TestResult:
        return TestResult(
            outcome=event["outcome"] if event["outcome"] in {"passed", "skipped"} else "failed",
            errors=self._chain(event.get("raised", ()), job),
            output=self.clean(event.get("output", "")),
            exit_code=int(event.get("exit_code", 1)),
            signal=signal_name(event.get("signal", 0)),
            timed_out=bool(event.get("timed_out")),
            stack=self._stack(event.get("dump", ""), job),
        )

    def _stack(self, dump: str, job: Job) -> tuple[Frame, ...]:
        stack = self._frames(_STACK_LINE.findall(dump)[::-1], job)
        if len(stack) > _MAX_STACK:
            return stack[: _MAX_STACK // 4] + stack[-3 * _MAX_STACK // 4 :]
        return stack

    def _cases(self, listed: Mapping[str, object], job: Job) -> dict[str, str]:
        """Return a suite's cases. A name that holds a secret is refused, as it must be kept."""
        cases = {
            name.replace(f"{self._scratch.work}/", ""): self.clean(str(operator))
            for name, operator in listed.items()
        }
        if private := next((name for name in cases if self.clean(name) != name), None):
            raise InputError(
                f"{job.repro.name} names a case {self.clean(private)!r}, with a path or a "
                "secret of this machine; have cases() return plain names"
            )
        return cases

    def _chain(self, events: Sequence[Mapping[str, Any]], job: Job) -> tuple[Raised, ...]:
        errors = [self._raised(each, job) for each in events]
        for number, (outer, inner) in enumerate(pairwise(errors), start=1):
            if inner.link == "context" and _gave_up(outer, job):
                errors[number] = replace(inner, link="cause")
        return tuple(errors)

    def _raised(self, event: Mapping[str, Any], job: Job) -> Raised:
        missing = self.clean(event["missing"] or missing_name(event["type"], event["message"]))
        # bubblewrap does not refuse the user's files. It makes them seem absent.
        absent = event["absent"]
        hidden = self._sandboxed and self._portable(absent)[:1] == "/" and os.path.exists(absent)
        return Raised(
            type=self._portable(event["type"]),
            message=self.clean(event["message"]),
            frames=self._frames(event["frames"], job),
            link=event["link"] if event["link"] in {"cause", "context"} else "",
            explicit=bool(event["explicit"]),
            base=self._portable(event["base"]),
            errno="EACCES" if hidden else self._portable(event["errno"]),
            missing=missing,
            provider=missing and self._provider(syntax.root(missing)),
        )

    def _frames(self, raw: Sequence[Sequence[Any]], job: Job) -> tuple[Frame, ...]:
        frames = []
        for path, line, function in raw:
            file = self._portable(path)
            file = self.clean(file) if file.startswith("/") else file
            frame = Frame(file=file, line=int(line), function=self._portable(function))
            if (source := _source(file, job)) is not None:
                text = "".join(source.split("\n")[frame.line - 1 : frame.line]).strip()
                frame = structs.replace(frame, text=self.clean(text[:300]), origin="script")
                if file.startswith(f"{INSTALLED}/"):
                    frame = structs.replace(frame, file=file.partition("/")[2], origin="package")
                frames.append(frame)
            elif file.startswith("<site-packages>/"):
                frames.append(structs.replace(frame, file=file.partition("/")[2], origin="package"))
            elif not file.startswith("<harness>"):
                frames.append(frame)
        # What stands before the script's first frame is the harness's way in, such as pytest.
        first = next((n for n, frame in enumerate(frames) if frame.origin == "script"), 0)
        return tuple(frames[first:])


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name if number else ""
    except ValueError:
        return f"signal {number}"


def _source(file: str, job: Job) -> str | None:
    if file == job.repro.filename and job.repro.text:
        return job.repro.text
    if file in job.files.beside and file.endswith(".py"):
        return job.files.beside[file].read_text(encoding="utf-8-sig", errors="replace")
    return None


def _importing(frames: Sequence[Frame], job: Job) -> bool:
    """Tell whether the innermost line of the repro's own holds an import statement."""
    source, line = _innermost(frames, job)
    return syntax.is_import_line(syntax.parse(source), line)


def _gave_up(error: Raised, job: Job) -> bool:
    return _handler(*_innermost(error.frames, job)).gives_up


def _handler(source: str, line: int) -> Handler:
    around = (each for each in handlers(syntax.parse(source)) if line in each.lines)
    return min(around, key=lambda each: len(each.lines), default=Handler(range(0), False, False))


def _innermost(frames: Sequence[Frame], job: Job) -> tuple[str, int]:
    """Return the source and the line number of the last frame in the repro's own code."""
    for frame in [each for each in frames if each.origin == "script"][-1:]:
        with contextlib.suppress(SyntaxError):
            syntax.parse(source := _source(frame.file, job) or "")
            return source, frame.line
    return "", 0


def _read(path: Path) -> str:
    """Read a report file, unless the repro has replaced it with a link or the like."""
    if path.is_symlink() or not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(min(path.stat().st_size, _MAX_REPORT))  # `read` allocates its whole limit.
