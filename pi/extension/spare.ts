/**
 * Keeps a spare, which is a Pi started while a task was still being typed, from acting if it is never used.
 *
 * Extensions do things when a session ends, such as commit the user's files. Ours is loaded before theirs,
 * so by exiting in its own handler it keeps theirs from running.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type ExtensionAPI, getAgentDir } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";

/** Pi holds the lock on its logins for at most this long while it renews one. */
const LONGEST_RENEWAL_MS = 15_000;

export function leaveQuietlyUnlessUsed(pi: ExtensionAPI, link: Link): void {
  // No process that this Pi starts is a spare, and nor is its own next session.
  delete process.env.AGENT_BOARD_SPARE;
  let used = false;
  const use = () => {
    used = true;
  };
  link.on("board_taken", use);
  pi.on("message_start", ({ message }) => {
    if (message.role === "assistant") use();
  });
  pi.on("session_shutdown", async ({ reason }) => {
    if (used || reason !== "quit") return;
    // To exit in the middle of a renewal would lose the new token.
    const deadline = Date.now() + LONGEST_RENEWAL_MS;
    while (existsSync(join(getAgentDir(), "auth.json.lock")) && Date.now() < deadline) await sleep(50);
    process.exit(0);
  });
}
