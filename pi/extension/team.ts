/** The team tool, and the skills for a card's four phases. */
import { fileURLToPath } from "node:url";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type } from "typebox";
import { type Reach, relayTool, words } from "./tool.ts";

const SKILLS = ["grill-me", "plan", "execute", "verify"];

export function registerTeam(pi: ExtensionAPI, reach: Reach): void {
  relayTool(pi, reach, {
    name: "board_team",
    label: "Team",
    description:
      "Work with the other sessions in this repository. Cards: claim one, write its plan file and record it with plan, " +
      "wait for approval, do the work, submit. Only the lead can approve, review or reject. " +
      "handoff gives your card to a member, with a note. ask waits for a member to answer; mail does not. " +
      "claim_paths keeps others off your files. listen lets mail wake you.",
    parameters: Type.Object({
      action: words(
        ..."cards show add assign offer claim handoff release reclaim plan submit approve review reject".split(
          " ",
        ),
        ..."members mail ask answer inbox listen unlisten claim_paths release_paths".split(" "),
      ),
      card: Type.Optional(Type.Integer()),
      member: Type.Optional(Type.String({ description: "Whom to mail, ask, answer or give a card to" })),
      text: Type.Optional(Type.String({ description: "A title, note or message" })),
      timeout: Type.Optional(Type.Number({ description: "Seconds to wait for an answer, default 300" })),
      paths: Type.Optional(
        Type.Array(Type.String(), { description: "Files or folders, from the repository's root" }),
      ),
    }),
  });
}

/** They are hidden from the model, so they cost nothing until someone types /skill:name. */
export function offerSkills(pi: ExtensionAPI): void {
  pi.on("resources_discover", () => {
    const taken = new Set(pi.getCommands().map(({ name }) => name));
    const free = SKILLS.filter((name) => !taken.has(`skill:${name}`));
    return { skillPaths: free.map((name) => fileURLToPath(new URL(`./skills/${name}`, import.meta.url))) };
  });
}
