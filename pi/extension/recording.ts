/**
 * Watches what is written to a worker's session file. Pi has no event for its own writes, so the session
 * manager's methods are wrapped.
 *
 * The worker is ended at once, for the supervisor to start another, in two cases:
 * - A write fails, as on a full disk. Pi swallows some such errors, and would go on from entries that the file
 *   lacks, or add the next one to a torn line.
 * - The conversation has gone on in another Pi. This one's next entry would cut that out of it.
 */
import { type FSWatcher, readFileSync, rmSync, statSync, truncateSync, watch } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "./in-order.ts";
import { type Link, processWide } from "./link.ts";

/** EX_IOERR and EX_TEMPFAIL. By these statuses ../diagnosis.py knows why Pi left. */
const COULD_NOT_RECORD = 74;
const OUTDATED = 75;
/** The entries that take a conversation further. A Pi that only opens the file may add others. */
const TURN = /^\{"type":"(message|compaction)"/m;

type Manager = ExtensionContext["sessionManager"];
type Methods = Record<string, (...parameters: unknown[]) => unknown>;

export function watchRecording(pi: ExtensionAPI, link: Link): void {
  const state = processWide("recording", () => ({
    /** The size of each manager's file when this Pi had last seen all of it. */
    knownSizes: new WeakMap<Manager, number>(),
    context: undefined as ExtensionContext | undefined,
  }));
  let watcher: FSWatcher | undefined;

  function leaveIfOutdated(manager: Manager): void {
    const known = state.knownSizes.get(manager) ?? 0;
    if (sizeOf(manager) <= known) return;
    const whole = readFileSync(manager.getSessionFile() ?? "");
    if (TURN.test(whole.subarray(known).toString())) process.exit(OUTDATED);
    state.knownSizes.set(manager, whole.lastIndexOf("\n") + 1);
  }

  function wrap(manager: Manager, name: string, append: Methods[string]): Methods[string] {
    return (...parameters) => {
      leaveIfOutdated(manager);
      const size = sizeOf(manager);
      try {
        const entry = append.apply(manager, parameters);
        state.knownSizes.set(manager, sizeOf(manager));
        if (name === "appendUsage" && state.context)
          sendInOrder({ type: "board_usage", entry }, state.context, link);
        return entry;
      } catch (error) {
        if ((error as NodeJS.ErrnoException).syscall) undoAndExit(manager.getSessionFile(), size);
        throw error;
      }
    };
  }

  /** An idle Pi leaves at once, so that nobody attaches to it, and no command begins in it. */
  function watchWhileIdle({ sessionManager }: ExtensionContext): void {
    watcher?.close();
    try {
      const look = () => leaveIfOutdated(sessionManager);
      watcher = watch(sessionManager.getSessionFile() ?? "", { persistent: false }, look).on(
        "error",
        () => {},
      );
    } catch {
      // There is no file yet, or the system has no watches left. Its next write will look.
    }
  }

  pi.on("session_start", (_event, ctx) => {
    const manager = ctx.sessionManager;
    state.context = ctx;
    watchWhileIdle(ctx);
    if (state.knownSizes.has(manager)) return;
    state.knownSizes.set(manager, sizeOf(manager));
    const methods = manager as unknown as Methods;
    for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(manager))) {
      const append = /^(append|branchWithSummary)/.test(name) && methods[name];
      if (append) methods[name] = wrap(manager, name, append);
    }
  });
  pi.on("agent_start", () => watcher?.close());
  pi.on("agent_settled", (_event, ctx) => watchWhileIdle(ctx));
  pi.on("session_shutdown", () => {
    watcher?.close();
    state.context = undefined;
  });
}

function sizeOf(manager: Manager): number {
  return statSync(manager.getSessionFile() ?? "", { throwIfNoEntry: false })?.size ?? 0;
}

/** Takes back what was half written, which needs no room. Pi can't open a file whose first line is torn. */
function undoAndExit(file: string | undefined, size: number): void {
  if (!file) return;
  try {
    if (size === 0) rmSync(file);
    else truncateSync(file, size);
  } finally {
    process.exit(COULD_NOT_RECORD);
  }
}
