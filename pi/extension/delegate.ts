/** The delegation tools. What they do is decided by the supervisor. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { type Reach, relayTool, words } from "./tool.ts";

const settings = {
  agent: Type.Optional(Type.String()),
  cwd: Type.Optional(Type.String()),
  model: Type.Optional(Type.String()),
  thinking: Type.Optional(Type.String()),
  tools: Type.Optional(Type.Array(Type.String(), { description: "Default: the agent's, or read-only" })),
  timeout: Type.Optional(Type.Number({ description: "Seconds, default 600" })),
  stall: Type.Optional(Type.Number({ description: "Seconds after which a hung child is restarted" })),
  delegate: Type.Optional(Type.Boolean({ description: "May delegate in turn" })),
};
const tasks = (description: string) =>
  Type.Optional(Type.Array(Type.Object({ task: Type.String(), ...settings }), { description }));

export function registerDelegation(pi: ExtensionAPI, reach: Reach): void {
  relayTool(pi, reach, {
    name: "board_delegate",
    label: "Delegate",
    description:
      "Hand work to child sessions, which see your files but not this conversation. Give exactly one of task, tasks or chain.",
    parameters: Type.Object({
      task: Type.Optional(Type.String()),
      tasks: tasks("In parallel, at most 16"),
      chain: tasks("In order; {previous} is the last step's result"),
      ...settings,
      concurrency: Type.Optional(Type.Integer({ description: "Default 3, at most 8" })),
      background: Type.Optional(
        Type.Boolean({ description: "Return an id now; results arrive as a message" }),
      ),
      intercom: Type.Optional(Type.Boolean({ description: "Children may ask you questions and notify you" })),
    }),
  });
  relayTool(pi, reach, {
    name: "board_children",
    label: "Children",
    description:
      "Check on, wait for, reply to or stop delegated work. A reply answers a child's open question.",
    parameters: Type.Object({
      action: words("status", "result", "wait", "reply", "stop"),
      id: Type.Optional(Type.String({ description: "A delegation or a child; default all" })),
      text: Type.Optional(Type.String()),
      timeout: Type.Optional(Type.Number({ description: "Seconds to wait" })),
    }),
  });
}

export function registerReport(pi: ExtensionAPI, reach: Reach): void {
  relayTool(pi, reach, {
    name: "board_report",
    label: "Report",
    description:
      "Set your one-line progress, or notify your parent of something that can't wait for your result.",
    parameters: Type.Object({ progress: Type.Optional(Type.String()), notify: Type.Optional(Type.String()) }),
  });
}
