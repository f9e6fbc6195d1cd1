"""Parse shell commands for what they install, the files they write, and the Python they run."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import dropwhile, groupby, pairwise, takewhile

_PROMPT = re.compile(
    r"(\([\w.-]+\) ?)?([\w.-]+@[\w.-]+[: ]\S* ?|~\S* ?|PS [^>]+)?[$%#>\u276f] |~: "
)
_COMMAND = re.compile(
    r"(\w+=\S* +)*[!%]?(python[\d.]*|pip3?|uv|conda|(micro)?mamba|cat|export|pytest)( |$)"
)
_HEREDOC = re.compile(r"<<-? ?(['\"]?)(\w+)\1")
_PIP_OPTIONS_WITH_VALUE = {
    "-r",
    "-c",
    "-e",
    "-i",
    "-f",
    "-t",
    "-p",
    "--requirement",
    "--constraint",
    "--editable",
    "--index-url",
    "--extra-index-url",
    "--find-links",
    "--index",
    "--python",
    "--target",
}
_OPTIMIZE = {"-O": "1", "-OO": "2"}
_MOST_LINES = 300


@dataclass(frozen=True, kw_only=True)
class Command:
    words: tuple[str, ...]
    variables: dict[str, str]
    document: str = ""
    """The text of the command's here-document (`<<`)."""
    output: str = ""

    @property
    def runs_python(self) -> bool:
        return any(re.fullmatch(r"(\S*/)?python[\d.]*", word) for word in self.words[:6])

    def code(self, files: Mapping[str, str]) -> str:
        """Return the Python that it runs: from `-c`, a here-document, or one of the `files`."""
        if not self.runs_python or "-m" in self.words:
            return ""
        if argv := list(dropwhile(lambda word: word not in files, self.words)):
            file, *arguments = argv
            setup = f"import sys\nsys.argv[1:] = {arguments!r}\n" if arguments else ""
            return setup + files[file]
        if "-c" not in self.words:
            return self.document
        return next((after for word, after in pairwise(self.words) if word == "-c"), "")

    @property
    def file(self) -> tuple[str, str] | None:
        """The name and text of the file that a `cat` or `tee` command writes or shows."""
        names = [word.lstrip(">") for word in self.words[1:] if word.strip(">") and word[0] != "-"]
        text = self.document or self.output
        copies_text = self.words[:1] in {("cat",), ("tee",)}
        return (names[0], text) if copies_text and names and text else None

    @property
    def installs(self) -> list[str]:
        """The requirements that are passed to `pip install` or with `--with`."""
        words = self.words
        if "install" not in words[1:5] or not any(w.endswith(("pip", "pip3")) for w in words[:4]):
            return [after for word, after in pairwise(words) if word == "--with"]
        given = words[words.index("install") :]
        return [
            w
            for before, w in pairwise(given)
            if w[:1] != "-" and before not in _PIP_OPTIONS_WITH_VALUE
        ]


def is_shell(text: str) -> bool:
    first = next(
        (line for line in text.split("\n") if line.strip() and not line.startswith("# ")), ""
    )
    starts_so = first.startswith("$ ") or _COMMAND.match(_PROMPT.sub("", first[:300], count=1))
    return bool(starts_so) or any(command.code({}) for command in commands(text))


def commands(text: str) -> Iterator[Command]:
    """Yield the commands of a shell session, with the output that follows them."""
    lines = text.split("\n")
    starts = [bool(_command_in(line)) for line in lines]
    at = 0
    while at < len(lines):
        if not starts[at]:
            at += 1
            continue
        line, at = _full_command(lines, at)
        document = ""
        if marker := _HEREDOC.search(line.partition("\n")[0]):
            end = next(
                (n for n in range(at, len(lines)) if lines[n].strip() == marker[2]), len(lines)
            )
            document = "\n".join(lines[at:end]) + "\n"
            line, at = line.replace(marker[0], ""), end + 1
        end = next((n for n in range(at, len(lines)) if starts[n]), len(lines))
        parts = _split(line)
        for number, words in enumerate(parts, start=1):
            words = words[1:] if words[:1] in (["export"], ["env"]) else words
            settings = [word.partition("=") for word in takewhile(_is_assignment, words)]
            last = number == len(parts)
            words = list(dropwhile(_is_assignment, words))
            variables = {name: value for name, _, value in settings}
            if len(words) > 1 and words[1] in _OPTIMIZE:
                variables["PYTHONOPTIMIZE"] = _OPTIMIZE[words[1]]
            yield Command(
                words=tuple(words),
                variables=variables,
                document=document if last else "",
                output="\n".join(lines[at:end]) + "\n" if last and "".join(lines[at:end]) else "",
            )
        at = max(at, end)


def _command_in(line: str) -> str:
    """Return the command on a line without its prompt, or an empty string."""
    prompt = _PROMPT.match(line[:300])
    rest = line[prompt.end() :] if prompt else line
    return rest.lstrip("!%") if line.startswith("$ ") or _COMMAND.match(rest[:300]) else ""


def _full_command(lines: list[str], at: int) -> tuple[str, int]:
    """Return the command at line `at` with its continuation lines, and the next line's index."""
    text = _command_in(lines[at])
    for end in range(at + 1, min(len(lines), at + _MOST_LINES)):
        if text.endswith("\\"):
            text = f"{text[:-1]} {lines[end]}"
        elif not _split(text) and len(text) < 20_000:
            text += f"\n{lines[end]}"
        else:
            return text, end
    return (text, len(lines)) if _split(text) else (_command_in(lines[at]), at + 1)


def _split(line: str) -> list[list[str]]:
    """Return the words of every command on a line, or an empty list if a quote is still open."""
    try:
        words = shlex.split(line[:20_000], comments=True)
    except ValueError:
        return []
    parts = groupby(words, key={"&&", ";", "|"}.__contains__)
    return [list(part) for joining, part in parts if not joining] or [[]]


def _is_assignment(word: str) -> bool:
    return bool(re.match(r"[A-Za-z_]\w*=", word))
