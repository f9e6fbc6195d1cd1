"""A user's own project, `app`, which builds with no package and depends on `lib` and `dep`."""

import json

BACK_END = """
import pathlib, tomllib, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    lines = ["Metadata-Version: 2.1", "Name: app", "Version: 1.0"]
    lines += [f"Requires-Dist: {each}" for each in project["dependencies"]]
    for extra, needs in project.get("optional-dependencies", {}).items():
        lines += [f"Provides-Extra: {extra}", *(f"Requires-Dist: {n}; extra == '{extra}'" for n in needs)]
    pathlib.Path("left-by-the-build").touch()
    with zipfile.ZipFile(f"{folder}/app-1.0-py3-none-any.whl", "w") as wheel:
        for path in pathlib.Path("src").rglob("*.py"):
            wheel.write(path, path.relative_to("src"))
        wheel.writestr("app/generated.py", "built = True")
        wheel.writestr("app-1.0.dist-info/METADATA", "\\n".join([*lines, "", pathlib.Path("README.md").read_text()]))
        wheel.writestr("app-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("app-1.0.dist-info/entry_points.txt", "[console_scripts]\\nuse-lib = app:use_lib\\n")
        wheel.writestr("app-1.0.dist-info/RECORD", "")
    return "app-1.0-py3-none-any.whl"
"""
EDITABLE_BACK_END = """
import pathlib, tomllib, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    project = tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]
    name = project["name"]
    lines = ["Metadata-Version: 2.1", f"Name: {name}", "Version: 1.0"]
    lines += [f"Requires-Dist: {each}" for each in project["dependencies"]]
    pathlib.Path(f"src/{name}/generated.py").touch()
    with zipfile.ZipFile(f"{folder}/{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.pth", str(pathlib.Path("src").resolve()))
        wheel.writestr(f"{name}-1.0.dist-info/METADATA", "\\n".join(lines))
        wheel.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{name}-1.0.dist-info/RECORD", "")
    return f"{name}-1.0-py3-none-any.whl"
"""
SOURCE = "import dep, lib\ndef use_lib(): lib.check()\ndef use_dep(): dep.check()\n"
ENVS = ["--good-env=good.txt", "--bad-env=bad.txt"]


class Own:
    def __init__(self, project):
        self.project = project
        self.declare()
        project.write("back_end.py", BACK_END)
        project.write("README.md", "An app.")
        project.write("src/app/__init__.py", SOURCE)
        self.tests(lib="app.use_lib()", dep="app.use_dep()", fine="pass")

    def declare(self, needs=("lib", "dep"), more=""):
        self.project.write(
            "pyproject.toml",
            f'[project]\nname = "app"\nversion = "1.0"\ndependencies = {json.dumps(needs)}\n{more}\n'
            '[build-system]\nrequires = []\nbuild-backend = "back_end"\nbackend-path = ["."]\n',
        )

    def tests(self, file="test_app", **bodies):
        functions = "".join(f"def test_{name}(): {body}\n" for name, body in bodies.items())
        self.project.write(f"tests/{file}.py", f"import os, pytest, app\n{functions}")

    def freezes(self, good, bad):
        for name, pins in (("good.txt", good), ("bad.txt", bad)):
            self.project.write(name, "\n".join([*pins.split(), "pytest==9.0"]))

    def answer(self, *arguments, code=0):
        return self.project.answer("--with=.", *arguments, code=code, repro="tests")

    def run(self, *arguments, repro="tests", code=0):
        return self.project.matrix("run", "--with=.", f"--repro={repro}", *arguments, code=code)

    def verdicts(self, *arguments):
        """By the test's name, without `test_`."""
        self.run(*arguments)
        return {c["case"].rpartition("test_")[2]: c["verdict"] for c in self.project.cells()}

    def state(self):
        paths = (p for p in self.project.folder.rglob("*") if ".matrix" not in p.parts)
        return {path: path.stat().st_mtime_ns for path in paths}


def stories(answer):
    """Each transition, and the tests that have it."""
    return {
        f"{t['package']} {t['kind']} {t['before']} {t['after']}": [
            n.rpartition("test_")[2] for n in t["tests"]
        ]
        for t in answer["transitions"]
    }
