/** The adapter for `@aliou/pi-processes`, whose processes are Pi's children and end with it. */
import type { Adapter } from "../background.ts";

const LIVING = ["running", "terminating", "terminate_timeout"];

export const piProcesses: Adapter = (pi, changed) => {
  pi.events.on("processes:started", changed);
  pi.events.on("processes:ended", changed);
  return () => {
    let processes: { name: unknown; status: string }[] = [];
    // The bus is synchronous, so the reply has come by the time that `emit` returns.
    pi.events.emit("processes:request:list", { reply: (list: typeof processes) => (processes = list) });
    return {
      servers: processes.filter(({ status }) => LIVING.includes(status)).map(({ name }) => String(name)),
    };
  };
};
