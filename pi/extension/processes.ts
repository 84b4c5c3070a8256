/** Tells the supervisor of each process that Pi starts, on systems where it could not find them later. */
import type { ChildProcess } from "node:child_process";
import { subscribe } from "node:diagnostics_channel";
import { type Link, processWide } from "./link.ts";

export function reportProcesses(link: Link): void {
  // Once, however often the extensions are reloaded.
  processWide("processes", () => {
    subscribe("child_process", (message) => {
      const child = (message as { process: ChildProcess }).process;
      const report = (exited: boolean) =>
        link.send({ type: "board_process", pid: child.pid, at: Date.now() / 1000, exited });
      child.once("spawn", () => report(false));
      child.once("exit", () => report(true));
    });
    return true;
  });
}
