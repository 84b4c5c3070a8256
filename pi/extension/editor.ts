/** Finds out what Pi's screen is showing, for which extensions have no API. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";

/** Returns Pi's `tui` by adding a widget for an instant, as only a component's factory is given it. */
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
