import type { AgentEvent } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type {
  AgentSession,
  AgentSessionEvent,
  Extension,
  ModelRuntime,
  ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { Exit, Letter, Runner } from "../domain.ts";
import { RESUME, correction, forkNote } from "../prompts/agent.ts";
import { withInputs } from "../prompts/mail.ts";
import { type Link, defineRunner } from "../supervisor/link.ts";
import { demandsOf, problemsWith } from "./contract.ts";
import { RequestGate } from "./gate.ts";
import { defineHandBack } from "./host-tools.ts";
import type { CallHost, Launch } from "./launch.ts";
import { type OpenSession, openSession } from "./open.ts";
import { watchOutput } from "./output.ts";
import { announceShutdown } from "./pi-private.ts";
import { type Reaper, markShells } from "./reaper.ts";
import { ToolReceipts, lettersIn, mailMessage } from "./receipts.ts";
import { Reporter } from "./reporter.ts";
import { Transcript, ownEntries, textOf } from "./transcript.ts";

const MAX_CORRECTIONS = 2;
/** How long a tool that ignores its abort, and then an extension's shutdown, may each hold up the end of a run. */
const PATIENCE_MS = 700;

/** What a process needs to run children. */
export interface ChildEnvironment {
  modelRuntime: ModelRuntime;
  /** The runtime is the main conversation's, so it has the providers of the inherited extensions already. */
  isShared: boolean;
  reaper: Pick<Reaper, "track">;
  /** What the transport adds to each session. */
  extensions?: (link: Link<Launch>) => Extension[];
}

/** pi as a Runner. Every transport ends in this one. */
export const childRunner = (environment: ChildEnvironment): Runner<Launch> =>
  defineRunner<Launch>(async (link) => {
    const { modelRuntime, isShared, reaper } = environment;
    const transcript = new Transcript(link);
    const gate = new RequestGate(modelRuntime, link, transcript.manager.getSessionId(), isShared);
    const receipts = new ToolReceipts();
    const tracked = reaper.track();
    const call: CallHost = (name, args, signal) => link.call(name, args, signal);
    const { config: launch, model } = link.start;
    const opened = await openSession({
      launch,
      model,
      modelRuntime: gate.runtime,
      sessionManager: transcript.manager,
      call,
      receipts,
      spawnHook: markShells(tracked),
      isShared,
      extensions: environment.extensions?.(link),
    });
    const child = new Child(link, { ...opened, transcript, gate, receipts });
    try {
      return await child.work();
    } finally {
      await Promise.all([child.close(), link.signal.aborted && tracked.reap()]);
      await tracked.reap();
    }
  });

interface Parts extends OpenSession {
  transcript: Transcript;
  gate: RequestGate;
  receipts: ToolReceipts;
}

/** One run of one agent: its task, then whatever mail brings, until the supervisor lets it go. */
class Child {
  readonly #link: Link<Launch>;
  readonly #parts: Parts;
  readonly #session: AgentSession;
  readonly #reporter: Reporter;
  #handBackTool?: ToolDefinition;
  #handedBack?: string;
  #isInterrupted = false;

  constructor(link: Link<Launch>, parts: Parts) {
    this.#link = link;
    this.#parts = parts;
    const session = (this.#session = parts.session);
    this.#reporter = new Reporter(link, session);
    // The first hears an event before pi stores it, and the second after.
    session.subscribe((event) => this.#beforeStoring(event));
    session.agent.subscribe((event) => this.#afterStoring(event));
    watchOutput(session, link.start.config, () => parts.transcript.markOutputWritten());
    link.onInterrupt = () => {
      this.#isInterrupted = true;
      void session.abort();
    };
  }

  /** A stop ends it at once, whatever the session is busy with. */
  work(): Promise<Exit> {
    const { signal } = this.#link;
    return new Promise((resolve, reject) => {
      const stop = (): void => resolve({ kind: "terminated", output: this.#reporter.output });
      if (signal.aborted) return stop();
      signal.addEventListener("abort", stop);
      this.#converse().then(resolve, reject);
    });
  }

  async close(): Promise<void> {
    const session = this.#session;
    this.#reporter.close();
    if (!session.isIdle) await patiently(session.abort());
    if (session.hasExtensionHandlers("session_shutdown")) await patiently(announceShutdown(session));
    this.#parts.transcript.flush();
    session.dispose();
  }

  async #converse(): Promise<Exit> {
    const { contract, cwd } = this.#link.start.config;
    const { transcript } = this.#parts;
    await this.#parts.bind();
    await this.#begin();
    for (let corrections = 0; ;) {
      await this.#session.waitForIdle();
      transcript.flush();
      if (this.#handedBack !== undefined) return { kind: "handoff", output: this.#handedBack };
      const reply = this.#session.messages.findLast((message) => message.role === "assistant");
      const fault = this.#isInterrupted ? undefined : (transcript.lastReply ?? reply);
      if (fault?.stopReason === "error")
        return this.#exit(isTransient(fault) ? "transient" : "fatal", fault.errorMessage);
      const letters = await this.#link.mail(true);
      if (letters.length > 0) {
        await this.#turn(letters);
        continue;
      }
      const answer = textOf(reply).trim();
      if (!reply || reply.stopReason === "aborted" || this.#isInterrupted) return this.#exit("interrupted");
      if (reply.stopReason === "length")
        return this.#exit("fatal", "The reply was cut off at the model's output limit.");
      if (!answer) return this.#exit("fatal", "The model's last reply was empty.");
      const problems = contract ? problemsWith(answer, contract, cwd, transcript.hasWrittenOutput) : [];
      if (problems.length === 0) return { kind: "finished", output: answer };
      if (corrections++ === MAX_CORRECTIONS) return this.#exit("fatal", problems.join(" "));
      await this.#turn([this.#note(correction(problems))]);
    }
  }

  /** Gives a new agent its task, and takes up an old one where its transcript ends. */
  async #begin(): Promise<void> {
    const { prompt, inputs, mail, config } = this.#link.start;
    const { transcript } = this.#parts;
    const known = new Set(lettersIn(ownEntries(config.entries)));
    if (known.size > 0) this.#link.send({ type: "received", letters: [...known] });
    const letters = mail.filter(({ id }) => !known.has(id));
    const { lastReply } = transcript;
    if (transcript.hasTask || !prompt) {
      if (config.entries.length === 0) transcript.markTask();
      const isAtRest = lastReply ? lastReply.stopReason === "stop" : !transcript.hasTask && known.size === 0;
      if (letters.length > 0 || !isAtRest) await this.#turn(letters.length > 0 ? letters : [this.#note(RESUME)]);
      return;
    }
    this.#link.signal.throwIfAborted();
    this.#offerHandBack();
    transcript.markTask();
    if (letters.length > 0) this.#steer(letters);
    const task = [
      config.forkRole ? forkNote(config.forkRole) : [],
      withInputs(prompt, inputs),
      demandsOf(config.contract ?? {}),
    ];
    await this.#session.prompt(task.flat().join("\n\n"), { expandPromptTemplates: false, source: "extension" });
  }

  async #turn(letters: Letter[]): Promise<void> {
    this.#link.signal.throwIfAborted();
    this.#isInterrupted = false;
    this.#offerHandBack();
    await this.#session.sendCustomMessage(mailMessage(letters), { triggerTurn: true });
  }

  #steer(letters: Letter[]): void {
    this.#session.agent.steer({ role: "custom", ...mailMessage(letters), timestamp: Date.now() });
  }

  #note(text: string): Letter {
    return { id: "", from: this.#link.start.id, kind: "message", author: "supervisor", text };
  }

  #exit(kind: Exit["kind"], cause?: string): Exit {
    return { kind, cause, output: this.#reporter.output };
  }

  #offerHandBack(): void {
    if (!this.#link.held) return;
    this.#parts.addTool((this.#handBackTool ??= defineHandBack((result) => (this.#handedBack ??= result))));
  }

  #beforeStoring(event: AgentSessionEvent): void {
    const { receipts, gate } = this.#parts;
    if (event.type === "message_end") {
      const letters = receipts.stamp(event.message);
      if (letters.length > 0) this.#link.send({ type: "returned", letters });
    } else if (event.type === "tool_execution_end") {
      gate.charge((event.result as { usage?: AssistantMessage["usage"] }).usage);
    } else if (event.type === "entry_appended" && event.entry.type === "usage") {
      gate.charge(event.entry.usage, `${event.entry.provider}/${event.entry.model}`);
    } else if (event.type === "compaction_end") {
      this.#parts.transcript.flush();
    }
  }

  async #afterStoring(event: AgentEvent): Promise<void> {
    if (event.type === "message_end" && event.message.role !== "system") this.#parts.transcript.flush();
    if (event.type !== "turn_end" || event.toolResults.length === 0 || this.#session.agent.signal?.aborted) return;
    // Its other calls in that message would otherwise keep the loop going.
    if (this.#handedBack !== undefined) return void this.#session.abort();
    const letters = await this.#link.mail().catch(() => []);
    this.#offerHandBack();
    if (letters.length > 0) this.#steer(letters);
  }
}

/** The status decides if there is one. pi goes by words: it would retry a 400 that says "timeout", and give a 507 up. */
function isTransient(reply: AssistantMessage): boolean {
  const status = /^\W*([45]\d\d)\b/.exec(reply.errorMessage ?? "")?.[1];
  return status ? /^(?:408|429|5)/.test(status) : isRetryableAssistantError(reply);
}

function patiently(work: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, PATIENCE_MS);
    const done = (): void => resolve(clearTimeout(timer));
    work.then(done, done);
  });
}
