"""stackmatrix beside the plain way, in one run on the same cores. See docs/speed.md."""
