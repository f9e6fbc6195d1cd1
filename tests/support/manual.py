"""Run a page's commands, and hold them to the output that it shows."""

import doctest
import re
import shlex

from tests.support.project import ROOT


def follow(project, page):
    text = (ROOT / "docs" / page).read_text()
    sessions = re.findall(r"```console\n\$ (.*)\n((?s:.*?))```", text)
    assert sessions
    for command, shown in sessions:
        printed = project.run(*shlex.split(command), code=None).stdout
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
