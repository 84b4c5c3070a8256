/**
 * A confined worktree has a copy of the user's branches. This has the supervisor bring it up to date before
 * each shell command, so that `git rebase main` means the main of now.
 */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";

/** After this long the command runs with the copy as it is. */
const DEADLINE_MS = 10_000;

export function keepBranchesCurrent(pi: ExtensionAPI, link: Link): void {
  async function catchUp(): Promise<undefined> {
    await link.call("before_command", {}, AbortSignal.timeout(DEADLINE_MS)).catch(() => {});
  }
  pi.on("tool_call", ({ toolName }) => (toolName === "bash" ? catchUp() : undefined));
  pi.on("user_bash", catchUp);
}
