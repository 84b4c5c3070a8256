/**
 * The entry point in a worker, which is a Pi that the supervisor started. It passes on events and carries
 * out commands; every decision is the supervisor's. pi/launch.py chooses its features.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { registerAsk } from "./ask.ts";
import { compact } from "./compact.ts";
import { guardWrites } from "./guard.ts";
import { sendInOrder } from "./in-order.ts";
import { Link, processWide } from "./link.ts";
import { watchModel } from "./models.ts";
import { admitRuns } from "./neighbours/admission.ts";
import { reportBackground } from "./neighbours/background.ts";
import { makeUpForScreen } from "./neighbours/no-screen.ts";
import { watchRecording } from "./recording.ts";
import { watchRequests } from "./requests.ts";
import { attendToCommands } from "./shell.ts";
import { claimMainSession, onSubagent } from "./subagents.ts";
import { summarize } from "./summarize.ts";

/** An open dialog can hang Pi's own shutdown, and a worker must not outlive its supervisor. */
const EXIT_AFTER_MS = 2000;

export default async function bridge(pi: ExtensionAPI): Promise<void> {
  const { AGENT_BOARD_BRIDGE: path, AGENT_BOARD_WORKER: worker, AGENT_BOARD_FEATURES } = process.env;
  if (!path || !worker || !claimMainSession(pi)) return;
  const features = AGENT_BOARD_FEATURES?.split(",") ?? [];
  const link = processWide("link", () => new Link(path, { type: "worker", worker }));
  link.onLost = () => setTimeout(() => process.exit(1), EXIT_AFTER_MS).unref();
  // Commands wait while there is no session to act on: at start-up, and during /new or /reload.
  link.hold();

  let context: ExtensionContext;
  let stepUnderWay = false;
  let pausing = false;
  let dialogOpen = false;
  let asked = false;

  watchRecording(pi, link);
  // Trust goes by path, and an interactive Pi would stop to ask with nobody there.
  pi.on("project_trust", () => {
    asked = true;
    return {
      trusted: features.includes("trusted") ? "yes" : features.includes("untrusted") ? "no" : "undecided",
    };
  });
  pi.on("session_start", (_event, ctx) => {
    context = ctx;
    if (asked) link.send({ type: "board_trust", trusted: ctx.isProjectTrusted() });
    // After the other handlers of this event, ours and other extensions'.
    setImmediate(() => link.release());
  });
  pi.on("session_shutdown", () => link.hold());

  if (process.env.AGENT_BOARD_REPORT_PROCESSES) (await import("./processes.ts")).reportProcesses(link);
  admitRuns(pi, link);
  const agentsAtWork = reportBackground(pi, link);
  if (process.env.AGENT_BOARD_SPARE) (await import("./spare.ts")).leaveQuietlyUnlessUsed(pi, link);

  // A pause waits for background agents, which would end with this Pi.
  link.on("board_pause", ({ eager }) => {
    pausing = true;
    if (eager && !stepUnderWay && !agentsAtWork()) context.abort();
  });
  pi.on("message_end", ({ message }) => {
    if (message.role === "assistant") stepUnderWay = true;
  });
  // Here every tool of the step has run and is in the session file.
  pi.on("turn_end", ({ toolResults }, ctx) => {
    stepUnderWay = false;
    if (pausing && toolResults.length > 0 && !agentsAtWork()) ctx.abort();
  });

  // RPC mode is silent when a dialog times out.
  pi.on("ui_prompt_start", () => {
    dialogOpen = true;
  });
  pi.on("ui_prompt_end", (_event, { ui, mode }) => {
    dialogOpen = false;
    if (mode === "rpc")
      setImmediate(() => dialogOpen || sendInOrder({ type: "board_dialogs_closed" }, { ui, mode }, link));
  });

  pi.on("input", ({ source, streamingBehavior }) => {
    if (source === "extension" && !streamingBehavior) link.send({ type: "board_expecting" });
  });

  // Keeping a prompt cache warm costs money, and nobody may be coming back.
  pi.on("cache_warming_decision", (_event, ctx) =>
    ctx.isIdle() || dialogOpen || link.waiting ? { action: "stop" } : {},
  );

  link.on("board_compact", ({ instructions }) => compact(String(instructions), context, link));
  link.on("board_summarize", async (request) => link.send(await summarize(request, context)));
  watchModel(pi, link);
  watchRequests(pi, link);
  onSubagent(pi, () => link.send({ type: "board_subagent" }));
  guardWrites(pi, () => link);
  attendToCommands(pi, link);
  registerAsk(pi, link);
  const { AGENT_BOARD_STANDS_IN: standsIn } = process.env;
  if (standsIn) {
    const [worktree, checkout, usersFolder] = JSON.parse(standsIn);
    (await import("./outer-context.ts")).useOuterContext(pi, worktree, checkout, usersFolder);
  }
  // Through this event rather than a flag, which would replace the user's APPEND_SYSTEM.md.
  let whereabouts: string | undefined;
  pi.on("before_agent_start", async ({ systemPromptOptions }) => {
    // Asked for only now: a spare Pi starts before its task, and so its branch, has a name.
    whereabouts ??= await link.call("whereabouts", {}).catch(() => undefined);
    if (whereabouts) Object.assign(systemPromptOptions.sections, { agent_board: whereabouts });
  });
  const { AGENT_BOARD_INSTRUCTIONS: instructions } = process.env;
  if (instructions)
    pi.on("before_agent_start", ({ systemPromptOptions }) => {
      // As a section, since a returned prompt is final and would lose those that other extensions add.
      Object.assign(systemPromptOptions.sections, { agent_instructions: instructions });
    });

  // Loaded late, so that a plain worker starts no slower for them.
  const reach = async () => link;
  if (features.includes("delegate")) (await import("./delegate.ts")).registerDelegation(pi, reach);
  if (features.includes("intercom")) (await import("./delegate.ts")).registerReport(pi, reach);
  if (features.includes("reviewer")) (await import("./verdict.ts")).registerVerdict(pi, reach);
  if (features.includes("planner")) (await import("./plan.ts")).registerPlan(pi, reach);
  if (features.includes("team")) {
    const { offerSkills, registerTeam } = await import("./team.ts");
    registerTeam(pi, reach);
    offerSkills(pi);
  }
  if (features.includes("hosted")) {
    (await import("./relay.ts")).relay(pi, link, () => pausing);
    (await import("./terminal.ts")).shareTerminal(pi, link);
  } else {
    makeUpForScreen(pi, link);
    // The row, its lock and its outbox are all tied to this session's file.
    pi.on("session_before_switch", () => ({ cancel: true }));
    pi.on("session_before_fork", () => ({ cancel: true }));
  }
}
