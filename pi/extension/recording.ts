/**
 * Ends a worker at once when it fails to write its session file, as on a full disk.
 *
 * Left running, Pi would go on from entries that the file lacks, or add the next one to a torn line. Pi has no
 * event for this, and swallows some of these errors, so the session manager's own methods are wrapped.
 */
import { existsSync, rmSync, statSync, truncateSync } from "node:fs";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { processWide } from "./link.ts";

/** EX_IOERR. By this status the supervisor knows why Pi left. */
const COULD_NOT_RECORD = 74;

type Methods = Record<string, (...parameters: unknown[]) => unknown>;

export function exitWhenUnrecorded(manager: ExtensionContext["sessionManager"]): void {
  const wrapped = processWide("recording", () => new WeakSet<object>());
  if (wrapped.has(manager)) return;
  wrapped.add(manager);
  const methods = manager as unknown as Methods;
  for (const name of Object.getOwnPropertyNames(Object.getPrototypeOf(manager))) {
    const append = /^(append|branchWithSummary)/.test(name) && methods[name];
    if (!append) continue;
    methods[name] = (...parameters) => {
      const file = manager.getSessionFile();
      const size = file && existsSync(file) ? statSync(file).size : undefined;
      try {
        return append.apply(manager, parameters);
      } catch (error) {
        if (file && (error as NodeJS.ErrnoException).syscall) undoAndExit(file, size);
        throw error;
      }
    };
  }
}

/** Takes back what was half written, which needs no room. Pi can't open a file whose first line is torn. */
function undoAndExit(file: string, size: number | undefined): void {
  try {
    if (size === undefined) rmSync(file);
    else truncateSync(file, size);
  } finally {
    process.exit(COULD_NOT_RECORD);
  }
}
