name: tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          sandbox: "true"
      - run: python -m pip install nox
      - run: python -m nox -s lint tests wheels
      - run: python -m nox -s tests -- -m slow
