/** Loaded by every worker. It relays and enforces; the supervisor decides. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { guardWrites } from "./guard.ts";
import { Link } from "./link.ts";

/** An open dialog can hang Pi's own shutdown, and a worker must not outlive its supervisor. */
const EXIT_AFTER_MS = 2000;

export default function bridge(pi: ExtensionAPI): void {
  const { AGENT_BOARD_BRIDGE: path, AGENT_BOARD_WORKER: worker } = process.env;
  if (!path || !worker) return;
  // A reload runs this function again in the same process.
  const shared = globalThis as { agentBoardLink?: Link };
  shared.agentBoardLink ??= new Link(path, { type: "worker", worker });
  const link = shared.agentBoardLink;

  let context: ExtensionContext | undefined;
  let stepUnderWay = false;
  let pausing = false;
  let dialogOpen = false;
  let asking = 0;

  link.onLost = () => setTimeout(() => process.exit(1), EXIT_AFTER_MS).unref();
  link.onMessage = (message) => {
    if (message.type === "board_pause") {
      pausing = true;
      if (!stepUnderWay) context?.abort();
    }
  };

  pi.on("session_start", (_event, ctx) => {
    context = ctx;
    link.send({ type: "board_trust", trusted: ctx.isProjectTrusted() });
  });

  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") stepUnderWay = true;
  });
  // Here every tool of the step has run and is in the session file.
  pi.on("turn_end", ({ toolResults }, ctx) => {
    stepUnderWay = false;
    if (pausing && toolResults.length > 0) ctx.abort();
  });

  // RPC mode is silent when a dialog times out. The news goes by stdout to stay in order with the next one.
  pi.on("ui_prompt_start", () => {
    dialogOpen = true;
  });
  pi.on("ui_prompt_end", (_event, { ui }) => {
    dialogOpen = false;
    setImmediate(() => dialogOpen || ui.setStatus("agent-board:dialogs-closed", undefined));
  });

  // Keeping a prompt cache warm costs money, and nobody may be coming back.
  pi.on("cache_warming_decision", (_event, ctx) =>
    ctx.isIdle() || dialogOpen || asking > 0 ? { action: "stop" } : {},
  );

  guardWrites(pi, () => link);

  pi.registerTool({
    name: "board_ask",
    label: "Ask",
    description:
      "Ask the user a question and wait for the answer. Use it when you can't go on without a decision.",
    parameters: Type.Object({
      question: Type.String(),
      options: Type.Optional(
        Type.Array(Type.String(), { description: "Likely answers, if there are a few" }),
      ),
    }),
    async execute(_call, { question, options }, signal) {
      asking++;
      try {
        const text = await link.call("ask", { question, options }, signal);
        return { content: [{ type: "text", text }], details: {} };
      } finally {
        asking--;
      }
    },
  });
}
