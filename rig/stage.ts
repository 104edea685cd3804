// The views without pi around them: a real supervisor and real transcripts, whose agents do what the caller says.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setImmediate as tick } from "node:timers/promises";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import {
  type FileEntry,
  type ModelRuntime,
  SessionManager,
  type Theme,
  initTheme,
} from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";
import { type AgentSpec, NO_USAGE } from "../domain.ts";
import type { Up } from "../supervisor/runner.ts";
import { type Attachment, PiConnection } from "../host/connection.ts";
import { Billing } from "../host/root/billing.ts";
import { Commands } from "../host/commands.ts";
import type { AgentConfig, TreeAgent } from "../host/config.ts";
import { Dialogs } from "../host/run/dialogs.ts";
import { MemoryJournal } from "../host/files/memory-journal.ts";
import { Results } from "../host/files/results.ts";
import { SessionModels } from "../host/models.ts";
import { UserSetup } from "../host/setup.ts";
import { Store } from "../storage/store.ts";
import { Transcripts } from "../host/files/transcripts.ts";
import { FACT_RULES } from "../session/facts.ts";
import { toPiUsage } from "../session/usage.ts";
import { Board, type ViewServices } from "../supervise/board.ts";
import { Screen } from "../supervise/screen.ts";
import { Supervisor } from "../supervisor/supervisor.ts";

export interface Stage extends AsyncDisposable {
  services: ViewServices;
  supervisor: Supervisor<AgentConfig>;
  dialogs: Dialogs;
  /** With `readOnly` set, commands are refused. */
  journal: { readOnly?: string };
  board: Board;
  screen: Screen;
  size: { rows: number };
  spawn: (spec: Partial<AgentSpec<AgentConfig>>, parent?: TreeAgent) => Promise<TreeAgent>;
  /** As the agent's runner. */
  send: (agent: TreeAgent, message: Up) => void;
  /** Adds to its transcript. */
  say: (agent: TreeAgent, messages: AgentMessage[]) => void;
}

export const reply = (...content: AssistantMessage["content"]): AssistantMessage => ({
  role: "assistant",
  content,
  api: "openai-completions",
  provider: "rig",
  model: "main",
  usage: toPiUsage(NO_USAGE),
  stopReason: "stop",
  timestamp: 0,
});

/** A reply that calls a tool, and the tool's result. */
export function toolTurn(
  id: string,
  words: string,
  name: string,
  args: object,
  output: string,
  details?: object,
): AgentMessage[] {
  const call = reply({ type: "text", text: words }, { type: "toolCall", id, name, arguments: { ...args } });
  const content = [{ type: "text", text: output }];
  return [
    call,
    {
      role: "toolResult",
      toolCallId: id,
      toolName: name,
      content,
      details,
      isError: false,
      timestamp: 0,
    } as AgentMessage,
  ];
}

function darkTheme(): Theme {
  initTheme("dark");
  return (globalThis as Record<symbol, unknown>)[Symbol.for("@earendil-works/pi-coding-agent:theme")] as Theme;
}

export function stage(): Stage {
  const cwd = mkdtempSync(join(tmpdir(), "stage-"));
  const store = new Store(
    () => cwd,
    (warning) => process.emitWarning(warning),
  );
  const senders = new Map<string, (message: Up) => void>();
  const supervisor = new Supervisor<AgentConfig>({
    limits: { maxCalls: 10_000, maxRunning: 10_000 },
    factRules: FACT_RULES,
    runner({ id }, send) {
      senders.set(id, send);
      return ({ type }) =>
        type === "stop" ? queueMicrotask(() => send({ type: "exit", exit: { kind: "terminated" } })) : undefined;
    },
  });
  const connection = new PiConnection();
  const ctx = { cwd, hasUI: true, mode: "tui", sessionManager: SessionManager.inMemory(cwd) };
  connection.connect({
    ctx,
    pi: { getCommands: () => [] },
    tools: [],
    signal: new AbortController().signal,
    started: Promise.resolve(),
    ending: new AbortController().signal,
  } as unknown as Attachment);
  const transcripts = new Transcripts(store);
  const dialogs = new Dialogs(connection, supervisor);
  const billing = new Billing(connection, "stage");
  const journal = new MemoryJournal();
  const parts = { supervisor, connection, billing, journal, setup: new UserSetup(connection) };
  const services: ViewServices = {
    connection,
    models: new SessionModels({ getAvailableSnapshot: () => [] } as unknown as ModelRuntime, parts.setup),
    // No view spawns or waits by itself.
    commands: new Commands(parts as unknown as ConstructorParameters<typeof Commands>[0]),
    state: {
      root: supervisor.tree.root,
      agents: supervisor,
      setup: parts.setup,
      transcripts,
      results: new Results(store),
      approvals: dialogs,
      billing,
      userExtensions: () => ({ shared: [], included: [] }),
    },
  };
  const size = { rows: 40 };
  const board = new Board(services, { terminal: size, requestRender() {} } as TUI, darkTheme());
  const screen = new Screen(board, { expanded: false, hidesThinking: false }, () => {});
  screen.focused = true;
  for (const part of [transcripts, board, screen]) supervisor.subscribe((event) => part.observe(event));

  const config: AgentConfig = {
    preset: "worker",
    role: "",
    runner: "local",
    cwd,
    tools: [],
    toolRules: { disallowedTools: [] },
    extensions: [],
  };
  const send: Stage["send"] = ({ id }, message) => senders.get(id)?.(message);
  let count = 0;
  return {
    services,
    supervisor,
    dialogs,
    journal,
    board,
    screen,
    size,
    send,
    async spawn(spec, parent) {
      const agent = supervisor.spawn({ prompt: "work", config, ...spec }, { as: parent?.id });
      await tick();
      return agent;
    },
    say(agent, messages) {
      const timestamp = new Date().toISOString();
      const entries = messages.map((message): FileEntry => ({
        type: "message",
        id: `${count++}`,
        parentId: null,
        timestamp,
        message,
      }));
      send(agent, { type: "detail", detail: { kind: "entries", entries } });
    },
    async [Symbol.asyncDispose]() {
      await supervisor.pause();
      store.closeAll();
      rmSync(cwd, { recursive: true });
    },
  };
}
