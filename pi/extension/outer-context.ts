/**
 * Pi reads instructions from every folder above its directory. In a worktree those are the store's folders,
 * so this gives the model the ones above the user's checkout in their place. On another machine, `usersFolder`
 * has the instructions from the user's own.
 */
import { sep } from "node:path";
import { type ExtensionAPI, getAgentDir, loadProjectContextFiles } from "@earendil-works/pi-coding-agent";

function isInside(folder: string, path: string): boolean {
  return `${path}${sep}`.startsWith(`${folder}${sep}`);
}

export function useOuterContext(
  pi: ExtensionAPI,
  worktree: string,
  checkout: string,
  usersFolder?: string,
): void {
  // Read at the first run, so that a Pi which was started ahead of time has them as they are then.
  let outer: ReturnType<typeof loadProjectContextFiles> | undefined;
  pi.on("before_agent_start", ({ systemPromptOptions: options }) => {
    // With /resume, an attached user may have gone on to a session somewhere else.
    if (!isInside(worktree, options.cwd)) return;
    const agentDir = usersFolder ?? getAgentDir();
    outer ??= loadProjectContextFiles({ cwd: checkout, agentDir }).filter(
      ({ path }) => !isInside(checkout, path) || isInside(agentDir, path),
    );
    options.contextFiles = [...outer, ...options.contextFiles.filter(({ path }) => isInside(worktree, path))];
  });
}
