/** Makes the user's own Pi a parent of delegated work and, on request, a member of its repository's team. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { registerDelegation } from "./delegate.ts";
import { guardWrites } from "./guard.ts";
import { agentBoard, type Supervisor } from "./supervisor.ts";
import { offerSkills, registerTeam } from "./team.ts";

/** The type of the session entry which records that the user has joined the team. */
const JOINED = "agent-board-team";

/**
 * Describes this session to the supervisor. Which news it has been told, and whether it has joined the
 * team, are read from its own entries, so they outlast this process.
 */
export function introduce({ sessionManager, cwd, model }: ExtensionContext) {
  const told: string[] = [];
  let member = false;
  for (const entry of sessionManager.getEntries()) {
    const holder = (entry.type === "message" ? entry.message : entry) as { details?: { told?: unknown } };
    if (Array.isArray(holder.details?.told)) told.push(...holder.details.told);
    if (entry.type === "custom" && entry.customType === JOINED) member = entry.data === true;
  }
  const [file, id] = [sessionManager.getSessionFile(), sessionManager.getSessionId()];
  return { file, id, cwd, told, member, model: model && `${model.provider}/${model.id}` };
}

export function actAsParent(pi: ExtensionAPI, supervisor: Supervisor): void {
  let member = false;
  let agents: Promise<string> | undefined;
  // News that is queued in Pi and not yet in its entries.
  const queued = new Set<string>();

  async function reach() {
    if (!supervisor.link) await supervisor.start();
    if (!supervisor.link) throw new Error("The agent board did not start. Run `agent-board doctor`.");
    return supervisor.link;
  }

  function join(): void {
    if (!member) registerTeam(pi, reach);
    member = true;
  }

  registerDelegation(pi, reach);
  offerSkills(pi);
  guardWrites(pi, () => (member ? supervisor.link : undefined));

  pi.on("session_start", (_event, ctx) => {
    if (introduce(ctx).member) join();
    supervisor.onNews = ({ text, told }) => {
      if ((told as string[]).every((token) => queued.has(token))) return;
      for (const token of told as string[]) queued.add(token);
      const message = { customType: "agent-board", content: String(text), display: true, details: { told } };
      pi.sendMessage(message, { deliverAs: "steer", triggerTurn: true });
    };
  });
  pi.on("agent_start", () => supervisor.link?.send({ type: "board_busy", busy: true }));
  pi.on("agent_settled", () => supervisor.link?.send({ type: "board_busy", busy: false }));
  pi.on("model_select", () => supervisor.reintroduce());
  pi.on("before_agent_start", async ({ systemPromptOptions }, { cwd }) => {
    if (!pi.getActiveTools().includes("board_delegate")) return;
    agents ??= agentBoard(["agents", "--brief", "--cwd", cwd]).catch(() => "");
    Object.assign(systemPromptOptions.sections, { agent_board: await agents });
  });

  pi.registerCommand("board-team", {
    description: "Join this repository's team on the agent board",
    async handler(_args, ctx) {
      pi.appendEntry(JOINED, true);
      join();
      await reach();
      supervisor.reintroduce();
      ctx.ui.notify("Joined. This session now has the board_team tool, gets mail and respects claims.");
    },
  });
}
