# The nightly run of our own grid. `matrix init` writes a workflow like it for other projects.
name: matrix

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

jobs:
  grid:
    uses: ./.github/workflows/grid.yml
    with:
      install: .
      sandbox: true
    permissions:
      contents: write
      pages: write
      id-token: write
