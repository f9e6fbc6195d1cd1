"""Read a diff, a patch series or a commit mail, and apply it to a wheel's Python files with git."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from matrix.builds.cherry_pick import is_native, is_shipped, wheel_paths
from matrix.core.utils.mail import read_mail
from matrix.core.utils.processes import capture
from matrix.core.utils.text import one_line, plain
from matrix.errors import InputError

_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_NEW_COMMIT = re.compile(r"(From|commit) [0-9a-f]{40}\b")
# git puts a/ and b/ before paths, or with diff.mnemonicPrefix c/, i/, o/ or w/.
_PREFIXED = re.compile(r'(?m)^(diff --git|---|\+\+\+) "?[abciow]/')
_MAX_HUNK_LINES = 30


@dataclass(frozen=True, kw_only=True)
class FileDiff:
    """One commit's change to one file."""

    text: str
    commit: int
    """The number of its commit in the series."""
    path: str
    source: str
    """The file's old path, which differs from `path` only for a rename or a copy."""
    strip: int
    """The number of leading folders, such as `a/`, that `git apply -p` is to strip."""

    @property
    def hunks(self) -> list[str]:
        return re.split(r"(?m)^(?=@@ )", self.text)[1:]


class Patch:
    """A parsed patch, as a list of changes to single files."""

    def __init__(self, text: str, name: str) -> None:
        if not shutil.which("git"):
            raise InputError("a patch is applied by git; install it")
        self.name = name
        texts = read_mail(text, name)[1], text  # A mail may have the diff as an attachment.
        parsed = (list(self._file_diffs(plain(each))) for each in texts)
        self.changes = next(filter(None, parsed), list[FileDiff]())
        if not self.changes:
            raise InputError(f"{name} holds no diff; write one with `git diff` or `git show`")

    @property
    def native(self) -> list[str]:
        """The path and header of each hunk that changes compiled code, and so needs a build."""
        native = (change for change in self.changes if is_native(change.path))
        return [f"{change.path} {_header(hunk)}" for change in native for hunk in change.hunks]

    def left_out(self, wheel: Mapping[str, str]) -> list[str]:
        """Return the changed paths that may ship, but are not native code or the wheel's Python."""
        paths = [change.path for change in self.changes if is_shipped(change.path)]
        in_wheel = wheel_paths(paths, wheel)
        return [path for path in paths if path not in in_wheel and not is_native(path)]

    def applied(self, wheel: Mapping[str, str], where: str) -> dict[str, str | None]:
        """Return the new text of each of the wheel's files that changes, or None if it is deleted.

        `where` names the wheel in the error that is raised if the patch does not apply.
        """
        in_wheel = wheel_paths((path for c in self.changes for path in (c.path, c.source)), wheel)
        with tempfile.TemporaryDirectory(prefix="stackmatrix-") as folder:
            tree = Path(folder).resolve()
            for path in [path for path in in_wheel if in_wheel[path] in wheel]:
                (tree / path).parent.mkdir(parents=True, exist_ok=True)
                (tree / path).write_text(wheel[in_wheel[path]], encoding="utf-8")
            # A copy reads its source as it was before the commit, so copies are applied first.
            for change in sorted(
                self.changes, key=lambda c: (c.commit, "\ncopy from " not in c.text)
            ):
                if change.path in in_wheel and (done := _git_apply(change, tree)).returncode:
                    raise self._apply_error(change, tree, where, done.stderr)
            after = {name: _regular_text(tree, path) for path, name in in_wheel.items()}
        return {name: text for name, text in after.items() if text != wheel.get(name)}

    def _apply_error(self, change: FileDiff, tree: Path, where: str, stderr: str) -> InputError:
        """Return the error for a change that does not apply, quoting the hunk if git names one."""
        opening = f"{self.name} does not apply to {where}, as"
        line = re.search(r"patch failed: .*:(\d+)", stderr)
        failed = [hunk for hunk in change.hunks if line and re.match(rf"@@ -{line[1]}\b", hunk)]
        if not failed:
            return InputError(f"{opening} git says: {one_line(stderr.replace('error: ', ''))}")
        present = not _git_apply(change, tree, "--reverse", "--check").returncode
        why = "it has this hunk already" if present else "this hunk does not fit"
        error = InputError(f"{opening} {why}: {change.path} {_header(failed[0])}")
        for text in failed[0].splitlines()[1:_MAX_HUNK_LINES]:
            error.add_note(text)
        return error

    def _file_diffs(self, text: str) -> Iterator[FileDiff]:
        """Split a patch by file. git reads each part's path, and detects a truncated part."""
        with tempfile.TemporaryDirectory(prefix="stackmatrix-") as folder:
            for commit, part in _split_by_file(text):
                moved = re.search(r"(?m)^(?:rename|copy) from (.+)", part)
                if not moved and part.startswith("diff") and "\n--- " in part:
                    part = part[part.index("\n--- ") + 1 :]  # The header adds only file modes.
                strip = int(bool(_PREFIXED.search(part)))
                listed = _git(Path(folder), part, f"-p{strip}", "--numstat", "-z")
                if listed.returncode or not listed.stdout:
                    first = one_line(part.partition("\n")[0])
                    raise InputError(
                        f"{self.name} is cut short or damaged at `{first}`; save it again"
                    )
                path = listed.stdout.split("\0")[0].split("\t", 2)[2]
                source = moved[1] if moved else path
                yield FileDiff(text=part, commit=commit, path=path, source=source, strip=strip)


def _git_apply(change: FileDiff, tree: Path, *options: str) -> subprocess.CompletedProcess[str]:
    return _git(tree, change.text, f"-p{change.strip}", *options)


def _git(folder: Path, patch: str, *options: str) -> subprocess.CompletedProcess[str]:
    """Run `git apply` outside any repository and without the user's settings."""
    variables = {"PATH": os.environ.get("PATH", os.defpath), "GIT_DIR": os.devnull, "LC_ALL": "C"}
    command = ["git", "apply", "--whitespace=nowarn", *options]
    return capture(command, variables=variables, given=patch, folder=folder)


def _header(hunk: str) -> str:
    return hunk[: hunk.index("@@", 2) + 2]


def _regular_text(tree: Path, name: str) -> str | None:
    """Return the text of a regular file, or None if there is none at that path.

    A patch can create a symlink, which must not be followed to one of the user's files.
    """
    path = tree / name
    return path.read_text("utf-8", "replace") if path.is_file() and path.resolve() == path else None


def _split_by_file(text: str) -> Iterator[tuple[int, str]]:
    """Split a text into the diffs of single files, each with the number of its commit.

    Given a whole series, `git apply` would rename a file as it was before the earlier commits.
    """
    lines, part, commit = deque(text.removesuffix("\n").split("\n")), list[str](), 0
    while lines:
        line = lines.popleft()
        if line in {"--- ", "+++ "} and lines:  # A mailer wrapped the line after the marker.
            line += lines.popleft()
        names_files = line.startswith("--- ") and bool(lines) and lines[0].startswith("+++ ")
        after_hunks = not part or bool(_HUNK.match(part[-1]))
        if (
            line.startswith("diff --git ")
            or (names_files and after_hunks)
            or _NEW_COMMIT.match(line)
        ):
            if part:
                yield commit, "\n".join([*part, ""])
            if _NEW_COMMIT.match(line):
                commit, part = commit + 1, []
            else:
                part = [line]
        elif part and (hunk := _HUNK.match(line)):
            part.append(_unwrapped_hunk(lines, line, int(hunk[1] or 1), int(hunk[2] or 1)))
        elif not after_hunks:
            part.append(line)
    if part:
        yield commit, "\n".join([*part, ""])


def _unwrapped_hunk(lines: deque[str], header: str, old: int, new: int) -> str:
    """Pop one hunk from `lines`, and rejoin the lines that a mailer wrapped.

    `old` and `new` are the header's line counts. A mailer wraps a long line after a space, and the
    continuation does not start with a space, `+` or `-`.
    """
    body = [header]
    while lines:
        has_marker = lines[0][:1] in " +-\\"
        wrapped = body[-1].endswith(" ") and body[-1].strip()
        if not has_marker and wrapped and not lines[0].startswith(("@@ ", "diff ")):
            body[-1] += lines.popleft()
        elif lines[0].startswith("\\") or (has_marker and (old > 0 or new > 0)):
            body.append(line := lines.popleft() or " ")
            old, new = old - (line[0] in " -"), new - (line[0] in " +")
        else:
            break
    return "\n".join(body)
