/** The adapter for `@tintinweb/pi-subagents`, whose agents run inside Pi. See its docs/rpc.md. */
import type { Adapter } from "../background.ts";

const MANAGER = Symbol.for("pi-subagents:manager");
/** A workflow has no events, and has this long to start its first agent. */
const WORKFLOW_STARTS_WITHIN_MS = 3000;

type Agent = { id?: unknown; description?: unknown } | undefined;

export const tintinwebSubagents: Adapter = (pi, changed) => {
  const names = new Map<unknown, string>();
  let workflowBegan = -Infinity;

  for (const channel of ["subagents:created", "subagents:started"]) {
    pi.events.on(channel, (event) => {
      const agent = event as Agent;
      names.set(agent?.id, String(agent?.description ?? "subagent"));
      changed();
    });
  }
  for (const channel of ["subagents:completed", "subagents:failed"]) {
    pi.events.on(channel, (event) => names.delete((event as Agent)?.id));
  }
  pi.on("tool_execution_end", ({ toolName, isError }) => {
    if (toolName !== "SubagentWorkflow" || isError) return;
    workflowBegan = performance.now();
    changed();
  });

  return () => {
    const manager = (globalThis as Record<symbol, { hasRunning(): boolean } | undefined>)[MANAGER];
    if (manager?.hasRunning() === true)
      return { agents: names.size > 0 ? [...names.values()] : ["workflow"] };
    names.clear();
    return { agents: performance.now() - workflowBegan < WORKFLOW_STARTS_WITHIN_MS ? ["workflow"] : [] };
  };
};
