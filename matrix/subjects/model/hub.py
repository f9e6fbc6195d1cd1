"""Files from the Hugging Face hub. They are fetched once: a search must not see one change."""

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
        kind_of(_parts(address)[2])
        folder = posixpath.dirname(address)
        return read_model(self.file(address), address, lambda name: self.file(f"{folder}/{name}"))

    def file(self, address: str) -> Path:
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        repository, revision, name = _parts(address)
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
            raise _failure(address, error) from None


def _parts(address: str) -> tuple[str, str | None, str]:
    if not (found := _ADDRESS.fullmatch(address)) or ".." in found[3].split("/"):
        raise InputError(f"{address} names no file; write {HUB}OWNER/NAME/FILE")
    return found[1], found[2], found[3]


def _failure(address: str, error: Exception) -> Error:
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    for status in {each.status_code for each in responses if each is not None} & {401, 403, 404}:
        return InputError(
            f"the hub does not give {address} (HTTP {status}); check its name, "
            "or set HF_TOKEN if it is private"
        )
    return MachineError(f"cannot fetch {address}: {one_line(str(error.__cause__ or error))}")
