/** Tells the supervisor which model Pi has, and changes that when told to. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "./in-order.ts";
import type { Link, Message } from "./link.ts";

type ThinkingLevel = Parameters<ExtensionAPI["setThinkingLevel"]>[0];

export function watchModel(pi: ExtensionAPI, link: Link): void {
  let context: ExtensionContext;

  // A Pi that can't have the recorded model starts with another, and may say nothing of it.
  pi.on("session_start", (_event, ctx) => {
    context = ctx;
    const last = ctx.sessionManager.getBranch().findLast((entry) => entry.type === "model_change");
    const model = last && { provider: last.provider, id: last.modelId };
    sendInOrder({ type: "board_recorded_model", model }, ctx, link);
  });
  pi.on("model_select", ({ model: { provider, id, api, cost } }, ctx) => {
    sendInOrder({ type: "model_select", model: { provider, id, api, cost } }, ctx, link);
  });

  link.on("board_set_model", async (request) => {
    const error = await setModel(pi, context, request).catch((failure: Error) => failure.message);
    const { model, thinking } = request;
    sendInOrder({ type: "board_model_set", model, thinking, error }, context, link);
  });
}

/** Returns why the model can't be had, if it can't. The user's default model stays as it is. */
async function setModel(
  pi: ExtensionAPI,
  ctx: ExtensionContext,
  request: Message,
): Promise<string | undefined> {
  const [provider = "", ...rest] = String(request.model).split("/");
  const id = rest.join("/");
  if (ctx.model?.provider !== provider || ctx.model.id !== id) {
    const sibling = ctx.modelRegistry.getAll().find((model) => model.provider === provider);
    if (!sibling) return `Pi has no provider called ${provider}`;
    // As Pi does for an id that it is given with --model and does not list.
    const unlisted = request.may_be_unlisted ? { ...sibling, id, name: id } : undefined;
    const model = ctx.modelRegistry.find(provider, id) ?? unlisted;
    if (!model) return "Pi does not list it";
    const earlierLevel = lastThinkingLevel(ctx, provider, id);
    if (!(await pi.setModel(model))) return `Pi has no key or login for ${provider}`;
    if (earlierLevel) pi.setThinkingLevel(earlierLevel);
  }
  if (request.thinking) pi.setThinkingLevel(request.thinking as ThinkingLevel);
  return undefined;
}

/** Returns the level that the session last had with a model. Pi forgets it at a model that can't think. */
function lastThinkingLevel(ctx: ExtensionContext, provider: string, id: string): ThinkingLevel | undefined {
  const branch = ctx.sessionManager.getBranch();
  const chosen = branch.findLastIndex(
    (entry) => entry.type === "model_change" && entry.provider === provider && entry.modelId === id,
  );
  if (chosen < 0) return undefined;
  const left = branch.findIndex((entry, index) => index > chosen && entry.type === "model_change");
  const last = branch
    .slice(0, left < 0 ? undefined : left)
    .findLast((entry) => entry.type === "thinking_level_change");
  return last?.thinkingLevel as ThinkingLevel | undefined;
}
