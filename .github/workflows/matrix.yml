# docs/publishing.md explains the jobs. Those that run repros hold no token that can write.
name: matrix

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

env:
  STACKMATRIX_TORCH_BACKEND: cpu
  STACKMATRIX_DISK_BUDGET: 10GB

concurrency:
  group: matrix

jobs:
  plan:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - id: plan
        run: |
          jobs=$(matrix plan)
          echo "jobs=$jobs" >> "$GITHUB_OUTPUT"

  run:
    needs: plan
    name: ${{ matrix.job.name }}
    runs-on: ${{ matrix.job.runner }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        job: ${{ fromJSON(needs.plan.outputs.jobs) }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          sandbox: "true"
      - run: matrix job "$JOB" ${SANDBOX:+--sandbox}
        timeout-minutes: 330 # before GitHub's six hours, so that what is done is kept
        env:
          JOB: ${{ toJSON(matrix.job) }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.job.name }}
          path: |
            .matrix/results
            !.matrix/results/.git
          include-hidden-files: true

  triage:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
        with:
          sandbox: "true"
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: incoming
          merge-multiple: true
      - run: mkdir -p incoming && matrix merge incoming
      - run: matrix triage ${SANDBOX:+--sandbox}
        timeout-minutes: 330
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-triage
          path: |
            .matrix/results
            !.matrix/results/.git
          include-hidden-files: true

  publish:
    needs: [run, triage]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v8
        with:
          pattern: results-*
          path: incoming
          merge-multiple: true
      - id: merge
        run: mkdir -p incoming && matrix merge incoming --fail-on-regression
      - name: Keep the results on their branch
        if: ${{ !cancelled() && steps.merge.conclusion != 'skipped' }}
        working-directory: .matrix/results
        run: |
          git add --all
          git diff --cached --quiet && exit
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --message "Add the results of run $GITHUB_RUN_NUMBER"
          git push origin HEAD:refs/heads/results
        env:
          GH_TOKEN: ${{ github.token }}
      - id: site
        if: ${{ !cancelled() && steps.merge.conclusion != 'skipped' }}
        run: matrix site
      - uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && steps.site.conclusion == 'success' }}
        with:
          path: site/public
      - id: deploy
        uses: actions/deploy-pages@v5
        if: ${{ !cancelled() && steps.site.conclusion == 'success' }}
