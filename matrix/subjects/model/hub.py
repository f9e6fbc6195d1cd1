"""Download model files from the Hugging Face hub.

A file is fetched only once, since it must not change during a search.
"""

import posixpath
import re
from dataclasses import dataclass
from pathlib import Path

from matrix.core.utils.progress import Progress
from matrix.core.utils.text import one_line
from matrix.errors import Error, InputError, MachineError
from matrix.subjects.model.files import HUB, ModelFile, kind_of, read_model

_ADDRESS = re.compile(rf"{HUB}([^/@]+/[^/@]+)(?:@([^/]+))?/(.+)")


@dataclass(frozen=True, kw_only=True)
class Hub:
    progress: Progress
    offline: bool = False
    refresh: bool = False

    def model(self, address: str) -> ModelFile:
        """Fetch and validate the model at an hf:// address, with its external data."""
        kind_of(_parse_address(address)[2])  # Reject an unknown format before downloading it.
        folder = posixpath.dirname(address)
        return read_model(self.file(address), address, lambda name: self.file(f"{folder}/{name}"))

    def file(self, address: str) -> Path:
        """Return the local path of the file at an hf:// address, downloading it if necessary."""
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        repository, revision, name = _parse_address(address)
        try:
            cached = try_to_load_from_cache(repository, name, revision=revision)
            if isinstance(cached, str) and (self.offline or not self.refresh):
                return Path(cached)
            if self.offline:
                raise MachineError(f"{address} is not cached; run once without --offline")
            with self.progress.doing(f"fetching {address}", slow=True):
                return Path(hf_hub_download(repository, name, revision=revision))
        except errors.HFValidationError as error:
            raise InputError(f"{address}: {error}") from None
        except (errors.HfHubHTTPError, OSError) as error:
            raise _download_error(address, error) from None


def _parse_address(address: str) -> tuple[str, str | None, str]:
    """Split an hf:// address into repository, revision and file name."""
    if not (match := _ADDRESS.fullmatch(address)) or ".." in match[3].split("/"):
        raise InputError(f"{address} names no file; write {HUB}OWNER/NAME/FILE")
    return match[1], match[2], match[3]


def _download_error(address: str, error: Exception) -> Error:
    """Return the error to raise for a failed download, according to whose fault it is."""
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    statuses = {response.status_code for response in responses if response is not None}
    if refusals := statuses & {401, 403, 404}:
        status = refusals.pop()
        return InputError(
            f"the hub does not give {address} (HTTP {status}); check its name, "
            "or set HF_TOKEN if it is private"
        )
    return MachineError(f"cannot fetch {address}: {one_line(str(error.__cause__ or error))}")
