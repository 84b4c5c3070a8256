/**
 * Tells the supervisor of each shell command, and passes on what the model should know about it.
 *
 * A worktree has a copy of the user's branches, which is brought up to date first, so that `git rebase main`
 * means the main of now. Afterwards the model hears why a fence refused something, or what it has changed.
 */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import type { Link } from "./link.ts";

/** After this long the command runs, or its result is given, without the supervisor's answer. */
const DEADLINE_MS = 30_000;
/** How programs report what a fence or a sandbox refuses. */
const REFUSALS = {
  write: /read-only file system|\bEROFS\b/i,
  privilege:
    /no new privileges|effective uid is not 0|must be owned by uid 0|is owned by uid \d+, should be 0/i,
};

export function attendToCommands(pi: ExtensionAPI, link: Link): void {
  const isEnclosed = Boolean(process.env.AGENT_BOARD_FENCE || process.env.AGENT_BOARD_SANDBOX);
  const ask = (name: string, fields: object) =>
    link.call(name, fields, AbortSignal.timeout(DEADLINE_MS)).catch(() => "");
  /** What the supervisor has noted about the user's checkout before each command that might change it. */
  const watched = new Map<string, string>();

  pi.on("user_bash", async () => void (await ask("before_command", {})));
  pi.on("tool_call", async ({ toolName, toolCallId, input }) => {
    if (toolName !== "bash") return;
    const noted = await ask("before_command", { command: (input as { command?: unknown }).command });
    if (noted) watched.set(toolCallId, noted);
  });
  pi.on("tool_result", async ({ toolName, toolCallId, content }) => {
    if (toolName !== "bash") return;
    const output = content.map((block) => (block.type === "text" ? block.text : "")).join("");
    const refused = Object.entries(REFUSALS).filter(([, pattern]) => isEnclosed && pattern.test(output));
    const questions = refused.map(([what]) => ask("refused", { what }));
    if (watched.has(toolCallId)) questions.push(ask("after_command", { watched: watched.get(toolCallId) }));
    watched.delete(toolCallId);
    const text = (await Promise.all(questions)).filter(Boolean).join("\n");
    return text ? { content: [...content, { type: "text" as const, text: `\n${text}` }] } : undefined;
  });
}
