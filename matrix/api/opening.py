"""From what `--repro` names to a repro. Among a report's scripts, the evidence decides."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from matrix import ecosystem
from matrix.api.models import Models, Prepared, model_flags
from matrix.api.projects import Projects
from matrix.api.session import Session
from matrix.errors import InputError
from matrix.intake import script
from matrix.intake.header import as_untrusted
from matrix.intake.models.entries import Entry, entry_of, is_list, listed
from matrix.intake.models.files import is_model
from matrix.intake.project_tests import names_tests
from matrix.intake.reports.candidates import Candidate
from matrix.intake.reports.packages import Given
from matrix.intake.reports.report import Report
from matrix.intake.stand_ins import OWN_SHIM, Draft, Shims, add_stand_ins
from matrix.judge.verdict import Judgement, Rules
from matrix.model.lock import Request
from matrix.model.repro import Repro, Runnable
from matrix.model.versions import Versions
from matrix.plumbing.files import STDIN, read_input
from matrix.plumbing.text import joined, one_line, plural
from matrix.run.executor import Run

_MOST_TRIED = 8


def as_reported(repro: Repro) -> Request:
    return repro.reported_request(repro.default_python())


class Opener:
    def __init__(
        self,
        session: Session,
        given: Given | None = None,
        *,
        block: int | None = None,
        shimmed: bool = False,
        failing: Callable[[Repro], Request] = as_reported,
        pins: Versions | None = None,
        projects: Projects | None = None,
    ) -> None:
        """`shimmed` gives a script file stand-ins too. `failing` says where the bug shows.
        `pins` choose a model's back end, and its torch."""
        self.models: dict[str, Prepared | None] = {}
        """Of the repros that were opened, the models. None for one that has no reference."""
        self.projects = projects or Projects(session, ())
        self._pins = pins or {}
        self._session, self._given = session, given or Given(shims=Shims(ours=True))
        if self.projects:  # so that their modules are not asked about
            self._given = replace(
                self._given, packages=[*self._given.packages, *self.projects.names]
            )
        self._block, self._shimmed, self._failing = block, shimmed, failing

    def open(self, name: str, folder: Path) -> Runnable:
        if others := self._entries(name, folder)[1:]:
            raise InputError(f"{name} lists several models; choose one, as in {others[0].origin}")
        return self.open_all(name, folder)[0]

    def open_all(self, name: str, folder: Path) -> list[Runnable]:
        """One repro, unless it names a list of models."""
        if entries := self._entries(name, folder):
            return list(map(self._model, entries))
        shadowed = Path(name).is_dir() and script.among(name, folder)
        if names_tests(name, with_project=bool(self.projects)) and not shadowed:
            named = [each for each in (*self._given.packages, *self._pins) if each != "python"]
            return [self.projects.tests(name, named)]
        return [self.projects.joined_to(self._file(script.find(name, folder)))]

    def refuse_unused_flags(self) -> None:
        if not self.models and (flags := model_flags(self._session.options)):
            raise InputError(f"{flags[0]} is for a model, and --repro names none; leave it out")

    def _entries(self, name: str, folder: Path) -> list[Entry]:
        return listed(name, folder) if is_list(name) else [entry_of(name)] if is_model(name) else []

    def _model(self, entry: Entry) -> Runnable:
        if self._given.package not in {"", *ecosystem.BACK_ENDS}:
            raise InputError(
                f"--package {self._given.package} runs no model; "
                f"choose {' or '.join(ecosystem.BACK_ENDS)}"
            )
        prepared = Models(self._session, [*self._given.packages, *self._pins], self._pins).prepare(
            entry
        )
        if isinstance(prepared, Runnable):
            self.models[prepared.repro.name] = None
            return prepared
        self.models[prepared.runnable.repro.name] = prepared
        return prepared.runnable

    def _file(self, path: Path) -> Runnable:
        piped = str(path) == STDIN
        text = read_input(path)
        path = Path("report") if piped else path
        try:
            runnable = (
                self._script(path, text, trusted=not piped and path.suffix.lower() in {"", ".py"})
                if script.is_script(path, text)
                else self._report(path, text)
            )
        except RecursionError:
            raise InputError(f"{path} is nested too deeply to be read; flatten it") from None
        return replace(runnable, repro=replace(runnable.repro, origin=STDIN)) if piped else runnable

    def _script(self, path: Path, text: str, *, trusted: bool) -> Runnable:
        """A report may consist of nothing but code, so only a script file is `trusted`."""
        if self._block:
            raise InputError(
                f"--block chooses among the scripts of a report, and {path} is one script"
            )
        draft = Draft(code=text if trusted else as_untrusted(text, str(path)))
        if self._shimmed:
            self._load(path, draft)  # its own faults come first
            add_stand_ins(draft, self._given.shims)
        return self._load(path, draft)

    def _report(self, path: Path, text: str) -> Runnable:
        report = Report(text, path)
        scripts = report.scripts
        if self._block:
            if not 0 < self._block <= len(scripts):
                raise _ask(report, f"none is number {self._block}", {})
            return self._candidate(report, scripts[self._block - 1])
        if report.is_plain:
            return self._candidate(report, scripts[0])
        if report.witness:
            return self._candidate(
                report, report.witness, "the report shows it giving what it quotes"
            )
        return self._by_evidence(report)

    def _by_evidence(self, report: Report) -> Runnable:
        """A script that goes on from one that already shows the bug adds nothing."""
        if not report.facts.quotes_a_symptom or len(report.scripts) > _MOST_TRIED:
            raise _ask(report, "nothing tells which shows the bug", {})
        endings, showing = {}, []
        for number, each in enumerate(report.scripts, start=1):
            try:
                where, judgement = self._try(self._candidate(report, each))
            except InputError as error:
                endings[number] = f"cannot run: {error}"
                continue
            shows = judgement.verdict == "bug"
            endings[number] = (
                f"on {where}, {'the quoted failure' if shows else judgement.summary or 'passes'}"
            )
            showing += [(each, where)] if shows else []
        if not showing or not all(each.code.startswith(showing[0][0].code) for each, _ in showing):
            raise _ask(
                report, f"{'several give' if showing else 'none gives'} the quoted failure", endings
            )
        chosen, where = showing[0]
        return self._candidate(
            report, chosen, f"it is the one that gives the quoted failure on {where}"
        )

    def _try(self, runnable: Runnable) -> tuple[str, Judgement]:
        runnable = self.projects.joined_to(runnable)
        repro = runnable.repro
        (seen,) = self._session.prober.probe([(Run(runnable=runnable), self._failing(repro))])
        trial = seen.judge(Rules(repro=repro))
        version = trial.labelled.get(repro.package)
        return f"{repro.package} {version}" if version else "this machine", trial.judgement

    def _candidate(self, report: Report, chosen: Candidate, why: str = "") -> Runnable:
        draft = report.draft(chosen, self._given)
        draft.code = as_untrusted(draft.code, str(report.path))
        if why:
            draft.notes[0] += f", out of {plural(len(report.scripts), 'script')}: {why}"
        return replace(self._load(report.path, draft), posted=True, inferred=self._given.infer)

    def _load(self, path: Path, draft: Draft) -> Runnable:
        made, given = {}, self._given
        if draft.files:
            folder = Path(self._session.enter_context(tempfile.TemporaryDirectory()))
            for name, text in draft.files.items():
                made[name] = folder / name
                made[name].parent.mkdir(parents=True, exist_ok=True)
                made[name].write_text(text, encoding="utf-8")
        runnable = script.load(
            path, given.packages, pinned=given.pinned, infer=given.infer, text=draft.code, made=made
        )
        generated = frozenset(name for name in made if not name.startswith(OWN_SHIM))
        return replace(runnable, notes=(*draft.notes, *runnable.notes), generated=generated)


def _ask(report: Report, why: str, endings: Mapping[int, str]) -> InputError:
    count = plural(len(report.scripts), "script")
    error = InputError(f"{report.path} holds {count}, and {why}; choose one with --block N")
    for number, each in enumerate(report.scripts[:20], start=1):
        last = one_line(each.code.strip().rpartition("\n")[2])[:60]
        ending = one_line(endings.get(number, "not valid Python" if each.broken else ""))
        error.add_note(joined(f"{number}. {each.place}, ending in `{last}`", ending, by=": "))
    return error
