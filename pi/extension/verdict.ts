/** The `board_verdict` tool, with which a reviewer ends its review. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { type Reach, relayTool, words } from "./tool.ts";

export function registerVerdict(pi: ExtensionAPI, reach: Reach): void {
  relayTool(pi, reach, {
    name: "board_verdict",
    label: "Verdict",
    description: "Give your verdict on the work. Each finding goes to its author as a comment on that line.",
    parameters: Type.Object({
      verdict: words("pass", "needs_fix"),
      findings: Type.Optional(
        Type.Array(
          Type.Object({
            path: Type.String({ description: "From the repository's root" }),
            line: Type.Optional(Type.Integer({ description: "Leave it out for the file as a whole" })),
            text: Type.String({ description: "What is wrong, and what shows that" }),
          }),
        ),
      ),
    }),
  });
}
