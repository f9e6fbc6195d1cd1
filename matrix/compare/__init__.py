"""`matrix compare`: run many cases on two builds, and turn new failures into regressions."""
