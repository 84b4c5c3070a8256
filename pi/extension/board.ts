/**
 * The entry point in the user's own Pi. It adds /agent-board, /agents, /bg and the dock (a count of sessions
 * under the editor), and blocks input to a session that one of the board's workers has open.
 */
import { existsSync } from "node:fs";
import type {
  ExtensionAPI,
  ExtensionCommandContext,
  ExtensionContext,
} from "@earendil-works/pi-coding-agent";
import { isKeyRelease, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { atEmptyEditor, findTui } from "./editor.ts";
import { type Message, processWide } from "./link.ts";
import { actAsParent, introduce } from "./parent.ts";
import { claimMainSession } from "./subagents.ts";
import { agentBoard, Supervisor } from "./supervisor.ts";

/** How long input waits to hear whether a worker has this session. */
const GUARD_MS = 1000;
const CHILDREN_SHOWN = 5;

type Child = { id: string; name: string; state: string; summary: string };

export default function board(pi: ExtensionAPI): void {
  // A worker has the bridge, and so has any Pi that a worker's tool starts.
  if (process.env.AGENT_BOARD_WORKER || !claimMainSession(pi)) return;
  const supervisor = processWide("supervisor", () => new Supervisor());
  const launch = processWide("launch", () => ({ forBoard: process.argv.slice(2).includes("/agent-board") }));
  let tui: TUI | undefined;
  let docked = false;
  /** The sessions that this conversation has delegated to. */
  let children: Child[] = [];
  /** Each child as other extensions were last told of it, by id. */
  const seen = new Map<string, string>();
  /** The id of the board's row that has this session, if one has. */
  let owner: string | undefined;
  /** Resolves once `owner` is known, or has been waited for long enough. */
  let heard = Promise.resolve();
  /** /bg is waiting for the current step to end. */
  let handingOver = false;
  /** /bg ended a run that had more to do. */
  let cutShort = false;

  /** Lends Pi's terminal to `agent-board` with these arguments, until that exits. */
  async function inTerminal(ctx: ExtensionContext, args: string[]): Promise<void> {
    if (ctx.mode !== "tui") return ctx.ui.notify("The board needs Pi's interactive mode.", "warning");
    const failure = await ctx.ui.custom<Error | undefined>((screen, _theme, _keys, done) => {
      screen.stop({ preserveScreen: true });
      agentBoard(args, { terminal: true })
        .then(
          () => undefined,
          (error: Error) => error,
        )
        .then((error) => {
          screen.start();
          screen.requestRender(true);
          done(error);
        });
      return { render: () => [], invalidate() {} };
    });
    supervisor.connect();
    if (failure) ctx.ui.notify(failure.message, "error");
  }

  /** Draws the dock, and tells other extensions of each child that has changed. */
  function showStatus(ctx: ExtensionContext, status?: Message): void {
    const { theme } = ctx.ui;
    const parts = [
      status?.running ? theme.fg("accent", `${status.running} running`) : "",
      status?.needsInput
        ? theme.fg("warning", `${status.needsInput} ${status.needsInput === 1 ? "needs" : "need"} input`)
        : "",
      status?.ready ? theme.fg("success", `${status.ready} ready`) : "",
      status?.failed ? theme.fg("error", `${status.failed} failed`) : "",
    ].filter(Boolean);
    docked = parts.length > 0;
    children = (status?.children ?? []) as Child[];
    for (const child of children) {
      if (seen.get(child.id) !== JSON.stringify(child)) pi.events.emit("agent-board:child", child);
      seen.set(child.id, JSON.stringify(child));
    }
    const active = children.filter(({ state }) => ["queued", "working", "needs_input"].includes(state));
    const lines = active
      .slice(0, CHILDREN_SHOWN)
      .map(({ name, summary }) => `  ${name} ${theme.fg("dim", summary.slice(0, 60))}`);
    const line = `${theme.fg("dim", "agents")} ${parts.join(" · ")} ${theme.fg("dim", "· ↓ board")}`;
    ctx.ui.setWidget("agent-board", docked ? [line, ...lines] : undefined, { placement: "belowEditor" });
  }

  async function offerAttach(ctx: ExtensionContext, session: string): Promise<void> {
    const warning = `The agent board had this session (${session}) when this Pi opened it. Writing here would lose work, so input is blocked. Once it is stopped there, /resume opens it afresh.`;
    ctx.ui.notify(warning, "warning");
    if (ctx.mode !== "tui") return console.error(warning);
    if (await ctx.ui.confirm("Attach to it instead?", warning)) await inTerminal(ctx, ["attach", session]);
  }

  /** Says whether the board has this session, and if so offers to attach to it. */
  async function blocked(ctx: ExtensionContext): Promise<boolean> {
    await heard;
    if (owner) void offerAttach(ctx, owner);
    return Boolean(owner);
  }

  pi.on("session_start", ({ reason }, ctx) => {
    const file = ctx.sessionManager.getSessionFile();
    let hear = () => {};
    supervisor.onStatus = (status) => {
      showStatus(ctx, status);
      if (status && status.file !== (file ?? "")) return;
      hear();
      if (status?.owner && !owner) {
        owner = String(status.owner);
        if (ctx.mode === "tui") void offerAttach(ctx, owner);
      }
    };
    supervisor.open(() => introduce(ctx));
    if (supervisor.link && file && existsSync(file)) {
      heard = new Promise((resolve) => {
        hear = resolve;
        setTimeout(resolve, GUARD_MS);
      });
    }
    if (reason === "startup") supervisor.wake();
    if (ctx.mode !== "tui") return;
    tui = findTui(ctx);
    ctx.ui.onTerminalInput((data) => {
      if (!docked || isKeyRelease(data) || !matchesKey(data, "down") || !tui || !atEmptyEditor(tui))
        return undefined;
      void inTerminal(ctx, []);
      return { consume: true };
    });
  });
  pi.on("session_shutdown", () => supervisor.close());
  actAsParent(pi, supervisor);

  pi.on("input", async ({ text }, ctx) => {
    if (!(await blocked(ctx))) return undefined;
    ctx.ui.setEditorText(text);
    return { action: "handled" };
  });
  pi.on("user_bash", async (_event, ctx) => {
    const result = {
      output: "Not run: the agent board has this session.",
      exitCode: 1,
      cancelled: false,
      truncated: false,
    };
    return (await blocked(ctx)) ? { result } : undefined;
  });
  pi.on("session_before_compact", async (_event, ctx) => ({ cancel: await blocked(ctx) }));
  pi.on("session_before_tree", async (_event, ctx) => ({ cancel: await blocked(ctx) }));

  pi.registerCommand("agent-board", {
    description: "Open the board of background sessions",
    async handler(_args, ctx) {
      const quitAfter = launch.forBoard;
      launch.forBoard = false;
      await inTerminal(ctx, []);
      if (quitAfter) ctx.shutdown();
    },
  });

  // Pi renames both commands if two have one name, so this waits until all packages have registered theirs.
  pi.on("resources_discover", () => {
    if (pi.getCommands().some(({ name }) => /^agents(:\d+)?$/.test(name))) return;
    pi.registerCommand("agents", {
      description: "Open the board on this conversation's children, or on all sessions",
      handler: (_args, ctx) =>
        inTerminal(
          ctx,
          children.flatMap(({ id }) => ["--child", id]),
        ),
    });
  });

  // Here every tool of the step has run and is in the session file.
  pi.on("turn_end", ({ toolResults }, ctx) => {
    if (!handingOver || toolResults.length === 0) return;
    cutShort = true;
    ctx.abort();
  });

  /** Carries out /bg: moves this conversation to the board, and opens a new one here. */
  async function handOver(prompt: string, ctx: ExtensionCommandContext): Promise<void> {
    if (handingOver || (await blocked(ctx))) return;
    [handingOver, cutShort] = [true, false];
    if (!ctx.isIdle()) ctx.ui.notify("Moving to the board once this step is recorded…");
    const typedBefore = ctx.hasPendingMessages();
    await ctx.waitForIdle();
    handingOver = false;
    const file = ctx.sessionManager.getSessionFile();
    if (!file || !existsSync(file)) {
      if (!prompt)
        return ctx.ui.notify("There is no conversation to hand over yet. Try /bg with a task.", "warning");
      return announce(ctx, prompt, agentBoard(["run", "--cwd", ctx.cwd, "-"], { input: prompt }));
    }
    // The abort put queued messages back in the editor; they belong to this conversation.
    const input = [cutShort && typedBefore ? ctx.ui.getEditorText() : "", prompt]
      .filter(Boolean)
      .join("\n\n");
    if (cutShort && typedBefore) ctx.ui.setEditorText("");
    const args = ["adopt", file, ...(input ? ["--prompt", "-"] : cutShort ? ["--carry-on"] : [])];
    await ctx.newSession({ withSession: (fresh) => announce(fresh, input, agentBoard(args, { input })) });
  }

  /** Says how the handover went. If it failed, the prompt goes back into the editor. */
  async function announce(ctx: ExtensionContext, prompt: string, handed: Promise<string>): Promise<void> {
    try {
      ctx.ui.notify(`On the board as ${await handed}. /agent-board shows it.`);
      supervisor.connect();
    } catch (error) {
      ctx.ui.setEditorText(prompt);
      ctx.ui.notify(`${(error as Error).message} The conversation is still in /resume.`, "error");
    }
  }

  pi.registerCommand("bg", {
    description: "Hand this conversation to the board, with an optional prompt",
    handler: (prompt, ctx) => handOver(prompt.trim(), ctx),
  });
}
