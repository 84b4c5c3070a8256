/** Looking at Pi's screen from an extension. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";

/** Pi hands its `tui` only to the factories of components. */
export function findTui({ ui }: ExtensionContext): TUI | undefined {
  let found: TUI | undefined;
  ui.setWidget("agent-board-probe", (tui) => {
    found = tui;
    return { render: () => [], invalidate() {} };
  });
  ui.setWidget("agent-board-probe", undefined);
  return found;
}

type Editor = { onEscape?: unknown; getText?(): string; isShowingAutocomplete?(): boolean };

/** True when a key would go to the main editor, which is empty: no dialog, picker or completion is open. */
export function atEmptyEditor(tui: TUI): boolean {
  const focused = (tui as TUI & { getFocusedComponent?(): Editor | null }).getFocusedComponent?.();
  // Only the main editor has Pi's own key hooks; an editor dialog has none.
  if (!focused || !("onEscape" in focused) || tui.hasOverlay()) return false;
  return focused.getText?.() === "" && !focused.isShowingAutocomplete?.();
}
