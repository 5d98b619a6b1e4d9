"""How each deploy tool is run: in a folder with app.yaml and the same objects as ./chart, within the time $T."""

from typing import NamedTuple


class Tool(NamedTuple):
    seed: str  # deploys without waiting
    deploy: str  # deploys and waits


OURS = "rollout-watch"
APPLY = "kubectl apply -f app.yaml"
UPGRADE = "upgrade --install app ./chart"

ROLLOUT_STATUS = rf"""
set -e
{APPLY} -o name >applied
for o in $(grep '\.apps/' applied); do kubectl rollout status $o --timeout=$T; done
for o in $(grep '^job' applied); do kubectl wait $o --for=condition=Complete --timeout=$T; done
"""

KUBEDOG = f"""
set -e
{APPLY} -o json >applied
jq '[.items[]? // . | select(.spec.template)] | group_by(.kind) | map({{key: (.[0].kind + "s"),
    value: map({{ResourceName: .metadata.name, Namespace: .metadata.namespace}})}}) | from_entries' applied |
kubedog multitrack --timeout=${{T%s}}
"""

TOOLS = {
    OURS: Tool(APPLY, "kubectl rollout-watch -f app.yaml --timeout=$T $RECORD"),
    "rollout-watch-helm": Tool(f"helm3 {UPGRADE}", f"kubectl rollout-watch helm {UPGRADE} --timeout=$T"),
    "kubectl": Tool(APPLY, ROLLOUT_STATUS),
    "helm3": Tool(f"helm3 {UPGRADE}", f"helm3 {UPGRADE} --wait --wait-for-jobs --timeout=$T"),
    "helm4": Tool(f"helm {UPGRADE}", f"helm {UPGRADE} --wait --wait-for-jobs --timeout=$T"),
    # These two are not installed for you.
    "kapp": Tool(
        "kapp deploy -y -a app -f app.yaml --wait=false", "kapp deploy -y --tty -a app -f app.yaml --wait-timeout=$T"
    ),
    "kubedog": Tool(APPLY, KUBEDOG),
}


def tool_names(text: str) -> list[str]:
    """Parses a comma-separated list, for argparse."""
    names = text.split(",")
    if not set(names) <= set(TOOLS):
        raise ValueError(text)
    return names
