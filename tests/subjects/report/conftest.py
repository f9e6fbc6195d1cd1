import pytest


@pytest.fixture
def answer(project, index):
    """Bisects a report. Each of the `bodies` is that of `demo.f` on one release, from 1.0 on."""

    def run(report, *bodies, flags=(), code=None):
        for number, body in enumerate(bodies, start=1):
            index.add("demo", f"{number}.0", f"def f():\n    {body}")
        project.write("issue.md", f"```\npip install demo\n```\n{report}")
        return project.answer(*flags, repro="issue.md", code=code)

    return run
