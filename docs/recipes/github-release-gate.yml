# Save as .github/workflows/ues-release.yml, and set the repository variable UES_SOURCE.
name: Release gate
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
jobs:
  release-gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # a gate that installs the project clones this checkout
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install UES
        env:
          UES_SOURCE: ${{ vars.UES_SOURCE }}
        run: pip install "pytest-ues @ ${UES_SOURCE:?set it to the git+https URL of UES}"
      - name: Set up the sandbox for live trials
        # Ubuntu blocks the user namespaces that bubblewrap and Codex need.
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap ripgrep
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # Install here whatever else your gates need.
      - run: ues release-gate --collect --text
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: release-evidence
          path: reports/release/
