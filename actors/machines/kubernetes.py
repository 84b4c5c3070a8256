"""Starts, finds and stops the pod that is a machine, with the user's own kubectl."""

import json
from collections.abc import Callable
from pathlib import Path

import trio

from ...domain.environment import Environment
from ...domain.ids import derived_id
from ...domain.machines import MachineSettings
from ...domain.text import one_line
from ...protocol.request import Json
from ...protocol.transport import ssh
from .manifest import CONTAINER, MADE_FROM, manifest_of
from .pipes import Unreachable, variables_for_command

# Seconds for one command, and for a trouble to pass by itself, as a volume that is still being made does.
_PATIENCE, _TO_PASS = 60, 8
_ON_ITS_WAY = ("ContainerCreating", "PodInitializing")


class StatefulSet:
    """Whatever goes wrong is raised as `Unreachable`, with the cluster's own reason."""

    def __init__(self, settings: MachineSettings, hub: str, environment: Environment, runtime: Path) -> None:
        self._settings = settings
        self._variables = variables_for_command(environment)
        self._runtime = runtime
        # People who share a namespace may well choose one name for their machines.
        self.name = (
            f"agent-board-{settings.name.lower().replace('_', '-')}-{derived_id(hub, settings.name)[:6]}"
        )
        self._pod = f"{self.name}-0"
        self.manifest = manifest_of(settings, self.name)

    @property
    def shell(self) -> list[str]:
        """A command that gives a shell in the pod."""
        return self._command("exec", "--stdin", f"--container={CONTAINER}", self._pod, "--", "sh")

    async def find(self) -> Json | None:
        return await self._get("statefulset", self.name)

    async def start(self, report: Callable[[str], None]) -> None:
        """Returns once the pod runs. Meanwhile `report` is told what that waits for."""
        found, wanted = await self.find(), self.manifest["items"][-1]["metadata"]["annotations"]
        if found is None or found["metadata"].get("annotations", {}).get(MADE_FROM) != wanted[MADE_FROM]:
            await self._apply()
            found = None
        if not (found and found["spec"]["replicas"] == 1):
            await self._scale(1)
        began = untroubled_at = trio.current_time()
        while not _is_running(pod := await self._get("pod", self._pod)):
            trouble = await self._trouble_with(pod)
            if trouble is None:
                untroubled_at = trio.current_time()
            elif trio.current_time() > untroubled_at + _TO_PASS:
                raise Unreachable(self._settings.name, trouble)
            report(trouble or "the cluster is starting its pod")
            await trio.sleep(min((trio.current_time() - began) / 5 + 0.2, 10))

    async def stop(self) -> None:
        if await self.find():
            await self._scale(0)

    async def delete(self, *, with_volume: bool) -> None:
        kinds = "statefulset,persistentvolumeclaim" if with_volume else "statefulset"
        await self._kubectl("delete", "--ignore-not-found", "--wait=false", kinds, self.name)

    async def _apply(self) -> None:
        try:
            await self._kubectl("apply", "--filename=-", stdin=json.dumps(self.manifest))
        except Unreachable as refusal:
            name = self._settings.name
            remedy = f"`agent-board machine manifest {name}` prints what is to be applied"
            raise Unreachable(name, f"{refusal.reason}. {remedy}") from None

    async def _scale(self, replicas: int) -> None:
        await self._kubectl("scale", f"--replicas={replicas}", "statefulset", self.name)

    async def _trouble_with(self, pod: Json | None) -> str | None:
        if pod and pod["metadata"].get("deletionTimestamp"):
            return None if _is_ready(pod) else "its last pod has yet to end, as on a node that is down"
        status = pod.get("status", {}) if pod else {}
        for container in status.get("containerStatuses", ()):
            waiting = container["state"].get("waiting")
            if waiting and waiting["reason"] not in _ON_ITS_WAY:
                return _words(waiting)
        # The set tells why there is no pod, and the claim why there is no volume.
        is_placed = pod and pod["spec"].get("nodeName")
        subject = f"uid={pod['metadata']['uid']}" if pod and is_placed else f"name={self.name}"
        kinds = ("Pod", "PersistentVolumeClaim") if pod else ("StatefulSet",)
        selector = f"--field-selector=type=Warning,involvedObject.{subject}"
        listed = await self._get("events", selector) or {"items": []}
        events = [each for each in listed["items"] if each["involvedObject"]["kind"] in kinds]
        unmet = (each for each in status.get("conditions", ()) if each.get("reason") == "Unschedulable")
        causes = [*unmet, *sorted(events, key=lambda each: each.get("lastTimestamp") or "")[-1:]]
        return "; ".join(map(_words, causes)) or None

    async def _get(self, kind: str, which: str) -> Json | None:
        text = await self._kubectl("get", "--ignore-not-found", "--output=json", kind, which)
        # A login script may have printed something first.
        return json.loads(text[text.index("{") :]) if "{" in text else None

    def _command(self, *arguments: str) -> list[str]:
        settings = self._settings
        namespace = [f"--namespace={settings.namespace}"] if settings.namespace else []
        words = ["kubectl", f"--context={settings.kubernetes}", *namespace, *arguments]
        return ssh.to_run(self._runtime, settings.ssh, words) if settings.ssh else words

    async def _kubectl(self, *arguments: str, stdin: str = "") -> str:
        words, name = self._command(*arguments), self._settings.name
        try:
            with trio.fail_after(_PATIENCE):
                done = await trio.run_process(
                    words, stdin=stdin.encode(), capture_stdout=True, capture_stderr=True,
                    env=self._variables, cwd="/", start_new_session=True, check=False,
                )  # fmt: skip
        except OSError as error:
            raise Unreachable(name, f"{words[0]} can't be run: {error.strerror}") from None
        except trio.TooSlowError:
            raise Unreachable(name, "kubectl does not answer") from None
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().splitlines() or ["kubectl failed"]
            raise Unreachable(
                name, one_line(said[-1].removeprefix('from server for: "STDIN": '), 500).rstrip(".")
            )
        return done.stdout.decode(errors="replace")


def _is_ready(pod: Json) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _is_running(pod: Json | None) -> bool:
    return pod is not None and _is_ready(pod) and not pod["metadata"].get("deletionTimestamp")


def _words(cause: Json) -> str:
    return one_line(f"{cause.get('reason')}: {cause.get('message', '')}", 400).rstrip(".: ")
