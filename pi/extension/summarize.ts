/** Asks a small model for a summary, with no tools, through the worker's own logins. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Message } from "./link.ts";
import { cheapestSibling } from "./summary-model.ts";

const DEADLINE_MS = 30_000;

/** Returns the answer to a `board_summarize`: the model's `message`, an `error`, or with no model neither. */
export async function summarize(request: Message, ctx: ExtensionContext): Promise<Message> {
  const { kind, ticket, model: wanted } = request;
  const result: Message = { type: "board_summary", kind, ticket, wanted };
  try {
    const named = ctx.modelRegistry.getAvailable().find(({ provider, id }) => `${provider}/${id}` === wanted);
    const model = wanted === "auto" ? await cheapestSibling(ctx) : named;
    if (!model)
      return wanted === "auto" ? result : { ...result, error: "Pi does not have it, or no key for it" };
    result.model = { provider: model.provider, id: model.id };
    const message = await ctx.modelRegistry.complete(
      model,
      {
        systemPrompt: String(request.instructions),
        messages: [{ role: "user", content: String(request.text), timestamp: Date.now() }],
      },
      // Room for a model that can't help thinking first.
      { signal: AbortSignal.timeout(DEADLINE_MS), maxTokens: 1024, maxRetries: 0 },
    );
    return { ...result, message, error: message.errorMessage };
  } catch (error) {
    return { ...result, error: String(error) };
  }
}
