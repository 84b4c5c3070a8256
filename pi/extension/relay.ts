/**
 * Makes a hosted Pi, which is an interactive one on the supervisor's pseudo-terminal, take the commands
 * and give the events of `pi --mode rpc`. The supervisor can then drive both kinds alike.
 */
import { closeSync } from "node:fs";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Link, processWide } from "./link.ts";
import { relayNotices, warnOnScreen } from "./neighbours/notices.ts";

/** How long a call waits for the supervisor. */
const DEADLINE_MS = 10_000;
/** `sendUserMessage` reports nothing, so a prompt that leads to nothing for this long was consumed. */
const CONSUMED_AFTER_MS = 10_000;

export function relay(pi: ExtensionAPI, link: Link, pausing: () => boolean): void {
  let context: ExtensionContext;
  /** How many steering messages wait in Pi's queue. */
  let steering = 0;
  let aborted = false;
  /** The board's prompt: waiting to start a run, or so many places from the front of the queue. */
  let ours: "starting" | number | undefined;
  /** How many prompts the board has sent, which numbers them. */
  let prompts = 0;
  /** The number of the last prompt that reached the `input` event. */
  let heardOurs = 0;
  let compacting = false;
  let dialogOpen = false;
  relayNotices(pi, link);

  const respond = (disposition: string) =>
    link.send({ type: "response", command: "prompt", success: true, data: { disposition } });
  const reject = (error: string) => link.send({ type: "response", command: "prompt", success: false, error });

  /** Aborts the run and leaves the editor as it was. Pi would put the board's queued replies in it. */
  function abortKeepingDraft(): void {
    const draft = context.ui.getEditorText();
    ours = undefined;
    context.abort();
    context.ui.setEditorText(draft);
  }

  link.on("get_state", () => {
    const data = {
      sessionId: context.sessionManager.getSessionId(),
      sessionName: pi.getSessionName(),
      model: context.model,
    };
    link.send({ type: "response", command: "get_state", success: true, data });
  });
  link.on("set_session_name", ({ name }) => pi.setSessionName(String(name)));
  link.on("clear_queue", abortKeepingDraft);
  link.on("board_leave", () => {
    abortKeepingDraft();
    context.shutdown();
  });
  link.on("prompt", ({ message, images }) => {
    const text = String(message);
    const command = text.startsWith("/") && text.slice(1).split(" ")[0];
    if (pi.getCommands().some(({ name, source }) => source === "extension" && name === command)) {
      respond("handled");
    } else if (compacting) {
      return reject("compaction is in progress");
    } else if (!context.model || !context.modelRegistry.hasConfiguredAuth(context.model)) {
      return reject(`No API key found for ${context.model?.provider ?? "the selected model"}.`);
    } else {
      ours = "starting";
      setTimeout(giveUpWaiting, CONSUMED_AFTER_MS, ++prompts).unref();
    }
    const content = Array.isArray(images) ? [{ type: "text" as const, text }, ...images] : text;
    pi.sendUserMessage(content, { deliverAs: "steer", expandPromptTemplates: true });
  });

  /** Reports a prompt that has started no run as handled: some extension must have consumed it. */
  function giveUpWaiting(prompt: number): void {
    if (prompt !== prompts || ours !== "starting") return;
    // Held up by a dialog or by compaction, it may yet start.
    if (compacting || dialogOpen) return void setTimeout(giveUpWaiting, CONSUMED_AFTER_MS, prompt).unref();
    ours = undefined;
    respond("handled");
  }

  pi.on("input", async ({ source, streamingBehavior, text }, ctx) => {
    if (streamingBehavior === "steer") steering++;
    if (source === "extension" && ours === "starting") {
      heardOurs = prompts;
      if (streamingBehavior) {
        ours = steering;
        link.send({ type: "queue_update", steering: Array(steering).fill("") });
        respond("queued");
      }
    } else if (source === "interactive" && !streamingBehavior) {
      // Another session may be writing in this checkout; then the board keeps the message until it is free.
      const kept = await link.call("may_run", { text }, AbortSignal.timeout(DEADLINE_MS)).catch(() => "");
      if (kept) {
        warnOnScreen(ctx, kept);
        return { action: "handled" };
      }
    }
    return undefined;
  });

  pi.on("agent_start", () => {
    if (ours === "starting" && heardOurs === prompts) {
      ours = undefined;
      respond("started");
    }
    aborted = false;
    link.send({ type: "agent_start" });
  });
  pi.on("agent_end", (_event, ctx) => {
    aborted ||= Boolean(ctx.signal?.aborted);
  });
  pi.on("agent_settled", (event, ctx) => {
    // Never taken and no longer queued: Esc put it in the editor, so it is the user's draft now.
    if (typeof ours === "number" && !ctx.hasPendingMessages() && !pausing()) {
      link.send({ type: "board_draft", text: ctx.ui.getEditorText() });
      respond("handled");
    }
    if (typeof ours === "number") ours = undefined;
    steering = 0;
    link.send({ type: "agent_settled", interrupted: (aborted || event.aborted) && !pausing() });
  });
  pi.on("message_update", ({ assistantMessageEvent: update }) => {
    const delta = "delta" in update ? update.delta : undefined;
    link.send({ type: "message_update", assistantMessageEvent: { type: update.type, delta } });
  });
  pi.on("message_end", ({ message }) => {
    if (message.role === "user") {
      steering = Math.max(steering - 1, 0);
      if (typeof ours === "number") ours = ours > 1 ? ours - 1 : undefined;
    }
    const usage = "usage" in message ? message.usage : undefined;
    link.send({
      type: "message_end",
      message: message.role === "assistant" ? message : { role: message.role, usage },
    });
  });
  pi.on("turn_end", () => link.send({ type: "turn_end" }));
  pi.on("tool_execution_start", (event) => link.send({ ...event }));
  pi.on("tool_execution_update", (event) => link.send({ ...event, args: undefined }));
  pi.on("tool_execution_end", (event) => link.send({ ...event, result: undefined }));
  pi.on("session_info_changed", (event) => link.send({ ...event }));

  const compaction = (under: boolean, result?: object) => {
    compacting = under;
    link.send({ type: under ? "compaction_start" : "compaction_end", result });
  };
  pi.on("session_before_compact", () => compaction(true));
  pi.on("session_compact", ({ compactionEntry }) => compaction(false, { usage: compactionEntry.usage }));
  pi.on("session_compact_failed", () => compaction(false));

  // A dialog that opens while the bridge waits on the board is board_ask's own.
  pi.on("ui_prompt_start", ({ title }) => {
    dialogOpen = true;
    if (!link.waiting) link.send({ type: "board_dialog", title });
  });
  pi.on("ui_prompt_end", () => {
    dialogOpen = false;
    link.send({ type: "board_dialogs_closed" });
  });

  /** Cancels /new, /resume or /fork if the supervisor refuses it. */
  async function maySwitch(file: string | undefined, ctx: ExtensionContext) {
    try {
      await link.call("may_switch", { file }, AbortSignal.timeout(DEADLINE_MS));
      return undefined;
    } catch (error) {
      warnOnScreen(ctx, (error as Error).message);
      return { cancel: true };
    }
  }
  pi.on("session_before_switch", ({ targetSessionFile }, ctx) => maySwitch(targetSessionFile, ctx));
  pi.on("session_before_fork", (_event, ctx) => maySwitch(undefined, ctx));

  pi.on("session_start", async ({ reason }, ctx) => {
    context = ctx;
    if (reason === "startup" || reason === "reload") return;
    const { sessionManager } = ctx;
    const now = {
      file: sessionManager.getSessionFile(),
      id: sessionManager.getSessionId(),
      name: pi.getSessionName(),
    };
    await link.call("switched", { ...now, created: reason !== "resume" }, AbortSignal.timeout(DEADLINE_MS));
    // The lock that this process inherited is for the file that it has left.
    const lock = processWide("lock", () => ({ descriptor: Number(process.env.AGENT_BOARD_LOCK) }));
    if (lock.descriptor) closeSync(lock.descriptor);
    lock.descriptor = 0;
  });

  // A signal shuts Pi down as /quit does, but is nobody's decision to stop.
  const signalled = processWide("signalled", () => {
    const state = { yes: false };
    for (const signal of ["SIGTERM", "SIGHUP"] as const) {
      process.prependListener(signal, () => {
        state.yes = true;
      });
    }
    return state;
  });
  pi.on("session_shutdown", ({ reason }) => {
    if (reason === "quit" && !signalled.yes) link.send({ type: "board_quit" });
  });
}
