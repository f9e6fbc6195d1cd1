"""A package index on loopback that serves tiny generated wheels, and fails when told to."""

import base64
import contextlib
import hashlib
import io
import json
import re
import tarfile
import threading
import time
import zipfile
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


def wheel(name, version, code="", requires=(), tag="py3-none-any", files=None, folder_version=""):
    """A file name and its bytes. The module knows its `version` as a tuple of numbers."""
    module = name.replace("-", "_")
    numbers = tuple(
        int(part) for part in re.split(r"rc|\+", version)[0].split(".") if part.isdigit()
    )
    info = f"{module}-{folder_version or version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}"]
    contents = {
        f"{module}/__init__.py": f"version = {numbers}\n{code}\n",
        **(files or {}),
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {r}" for r in requires), ""]),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    buffer, record = io.BytesIO(), []
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in contents.items():
            data = content.encode() if isinstance(content, str) else content
            archive.writestr(zipfile.ZipInfo(path), data)  # undated, so always the same bytes
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record.append(f"{path},sha256={digest},{len(data)}")
        archive.writestr(f"{info}/RECORD", "\n".join([*record, f"{info}/RECORD,,", ""]))
    return f"{module}-{version}-{tag}.whl", buffer.getvalue()


class LoopbackIndex:
    def __init__(self):
        self.projects = {}
        self.files = {}
        self.requests = []
        self.fault = lambda path: None
        """Path -> a status, "slow", "cut", or None."""
        self.login = None
        self.tls = None
        self.dated = True
        self.html = False
        """Serve PEP 503 pages, which have no upload times, as PyTorch's index does."""
        index = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with contextlib.suppress(ConnectionError):
                    index._answer(self)

            do_HEAD = do_GET

            def do_CONNECT(self):
                """As a proxy, it plays the far end of the tunnel itself."""
                self.send_response(200)
                self.end_headers()
                with (
                    contextlib.suppress(OSError),
                    index.tls.wrap_socket(self.connection, True) as inner,
                ):
                    Handler(inner, self.client_address, self.server)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/simple"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def add(self, name, version, code="", *, day=None, yanked=False, **options):
        """Uploaded on that day of 2020, or ten days after the package's last release."""
        self._upload(name, *wheel(name, version, code, **options), day, yanked)

    def add_sdist(self, name, version, code="", *, day=None, building="", texts=(), **options):
        """An sdist that also holds `texts`. Its build back end runs `building`, and writes one."""
        built, data = wheel(name, version, code, **options)
        files = {
            "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "back_end"\nbackend-path = ["."]',
            "back_end.py": f"{building}\ndef build_wheel(folder, *_, **__):\n open(f'{{folder}}/{built}', 'wb').write({data!r})\n return {built!r}",
            **dict(texts),
        }
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
            for path, text in files.items():
                (info := tarfile.TarInfo(f"{name}-{version}/{path}")).size = len(text)
                archive.addfile(info, io.BytesIO(text.encode()))
        self._upload(name, f"{name}-{version}.tar.gz", buffer.getvalue(), day, False)

    def _upload(self, name, filename, data, day, yanked):
        releases = self.projects.setdefault(name, [])
        day = 10 * (len(releases) + 1) if day is None else day
        self.files[filename] = data
        uploaded = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(days=day)
        releases.append(
            {
                "filename": filename,
                "url": f"/files/{filename}",
                "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
                "size": len(data),
                "yanked": yanked,
                "upload-time": uploaded.strftime("%Y-%m-%dT%H:%M:%SZ"),
            }
        )

    def history(self, name, behaviours):
        """Releases 1.0, 1.1 and so on, whose `check()` does as a letter says."""
        for minor, letter in enumerate(behaviours):
            self.add(name, f"1.{minor}", BEHAVIOURS[letter])

    def _answer(self, handler):
        self.requests.append(handler.path)
        fault = self.fault(handler.path)
        status, kind, body = self._find(handler.path)
        expected = self.login and f"Basic {base64.b64encode(self.login.encode()).decode()}"
        if expected and handler.headers.get("Authorization") != expected:
            fault = 401
        if fault == "slow":
            time.sleep(3)
        if isinstance(fault, int):
            status, body = fault, b""
        handler.send_response(status)
        handler.send_header("Content-Type", kind)
        handler.send_header("Content-Length", str(len(body)))
        handler.end_headers()
        if handler.command == "GET":
            handler.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def _find(self, path):
        section, name = unquote(urlsplit(path).path).rstrip("/").split("/")[-2:]
        if section == "files" and name in self.files:
            return 200, "application/octet-stream", self.files[name]
        if section in {"simple", "cpu"} and name in self.projects and self.html:
            anchors = (
                f'<a href="{file["url"]}#sha256={file["hashes"]["sha256"]}"'
                f"{' data-yanked' if file['yanked'] else ''}>{file['filename']}</a>"
                for file in self.projects[name]
            )
            return 200, "text/html", "".join(anchors).encode()
        if section == "simple" and name in self.projects:
            files = [
                {key: value for key, value in file.items() if self.dated or key != "upload-time"}
                for file in self.projects[name]
            ]
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": files}
            return 200, "application/vnd.pypi.simple.v1+json", json.dumps(page).encode()
        return 404, "text/plain", b""


BEHAVIOURS = {
    "p": "def check(): pass",
    "b": "def check(): raise ValueError(f'bad shape at {hex(id(object()))}')",
    "o": "def check(): raise KeyError('something else')",
    "d": "",  # drift: the function is gone
    "i": "raise ImportError('undefined symbol')",
    "s": "def check(): raise SystemExit(125)",
    "c": "import ctypes\ndef check(): ctypes.string_at(0)",
}
