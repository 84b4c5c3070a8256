/**
 * The adapter for `pi-subagents`, whose background agents are detached processes.
 *
 * It tells a host whether it has live work through a registry, which the host must have set up before the
 * package's `session_start`. See its docs/extension-api.md.
 */
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { getPackageDir } from "@earendil-works/pi-coding-agent";
import { watchForSubagents } from "../../subagents.ts";
import type { Adapter } from "../background.ts";

const REGISTRY = Symbol.for("@agegr/pi-web/session-liveness/v1");

type Provider = { name?: unknown; isActive(): boolean };
type Registry = { version: number; register(provider: Provider): () => void };
type AsyncRun = { id?: unknown; runId?: unknown; agent?: unknown; mode?: unknown } | undefined;

export const piSubagents: Adapter = (pi, changed) => {
  const providers = new Set<Provider>();
  const names = new Map<unknown, string>();

  const holder = globalThis as Record<symbol, Registry | undefined>;
  const earlier = holder[REGISTRY];
  holder[REGISTRY] = {
    version: 1,
    register(provider) {
      const releaseEarlier = earlier?.register(provider);
      providers.add(provider);
      return () => {
        providers.delete(provider);
        releaseEarlier?.();
      };
    },
  };
  pi.on("session_shutdown", () => {
    holder[REGISTRY] = earlier;
  });

  pi.events.on("subagent:async-started", (event) => {
    const run = event as AsyncRun;
    names.set(run?.id, String(run?.agent ?? run?.mode ?? "subagent"));
    // The package itself learns of the run from this event.
    queueMicrotask(changed);
  });
  pi.events.on("subagent:async-complete", (event) => {
    const run = event as AsyncRun;
    // The last name stays for as long as its result is on the way.
    if (names.size > 1) names.delete(run?.id ?? run?.runId);
  });

  // Its foreground agents run inside Pi, but on a second copy of Pi's classes, which it loads from this file.
  pi.on("tool_call", async ({ toolName, input }) => {
    if (toolName !== "subagent" || providers.size === 0 || (input as { async?: unknown }).async === true)
      return;
    try {
      watchForSubagents(
        (await import(pathToFileURL(join(getPackageDir(), "dist/index.js")).href)).AgentSession,
      );
    } catch {
      // A Pi that is one compiled file has no second copy.
    }
  });

  return () => {
    if ([...providers].some((provider) => provider.isActive() === true)) {
      return { agents: names.size > 0 ? [...names.values()] : ["subagent"] };
    }
    names.clear();
    return {};
  };
};
