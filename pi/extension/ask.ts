/** The `board_ask` tool, with which a worker's model asks the user a question and waits. */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import type { Link } from "./link.ts";

const OTHER = "Something else…";

/** Asks in Pi's own dialog, for someone who is attached. */
async function askHere({ ui }: ExtensionContext, question: string, options: string[], signal: AbortSignal) {
  const picked = options.length > 0 ? await ui.select(question, [...options, OTHER], { signal }) : OTHER;
  const answer = picked === OTHER ? await ui.input(question, "", { signal }) : picked;
  return answer ?? "The user dismissed the question.";
}

export function registerAsk(pi: ExtensionAPI, link: Link): void {
  pi.registerTool({
    name: "board_ask",
    label: "Ask",
    description:
      "Ask the user a question and wait for the answer. Use it when you can't go on without a decision.",
    parameters: Type.Object({
      question: Type.String(),
      options: Type.Optional(
        Type.Array(Type.String(), { description: "Likely answers, if there are a few" }),
      ),
    }),
    executionMode: "sequential",
    async execute(_call, { question, options = [] }, aborted, _onUpdate, ctx) {
      const answered = new AbortController();
      const signal = AbortSignal.any([answered.signal, ...(aborted ? [aborted] : [])]);
      // In a hosted Pi, whoever answers first wins: the board or the person attached.
      const places = [link.call("ask", { question, options }, signal)];
      if (ctx.mode === "tui") places.push(askHere(ctx, question, options, signal));
      try {
        return { content: [{ type: "text", text: await Promise.race(places) }], details: {} };
      } finally {
        answered.abort();
      }
    },
  });
}
