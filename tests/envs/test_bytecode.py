import sys

import pytest

from matrix.envs.bytecode import ImportedModules, share_bytecode
from matrix.envs.environment import Environment


def test_a_folder_that_only_the_record_lists_is_skipped(tmp_path):
    environment = Environment(tmp_path / "envs" / "one")
    packages = environment.folder / "lib" / "python3.11" / "site-packages"
    for folder in ("lib", "lib-1.0.dist-info"):
        (packages / folder).mkdir(parents=True)
    (packages / "lib-1.0.dist-info" / "RECORD").write_text("lib/a.py,x,1\nlib.data/b.py,x,1\n")
    share_bytecode(environment)
    assert (packages / "lib" / "__pycache__").is_symlink()


@pytest.mark.skipif(sys.platform != "linux", reason="the sandbox has been run on Linux only")
@pytest.mark.fakes("uv")
def test_what_a_sandboxed_run_imported_is_compiled_for_the_next_release(project, index):
    code = "import os\nprint('compiled:', os.path.exists(__cached__))"
    for version in "1.0", "2.0":
        index.add("demo", version, f"{code}  # {version}")
    project.write("repros/bug.py", '# /// script\n# dependencies = ["demo"]\n# ///\nimport demo\n')
    for version in "1.0", "2.0":
        project.bisect("--repro=bug", "--sandbox", f"--from={version}", f"--to={version}", code=1)
    assert {run["stdout"] for run in project.observations()} == {
        "compiled: False\n",
        "compiled: True\n",
    }


def test_only_installed_modules_are_recorded(tmp_path):
    environment = Environment(tmp_path / "envs" / "one")
    packages = environment.folder / "lib" / "python3.11" / "site-packages"
    packages.mkdir(parents=True)
    files = [packages / "a.py", packages / ".." / "b.py", tmp_path / "c.py"]
    for file in files:
        file.touch()
    ImportedModules(environment, "demo").add(map(str, [*files, packages / "absent.py"]))
    assert [each.read_text() for each in tmp_path.glob("bytecode/*")] == ["a.py"]
