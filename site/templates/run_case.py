"""Run one case of a suite: python run_case.py SUITE CASE. It fails as the case does."""

import runpy
import sys

suite = runpy.run_path(sys.argv[1], run_name="suite")
for case in sys.argv[2:]:
    for stage in suite["run"](case) or ():
        print(stage, flush=True)
print("works" if sys.argv[2:] else "\n".join(suite["cases"]()))
