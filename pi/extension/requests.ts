/**
 * Follows Pi's requests to its model, to tell the supervisor that one is still open, or why one failed.
 *
 * Pi's own text of an error may lack the status, the provider's code and the time that it named. So the
 * response is looked at too. What it means is decided in ../provider_errors.py.
 */
import { type AssistantMessage, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "./in-order.ts";
import { type Link, processWide } from "./link.ts";

/** The headers that say when to try again, and the one with Bedrock's code. No others leave Pi. */
const TELLING_HEADERS = /retry-after|ratelimit.*reset|^x-amzn-errortype$/i;
const LONGEST_BODY = 4000;

type Seen = { status: number; headers?: Record<string, string>; body?: string };

export function watchRequests(pi: ExtensionAPI, link: Link): void {
  let isOpen = false;
  /** What Pi's events have shown of the response to its latest request. */
  let seen: Seen | undefined;
  let refusals = new Map<string, Seen>();

  function forget(): void {
    seen = undefined;
    refusals.clear();
  }

  function report(error: string | undefined, address: string | undefined, ctx: ExtensionContext): void {
    const refusal = refusals.get(URL.parse(address ?? "")?.origin ?? "");
    // Another request to that host, such as a summary's, may have been refused meanwhile.
    const response = refusal && refusal.status === (seen ?? refusal).status ? refusal : seen;
    const failed = { stopReason: "error", errorMessage: error } as AssistantMessage;
    const retryable = isRetryableAssistantError(failed);
    sendInOrder({ type: "board_provider_error", error, retryable, ...response }, ctx, link);
  }

  // Not sooner, as Pi installs a `fetch` of its own only if nobody has replaced Node's.
  pi.on("session_start", () => {
    refusals = processWide("refusals", noteRefusals);
  });

  link.on("board_probe", () => isOpen && link.send({ type: "board_request_open" }));
  pi.on("before_provider_request", () => {
    isOpen = true;
    forget();
  });
  // An extension's provider may skip the event above.
  pi.on("message_start", ({ message }) => {
    isOpen = message.role === "assistant";
  });
  pi.on("turn_start", () => {
    isOpen = false;
  });

  pi.on("after_provider_response", ({ status, headers }) => {
    seen = status < 400 ? { status } : { status, headers: telling(Object.entries(headers)) };
  });
  // Over a WebSocket there is no response but these events.
  pi.on("provider_stream_event", ({ data }) => {
    const event = (data ?? {}) as { type?: unknown; error?: unknown; response?: { error?: unknown } };
    const error = event.response?.error ?? (event.error || event.type === "error" ? event : undefined);
    if (error) seen = { status: 200, body: JSON.stringify(error).slice(0, LONGEST_BODY) };
    else seen ??= { status: 200 };
  });

  pi.on("message_end", ({ message }, ctx) => {
    if (message.role !== "assistant") return;
    isOpen = false;
    if (message.stopReason === "error") {
      const model = ctx.modelRegistry.find(message.provider, message.model) ?? ctx.model;
      report(message.errorMessage, model?.baseUrl, ctx);
    }
    forget();
  });
  pi.on("session_before_compact", forget);
  pi.on("session_compact_failed", ({ errorMessage }, ctx) => {
    if (errorMessage) report(errorMessage, ctx.model?.baseUrl, ctx);
  });
}

/** Has `fetch` note the latest refusal from each host, and returns where. No event of Pi's has their bodies. */
function noteRefusals(): Map<string, Seen> {
  const refusals = new Map<string, Seen>();
  const { fetch } = globalThis;
  globalThis.fetch = async (...request) => {
    const response = await fetch(...request);
    const origin = response.status >= 400 && URL.parse(response.url)?.origin;
    if (origin) {
      const refusal: Seen = { status: response.status, headers: telling([...response.headers]) };
      refusals.set(origin, refusal);
      const keep = (body: string) => Object.assign(refusal, { body: body.slice(0, LONGEST_BODY) });
      // Beside Pi's own reading, which it must not hold up.
      response
        .clone()
        .text()
        .then(keep, () => {});
    }
    return response;
  };
  return refusals;
}

function telling(headers: [string, string][]): Record<string, string> {
  return Object.fromEntries(headers.filter(([name]) => TELLING_HEADERS.test(name)));
}
