import re
import shlex

import pytest

from matrix.cli import bisect_command, matrix_command
from matrix.cli.options import split_command
from tests.support.project import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
COMMANDS = {
    line
    for page in PAGES
    for block in re.findall(r"(?s)```(?:sh|console)\n(.*?)```", page.read_text())
    for line in re.findall(r"(?m)^(?:\$ )?((?:bisect|matrix) [-\w]+(?: .*)?)$", block)
}


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_every_command_of_the_manual_is_understood(command):
    """tests/wheels runs the commands whose output the manual shows."""
    name, *words = shlex.split(command, comments=True)
    module = {"bisect": bisect_command, "matrix": matrix_command}[name]
    assert module.parser().parse_known_args(split_command(words)[0])[1] == []


def test_every_link_of_the_manual_leads_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.is_file(), (page.name, path)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings], anchor
