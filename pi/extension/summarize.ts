/** Asks a small model for a summary, with no tools, through the worker's own logins. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Message } from "./link.ts";

const DEADLINE_MS = 10_000;

/** Returns the wanted model, or for "auto" the cheapest one of the session's own provider. */
function choose(wanted: string, { model, modelRegistry }: ExtensionContext) {
  const available = modelRegistry.getAvailable();
  if (wanted !== "auto") return available.find(({ provider, id }) => `${provider}/${id}` === wanted);
  const price = ({ cost }: (typeof available)[number]) => cost.input + cost.output;
  const priced = available.filter((each) => each.provider === model?.provider && price(each) > 0);
  return priced.sort((a, b) => price(a) - price(b))[0];
}

/** Returns the answer to a `board_summarize`. It has no `message` if the call failed. */
export async function summarize(request: Message, ctx: ExtensionContext): Promise<Message> {
  const result = { type: "board_summary", kind: request.kind, ticket: request.ticket };
  try {
    const model = choose(String(request.model), ctx);
    if (!model) return result;
    const message = await ctx.modelRegistry.complete(
      model,
      {
        systemPrompt: String(request.instructions),
        messages: [{ role: "user", content: String(request.text), timestamp: Date.now() }],
      },
      // Room for a model that can't help thinking first.
      { signal: AbortSignal.timeout(DEADLINE_MS), maxTokens: 1024, maxRetries: 0 },
    );
    return { ...result, message };
  } catch {
    return result;
  }
}
