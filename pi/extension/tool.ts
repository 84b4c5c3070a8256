/** Registers tools whose work is done by the supervisor. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { type TSchema, Type } from "typebox";
import type { Link } from "./link.ts";

/** Returns the link to the supervisor, which it starts if need be. */
export type Reach = () => Promise<Link>;

/** Returns the schema of one of these words, as a plain enum: not every provider takes a union. */
export function words(...values: string[]) {
  return Type.Unsafe<string>({ type: "string", enum: values });
}

export function relayTool(
  pi: ExtensionAPI,
  reach: Reach,
  tool: { name: string; label: string; description: string; parameters: TSchema },
): void {
  pi.registerTool({
    ...tool,
    async execute(call, parameters, signal) {
      const link = await reach();
      // `told` lists the news in the text, so that the same news does not come again as a message.
      const { text, told } = JSON.parse(
        await link.call(tool.name, { ...(parameters as object), call }, signal),
      );
      return { content: [{ type: "text", text }], details: { told } };
    },
  });
}
