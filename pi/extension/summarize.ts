/** Asks a small model for a summary, with no tools, through the worker's own logins. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Message } from "./link.ts";

const DEADLINE_MS = 10_000;

/** How the models of each vendor are named, at gateways whose ids do not begin with `vendor/`. */
const FAMILIES = [
  /claude|anthropic/,
  /gpt|codex|openai|\bo\d\b/,
  /gemini|gemma/,
  /stral/,
  /grok/,
  /deepseek/,
  /qwen/,
  /llama/,
  /kimi/,
  /glm/,
  /minimax/,
];

/** Returns a text that is the same for the ids of one vendor's models. It is empty if the id does not tell. */
function vendorOf(id: string): string {
  const family = FAMILIES.find((pattern) => pattern.test(id.toLowerCase()));
  return id.slice(0, id.lastIndexOf("/") + 1) + (family?.source ?? "");
}

/** Returns the models that the session's text may go to: those enabled, or else those of its own vendor. */
function permitted({ model: own, modelRegistry, scopedModels }: ExtensionContext) {
  if (!own) return [];
  if (scopedModels.length > 0)
    return [
      own,
      ...scopedModels.map(({ model }) => model).filter(({ provider }) => provider === own.provider),
    ];
  const offered = modelRegistry.getAvailable().filter(({ provider }) => provider === own.provider);
  const vendor = vendorOf(own.id);
  // Two ids that tell nothing may be of two vendors, if the provider has any that it can be told to have.
  if (!vendor && offered.some(({ id }) => vendorOf(id))) return [own];
  return offered.filter(({ id }) => vendorOf(id) === vendor);
}

/** Returns the wanted model, or for "auto" the cheapest that is permitted. */
function choose(wanted: string, ctx: ExtensionContext) {
  const available = ctx.modelRegistry.getAvailable();
  if (wanted !== "auto") return available.find(({ provider, id }) => `${provider}/${id}` === wanted);
  const price = ({ cost }: (typeof available)[number]) => cost.input + cost.output;
  return permitted(ctx)
    .filter((each) => price(each) > 0)
    .sort((a, b) => price(a) - price(b))[0];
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
    return { ...result, message, model: { provider: model.provider, id: model.id } };
  } catch {
    return result;
  }
}
