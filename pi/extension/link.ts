/** JSON Lines to and from the supervisor, on its Unix socket. */
import { randomUUID } from "node:crypto";
import { connect, type Socket } from "node:net";

export type Message = { type: string; [field: string]: unknown };

export class Link {
  onMessage: (message: Message) => void = () => {};
  /** Called only for a connection that had been made. */
  onLost: () => void = () => {};
  private readonly socket: Socket;
  private readonly calls = new Map<string, (result: Message) => void>();
  private partial = "";
  private failed = false;

  constructor(path: string, hello: Message) {
    this.socket = connect(path).setEncoding("utf8").unref();
    let connected = false;
    this.socket.on("connect", () => {
      connected = true;
    });
    this.socket.on("data", (chunk: string) => this.receive(chunk));
    this.socket.on("error", () => {});
    this.socket.on("close", () => {
      this.failed = true;
      if (connected) this.onLost();
    });
    this.send(hello);
  }

  send(message: Message): void {
    if (!this.failed) this.socket.write(`${JSON.stringify(message)}\n`);
  }

  /** Ask the supervisor and wait for its answer, or for the signal. */
  call(name: string, fields: object, signal?: AbortSignal): Promise<string> {
    const request = { type: "board_call", name, id: randomUUID(), arguments: fields };
    return new Promise((resolve, reject) => {
      if (this.failed) return reject(new Error("The agent board is not reachable."));
      const abort = () => {
        this.calls.delete(request.id);
        this.send({ type: "board_cancel", id: request.id });
        reject(new Error("Interrupted before there was an answer."));
      };
      if (signal?.aborted) return abort();
      signal?.addEventListener("abort", abort, { once: true });
      this.calls.set(request.id, (result) => {
        signal?.removeEventListener("abort", abort);
        if (typeof result.error === "string") reject(new Error(result.error));
        else resolve(String(result.text));
      });
      this.send(request);
    });
  }

  private receive(chunk: string): void {
    const lines = chunk.split("\n");
    lines[0] = this.partial + lines[0];
    this.partial = lines.pop() ?? "";
    for (const line of lines) {
      const message: Message = JSON.parse(line);
      if (message.type === "board_result") {
        this.calls.get(String(message.id))?.(message);
        this.calls.delete(String(message.id));
      } else {
        this.onMessage(message);
      }
    }
  }
}
