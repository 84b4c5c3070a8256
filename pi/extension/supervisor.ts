/** Connects the user's own Pi to the supervisor. While none runs, it waits in silence for one. */
import { spawn } from "node:child_process";
import { type FSWatcher, readFileSync, watch } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { Link, type Message } from "./link.ts";

/** The number in protocol/transport/frames.py. */
const PROTOCOL = 1;

function readJson(path: string): Record<string, unknown> {
  try {
    return JSON.parse(readFileSync(path, "utf8"));
  } catch {
    return {};
  }
}

function store(): string {
  const chosen = process.env.AGENT_BOARD_ROOT;
  return chosen ? resolve(chosen.replace(/^~(?=\/|$)/, homedir())) : join(getAgentDir(), "agent-board");
}

/** Runs `agent-board`: the one that installed this extension, which need not be on PATH. */
export function agentBoard(
  args: string[],
  how: { input?: string; terminal?: boolean } = {},
): Promise<string> {
  const { command = ["agent-board"], pi } = readJson(join(getAgentDir(), "agent-board.json")) as {
    command?: string[];
    pi?: string;
  };
  const child = spawn(command[0] ?? "agent-board", [...command.slice(1), ...args], {
    env: { AGENT_BOARD_PI: pi, ...process.env, AGENT_BOARD_INSIDE_PI: "1" },
    stdio: how.terminal ? ["inherit", "inherit", "pipe"] : "pipe",
  });
  let [output, complaint] = ["", ""];
  child.stdout?.on("data", (chunk) => (output += chunk));
  child.stderr?.on("data", (chunk) => (complaint += chunk));
  child.stdin?.on("error", () => {}).end(how.input);
  return new Promise((done, fail) => {
    child.on("error", (error) =>
      fail(new Error(`${error.message}. Run \`agent-board install-extension\` again.`)),
    );
    child.on("close", (status) => (status === 0 ? done(output.trim()) : fail(new Error(complaint.trim()))));
  });
}

export class Supervisor {
  /** Called with nothing when the supervisor goes away. */
  onStatus: (status?: Message) => void = () => {};
  onNews: (news: Message) => void = () => {};
  private current: Link | undefined;
  private watcher: FSWatcher | undefined;
  private describe: () => object = () => ({});

  get link(): Link | undefined {
    return this.current?.closed ? undefined : this.current;
  }

  /** Says which session this Pi has open, and connects if that is possible. */
  open(describe: () => object): void {
    this.describe = describe;
    this.reintroduce();
    this.connect();
  }

  /** Drops the callbacks of a session that is being replaced, as its context may no longer be used. */
  close(): void {
    this.onStatus = this.onNews = () => {};
    this.describe = () => ({});
  }

  /** Describes the session again, after something about it has changed. */
  reintroduce(): void {
    this.link?.send({ ...this.describe(), type: "board_opened" });
  }

  /** Starts a supervisor if the last one left sessions unfinished. */
  wake(): void {
    if (readJson(join(store(), "supervisor.lock")).unfinished) this.start().catch(() => {});
  }

  async start(): Promise<void> {
    await agentBoard(["supervisor", "start"]);
    this.connect();
  }

  /** Connects if a supervisor is listening, and again whenever a new one starts. */
  connect(): void {
    const { runtime, listening } = readJson(join(store(), "supervisor.lock"));
    try {
      // A supervisor rewrites its lock file when it begins to listen.
      this.watcher ??= watch(join(store(), "supervisor.lock"), () => this.connect()).unref();
    } catch {
      return;
    }
    if (this.link || !listening) return;
    const environment = { variables: process.env, cwd: process.cwd(), umask: process.umask() };
    const link = new Link(join(String(runtime), "bridge.sock"), {
      ...this.describe(),
      type: "users_pi",
      protocol: PROTOCOL,
      environment,
    });
    link.on("board_status", (status) => this.onStatus(status));
    link.on("board_news", (news) => this.onNews(news));
    link.onLost = () => {
      link.failCalls();
      this.onStatus();
      this.connect();
    };
    this.current = link;
  }
}
