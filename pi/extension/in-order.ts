/** Sends the supervisor a record that must keep its place among Pi's own events. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Link, Message } from "./link.ts";

/** A headless Pi's events go by its standard output, where an extension can write only to the status line. */
export function sendInOrder(
  record: Message,
  { mode, ui }: Pick<ExtensionContext, "mode" | "ui">,
  link: Link,
): void {
  if (mode === "rpc") ui.setStatus("agent-board:record", JSON.stringify(record));
  else link.send(record);
}
