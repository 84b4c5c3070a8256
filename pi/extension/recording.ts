/**
 * Watches what a worker writes to its session file. Pi has no event for that, so the session manager's own
 * methods are wrapped.
 *
 * The worker is ended at once, for the supervisor to start another, in two cases:
 * - A write fails, as on a full disk. Pi swallows some such errors, and would go on from entries that the file
 *   lacks, or add the next one to a torn line.
 * - Another Pi has written while this one was idle. This one's next entry would cut that out of the conversation.
 */
import { rmSync, statSync, truncateSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "./in-order.ts";
import { type Link, processWide } from "./link.ts";

/** EX_IOERR and EX_TEMPFAIL. By these statuses ../diagnosis.py knows why Pi left. */
const COULD_NOT_RECORD = 74;
const OUTDATED = 75;

type Manager = ExtensionContext["sessionManager"];
type Methods = Record<string, (...parameters: unknown[]) => unknown>;

export function watchRecording(pi: ExtensionAPI, link: Link): void {
  const state = processWide("recording", () => ({
    wrapped: new WeakSet<Manager>(),
    context: undefined as ExtensionContext | undefined,
    /** The file's size after this Pi's latest write, while it is idle. */
    idleSize: undefined as number | undefined,
  }));

  function leaveIfOutdated(manager: Manager, beforeLeaving = () => {}): void {
    if (state.idleSize === undefined || (sizeOf(manager) ?? 0) <= state.idleSize) return;
    beforeLeaving();
    process.exit(OUTDATED);
  }

  function wrap(manager: Manager, name: string, append: Methods[string]): Methods[string] {
    return (...parameters) => {
      leaveIfOutdated(manager);
      const size = sizeOf(manager);
      try {
        const result = append.apply(manager, parameters);
        if (state.idleSize !== undefined)
          state.idleSize = name === "appendMessage" && !state.context?.isIdle() ? undefined : sizeOf(manager);
        if (name === "appendUsage" && state.context)
          sendInOrder({ type: "board_usage", entry: result }, state.context, link);
        return result;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).syscall) undoAndExit(manager.getSessionFile(), size);
        throw error;
      }
    };
  }

  pi.on("session_start", (_event, ctx) => {
    const manager = ctx.sessionManager;
    state.context = ctx;
    if (state.wrapped.has(manager)) return;
    state.idleSize = undefined;
    state.wrapped.add(manager);
    const methods = manager as unknown as Methods;
    for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(manager))) {
      const append = /^(append|branchWithSummary)/.test(name) && methods[name];
      if (append) methods[name] = wrap(manager, name, append);
    }
  });
  // This follows every extension's `session_start`.
  pi.on("resources_discover", (_event, ctx) => {
    if (ctx.isIdle()) state.idleSize ??= sizeOf(ctx.sessionManager);
  });
  pi.on("session_shutdown", () => {
    state.context = undefined;
  });
  pi.on("agent_settled", (_event, ctx) => {
    state.idleSize = sizeOf(ctx.sessionManager);
  });
  // Before any handler acts on it. The supervisor sends its own prompts again, and keeps a person's as a draft.
  pi.on("input", ({ source, text }, ctx) => {
    const keepTyped = () => source === "interactive" && link.send({ type: "board_draft", text });
    leaveIfOutdated(ctx.sessionManager, keepTyped);
  });
}

function sizeOf(manager: Manager): number | undefined {
  return statSync(manager.getSessionFile() ?? "", { throwIfNoEntry: false })?.size;
}

/** Takes back what was half written, which needs no room. Pi can't open a file whose first line is torn. */
function undoAndExit(file: string | undefined, size: number | undefined): void {
  if (!file) return;
  try {
    if (size === undefined) rmSync(file);
    else truncateSync(file, size);
  } finally {
    process.exit(COULD_NOT_RECORD);
  }
}
