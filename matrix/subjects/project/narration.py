"""Tell the user what a search between two environments has found so far, and what is left."""

import math
import time
from collections.abc import Sequence

from matrix.core.utils.progress import Progress
from matrix.core.utils.text import about, plural, some_of

_STEPS_FOR_RELEASES = 6
"""The environments that it usually takes to find, confirm and check the culprit's release."""


class Narration:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._started = time.monotonic()
        self._differing = self._steps = 0

    def begin(self) -> None:
        self._progress("running all tests in the good and the bad environment")

    def turned_red(self, failures: dict[str, str], differing: int) -> None:
        """List the tests that broke. `differing` is the number of packages that changed."""
        self._progress(f"{plural(len(failures), 'test')} turned red:")
        for name, failure in list(failures.items())[:5]:
            self._progress(f"  {name}: {failure[:120]}")
        if len(failures) > 5:
            self._progress(f"  and {len(failures) - 5} more")
        self._started, self._differing, self._steps = time.monotonic(), differing, 0

    def suspects(self, names: Sequence[str]) -> None:
        """Name the packages that may still be the cause. Each call follows one more environment."""
        count = f"{len(names)} of {plural(self._differing, 'changed package')}"
        left = ""
        if self._steps:
            steps = math.ceil(math.log2(len(names))) + _STEPS_FOR_RELEASES
            left = f"; {about((time.monotonic() - self._started) * steps / self._steps)} left"
        self._steps += 1
        self._progress.status(f"suspects, {count}: {some_of(names, 6)}{left}")
