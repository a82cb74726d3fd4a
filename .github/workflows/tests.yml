# The tests that an ordinary user can run, on each system. .ci/run adds the real clients and root.
name: Tests
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  tests:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
        include:
          # These run agents, and Windows has no sandbox for them.
          - os: windows-latest
            options: --ignore=tests/sandbox --ignore=tests/evals/live --ignore=tests/workflow
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Set up the sandbox
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap ripgrep
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: python -m pip install -e '.[dev]'
      - run: mypy
      - run: ues doctor --text
      - run: pytest --ues-suite v11
      - name: Run the tests
        if: ${{ !cancelled() }}
        env:
          # With CI set, a test that lacks its client or browser would fail instead of skipping.
          CI: ""
        run: pytest -n auto -rs ${{ matrix.options }}
