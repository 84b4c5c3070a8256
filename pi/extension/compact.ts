/** Carries out a reply of /compact, which Pi itself would pass to the model as text. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "./in-order.ts";
import type { Link } from "./link.ts";

/** Answers as Pi does for an extension's command, once the compaction is over. */
export function compact(instructions: string, ctx: ExtensionContext, link: Link): void {
  const data = { disposition: "handled" };
  const done = () => sendInOrder({ type: "response", command: "prompt", success: true, data }, ctx, link);
  ctx.compact({
    ...(instructions ? { customInstructions: instructions } : {}),
    onComplete() {
      ctx.ui.notify("The conversation was compacted.");
      done();
    },
    onError(error) {
      ctx.ui.notify(`The conversation was not compacted: ${error.message}`, "warning");
      done();
    },
  });
}
