// Runs the real pi CLI in RPC, print or JSON mode.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join, resolve } from "node:path";
import { type Home, PACKAGE } from "./home.ts";

/** The pi to run: the one that PI_CLI names, else the dev dependency. */
export const PI_CLI = resolve(
  process.env.PI_CLI ?? join(PACKAGE, "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js"),
);

/** One line of pi's RPC protocol, in either direction. */
export interface RpcRecord {
  type: string;
  [field: string]: unknown;
}

export interface RpcResponse<Data> extends RpcRecord {
  success: boolean;
  error?: string;
  data: Data;
}

export interface LaunchOptions {
  /** RPC mode by default. */
  args?: string[];
  env?: Record<string, string>;
  /** Piped to a pi that is not in RPC mode. */
  input?: string;
  /** Sees every UI request. Returns the answer, such as `{ confirmed: true }`, or nothing to leave it open. */
  onDialog?: (request: RpcRecord) => object | false | undefined;
}

export interface Pi {
  child: ChildProcess;
  /** In RPC mode: the records that are not responses, and the lines that are not records. */
  events: RpcRecord[];
  noise: string[];
  /** In the other modes: all output so far. */
  stdout: string;
  stderr: string;
  exited: Promise<unknown>;
  /** The exit code, once the output is complete. */
  finished: Promise<number | null>;
  send: <Data = Record<string, unknown>>(command: RpcRecord) => Promise<RpcResponse<Data>>;
  prompt: (message: string) => Promise<RpcResponse<unknown>>;
  stop: (signal?: NodeJS.Signals) => Promise<void>;
}

export function startPi(home: Home, { args = ["--mode", "rpc"], env, input, onDialog }: LaunchOptions = {}): Pi {
  const rpc = args.includes("rpc");
  const child = spawn(process.execPath, [PI_CLI, ...args], { cwd: home.cwd, env: { ...home.env, ...env } });
  const exited = once(child, "exit");
  const waiting = new Map<unknown, (response: RpcRecord) => void>();
  const post = (record: RpcRecord): boolean => child.stdin.write(`${JSON.stringify(record)}\n`);

  const pi: Pi = {
    child,
    events: [],
    noise: [],
    stdout: "",
    stderr: "",
    exited,
    finished: Promise.all([exited, once(child.stdout, "close")]).then(() => child.exitCode),
    send: <Data>(command: RpcRecord) =>
      new Promise<RpcResponse<Data>>((done, fail) => {
        const id = `c${waiting.size}`;
        waiting.set(id, (response) => done(response as RpcResponse<Data>));
        void exited.then(() => fail(new Error(`pi exited: ${pi.stderr.slice(-1000)}`)));
        post({ id, ...command });
      }),
    prompt: (message) => pi.send({ type: "prompt", message, streamingBehavior: "followUp" }),
    async stop(signal = "SIGTERM") {
      const force = setTimeout(() => child.kill("SIGKILL"), 15_000);
      child.kill(signal);
      await exited;
      clearTimeout(force);
    },
  };

  function receive(line: string): void {
    if (!line.startsWith("{")) return void pi.noise.push(line);
    const record = JSON.parse(line) as RpcRecord;
    if (record.type === "response") return waiting.get(record.id)?.(record);
    pi.events.push(record);
    const answer = record.type === "extension_ui_request" && onDialog?.(record);
    if (answer) post({ type: "extension_ui_response", id: record.id, ...answer });
  }

  // A write to a pi that has exited is reported by `send`.
  child.stdin.on("error", () => {});
  if (!rpc) child.stdin.end(input);
  child.stderr.setEncoding("utf8").on("data", (text: string) => (pi.stderr += text));
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    pi.stdout += text;
    if (!rpc) return;
    // Not readline, which also splits at the Unicode line separators that JSON strings may hold.
    const lines = pi.stdout.split("\n");
    pi.stdout = lines.pop() ?? "";
    lines.filter(Boolean).forEach(receive);
  });
  return pi;
}
