/** The connection to the supervisor: JSON Lines on its Unix socket, with calls that wait for an answer. */
import { randomUUID } from "node:crypto";
import { connect, type Socket } from "node:net";

export type Message = { type: string; [field: string]: unknown };

const UNREACHABLE = "The agent board is not reachable.";
/** These only show progress. A later message has the whole of it, so they can be left out. */
const PROGRESS = new Set(["message_update", "tool_execution_update"]);
/** With this many bytes unsent, the supervisor is behind, and progress is left out. */
const BEHIND_BYTES = 8 * 1024 * 1024;
/** With this many it has stopped reading. We hang up, and carry on as when it dies. */
const STUCK_BYTES = 128 * 1024 * 1024;
/** With this many commands held, Pi is never going to take them, and we hang up too. */
const MOST_HELD = 10_000;

/** Returns state that outlasts /reload and /new, which run an extension afresh in the same process. */
export function processWide<T>(name: string, create: () => T): T {
  const holder = globalThis as unknown as Record<symbol, T | undefined>;
  const key = Symbol.for(`agent-board.${name}`);
  holder[key] ??= create();
  return holder[key];
}

export class Link {
  /** Called only for a connection that had been made. */
  onLost: () => void = () => {};
  closed = false;
  private readonly socket: Socket;
  private readonly handlers = new Map<string, (message: Message) => unknown>();
  private readonly calls = new Map<string, (result: Message) => void>();
  private held: Message[] | undefined;
  private kept = false;
  private partial = "";

  constructor(path: string, hello: Message) {
    this.socket = connect(path).setEncoding("utf8").unref();
    let connected = false;
    this.socket.on("connect", () => {
      connected = true;
    });
    this.socket.on("data", (chunk: string) => this.receive(chunk));
    this.socket.on("error", () => {});
    this.socket.on("close", () => {
      this.closed = true;
      if (connected) this.onLost();
      else this.failCalls();
    });
    this.send(hello);
  }

  /** Whether a call is waiting for its answer. */
  get waiting(): boolean {
    return this.calls.size > 0;
  }

  on(type: string, handler: (message: Message) => unknown): void {
    this.handlers.set(type, handler);
  }

  /** Keeps Node from exiting while the link is open. A Pi that has stopped drawing has nothing else to. */
  keepAlive(): void {
    this.kept = true;
    this.socket.ref();
  }

  /** Holds back the commands that arrive, until `release`. Answers to calls still get through. */
  hold(): void {
    this.held ??= [];
  }

  release(): void {
    const held = this.held ?? [];
    this.held = undefined;
    for (const message of held) this.handle(message);
  }

  send(message: Message): void {
    const unsent = this.socket.writableLength;
    if (this.closed || (unsent > BEHIND_BYTES && PROGRESS.has(message.type))) return;
    if (unsent > STUCK_BYTES) this.socket.destroy();
    else this.socket.write(`${JSON.stringify(message)}\n`);
  }

  failCalls(): void {
    for (const finish of this.calls.values()) finish({ type: "board_result", error: UNREACHABLE });
  }

  /** Asks the supervisor, and resolves to its answer. Rejects if it refuses, or if the signal fires. */
  call(name: string, fields: object, signal?: AbortSignal): Promise<string> {
    const id = randomUUID();
    return new Promise((resolve, reject) => {
      const abort = () => {
        this.send({ type: "board_cancel", id });
        finish({ type: "board_result", error: "Interrupted before the agent board answered." });
      };
      const finish = (result: Message) => {
        this.calls.delete(id);
        if (!this.waiting && !this.kept) this.socket.unref();
        signal?.removeEventListener("abort", abort);
        if (typeof result.error === "string") reject(new Error(result.error));
        else resolve(String(result.text));
      };
      if (this.closed) return reject(new Error(UNREACHABLE));
      if (signal?.aborted) return abort();
      signal?.addEventListener("abort", abort);
      this.calls.set(id, finish);
      // In print mode nothing else would keep Node waiting for the answer.
      this.socket.ref();
      this.send({ type: "board_call", name, id, arguments: fields });
    });
  }

  private receive(chunk: string): void {
    const lines = chunk.split("\n");
    lines[0] = this.partial + lines[0];
    this.partial = lines.pop() ?? "";
    for (const line of lines) {
      const message: Message = JSON.parse(line);
      if (message.type === "board_result") this.calls.get(String(message.id))?.(message);
      else if (!this.held) this.handle(message);
      else if (this.held.length < MOST_HELD) this.held.push(message);
      else this.socket.destroy();
    }
  }

  private handle(message: Message): void {
    try {
      this.handlers.get(message.type)?.(message);
    } catch {
      // Pi may have replaced the session just now. That must not take Pi down.
    }
  }
}
