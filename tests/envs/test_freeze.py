import pytest

from matrix.envs.freeze import read_freeze, read_pair
from matrix.errors import InputError

PACKAGES = {"ml-dtypes": "0.5.0", "numpy": "1.26.4"}
PYLOCK = """
lock-version = "1.0"
[[packages]]
name = "ml-dtypes"
version = "0.5.0"
[[packages]]
name = "numpy"
version = "1.26.4"
[[packages]]
name = "colorama"
version = "0.4"
marker = "sys_platform == 'win32'"
"""


UV_LOCK = """
version = 1
requires-python = ">=3.8"
[[package]]
name = "app"
version = "0.1"
source = { virtual = "." }
dependencies = [
    { name = "colorama", marker = "sys_platform == 'win32'" },
    { name = "numpy", version = "1.20.0", source = { registry = "index" }, marker = "python_full_version < '3.9'" },
    { name = "numpy", version = "1.26.4", source = { registry = "index" }, extra = ["more"], marker = "python_full_version >= '3.9'" },
]
[[package]]
name = "colorama"
version = "0.4"
source = { registry = "index" }
[[package]]
name = "ml-dtypes"
version = "0.5.0"
source = { registry = "index" }
[[package]]
name = "numpy"
version = "1.20.0"
source = { registry = "index" }
[[package]]
name = "numpy"
version = "1.26.4"
source = { registry = "index" }
[package.optional-dependencies]
more = [{ name = "ml-dtypes" }]
"""
POETRY_LOCK = """
package = [
    { name = "ml_dtypes", version = "0.5.0", groups = ["main", "dev"], markers = { dev = "os_name == 'nt'" } },
    { name = "numpy", version = "1.20.0", groups = ["main"], markers = "python_version < '3.9'" },
    { name = "numpy", version = "1.26.4", groups = ["main"], markers = "python_version >= '3.9'" },
    { name = "torch", version = "2.0", groups = ["main"], optional = true, markers = "extra == 'gpu'" },
]
[metadata]
lock-version = "2.1"
"""
OLD_POETRY_LOCK = """
[[package]]
name = "colorama"
version = "0.4"
[[package]]
name = "ml-dtypes"
version = "0.5.0"
[package.dependencies]
colorama = { version = "*", markers = "sys_platform == 'win32'" }
numpy = ">1"
[[package]]
name = "numpy"
version = "1.26.4"
[metadata]
lock-version = "2.0"
"""


@pytest.fixture
def saved(tmp_path):
    def write(text, name="freeze.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "ml_dtypes==0.5.0\nnumpy==1.26.4\n",
        "\ufeffML.Dtypes == 0.5.0\r\n\r\nnumpy===1.26.4  # pinned\r\n",
        "--index-url https://example.invalid\nml-dtypes[dev]==0.5.0 \\\n  --hash=sha256:ab \\\n  --hash=sha256:cd\n  # via x\nnumpy==1.26.4",
        "ml-dtypes==0.5.0\nnumpy==1.26.4; python_version > '3.8'\nnumpy==1.0; python_version <= '3.8'",
        "-r base.txt\nml-dtypes==0.5.0",
        "```\n(env) me@box:~$ pip freeze\nml-dtypes==0.5.0\nnumpy==1.26.4\n```",
        "$ pip list\nPackage   Version\n--------- -------\nml_dtypes 0.5.0\nnumpy     1.26.4\npip       23.2\n\n[notice] A new release of pip is available",
        '[{"name": "ml_dtypes", "version": "0.5.0"}, {"name": "numpy", "version": "1.26.4"}]',
        "# packages in environment at /x:\n#\n# Name  Version  Build  Channel\nlibgcc-ng 11.2.0 h1234567_1\nml-dtypes 0.5.0 pypi_0 pypi\nnumpy 1.26.4 py311h08b1b3b_0\nnumpy-base 1.26.4 py311hf175353_0\npython 3.11.9 h955ad1f_0\ntzdata 2024a h04d1e81_0",
        "Collecting environment information...\nOS: Ubuntu\n\nVersions of relevant libraries:\n[pip3] ml_dtypes==0.5.0\n[pip3] numpy==1.26.4\n[conda] numpy 1.20.0 py311_0\n[conda] mkl 2023.1.0 h213fc3f_46344",
        "Package   Version Location      Installer\n--------- ------- ------------- ---------\nml_dtypes 0.5.0   /env/site-packages pip\nnumpy     1.26.4  C:\\Program Files\\env uv",
        "Package Version Editable project location Location Installer\n--- --- --- --- ---\napp 1 /src/app /env pip\nml_dtypes 0.5.0  /env pip\nnumpy 1.26.4  /env",
        UV_LOCK,
        OLD_POETRY_LOCK,
    ],
)
def test_a_freeze_as_people_have_it(saved, text):
    saved("numpy==1.26.4", "base.txt")
    assert read_freeze(saved(text), "3.11").packages == PACKAGES


def test_a_freeze_that_powershell_saved(saved):
    (path := saved("")).write_bytes("ml_dtypes==0.5.0\r\nnumpy==1.26.4\r\n".encode("utf-16"))
    assert read_freeze(path, "3.11").packages == PACKAGES


def test_a_pylock_gives_its_default_groups(saved):
    groups = 'dependency-groups = ["old"]\ndefault-groups = ["new"]\n'
    old = '[[packages]]\nname = "numpy"\nversion = "1.0"\nmarker = "\'old\' in dependency_groups"\n'
    text = PYLOCK.replace('"1.26.4"', '"1.26.4"\nmarker = "\'new\' in dependency_groups"')
    assert read_freeze(saved(groups + text + old, "pylock.toml"), "3.11").packages == PACKAGES


def test_an_empty_lock_is_called_empty(saved):
    with pytest.raises(InputError, match=r"uv\.lock is empty"):
        read_freeze(saved("", "uv.lock"), "3.11")


def test_a_poetry_lock_gives_the_packages_whose_markers_hold(saved):
    assert read_freeze(saved(POETRY_LOCK, "poetry.lock"), "3.11").packages == PACKAGES


def test_pylock(saved):
    assert read_freeze(saved(PYLOCK, "pylock.toml"), "3.11").packages == PACKAGES


@pytest.mark.parametrize(
    "line", ["-e .", "./vendor/lib", "lib @ file:///build/lib", "lib-1-py3-none-any.whl"]
)
def test_a_line_that_cannot_be_installed_is_named(saved, line):
    good = saved(f"numpy==1.0\n{line}", "good.txt")
    assert list(read_pair(good, saved(f"numpy==2.0\n{line}"), "3.11")[0].left_out) == [line]
    with pytest.raises(InputError) as caught:
        read_pair(good, saved("numpy==2.0"), "3.11")
    assert f"good.txt, line 2: `{line}` cannot be installed" in str(caught.value)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("numpy>=1", "line 1: `numpy>=1` names no one version"),
        ("numpy==1\nnumpy==2", "pinned twice"),
        ("numpy    1.26.4", "is no requirement"),
        ("numpy==1; 'gpu' in extras", "cannot be evaluated"),
        ("# nothing", "pins no package"),
        ("-r freeze.txt", "includes itself"),
    ],
)
def test_a_bad_freeze_names_its_line(saved, text, said):
    with pytest.raises(InputError, match=said):
        read_freeze(saved(text), "3.11")


def test_two_builds_of_one_release_are_not_called_the_same(saved):
    with pytest.raises(InputError, match="builds that cannot be told apart"):
        read_pair(saved("torch==2.9.1+cpu", "good.txt"), saved("torch==2.9.1+cu128"), "3.11")
