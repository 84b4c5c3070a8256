/** Tells the supervisor which model Pi has and why a request failed, and changes the model when told to. */
import { isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "./in-order.ts";
import type { Link, Message } from "./link.ts";

type ThinkingLevel = Parameters<ExtensionAPI["setThinkingLevel"]>[0];

/** The headers in which providers say when to try again. No others leave Pi. */
const TIME_HEADERS = /^retry-after|ratelimit.*reset/i;

export function watchModel(pi: ExtensionAPI, link: Link): void {
  let context: ExtensionContext;
  let failedResponse: object | undefined;

  // A Pi that can't have the recorded model starts with another, and may say nothing of it.
  pi.on("session_start", (_event, ctx) => {
    context = ctx;
    const last = ctx.sessionManager.getBranch().findLast((entry) => entry.type === "model_change");
    const model = last && { provider: last.provider, id: last.modelId };
    sendInOrder({ type: "board_recorded_model", model }, ctx, link);
  });
  pi.on("model_select", ({ model: { provider, id, cost } }, ctx) => {
    sendInOrder({ type: "model_select", model: { provider, id, cost } }, ctx, link);
  });

  pi.on("after_provider_response", ({ status, headers }) => {
    const times = Object.entries(headers).filter(([name]) => TIME_HEADERS.test(name));
    failedResponse = status >= 400 ? { status, headers: Object.fromEntries(times) } : undefined;
  });
  pi.on("message_end", ({ message }, ctx) => {
    if (message.role !== "assistant") return;
    if (message.stopReason === "error") {
      const error = { error: message.errorMessage, retryable: isRetryableAssistantError(message) };
      sendInOrder({ type: "board_provider_error", ...error, ...failedResponse }, ctx, link);
    }
    failedResponse = undefined;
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
    if (!(await pi.setModel(model))) return `Pi has no key or login for ${provider}`;
  }
  if (request.thinking) pi.setThinkingLevel(request.thinking as ThinkingLevel);
  return undefined;
}
