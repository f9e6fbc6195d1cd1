"""Read an index's pages with unearth. Slow to import, so only index.py loads it, when it must.

unearth's own finder logs a server error and lists nothing, which would read as "no such package".
So the pages are fetched here, and only parsed and filtered by it.
"""

import json
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import httpx2
from packaging.utils import parse_wheel_filename
from unearth import Link, PackageFinder, TargetPython
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import IndexPage, parse_html_page, parse_json_response
from unearth.evaluator import Evaluator
from unearth.fetchers import PyPIClient

from matrix.envs.sources import Sources
from matrix.errors import InputError, MachineError
from matrix.model.release import Release
from matrix.plumbing.files import digest, file_digest
from matrix.plumbing.processes import pause
from matrix.plumbing.redact import redact

_JSON = "application/vnd.pypi.simple.v1+json"


class Pages:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._index_url = sources.index_url or PackageFinder().sources[0]["url"]
        timeout = _setting("UV_HTTP_TIMEOUT", 30)
        self._client = PyPIClient(timeout=timeout, follow_redirects=True)
        self._client.auth = MultiDomainBasicAuth(prompting=False, index_urls=[self._index_url])

    def close(self) -> None:
        self._client.close()

    def on_index(self, package: str, python: str) -> list[Release] | None:
        """None if the index has no such package."""
        url = f"{self._index_url.rstrip('/')}/{package}/"
        found = self._links(url + "index.html" if url.startswith("file:") else url)
        if found is None:
            return None
        links, sizes = found
        usable = [
            Release(
                version=version,
                uploaded=link.upload_time.timestamp() if link.upload_time else None,
                size=sizes.get(link.filename) or 0,
                yanked=link.yank_reason is not None,
            )
            for version, link in _usable(links, package, python)
        ]
        anything = Evaluator(package, ignore_compatibility=True, allow_yanked=True)
        files = filter(None, map(anything.evaluate_link, links))
        others = {file.version or "" for file in files} - {release.version for release in usable}
        return usable + [Release(version=version, usable=False) for version in sorted(others)]

    def in_find_links(self, package: str, python: str) -> Iterator[Release]:
        for location in self._sources.find_links:
            if "://" in location and not location.startswith("file:"):
                links = (self._links(location) or ([], {}))[0]
            else:
                folder = Link(location).file_path if "://" in location else Path(location)
                links = [Link.from_path(path) for path in sorted(folder.absolute().glob("*.whl"))]
            for version, link in _usable(links, package, python):
                remote = digest(link.filename, link.hash_option)
                build = file_digest(link.file_path) if link.is_file else remote
                yield Release(version=version, build=build, address=link.url)

    def _links(self, url: str) -> tuple[list[Link], dict[str, int]] | None:
        response = self._get(url)
        if response.status_code == 404:
            return None
        kind = response.headers.get("Content-Type", "")
        page = IndexPage(Link(str(response.url)), response.content, response.encoding, kind)
        try:
            if not kind.startswith(_JSON):
                return list(parse_html_page(page)), {}
            sizes = {
                file["filename"]: file.get("size") for file in json.loads(page.content)["files"]
            }
            return list(parse_json_response(page)), sizes
        except (ValueError, KeyError, TypeError):
            raise MachineError(f"{redact(url)} is no index page; check --index-url") from None

    def _get(self, url: str) -> httpx2.Response:
        cause = ""
        for attempt in range(1 + _setting("UV_HTTP_RETRIES", 2)):
            pause(attempt / 2)
            try:
                response = self._client.get(url, headers={"Accept": f"{_JSON}, text/html; q=0.1"})
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                cause = f"cannot be reached ({error or type(error).__name__})"
                continue
            if response.is_success or response.status_code == 404:
                return response
            cause = f"answered {response.status_code} {response.reason_phrase}"
            if response.status_code in {401, 403}:
                raise MachineError(f"the index {cause} for {redact(url)}; check your credentials")
        raise MachineError(f"the index {cause} for {redact(url)}; try again, or use --offline")


def _setting(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal():
        raise InputError(f"{name} cannot be {text!r}; set it to a whole number")
    return int(text)


def _usable(links: list[Link], package: str, python: str) -> Iterator[tuple[str, Link]]:
    """The wheels that this platform and Python can install."""
    evaluator = Evaluator(package, _target(python), allow_yanked=True)
    for link in links:
        if link.is_wheel and evaluator.evaluate_link(link):
            yield str(parse_wheel_filename(link.filename)[1]), link


@cache  # it works out its tags once
def _target(python: str) -> TargetPython:
    """requires-python is judged as for the newest patch release."""
    return TargetPython((*map(int, python.split(".")), 99))
