"""Fetch and parse index pages. unearth is slow to import, so index.py loads this on demand.

uv has no command that lists releases. unearth's own finder logs a server error and lists nothing,
which would look like "no such package". So the pages are fetched here, and unearth only parses
them.
"""

import hashlib
import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
from packaging.utils import parse_wheel_filename
from unearth import Link, PackageFinder, TargetPython
from unearth.auth import MultiDomainBasicAuth
from unearth.collector import IndexHTMLParser, IndexPage, parse_html_page, parse_json_response
from unearth.evaluator import Evaluator
from unearth.fetchers import PyPIClient

from matrix.core import ecosystem
from matrix.core.release import Release
from matrix.core.utils.files import digest, file_digest
from matrix.core.utils.processes import pause
from matrix.core.utils.redact import redact
from matrix.envs.sources import Sources
from matrix.envs.uv import Uv
from matrix.envs.uv_config import PackageIndex
from matrix.errors import InputError, MachineError

_JSON = "application/vnd.pypi.simple.v1+json"


class Pages:
    def __init__(self, sources: Sources, cache: Path) -> None:
        self._sources = sources
        self._uv = Uv(sources, cache)
        self._indexes = [
            entry._replace(url=entry.url or PackageFinder().sources[0]["url"])
            for entry in sources.indexes
        ]
        config = sources.uv_config
        insecure = [
            *config.get("allow-insecure-host", ()),
            *os.environ.get("UV_INSECURE_HOST", "").split(),
        ]
        proxies = {
            f"{scheme}://": httpx2.HTTPTransport(proxy=proxy)
            for scheme in ("http", "https")
            if (proxy := config.get(f"{scheme}-proxy"))
        }
        self._client = PyPIClient(
            timeout=_int_variable("UV_HTTP_TIMEOUT", 30),
            follow_redirects=True,
            trusted_hosts=[host.rpartition("://")[2] for host in insecure],
            mounts=proxies | dict.fromkeys(f"all://*{host}" for host in config.get("no-proxy", ())),
        )
        urls = [index.url for index in (*self._indexes, *sources.project.indexes.values())]
        self._client.auth = MultiDomainBasicAuth(prompting=False, index_urls=urls)

    def close(self) -> None:
        self._client.close()

    def on_index(self, package: str, python: str, page: str = "") -> list[Release] | None:
        """List a package's wheels on the indexes, or on `page` if given. None if it is unknown."""
        links = self._files_of(package, page)
        usable = [_release(version, link) for version, link in _usable(links, package, python)]
        usable += _pure_sdists(links, package, python)
        files = filter(None, map(_any_file(package).evaluate_link, links))
        others = {file.version or "" for file in files} - {release.version for release in usable}
        return usable + [Release(version=v, usable=False) for v in sorted(others)] or None

    def sdist(self, package: str, version: str) -> bytes | None:
        files = filter(None, map(_any_file(package).evaluate_link, self._files_of(package)))
        link = next((f.link for f in files if f.version == version and not f.link.is_wheel), None)
        if not link:
            return None
        response = self._get(link.url, PackageIndex(link.url))
        if not response or not response.is_success:
            raise MachineError(f"the index lacks the sdist of {package} {version}; try --refresh")
        for name, allowed in (link.hash_option or {}).items():
            if hashlib.new(name, response.content).hexdigest() not in allowed:
                raise MachineError(f"{link.filename} arrived damaged; try again")
        return response.content

    def in_find_links(self, package: str, python: str) -> Iterator[Release]:
        """Yield the package's usable wheels from --find-links."""
        for location in self._sources.find_links:
            url = location if "://" in location else Path(location).absolute().as_uri()
            for version, link in _usable(
                self._links(url, PackageIndex(url, flat=True)), package, python
            ):
                remote = digest(link.filename, link.hash_option)
                build = file_digest(link.file_path) if link.is_file else remote
                yield Release(version=version, build=build, address=link.url)

    def _files_of(self, package: str, page: str = "") -> list[Link]:
        links: list[Link] = []
        only = PackageIndex(page, flat=True) if page else self._sources.project.indexes.get(package)
        for index in [only] if only else self._indexes:
            url = f"{index.url.rstrip('/')}/{'' if index.flat else f'{package}/'}"
            links += filter(_any_file(package).evaluate_link, self._links(url, index))
            if links and self._sources.first_index_only:
                break
        return links

    def _links(self, url: str, index: PackageIndex) -> list[Link]:
        if (
            url.startswith("file:")
            and index.flat
            and not Link(f"{url}/index.html").file_path.exists()
        ):
            return list(map(Link.from_path, sorted(Link(url).file_path.glob("*.whl"))))
        response = self._get(url + "index.html" if url.startswith("file:") else url, index)
        if not response.is_success:
            return []
        kind = response.headers.get("Content-Type", "")
        page = IndexPage(Link(str(response.url)), response.content, response.encoding, kind)
        try:
            return list(parse_json_response(page) if kind.startswith(_JSON) else _html_links(page))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise MachineError(f"{redact(url)} is no index page; check --index-url") from None

    def _get(self, url: str, index: PackageIndex) -> httpx2.Response:
        """Fetch a page with retries. A "not found" response is returned, and other errors raise."""
        cause, headers = "", {"Accept": f"{_JSON}, text/html; q=0.1"}
        for number in range(1 + _int_variable("UV_HTTP_RETRIES", 2)):
            pause(number / 2)
            try:
                response = self._client.get(
                    url, headers=headers, auth=index.login or self._client.auth
                )
                if response.status_code in {401, 403, 404} and (
                    stored := self._uv.stored_login(url)
                ):
                    response = self._client.get(url, headers=headers | stored, auth=None)
            except (httpx2.HTTPError, httpx2.InvalidURL) as error:
                cause = f"cannot be reached ({error or type(error).__name__})"
                continue
            if response.is_success or response.status_code in {404, *index.ignored_codes}:
                return response
            cause = f"answered {response.status_code} {response.reason_phrase}"
            if response.status_code == 403 and urlsplit(url).hostname == ecosystem.TORCH_INDEX_HOST:
                return response  # That index answers 403 instead of 404, which uv also allows for.
            if response.status_code in {401, 403}:
                raise MachineError(f"the index {cause} for {redact(url)}; check your credentials")
        raise MachineError(f"the index {cause} for {redact(url)}; try again, or use --offline")


def _html_links(page: IndexPage) -> Iterator[Link]:
    """Parse an HTML index page. unearth ignores upload times and an empty `data-yanked`."""
    parser = IndexHTMLParser()
    parser.feed(page.content.decode(page.encoding or "utf-8"))
    anchors = (a for a in parser.anchors if a.get("href") is not None)
    for link, anchor in zip(parse_html_page(page), anchors, strict=True):
        uploaded = anchor.get("data-upload-time")
        yield replace(
            link,
            yank_reason="" if "data-yanked" in anchor else None,
            upload_time=datetime.fromisoformat(uploaded) if uploaded else None,
        )


def _int_variable(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal():
        raise InputError(f"{name} cannot be {text!r}; set it to a whole number")
    return int(text)


def _any_file(package: str) -> Evaluator:
    return Evaluator(package, ignore_compatibility=True, allow_yanked=True)


def _usable(links: list[Link], package: str, python: str) -> Iterator[tuple[str, Link]]:
    """Yield the version and link of each wheel that this platform and Python can install."""
    evaluator = Evaluator(package, _target(python), allow_yanked=True)
    for link in links:
        if link.is_wheel and evaluator.evaluate_link(link):
            yield str(parse_wheel_filename(link.filename)[1]), link


def _pure_sdists(links: list[Link], package: str, python: str) -> Iterator[Release]:
    """Yield the releases that have only an sdist, unless the package has compiled wheels."""
    wheels = [link.filename for link in links if link.is_wheel]
    if all(name.endswith("-any.whl") for name in wheels):
        evaluator = Evaluator(package, _target(python), allow_yanked=True)
        with_wheel = {name.split("-")[1] for name in wheels}
        for link in (link for link in links if not link.is_wheel):
            if (file := evaluator.evaluate_link(link)) and file.version not in with_wheel:
                yield replace(_release(file.version or "", link), usable=False, pure_sdist=True)


def _release(version: str, link: Link) -> Release:
    uploaded = link.upload_time.timestamp() if link.upload_time else None
    return Release(version=version, uploaded=uploaded, yanked=link.yank_reason is not None)


@cache  # A TargetPython computes its tags only once, so it is worth reusing.
def _target(python: str) -> TargetPython:
    """Return the install target. requires-python is checked as for the newest patch release."""
    return TargetPython((*map(int, python.split(".")), 99))
