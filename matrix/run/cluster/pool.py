"""Connect to a Dask scheduler, and track which of its workers are usable."""

import logging
import uuid
import warnings
from collections.abc import Mapping
from pathlib import Path

from distributed import Client

from matrix.core.utils.progress import Progress
from matrix.core.utils.text import one_line
from matrix.errors import InputError, MachineError
from matrix.run.cluster import worker as remote
from matrix.run.cluster.payloads import identity
from matrix.run.cluster.placing import Worker

CONNECT_SECONDS = 5
_PART_BYTES = 32 * 2**20


class WorkerPool:
    def __init__(self, address: str, progress: Progress) -> None:
        # We report what matters ourselves.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        try:
            # Dask warns about version mismatches, which we check ourselves.
            with warnings.catch_warnings(action="ignore"):
                self.client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except OSError:
            raise MachineError(
                f"no Dask scheduler answers at {address}; start one with `dask scheduler`"
            ) from None
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"--scheduler: {error}; write it like tcp://host:8786") from None
        self.fit: dict[str, Worker] = {}
        self.unfit: dict[str, str] = {}
        self._progress = progress

    def refresh(self) -> list[Worker]:
        """Drop workers that have left, check newly joined ones, and return the usable workers."""
        present: dict[str, int] = self.client.nthreads()
        self.fit = {address: worker for address, worker in self.fit.items() if address in present}
        self.unfit = {address: why for address, why in self.unfit.items() if address in present}
        if new := list(present.keys() - self.fit.keys() - self.unfit.keys()):
            replies = self.client.run(remote.handshake, workers=new, on_error="return")
            for address, reply in replies.items():
                self._admit(address, present[address], reply)
        return list(self.fit.values())

    def supply(self, worker: Worker, files: Mapping[str, Path]) -> None:
        """Send a worker the files that it lacks, in parts."""
        only, sender = [worker.address], uuid.uuid4().hex
        if unknown := sorted(files.keys() - worker.contents):
            for name in self.client.run(remote.lacking, unknown, workers=only)[worker.address]:
                size = files[name].stat().st_size
                with files[name].open("rb") as file:
                    for offset in range(0, size or 1, _PART_BYTES):
                        part = name, sender, offset, file.read(_PART_BYTES)
                        self.client.run(
                            remote.receive, *part, last=offset + _PART_BYTES >= size, workers=only
                        )
            worker.contents.update(unknown)

    def _admit(self, address: str, slots: int, reply: remote.Handshake | Exception) -> None:
        if isinstance(reply, Exception):
            self.unfit[address] = f"it does not answer as stackmatrix does ({one_line(str(reply))})"
        elif reply.identity != identity():
            self.unfit[address] = f"it has {reply.identity}, and this is {identity()}"
        else:
            self.fit[address] = Worker(
                address=address, slots=slots, locks=reply.locks, releases=reply.releases
            )
            return
        self._progress.warn(f"the worker {address} is not used: {self.unfit[address]}")
