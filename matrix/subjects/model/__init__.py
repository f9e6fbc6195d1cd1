"""Turn a model into a plain script. Code in `inside/` runs in an environment, not in the tool."""
