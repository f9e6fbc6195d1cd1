"""A generated git repository of the package `lib`, whose tags are released on a loopback index."""

import subprocess
import textwrap

from tests.support.project import program

BACK_END = """
import pathlib, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    native = pathlib.Path("src/core.c").read_text()
    assert "#error" not in native, "it does not compile"
    with zipfile.ZipFile(f"{folder}/lib-0.dev0-py3-none-any.whl", "w") as wheel:
        for path in pathlib.Path("python").rglob("*.py"):
            wheel.write(path, path.relative_to("python"))
        wheel.writestr("lib/core.txt", native)
        wheel.writestr("lib-0.dev0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: lib\\nVersion: 0.dev0")
        wheel.writestr("lib-0.dev0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr("lib-0.dev0.dist-info/RECORD", "")
    return "lib-0.dev0-py3-none-any.whl"
"""
START = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "back_end"\nbackend-path = ["."]\n',
    "back_end.py": BACK_END,
    "src/core.c": "right\n",
    "python/lib/sizes.py": "".join(f"size{n} = {n}\n" for n in range(30)),
    "python/lib/__init__.py": """\
        import pathlib
        from lib import sizes
        def check():
            core = pathlib.Path(__file__).with_name("core.txt").read_text()
            if sizes.size10 != 10 or "wrong" in core:
                raise ValueError("bad size")
        """,
}


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = [program("git"), *identity, *words]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


class Repository:
    def __init__(self, folder, index):
        self.folder, self._index = folder, index
        folder.mkdir()
        self.git("init", "-b", "main")
        self.commit("Start", START)

    def git(self, *words):
        return git(self.folder, *words)

    def commit(self, subject, files=None):
        for name, text in (files or {f"docs/{subject}": subject}).items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text))
        self.git("add", "--all")
        self.git("commit", "-m", subject)
        return self.git("rev-parse", "HEAD").strip()

    def edit(self, subject, old, new, name="python/lib/sizes.py"):
        text = (self.folder / name).read_text()
        assert old in text
        return self.commit(subject, {name: text.replace(old, new)})

    def release(self, version):
        self.git("tag", "-a", "-m", version, f"v{version}")
        source = self.folder / "python"
        files = {str(path.relative_to(source)): path.read_text() for path in source.rglob("*.py")}
        files["lib/core.txt"] = (self.folder / "src/core.c").read_text()
        self._index.add("lib", version, files=files)

    def state(self):
        return {path: path.stat().st_mtime_ns for path in self.folder.rglob("*")}
