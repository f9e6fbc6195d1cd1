"""From a model to a plain script. What is `inside/` runs in an environment, never in the tool."""
