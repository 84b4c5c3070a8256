/** Holds back a run that another extension starts, until the supervisor has admitted it like any other. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "../in-order.ts";
import type { Link } from "../link.ts";

/** A run that starts this soon after a prompt from the board or a person is that prompt's. */
const PROMPT_LASTS_MS = 2000;
/** A wait shorter than this is not worth showing to someone who is attached. */
const BLINK_MS = 300;
const STATUS = "agent-board-admission";

export function admitRuns(pi: ExtensionAPI, link: Link): void {
  /** When Pi last took a prompt that needs no admission, as it has had one or was typed. */
  let promptedAt = -Infinity;
  let admitted = false;

  pi.on("input", ({ source, streamingBehavior }) => {
    if (!streamingBehavior) promptedAt = source === "extension" ? -Infinity : performance.now();
  });
  pi.on("agent_settled", () => {
    admitted = false;
  });
  // Pi makes no request to the model until this handler returns. A retry fires the event again.
  pi.on("agent_start", async (_event, ctx) => {
    const mustAsk = !admitted && performance.now() - promptedAt > PROMPT_LASTS_MS;
    [admitted, promptedAt] = [true, -Infinity];
    const { signal, ui } = ctx;
    if (!mustAsk || signal?.aborted) return;
    const blink = setTimeout(() => ui.setStatus(STATUS, "queued on the agent board"), BLINK_MS);
    await new Promise<unknown>((proceed) => {
      link.on("board_admit", proceed);
      signal?.addEventListener("abort", proceed, { once: true });
      sendInOrder({ type: "board_woken" }, ctx, link);
    });
    clearTimeout(blink);
    ui.setStatus(STATUS, undefined);
  });
}
