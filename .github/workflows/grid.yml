# Runs the grid in the caller's pyproject.toml, keeps the results on the branch `results`, and
# publishes the site to GitHub Pages. The jobs that run tests hold no token that can write.
# It comes from stackmatrix, whose docs/publishing.md explains the jobs.
name: stackmatrix grid

on:
  workflow_call:
    inputs:
      install:
        description: What `pip install` is given to install stackmatrix.
        type: string
        required: true
      python:
        description: The Python that the tests need.
        type: string
        default: "3.11"
      sandbox:
        description: Whether to run the tests without network or files, on Linux.
        type: boolean
        default: false

permissions: {}

env:
  STACKMATRIX_TORCH_BACKEND: cpu
  STACKMATRIX_DISK_BUDGET: 10GB

concurrency:
  group: stackmatrix

jobs:
  plan:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - &checkout
        uses: actions/checkout@v7
        with:
          persist-credentials: false
          submodules: recursive
      - &python
        uses: actions/setup-python@v6
        with:
          # The last one runs stackmatrix.
          python-version: |
            ${{ inputs.python }}
            3.11
      - &install
        run: python -m pip install "$SOURCE"
        env:
          SOURCE: ${{ inputs.install }}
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
      - *checkout
      - *python
      - *install
      - &results
        name: Check out the results, if there are any yet
        # gh answers git's requests from GH_TOKEN, so no token is left on disk.
        run: |
          git init --quiet --initial-branch results .matrix/results
          cd .matrix/results
          git config credential.helper '!gh auth git-credential'
          git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          branch=$(git ls-remote origin refs/heads/results)
          [ -z "$branch" ] || git pull --quiet --depth 1 origin refs/heads/results
        env:
          GH_TOKEN: ${{ github.token }}
      - &sandbox
        if: inputs.sandbox && runner.os == 'Linux'
        # Ubuntu forbids the user namespaces that bubblewrap needs, unless told otherwise.
        run: |
          sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
          echo SANDBOX=1 >> "$GITHUB_ENV"
      - run: matrix job "$JOB" ${SANDBOX:+--sandbox}
        timeout-minutes: 330 # before GitHub's six hours, so that what is done is kept
        env:
          JOB: ${{ toJSON(matrix.job) }}
      - &collect
        name: Collect the records that git does not know, and no others
        if: ${{ !cancelled() }}
        run: |
          git -C .matrix/results ls-files --others -- '*.json' | while read -r record; do
            mkdir -p "outgoing/${record%/*}"
            cp ".matrix/results/$record" "outgoing/$record"
          done
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          # A name can be taken only once in a run, however often its jobs are rerun.
          name: results-${{ matrix.job.name }}-attempt-${{ github.run_attempt }}
          path: outgoing
          if-no-files-found: ignore

  triage:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - *checkout
      - *python
      - *install
      - *results
      - *sandbox
      - &download
        uses: actions/download-artifact@v8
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
      - *collect
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: results-triage-attempt-${{ github.run_attempt }}
          path: outgoing
          if-no-files-found: ignore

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
      - *checkout
      - *python
      - *install
      - *results
      - *download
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
          address=$(curl --silent --header "Authorization: Bearer $GH_TOKEN" \
            "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pages" | jq --raw-output '.html_url // ""')
          matrix site --url "$address" 2> >(sed 's/^/::warning::/')
          echo "$COMMIT" > site/public/deployed.txt
        env:
          COMMIT: ${{ steps.keep.outputs.commit }}
          GH_TOKEN: ${{ github.token }}
      - id: upload
        uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && steps.site.conclusion == 'success' }}
        with:
          name: github-pages-attempt-${{ github.run_attempt }}
          path: site/public
      - id: deploy
        name: Deploy the site, and fail unless it is then served
        if: ${{ !cancelled() && steps.upload.conclusion == 'success' }}
        # actions/deploy-pages names a deployment by GITHUB_SHA, and Pages keeps the first one of a
        # name. A schedule runs on one commit night after night, so this names it by the results'
        # new commit. It must be a real commit of the repository: Pages answers 404 to other names.
        run: |
          set -uo pipefail
          get() { curl --silent --show-error --fail --location "$@"; }
          identity=$(get --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
            "$ACTIONS_ID_TOKEN_REQUEST_URL" | jq --raw-output .value)
          address=$(jq --null-input --argjson artifact "$ARTIFACT" --arg commit "$COMMIT" --arg identity "$identity" \
            '{artifact_id: $artifact, pages_build_version: $commit, oidc_token: $identity}' |
            get --header "Authorization: Bearer $GH_TOKEN" --json @- \
              "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pages/deployments" | jq --raw-output .page_url)
          echo "page_url=$address" >> "$GITHUB_OUTPUT"

          # Pages gives a deployment ten minutes, and its cache may keep a file for ten more.
          for _ in $(seq 80); do
            served=$(get "${address%/}/deployed.txt?$COMMIT" || true)
            [ "$served" = "$COMMIT" ] && exit
            sleep "${PAUSE:-15}"
          done
          echo "::error::$address still serves the results of ${served:-no commit}, and not of $COMMIT"
          exit 1
        env:
          ARTIFACT: ${{ steps.upload.outputs.artifact_id }}
          COMMIT: ${{ steps.keep.outputs.commit }}
          GH_TOKEN: ${{ github.token }}
