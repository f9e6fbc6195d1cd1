"""Answer the easy requests to uv without a process. Every other request goes to the real uv.

A request is easy if each package can have the release that it would get alone, so no resolver is
imitated here. The wheels are those of the test's loopback index.
"""

import email
import importlib
import io
import os
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from matrix.core.utils.files import digest
from matrix.core.versions import PYTHON
from matrix.envs.uv import Uv, WheelFiles
from tests.support.fake_python import in_a_fork

INTERPRETER = os.path.realpath(sys.executable)


class NotEasyError(Exception):
    pass


class Upload(NamedTuple):
    listing: dict
    data: bytes

    @property
    def version(self):
        return parse_wheel_filename(self.listing["filename"])[1]

    @property
    def is_plain(self):
        pure = self.listing["filename"].endswith("-py3-none-any.whl")
        return pure and not self.listing["yanked"] and not self.version.is_prerelease

    @property
    def time(self):
        return datetime.fromisoformat(self.listing["upload-time"]).timestamp()

    @property
    def requires(self):
        with zipfile.ZipFile(io.BytesIO(self.data)) as wheel:
            (name,) = (each for each in wheel.namelist() if each.endswith(".dist-info/METADATA"))
            return email.message_from_bytes(wheel.read(name)).get_all("Requires-Dist", [])


class FakeUv:
    """Has the public methods of `Uv`. Each raises `NotEasyError` before it changes anything."""

    def __init__(self, projects, files):
        self._uploads = {
            name: [
                Upload(each, files[each["filename"]])
                for each in listings
                if ".whl" in each["filename"]
            ]
            for name, listings in projects.items()
        }

    def take_over(self):
        for name in ("find_python", "compile", "files", "create", "build", "install_from_source"):
            setattr(Uv, name, _if_easy(getattr(self, name), getattr(Uv, name)))

    def find_python(self, python):
        _need(python == PYTHON)
        return INTERPRETER

    def compile(self, requirements, python, *, preferences, cutoff=None, afresh=False, **options):
        options.pop("backend", None)
        _need(python == PYTHON and not any(options.values()))
        asked = list(map(Requirement, requirements))
        chosen, waiting = {}, list(asked)
        for wanted in waiting:
            _need(not (wanted.marker or wanted.extras or wanted.url))
            if (name := canonicalize_name(wanted.name)) not in chosen:
                own = [each for each in asked if canonicalize_name(each.name) == name]
                chosen[name] = self._best(name, own, preferences.get(name), cutoff)
                waiting += map(Requirement, chosen[name].requires)
            _need(chosen[name].version in wanted.specifier)
        return {name: str(chosen[name].version) for name in sorted(chosen)}

    def files(self, packages, python, pages=()):
        listings = {name: self._pinned(f"{name}=={v}").listing for name, v in packages.items()}
        return {
            name: WheelFiles(digest([each["hashes"]["sha256"]]), each["size"])
            for name, each in listings.items()
        }

    def create(self, folder, python, wheels, pages, *options, holding=()):
        _need(python == PYTHON and not options)
        uploads = list(map(self._pinned, wheels))
        site_packages = folder / f"lib/python{PYTHON}/site-packages"
        site_packages.mkdir(parents=True)
        (folder / "pyvenv.cfg").write_text(f"home = {os.path.dirname(INTERPRETER)}\n")
        (folder / "bin").mkdir()
        (folder / "bin/python").symlink_to(INTERPRETER)
        for each in uploads:
            _unpack(io.BytesIO(each.data), site_packages)

    def install_from_source(self, python, source, out, *, editable):
        """Build a project's wheel and unpack it. Its commands are left out."""
        _need(
            source.is_dir()
            and "build_editable" not in "".join(map(Path.read_text, source.glob("back_end.py")))
        )
        with tempfile.TemporaryDirectory() as dist:
            self.build(source, python, Path(dist))
            _unpack(next(Path(dist).glob("*.whl")), out)
        return subprocess.CompletedProcess([], 0, "", "")

    def build(self, tree, python, out):
        """Call a build back end that stands in the tree. uv words the failure of one."""
        _need((tree / "pyproject.toml").exists())
        system = tomllib.loads((tree / "pyproject.toml").read_text()).get("build-system", {})
        _need(system.get("backend-path") == ["."] and not system["requires"])

        def build_wheel():
            sys.path.insert(0, str(tree))
            out.mkdir(exist_ok=True)
            importlib.import_module(system["build-backend"]).build_wheel(str(out))

        _need(in_a_fork(build_wheel, tree, dict(os.environ)).returncode == 0)
        return subprocess.CompletedProcess([], 0, "", "")

    def _best(self, name, requirements, preferred, cutoff):
        fitting = [
            each
            for each in self._uploads.get(name, ())
            if all(r.specifier.contains(each.version, prereleases=True) for r in requirements)
            and (cutoff is None or each.time < cutoff)
        ]
        _need(fitting and all(each.is_plain for each in fitting))
        preferred = preferred and Version(preferred)
        return max(fitting, key=lambda each: (each.version == preferred, each.version))

    def _pinned(self, pin):
        _need("==" in pin)
        wanted = Requirement(pin)
        return self._best(wanted.name, [wanted], None, None)


def _need(condition):
    if not condition:
        raise NotEasyError


def _if_easy(fake, real):
    def method(uv, *arguments, **options):
        sources = uv._sources
        try:
            _need(not (sources.find_links or sources.offline or sources.torch_backend))
            _need(len(sources.indexes) == 1 and not sources.index_url)
            return fake(*arguments, **options)
        except NotEasyError:
            return real(uv, *arguments, **options)

    return method


def _unpack(wheel, folder):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(Path(folder))
