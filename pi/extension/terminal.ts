/**
 * Looks after a hosted Pi's screen: draws it only while someone is attached, watches for the detach keys,
 * and saves the draft in its editor.
 */
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { isKeyRelease, type KeyId, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { atEmptyEditor, findTui } from "./editor.ts";
import { type Link, processWide } from "./link.ts";

/** How long after the last key the draft is saved. */
const SAVE_AFTER_MS = 300;

function label(key: string): string {
  return key === "left" ? "←" : key.replace(/\b\w/g, (letter) => letter.toUpperCase());
}

export function shareTerminal(pi: ExtensionAPI, link: Link): void {
  const screen = processWide("screen", () => ({
    drawing: true,
    keys: [] as string[],
    tui: undefined as TUI | undefined,
  }));
  let context: ExtensionContext;
  link.keepAlive();

  function hint(): void {
    const way = screen.keys.map(label).join(" or ") || "/agent-board";
    context.ui.setStatus("agent-board", context.ui.theme.fg("dim", `${way} back to the board`));
  }

  function detach(): void {
    link.send({ type: "board_detach" });
  }

  link.on("board_show", ({ keys }) => {
    // Pi has lent its terminal to the user's editor, and takes it back by itself.
    if (screen.drawing && !process.stdin.isRaw) return void process.kill(0, "SIGWINCH");
    // Stopped even to be shown again: a new terminal needs its modes set.
    if (screen.drawing) screen.tui?.stop({ preserveScreen: true });
    screen.drawing = Array.isArray(keys);
    if (Array.isArray(keys)) {
      screen.keys = keys;
      hint();
      screen.tui?.start();
      screen.tui?.requestRender(true);
    } else {
      saveDraft();
    }
  });

  /** Until the earlier draft is back in the editor, saving the editor's text would erase it. */
  let restored = false;
  let saved: string | undefined;
  let saving: NodeJS.Timeout | undefined;
  function saveDraft(): void {
    const text = restored ? context.ui.getEditorText() : saved;
    if (text !== saved) link.send({ type: "board_draft", text });
    saved = text;
  }
  pi.on("session_shutdown", () => clearTimeout(saving));

  link.on("board_restore_draft", ({ text }) => {
    if (text) context.ui.setEditorText(String(text) + context.ui.getEditorText());
    restored = true;
  });

  pi.on("session_start", ({ reason }, ctx) => {
    context = ctx;
    restored = reason !== "startup";
    const tui = findTui(ctx);
    screen.tui = tui;
    hint();
    ctx.ui.onTerminalInput((data) => {
      // Soon, as a stop or a crash gives no notice.
      clearTimeout(saving);
      saving = setTimeout(saveDraft, SAVE_AFTER_MS).unref();
      // No shell is there to bring a suspended Pi back.
      if (matchesKey(data, "ctrl+z") && !isKeyRelease(data)) {
        detach();
        return { consume: true };
      }
      const pressed = !isKeyRelease(data) && screen.keys.some((key) => matchesKey(data, key as KeyId));
      if (!pressed || !tui || !atEmptyEditor(tui)) return undefined;
      detach();
      return { consume: true };
    });
  });

  pi.registerCommand("agent-board", {
    description: "Detach, and go back to the board",
    handler: async () => detach(),
  });
}
