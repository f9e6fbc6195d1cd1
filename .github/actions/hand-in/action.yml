name: Hand in this job's results
description: Uploads the records that git does not know in .matrix/results, and no others.

inputs:
  name:
    description: Unique among the jobs.
    required: true

runs:
  using: composite
  steps:
    - run: |
        git -C .matrix/results ls-files --others -- '*.json' | while read -r record; do
          mkdir -p "outgoing/${record%/*}"
          cp ".matrix/results/$record" "outgoing/$record"
        done
      shell: bash
    - uses: actions/upload-artifact@v7
      with:
        # A name can be taken only once in a run, however often its jobs are rerun.
        name: results-${{ inputs.name }}-attempt-${{ github.run_attempt }}
        path: outgoing
        if-no-files-found: ignore
