/** The `board_plan` tool, with which a planner proposes a plan. Its shape is that of a plan file. */
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { type Reach, relayTool } from "./tool.ts";

const text = (description: string) => Type.Optional(Type.String({ description }));
const list = (description: string) => Type.Optional(Type.Array(Type.String(), { description }));

export function registerPlan(pi: ExtensionAPI, reach: Reach): void {
  const options = {
    model: text("Only if the user asks for one"),
    thinking: text("Only if the user asks for a level"),
    agent: text("Only if the user asks for one"),
    check: text("A shell command that must pass, in place of the repository's check"),
    timeout: Type.Optional(Type.Number({ description: "Seconds" })),
  };
  const task = Type.Object({
    prompt: Type.String({ description: "All that an agent must know to do it, and how to test it" }),
    after: list("The names of the tasks whose work it needs"),
    ...options,
  });
  relayTool(pi, reach, {
    name: "board_plan",
    label: "Plan",
    description: "Propose the whole plan to the user, in place of any earlier one. It starts nothing.",
    parameters: Type.Object({
      goal: text("The feature, in a sentence or two"),
      tasks: Type.Object({}, { additionalProperties: task, description: "Each task, by a short name" }),
      accept: text("A shell command that must pass once every task has landed"),
      protect: list("Paths that no task may change, such as the user's own acceptance tests"),
      review: Type.Optional(Type.Boolean({ description: "Another agent reviews each task" })),
      assume: Type.Optional(Type.Boolean({ description: "Tasks decide for themselves instead of asking" })),
      budget: Type.Optional(Type.Number({ description: "Dollars, for the whole plan" })),
      ...options,
    }),
  });
}
