/**
 * Chooses the model that summarizes a session when the user has named none.
 *
 * The session's text may go only to the vendor, host and region that its own model has. Pi's catalogue says
 * none of those, so they count as the same only where nothing but a model's size and version differs.
 */
import type { Api, Model } from "@earendil-works/pi-ai";
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";

/** Providers that sell plans, whose requests are counted. So is any login: see Pi's docs/subscriptions.md. */
const PLANS = /copilot|codex|coding|plan|ultra|^(zai|minimax|opencode)/;
/** Providers that choose a host or region for each model. So does any whose ids have a `vendor/`. */
const ROUTERS = /^(azure|radius|openrouter)/;
const SIZES =
  /^(tiny|nano|micro|mini|lite|small|flash|medium|big|large|pro|haiku|sonnet|opus|fable|luna|terra|sol|astra)$/;
const VERSION = /^([kv]?\d+o?|latest)$/;

/** Returns what is left of an id without its size and version, such as "eu anthropic claude". */
function lineOf(id: string): string {
  const words = id.toLowerCase().split(/[-._:]/);
  return words.filter((word) => !SIZES.test(word) && !VERSION.test(word)).join(" ");
}

function price({ cost }: Model<Api>): number {
  return cost.input + cost.output;
}

/** Returns the cheapest model of the session's own line, if that line has a choice. */
export async function cheapestSibling({ model: own, modelRegistry, scopedModels }: ExtensionContext) {
  if (!own || PLANS.test(own.provider) || modelRegistry.isUsingOAuth(own)) return undefined;
  // Anthropic's login can also be given as a variable.
  if ((await modelRegistry.getApiKeyForProvider(own.provider))?.includes("sk-ant-oat")) return undefined;
  const line = lineOf(own.id);
  if (!line || own.id.includes("/") || ROUTERS.test(own.provider)) return undefined;
  const enabled = scopedModels.length > 0 ? scopedModels.map(({ model }) => model) : undefined;
  const siblings = (enabled ?? modelRegistry.getAvailable()).filter(
    (each) =>
      each.provider === own.provider &&
      each.baseUrl === own.baseUrl &&
      each.api === own.api &&
      each.id !== own.id &&
      lineOf(each.id) === line,
  );
  if (siblings.length === 0) return undefined;
  // A model with no price may be one that costs much.
  return [own, ...siblings].filter((each) => price(each) > 0).sort((a, b) => price(a) - price(b))[0];
}
