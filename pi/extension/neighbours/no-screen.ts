/**
 * Makes up for the screen that a headless Pi lacks.
 *
 * A tool that draws its own dialog, such as Pi's example `question`, can only tell the model that there is
 * no UI. The model is then pointed to `board_ask`, and the row says what happened.
 */
import type { ExtensionAPI, ToolResultEvent } from "@earendil-works/pi-coding-agent";
import { sendInOrder } from "../in-order.ts";
import type { Link } from "../link.ts";

/** How such tools put it. Most look at Pi's mode and give up, which no event shows. */
const NO_UI =
  /\b(UI (is )?(not |un)available|no UI\b|(non-|requires? (an )?)interactive (mode|terminal|UI))/i;
/** A longer result is content that happens to have those words. */
const LONGEST_COMPLAINT = 300;
const ADVICE =
  "[agent-board] This session runs in the background, so that tool could not reach the user. To ask them something, call board_ask.";

export function makeUpForScreen(pi: ExtensionAPI, link: Link): void {
  /** The tool calls under way, each with whether an extension has tried to draw a screen meanwhile. */
  const triedToDraw = new Map<string, boolean>();

  function complains({ toolName, content }: ToolResultEvent): boolean {
    const text = content.map((block) => (block.type === "text" ? block.text : "")).join("");
    return text.length <= LONGEST_COMPLAINT && NO_UI.test(text) && isForeign(toolName);
  }

  function isForeign(toolName: string): boolean {
    const source = pi.getAllTools().find(({ name }) => name === toolName)?.sourceInfo.source;
    return source !== "builtin" && !toolName.startsWith("board_");
  }

  pi.on("tool_execution_start", ({ toolCallId }) => void triedToDraw.set(toolCallId, false));
  pi.on("tool_execution_end", ({ toolCallId }) => void triedToDraw.delete(toolCallId));
  pi.on("ui_prompt_start", ({ kind }, ctx) => {
    if (kind !== "custom") return;
    for (const call of triedToDraw.keys()) triedToDraw.set(call, true);
    if (triedToDraw.size === 0) sendInOrder({ type: "board_no_screen" }, ctx, link);
  });
  pi.on("tool_result", (result, ctx) => {
    const drew = triedToDraw.get(result.toolCallId) && isForeign(result.toolName);
    if (!drew && !complains(result)) return undefined;
    sendInOrder({ type: "board_no_screen", tool: result.toolName }, ctx, link);
    return { content: [...result.content, { type: "text", text: ADVICE }] };
  });
}
