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
      - uses: ./.github/actions/hand-in
        if: ${{ !cancelled() }}
        with:
          name: ${{ matrix.job.name }}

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
      - name: Take in the other jobs' results, so that they are not handed in again
        run: |
          mkdir -p incoming && matrix merge incoming
          git -C .matrix/results add --all
      - run: matrix triage ${SANDBOX:+--sandbox}
        timeout-minutes: 330
      - uses: ./.github/actions/hand-in
        if: ${{ !cancelled() }}
        with:
          name: triage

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
      - id: keep
        name: Keep the results on their branch
        if: ${{ !cancelled() && steps.merge.conclusion != 'skipped' }}
        working-directory: .matrix/results
        # Also with nothing new: the deployment takes its name from this commit.
        run: |
          git add --all
          git -c user.name="github-actions[bot]" \
            -c user.email="41898282+github-actions[bot]@users.noreply.github.com" \
            commit --quiet --allow-empty \
            --message "Add the results of run $GITHUB_RUN_NUMBER, attempt $GITHUB_RUN_ATTEMPT"
          git push --quiet origin HEAD:refs/heads/results
          echo "commit=$(git rev-parse HEAD)" >> "$GITHUB_OUTPUT"
        env:
          GH_TOKEN: ${{ github.token }}
      - id: site
        if: ${{ !cancelled() && steps.keep.conclusion == 'success' }}
        run: |
          matrix site 2> >(sed 's/^/::warning::/')
          echo "$COMMIT" > site/public/deployed.txt
        env:
          COMMIT: ${{ steps.keep.outputs.commit }}
      - id: upload
        uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && steps.site.conclusion == 'success' }}
        with:
          name: github-pages-attempt-${{ github.run_attempt }}
          path: site/public
      - id: deploy
        if: ${{ !cancelled() && steps.upload.conclusion == 'success' }}
        run: .github/deploy-pages.sh "$ARTIFACT" "$COMMIT"
        env:
          ARTIFACT: ${{ steps.upload.outputs.artifact_id }}
          COMMIT: ${{ steps.keep.outputs.commit }}
          GH_TOKEN: ${{ github.token }}
