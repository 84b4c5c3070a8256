/** Asks the supervisor before `write` and `edit` touch a path, in Pi's own session or a subagent's. */
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { AgentSession, type ExtensionAPI, VERSION } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";
import { guardSubagents, type ToolGuard, watchForSubagents } from "./subagents.ts";

const DEADLINE_MS = 10_000;

const UNICODE_SPACES = /[\u00A0\u2000-\u200A\u202F\u205F\u3000]/g;
const TAKES_PATHS_AS_WRITTEN = VERSION.localeCompare("1.11", "en", { numeric: true }) >= 0;

/** Returns the file that a tool of this Pi's changes when given a path. See Pi's core/tools/path-utils.js. */
function fileChanged(tool: string, written: string, cwd: string): string {
  const path = written.startsWith("file://") ? fileURLToPath(written) : written;
  const place = (spelling: string) => resolve(cwd, spelling.replace(/^~(?=\/|$)/, homedir()));
  const plainSpaces = path.replace(UNICODE_SPACES, " ");
  if (!TAKES_PATHS_AS_WRITTEN) return place(plainSpaces.replace(/^@/, ""));
  // Where there is no such file, `edit` looks for it under the spellings that macOS gives to names.
  const others = tool === "edit" ? [path, plainSpaces].flatMap(macSpellings) : [];
  return others.map(place).find(existsSync) ?? place(path);
}

function macSpellings(path: string): string[] {
  const [decomposed, curly] = [path.normalize("NFD"), (text: string) => text.replaceAll("'", "\u2019")];
  return [path, path.replace(/ (?=[AP]M\.)/gi, "\u202F"), decomposed, curly(path), curly(decomposed)];
}

/** Blocks a write that the supervisor refuses or does not answer for. With no link, all are allowed. */
export function guardWrites(pi: ExtensionAPI, link: () => Link | undefined): void {
  const guard: ToolGuard = async (toolName, input, cwd) => {
    if (toolName !== "write" && toolName !== "edit") return undefined;
    try {
      const path = fileChanged(toolName, String(input.path), cwd);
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
