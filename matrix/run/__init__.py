"""The supervising side of a run. What runs inside an environment is in harness/."""
