#!/bin/sh
# Checks what the home page says. It goes through the API server, so it also works from outside the cluster.
set -eu
page=$(kubectl --context "$ROLLOUT_WATCH_CONTEXT" get --raw "/api/v1/namespaces/$ROLLOUT_WATCH_NAMESPACE/services/web:80/proxy/")
[ "$page" = ok ] || { echo "the home page says: $page"; exit 1; }
