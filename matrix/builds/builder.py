"""Build a commit's wheel once, and keep it in the cache. The log of a failed build is kept too."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import build
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from matrix.core.utils.files import digest
from matrix.core.utils.processes import capture
from matrix.core.utils.redact import redact
from matrix.core.utils.text import one_line
from matrix.core.versions import PLATFORM, as_pins
from matrix.envs.artifacts import ArtifactCache
from matrix.envs.environment import Environment
from matrix.envs.uv import NoSolutionError, Uv
from matrix.judge.denials import denial_summary, system_refusals
from matrix.sandbox.commands import sandboxed
from matrix.sandbox.policy import Policy

_LOG = "build.log"
_TOOLCHAIN = (
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "CMAKE_",
    "MAKEFLAGS",
    "LANG",
)
"""The starts of the names of the variables that a sandboxed build inherits."""


@dataclass(frozen=True, kw_only=True)
class Builder:
    uv: Uv
    artifacts: ArtifactCache
    package: str
    python: str
    command: str = ""
    """For a shell in the work tree. It may leave the wheel anywhere there."""
    retry: bool = False
    readable: tuple[Path, ...] | None = ()
    """What a build may read of the user's files. With None, it runs outside the sandbox."""
    variables: Mapping[str, str] = field(default_factory=dict)
    """Those of --env."""
    variables_key: str = ""

    def is_kept(self, commit: str) -> bool:
        return self.artifacts.at(self._key(commit)).exists()

    def wheel(self, commit: str, check_out: Callable[[Path], None]) -> Path | str:
        """Return the commit's wheel, or else the reason why it has none."""
        kept = self.artifacts.at(self._key(commit))
        if self.retry and not any(kept.glob("*.whl")):
            shutil.rmtree(kept, ignore_errors=True)
        self.artifacts.folder(self._key(commit), lambda out: self._build(check_out, out))
        return next(kept.glob("*.whl"), None) or self._reason((kept / _LOG).read_text("utf-8"))

    def _reason(self, log: str) -> str:
        if self.readable is not None and (refusals := system_refusals(log)):
            return f"its build was {denial_summary(refusals[-1])}"
        lines = log.strip().splitlines()
        errors = [line for line in lines if "error" in line.lower()] or lines or ["no wheel"]
        hint = "" if self.readable is None else "; if it needs the network, pass --no-sandbox"
        return f"it does not build ({one_line(errors[0])}){hint}"

    def _key(self, commit: str) -> str:
        conditions = self.readable is None, self.variables_key, _toolchain_variables()
        return digest(self.package, commit, self.python, PLATFORM, self.command, *conditions)

    def _build(self, check_out: Callable[[Path], None], out: Path) -> None:
        """Build in a new tree, since what one build leaves behind could get into the next wheel."""
        with tempfile.TemporaryDirectory(dir=out, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            check_out(tree := folder / "work" / "tree")
            tracked, log = set(tree.rglob("*.whl")), list[str]()
            try:
                self._run_build(tree, log)
            except (_BuildError, build.BuildException, build.BuildBackendException) as error:
                log.append(str(error))
            else:
                made = [w for w in set(tree.rglob("*.whl")) - tracked if not w.is_symlink()]
                ours = [w for w in made if canonicalize_name(w.name.split("-")[0]) == self.package]
                for wheel in sorted(ours, key=os.path.getmtime)[-1:]:
                    shutil.move(wheel, out / wheel.name)
            (out / _LOG).write_text(redact("\n".join(log)), encoding="utf-8")

    def _run_build(self, tree: Path, log: list[str]) -> None:
        python = Path(self.uv.find_python(self.python) or "")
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
        """Make the build's environment anew: adding to it would start its Python unconfined."""
        try:
            if any(Requirement(each).url for each in requirements):
                raise _BuildError("error: it needs a package that is given by address")
            found = self.uv.compile(sorted(requirements), self.python, preferences={})
        except (NoSolutionError, InvalidRequirement) as error:
            raise _BuildError(f"error: its build requirements have no wheels: {error}") from None
        shutil.rmtree(tools.folder, ignore_errors=True)
        self.uv.create(tools.folder, self.python, as_pins(found), ())


class _BuildError(Exception):
    """The commit does not build, which is a result and no fault of ours."""


def _toolchain_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.startswith(_TOOLCHAIN)}
