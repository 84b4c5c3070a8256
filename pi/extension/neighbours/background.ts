/**
 * Tells the supervisor what other extensions have running in the background.
 *
 * Pi itself looks idle meanwhile. Three packages are asked through adapters, and any extension can speak for
 * itself with the bus event `agent-board:background` (docs/reference/extensions.md).
 */
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "../in-order.ts";
import { type Link, processWide } from "../link.ts";

/** The names of what is running. The run waits for agents. Servers only keep Pi from being ended. */
export type Running = { agents?: string[]; servers?: string[] };
/** Starts listening to one package, and returns how to ask it. It calls `changed` to be asked again. */
export type Adapter = (pi: ExtensionAPI, changed: () => void) => () => Running;

/** While agents are at work they are asked after this often, as not every ending has an event. */
const LOOK_EVERY_MS = 200;
/** Agents count as at work for this many looks after the last has ended, as its wake-up comes a moment later. */
const LOOKS_FOR_WAKE_UP = 3;
const OUR_FOLDER = dirname(dirname(fileURLToPath(import.meta.url)));

/** Returns a function that says whether background agents are at work, or their wake-up is due. */
export function reportBackground(pi: ExtensionAPI, link: Link): () => boolean {
  const reported = processWide("background", () => ({ agents: [] as string[], servers: [] as string[] }));
  const sources = [listenOnBus(pi, look)];
  let context: ExtensionContext | undefined;
  let runStarted = false;
  let looksLeft = 0;
  let timer: NodeJS.Timeout | undefined;

  function look(): void {
    if (!context) return;
    const answers = sources.map(askSafely);
    const atWork = answers.flatMap(({ agents }) => agents ?? []);
    const servers = answers.flatMap(({ servers }) => servers ?? []);
    if (atWork.length > 0) looksLeft = LOOKS_FOR_WAKE_UP;
    // Pi may compact, or run slow handlers, between taking a wake-up and starting its run.
    const wakeUpIsDue = looksLeft > 0 || (!runStarted && !context.isIdle());
    const agents = atWork.length === 0 && wakeUpIsDue ? reported.agents : atWork;
    if (agents.length > 0) timer ??= setTimeout(lookAgain, LOOK_EVERY_MS).unref();
    if (JSON.stringify({ agents, servers }) === JSON.stringify(reported)) return;
    Object.assign(reported, { agents, servers });
    sendInOrder({ type: "board_background", agents, servers }, context, link);
  }

  function lookAgain(): void {
    timer = undefined;
    looksLeft--;
    look();
  }

  pi.on("session_start", async (_event, ctx) => {
    if (hasOtherExtensions(pi)) {
      for (const adapter of (await import("./adapters/index.ts")).ADAPTERS) sources.push(adapter(pi, look));
    }
    context = ctx;
  });
  // This follows every extension's `session_start`, where one may pick up work from an earlier Pi.
  pi.on("resources_discover", () => look());
  pi.on("agent_start", () => {
    runStarted = true;
  });
  pi.on("tool_execution_end", look);
  pi.on("agent_settled", () => {
    look();
    runStarted = false;
  });
  pi.on("session_shutdown", () => {
    context = undefined;
    clearTimeout(timer);
  });
  return () => reported.agents.length > 0;
}

/** Each of the three packages has commands, so a Pi with none but its own and ours needs no adapters. */
function hasOtherExtensions(pi: ExtensionAPI): boolean {
  return pi
    .getCommands()
    .filter(({ source }) => source === "extension")
    .some(({ sourceInfo }) => sourceInfo.source !== "builtin" && !sourceInfo.path.startsWith(OUR_FOLDER));
}

/** A package that has changed, so that asking it throws, counts as having nothing running. */
function askSafely(source: () => Running): Running {
  try {
    return source();
  } catch {
    return {};
  }
}

/** The adapter for the bus event by which any extension says what it has running. */
function listenOnBus(pi: ExtensionAPI, changed: () => void): () => Running {
  const [agents, servers] = [new Map<string, string>(), new Map<string, string>()];
  pi.events.on("agent-board:background", (event) => {
    const { id, kind, name, running } = (event ?? {}) as Record<string, unknown>;
    if (typeof id !== "string") return;
    agents.delete(id);
    servers.delete(id);
    if (running === true)
      (kind === "server" ? servers : agents).set(id, typeof name === "string" ? name : id);
    changed();
  });
  return () => ({ agents: [...agents.values()], servers: [...servers.values()] });
}
