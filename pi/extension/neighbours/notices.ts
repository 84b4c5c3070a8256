/**
 * Gives the supervisor the errors and messages of a hosted Pi's extensions, as the records that RPC mode has
 * for them. An interactive Pi only draws them and has no event for either, so two of its methods are wrapped.
 */
import { type ExtensionAPI, type ExtensionContext, ExtensionRunner } from "@earendil-works/pi-coding-agent";
import { type Link, processWide } from "../link.ts";

type Ui = ExtensionContext["ui"];

/** Each UI's own `notify`, from before it was wrapped. */
const originals = processWide("notify", () => new WeakMap<Ui, Ui["notify"]>());

export function relayNotices(pi: ExtensionAPI, link: Link): void {
  processWide("errors", () => {
    const { emitError } = ExtensionRunner.prototype;
    ExtensionRunner.prototype.emitError = function (error) {
      if (this.hasUI()) link.send({ ...error, type: "extension_error", stack: undefined });
      emitError.call(this, error);
    };
    return true;
  });
  // All extensions share this one object.
  pi.on("session_start", (_event, { ui }) => {
    if (originals.has(ui)) return;
    const notify = ui.notify.bind(ui);
    originals.set(ui, notify);
    ui.notify = (message, notifyType) => {
      link.send({ type: "extension_ui_request", method: "notify", message, notifyType });
      notify(message, notifyType);
    };
  });
}

/** Warns the person attached, and leaves no notice on the row. */
export function warnOnScreen({ ui }: ExtensionContext, message: string): void {
  (originals.get(ui) ?? ui.notify)(message, "warning");
}
