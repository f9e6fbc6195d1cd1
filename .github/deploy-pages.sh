#!/usr/bin/env bash
# Deploy an uploaded site, and fail unless it is then served: deploy-pages.sh ARTIFACT_ID COMMIT
#
# actions/deploy-pages names a deployment by GITHUB_SHA, and Pages keeps the first one of a name.
# A schedule runs on one commit night after night, so this names it by the results' new commit.
# It must be a real commit of the repository: Pages answers 404 to any other name.
set -euo pipefail
artifact=$1 commit=$2

get() { curl --silent --show-error --fail --location "$@"; }

identity=$(get --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
  "$ACTIONS_ID_TOKEN_REQUEST_URL" | jq --raw-output .value)
address=$(jq --null-input --argjson artifact "$artifact" --arg commit "$commit" --arg identity "$identity" \
  '{artifact_id: $artifact, pages_build_version: $commit, oidc_token: $identity}' |
  get --header "Authorization: Bearer $GH_TOKEN" --json @- \
    "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pages/deployments" | jq --raw-output .page_url)
echo "page_url=$address" >> "$GITHUB_OUTPUT"

# Pages gives a deployment ten minutes, and its cache may keep a file for ten more.
for _ in $(seq 80); do
  served=$(get "${address%/}/deployed.txt?$commit" || true)
  [ "$served" = "$commit" ] && exit
  sleep "${PAUSE:-15}"
done
echo "::error::$address still serves the results of ${served:-no commit}, and not of $commit"
exit 1
