"""The message for a wrong result, which names the largest error."""

import numpy as np


def check_places(got, want, wrong, start="has"):
    """Fail if any place is `wrong`, and name the largest error. A stray NaN counts as infinite."""
    if wrong.any():
        with np.errstate(invalid="ignore"):
            errors = np.abs(got.astype("complex128") - want)
        errors = np.where(wrong, np.where(np.isnan(errors), np.inf, errors), -1)
        at = errors.argmax()
        raise AssertionError(
            f"{start} wrong values in {wrong.sum()} of {wrong.size} places; the largest error is "
            f"{errors.max():.3g}: got {got.flat[at]:.6g}, expected {want.flat[at]:.6g}"
        )
