/**
 * Deals with in-process subagents: further sessions that another extension runs inside this Pi's process.
 *
 * Such a session loads extensions of its own choosing. That may be ours a second time, or none of ours.
 */
import type { AgentSession, ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { processWide } from "./link.ts";

/** Says why a tool call must not go ahead, or nothing if it may. */
export type ToolGuard = (
  tool: string,
  input: Record<string, unknown>,
  cwd: string,
) => Promise<{ block: true; reason: string } | undefined>;

const state = processWide("subagents", () => ({
  /** The session manager of Pi's own session, for as long as that is open. */
  main: undefined as object | undefined,
  guard: undefined as ToolGuard | undefined,
  onFirstSight: () => {},
  /** The classes and the sessions that have been wrapped. */
  wrapped: new WeakSet<object>(),
}));

/**
 * Returns true if an entry point is being loaded for Pi's own session, and false if for a subagent's.
 * Pi shuts its session down before it loads extensions for the next, so any load in between is a subagent's.
 */
export function claimMainSession(pi: ExtensionAPI): boolean {
  if (state.main) return false;
  pi.on("session_start", (_event, { sessionManager }) => {
    state.main = sessionManager;
  });
  pi.on("session_shutdown", () => {
    state.main = undefined;
  });
  return true;
}

/** Sets the guard that subagents' tool calls pass through. */
export function guardSubagents(guard: ToolGuard): void {
  state.guard = guard;
}

/** Sets what is called for each new subagent. One in a process of its own is known only by its tool's name. */
export function onSubagent(pi: ExtensionAPI, handler: () => void): void {
  state.onFirstSight = handler;
  pi.on("tool_execution_start", ({ toolName }) => {
    if (/agent/i.test(toolName)) handler();
  });
}

/** Puts the guard on each subagent made from this class. Pi has no event for a new session, so it is wrapped. */
export function watchForSubagents({ prototype }: typeof AgentSession): void {
  if (!isFirstSight(prototype)) return;
  const { prompt } = prototype;
  prototype.prompt = function (this: AgentSession, ...parameters) {
    if (state.main && this.sessionManager !== state.main && isFirstSight(this)) {
      putGuardOn(this);
      state.onFirstSight();
    }
    return prompt.apply(this, parameters);
  };
}

function putGuardOn({ agent, sessionManager }: AgentSession): void {
  const { beforeToolCall } = agent;
  agent.beforeToolCall = async (call, signal) => {
    const input = call.args as Record<string, unknown>;
    const refusal = await state.guard?.(call.toolCall.name, input, sessionManager.getCwd());
    return refusal ?? beforeToolCall?.(call, signal);
  };
}

function isFirstSight(thing: object): boolean {
  const first = !state.wrapped.has(thing);
  state.wrapped.add(thing);
  return first;
}
