/** Asks the supervisor before `write` and `edit` touch a path, in Pi's own session or a subagent's. */
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { AgentSession, type ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import { guardSubagents, type ToolGuard, watchForSubagents } from "./subagents.ts";

const DEADLINE_MS = 10_000;

/** Resolves a path in any of the spellings that Pi's own tools accept. */
function absolute(path: string, cwd: string): string {
  const plain = path.replace(/^@/, "").replace(/^~(?=\/|$)/, homedir());
  return resolve(cwd, plain.startsWith("file://") ? fileURLToPath(plain) : plain);
}

/** Blocks a write that the supervisor refuses or does not answer for. With no link, all are allowed. */
export function guardWrites(pi: ExtensionAPI, link: () => Link | undefined): void {
  const guard: ToolGuard = async (toolName, input, cwd) => {
    if (toolName !== "write" && toolName !== "edit") return undefined;
    try {
      const path = absolute(String(input.path), cwd);
      await link()?.call("may_write", { path }, AbortSignal.timeout(DEADLINE_MS));
      return undefined;
    } catch (error) {
      return { block: true, reason: (error as Error).message };
    }
  };
  pi.on("tool_call", ({ toolName, input }, ctx) =>
    guard(toolName, input as Record<string, unknown>, ctx.cwd),
  );
  guardSubagents(guard);
  watchForSubagents(AgentSession);
}
