import pytest

from matrix.errors import InputError
from matrix.intake.freeze import read_freeze, read_pair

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
    ],
)
def test_a_freeze_as_people_have_it(saved, text):
    saved("numpy==1.26.4", "base.txt")
    assert read_freeze(saved(text), "3.11").packages == PACKAGES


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
