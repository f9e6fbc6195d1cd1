"""Build a wheel from a commit or an sdist once, and cache it. So is the log of a failed build."""

import os
import re
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import build
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pyproject_hooks import BuildBackendWarning

from matrix.core.utils.files import digest
from matrix.core.utils.processes import capture
from matrix.core.utils.redact import redact
from matrix.core.utils.text import one_line
from matrix.core.versions import PLATFORM, as_pins
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.environment import Environment
from matrix.envs.uv import NoSolutionError, Uv
from matrix.errors import MachineError
from matrix.judge.denials import denial_summary, system_refusals
from matrix.sandbox.commands import sandboxed
from matrix.sandbox.policy import Policy

# `build` repeats a back end's warnings in this process, and they are of no use to our users.
warnings.filterwarnings("ignore", category=BuildBackendWarning)

_LOG = "build.log"
_TOOLCHAIN = re.compile(r"CC|CXX|(C|CXX|CPP|LD|MAKE)FLAGS|CMAKE_\w+|LANG")
"""The names of the environment variables that a sandboxed build inherits."""


@dataclass(frozen=True, kw_only=True)
class Builder:
    """Builds one package's wheels for one Python. A `source` is a commit or an sdist's name."""

    uv: Uv
    artifacts: ArtifactCache
    package: str
    python: str
    command: str = ""
    """A shell build command. It runs in the work tree and may put the wheel anywhere there."""
    retry: bool = False
    """Whether to repeat a build that failed before."""
    readable: tuple[Path, ...] | None = ()
    """The user's paths that a build may read, or None to build outside the sandbox."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """The environment variables that were given with --env."""
    variables_key: str = ""
    always_confined: bool = False
    """Whether --no-sandbox would not help, so that a failure does not suggest it."""

    def is_cached(self, source: str) -> bool:
        """Tell whether the result of building this source is cached, even if it is a failure."""
        return self.artifacts.at(self._key(source)).exists()

    def wheel(self, source: str, check_out: Callable[[Path], None]) -> Path | str:
        """Return the source's wheel, or else the reason why it has none."""
        folder = self.artifacts.at(self._key(source))
        if self.retry and not any(folder.glob("*.whl")):
            shutil.rmtree(folder, ignore_errors=True)
        self.artifacts.folder(self._key(source), lambda out: self._build(check_out, out))
        return next(folder.glob("*.whl"), None) or self._failure_reason(
            (folder / _LOG).read_text("utf-8")
        )

    def _failure_reason(self, log: str) -> str:
        """Summarise in one line why a build failed, given its log."""
        may_lift = self.readable is not None and not self.always_confined
        if may_lift and (refusals := system_refusals(log)):
            return f"its build was {denial_summary(refusals[-1])}"
        lines = log.strip().splitlines()
        errors = [line for line in lines if re.search(r"(?i)(?<!-W)error", line)]
        reason = next(iter(errors + lines), "no wheel")
        hint = "; if it needs the network, pass --no-sandbox" if may_lift else ""
        return f"it does not build ({one_line(reason)}){hint}"

    def _key(self, source: str) -> str:
        conditions = self.readable is None, self.variables_key, _toolchain_variables()
        return digest(self.package, source, self.python, PLATFORM, self.command, *conditions)

    def _build(self, check_out: Callable[[Path], None], out: Path) -> None:
        """Check out and build a source, and leave its wheel and the log in `out`.

        Every build gets a new tree, since one build's leftovers could get into the next wheel.
        """
        with tempfile.TemporaryDirectory(dir=out, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            check_out(tree := folder / "work" / "tree")
            tracked, log = set(tree.rglob("*.whl")), list[str]()
            try:
                self._run_build(tree, log)
            except (_BuildError, build.BuildException, build.BuildBackendException) as error:
                log.append(str(error))
            else:
                new_wheels = [w for w in set(tree.rglob("*.whl")) - tracked if not w.is_symlink()]
                matching = [
                    w for w in new_wheels if canonicalize_name(w.name.split("-")[0]) == self.package
                ]
                if matching:
                    wheel = sorted(matching, key=os.path.getmtime)[-1]
                    shutil.move(wheel, out / wheel.name)
            (out / _LOG).write_text(redact("\n".join(log)), encoding="utf-8")

    def _run_build(self, tree: Path, log: list[str]) -> None:
        """Run the user's command or else the build back end, and append its output to `log`."""
        if not (found := self.uv.find_python(self.python)):
            raise MachineError(f"Python {self.python} is not installed, so nothing can be built")
        python = Path(found)
        tools = Environment(tree.parents[1] / "tools")

        def check(done: subprocess.CompletedProcess[str]) -> None:
            log.append(done.stdout + done.stderr)
            if done.returncode:
                raise _BuildError(f"exit {done.returncode}")

        def run(
            cmd: Sequence[str],
            cwd: str | None = None,
            extra_environ: Mapping[str, str] | None = None,
        ) -> None:
            variables = {"PYTHON": str(python), **(extra_environ or {}), **self.variables}
            if self.readable is None:
                return check(capture(cmd, variables=os.environ | variables, folder=tree))
            # A back end's hook is run as `python SCRIPT HOOK FOLDER`, and answers in FOLDER.
            hook = () if self.command else (Path(cmd[1]), Path(cmd[-1]))
            policy = Policy(
                writable=(tree.parent, *hook[1:]),
                readable=(python.parents[1], tools.folder, *self.readable, *hook[:1]),
            )
            path = f"{tools.python.parent}{os.pathsep}{policy.usable_path(os.environ['PATH'])}"
            scratch = {"PATH": path, "HOME": str(tree.parent), "TMPDIR": str(tree.parent)}
            variables = _toolchain_variables() | scratch | variables
            return check(capture(sandboxed(cmd, policy), variables=variables, folder=tree))

        if self.command:
            run(["sh", "-c", self.command])
        elif self.readable is None:
            check(self.uv.build(tree, self.python, tree / "dist"))
        else:
            # The sandbox has no network, so what the back end needs is installed from outside.
            project = build.ProjectBuilder(tree, str(tools.python), runner=run)
            self._install(tools, project.build_system_requires)
            if more := project.get_requires_for_build("wheel"):
                self._install(tools, project.build_system_requires | more)
            project.build("wheel", tree / "dist")

    def _install(self, tools: Environment, requirements: Collection[str]) -> None:
        """Create the build environment with these requirements.

        It is recreated every time, since adding to it would run its Python outside the sandbox.
        """
        try:
            if any(Requirement(each).url for each in requirements):
                raise _BuildError("error: it needs a package that is given by address")
            versions = self.uv.compile(sorted(requirements), self.python, preferences={})
        except (NoSolutionError, InvalidRequirement) as error:
            raise _BuildError(f"error: its build requirements have no wheels: {error}") from None
        shutil.rmtree(tools.folder, ignore_errors=True)
        self.uv.create(tools.folder, self.python, as_pins(versions), ())


class _BuildError(Exception):
    """The source does not build. This is a result to record, and not a fault of the tool."""


def _toolchain_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if _TOOLCHAIN.fullmatch(name)}
