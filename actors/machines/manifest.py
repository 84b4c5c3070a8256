"""The objects that a machine is on Kubernetes: a volume, and a StatefulSet with at most one pod on it.

The volume is the pod's home folder. The hub installs the board there as on any machine, so an image outlasts
an upgrade, and the pod only has to keep running whatever the last link has named.
"""

import json

from ...domain.ids import derived_id
from ...domain.machines import MachineSettings
from ...protocol.links import POD_SUPERVISOR
from ...protocol.request import Json

# The annotation that tells which settings the StatefulSet was made from. Any edit that leaves it is kept.
MADE_FROM = "agent-board/made-from"
CONTAINER = "supervisor"
_HOME = "/home/agent"
# As the first process, the shell also reaps orphans while it waits.
_SCRIPT = f"""\
trap 'kill $! 2>/dev/null; wait; exit' TERM
while :; do
  if [ -x "$HOME/{POD_SUPERVISOR}" ]; then "$HOME/{POD_SUPERVISOR}" & wait $!; fi
  sleep 0.5 & wait $!
done"""


def manifest_of(settings: MachineSettings, name: str) -> Json:
    labels = {"app.kubernetes.io/name": "agent-board", "app.kubernetes.io/instance": name}
    metadata = {"name": name, "labels": labels} | (
        {"namespace": settings.namespace} if settings.namespace else {}
    )
    container = {
        "name": CONTAINER,
        "image": settings.image,
        "command": ["sh", "-c", _SCRIPT],
        "workingDir": _HOME,
        "env": [{"name": "HOME", "value": _HOME}],
        "envFrom": [{"secretRef": {"name": settings.secret}}] if settings.secret else [],
        "resources": {"requests": {"cpu": settings.cpu, "memory": settings.memory}},
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "home", "mountPath": _HOME}],
    }
    pod = {
        # Sessions get no say in the cluster.
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 60,
        # Otherwise every file would be made writable for the group at every start.
        "securityContext": {"fsGroup": 1000, "fsGroupChangePolicy": "OnRootMismatch"},
        "containers": [container],
        "volumes": [{"name": "home", "persistentVolumeClaim": {"claimName": name}}],
    }
    volume = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": settings.storage}}}
    stateful_set = {
        "replicas": 0,
        "serviceName": name,
        # Otherwise a pod that can't start is not replaced when its image is corrected.
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    annotated = metadata | {"annotations": {MADE_FROM: derived_id(json.dumps([volume, stateful_set]))}}
    items = [
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": volume},
        {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": annotated, "spec": stateful_set},
    ]
    return {"apiVersion": "v1", "kind": "List", "items": items}
