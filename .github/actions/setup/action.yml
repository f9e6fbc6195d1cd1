name: Set up stackmatrix
description: Installs the tool, and checks out the results branch as .matrix/results.

inputs:
  sandbox:
    description: On Linux, install bubblewrap and set $SANDBOX.
    default: "false"

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    - run: python -m pip install .
      shell: bash
    - name: Check out the results, if there are any yet
      # gh answers git's requests from GH_TOKEN, so no token is left on disk.
      run: |
        git init --quiet --initial-branch results .matrix/results
        cd .matrix/results
        git config credential.helper '!gh auth git-credential'
        git remote add origin "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
        branch=$(git ls-remote origin refs/heads/results)
        [ -z "$branch" ] || git pull --quiet --depth 1 origin refs/heads/results
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
    - if: inputs.sandbox == 'true' && runner.os == 'Linux'
      # Ubuntu forbids the user namespaces that bubblewrap needs, unless told otherwise.
      run: |
        sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap
        sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
        echo SANDBOX=1 >> "$GITHUB_ENV"
      shell: bash
