# Save as .github/workflows/ues-report.yml, and set the repository variable UES_SOURCE.
name: Skills report
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  report:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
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
      - run: pytest --ues-suite skills --ues-summary reports/skills.json --ues-report reports/skills.md
      - name: Write the page
        if: ${{ !cancelled() && hashFiles('reports/skills.json') != '' }}
        # The run has written the step summary already.
        run: env -u GITHUB_STEP_SUMMARY ues report reports/skills.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: skills-report
          path: reports/skills.*
      - name: Comment
        # A pull request from a fork gets a token that cannot write.
        if: >-
          !cancelled() && hashFiles('reports/skills.md') != ''
          && github.event.pull_request.head.repo.full_name == github.repository
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
          # Other workflows comment as the same bot, and their comments must stay as they are.
          OURS: >-
            .[] | select(.user.login == "github-actions[bot]")
            | select(.body | test("^## [^ ]+ UES run: ")) | .url
        run: |
          gh api "repos/$GITHUB_REPOSITORY/issues/$NUMBER/comments" --paginate --jq "$OURS" > "$RUNNER_TEMP/ours"
          if read -r url < "$RUNNER_TEMP/ours"; then
            gh api --silent --method PATCH "$url" --field body=@reports/skills.md
          else
            gh pr comment "$NUMBER" --body-file reports/skills.md
          fi
