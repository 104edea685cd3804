import { setImmediate } from "node:timers/promises";
import type { AgentEvent, AgentToolResult } from "@earendil-works/pi-agent-core";
import { type AssistantMessage, type ToolResultMessage, contentText } from "@earendil-works/pi-ai";
import type {
  AgentSession,
  AgentSessionEvent,
  Extension,
  ModelRuntime,
  ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { Exit, Letter } from "../domain.ts";
import type { Runner } from "../supervisor/runner.ts";
import { AFTER_COMPACTION, EMPTY_REPLY, LOOP, RESUME, correction, forkNote } from "../prompts/agent.ts";
import { withoutAdvice } from "../prompts/advice.ts";
import { withInputs } from "../prompts/mail.ts";
import { describeNotice } from "../prompts/notices.ts";
import { type Link, linkRunner } from "../supervisor/link.ts";
import { waitAtMost } from "../system/deadline.ts";
import { endsWithAside } from "./aside.ts";
import { demandsOf } from "./contract.ts";
import type { Cue } from "./cues.ts";
import { deliver } from "./deliver.ts";
import type { Ending } from "./delivery.ts";
import { exitForError } from "./requests/faults.ts";
import { RequestGate } from "./requests/gate.ts";
import { defineHandBack } from "./tools/host.ts";
import type { CallHost, Launch } from "./launch.ts";
import { LoopWatch } from "./loop.ts";
import { type OpenSession, openSession } from "./open.ts";
import { contractOf, watchOutput } from "./output.ts";
import { announceShutdown } from "./pi-private.ts";
import { type Reaper, markShells } from "../system/reaper.ts";
import { mailMessage } from "./mail-message.ts";
import { ToolReceipts, lettersIn } from "./receipts.ts";
import { reportOf, toolAnswer } from "./report.ts";
import { Reporter } from "./reporter.ts";
import { Transcript, ownEntries } from "./transcript.ts";
import { type Verdict, verdictOn } from "./verdict.ts";
import { warmingExtension } from "./requests/warming.ts";

const MAX_CORRECTIONS = 2;
/** How many times in a row an agent is prompted to go on after a compaction has cut its turn short. */
const MAX_IDLE_COMPACTIONS = 2;
/** The longest that a run's end waits for a tool that ignores its abort, and again for extensions to shut down. */
const CLOSE_TIMEOUT_MS = 700;

/** What a process needs to run children. */
export interface ChildEnvironment {
  modelRuntime: ModelRuntime;
  /** The runtime is the main conversation's, so it has the providers of the inherited extensions already. */
  isShared: boolean;
  reaper: Pick<Reaper, "track">;
  /** What the transport adds to each session. */
  extensions?: (link: Link<Launch>) => Extension[];
}

/** Runs an agent as a pi session. The local, process and remote runners all end up here. */
export const childRunner = (environment: ChildEnvironment): Runner<Launch> =>
  linkRunner<Launch>(async (link) => {
    const { modelRuntime, isShared, reaper } = environment;
    const transcript = new Transcript(link);
    const gate = new RequestGate(modelRuntime, link, transcript.manager.getSessionId(), isShared);
    const receipts = new ToolReceipts();
    const tracked = reaper.track(link.send);
    const call: CallHost = (name, args, signal) => link.call(name, args, signal);
    const { config: launch, model } = link.start;
    const opened = await openSession({
      launch,
      agent: link.start,
      model,
      modelRuntime: gate.runtime,
      sessionManager: transcript.manager,
      call,
      receipts,
      spawnHook: markShells(tracked, () => transcript.newestCommands),
      isShared,
      extensions: [...(environment.extensions?.(link) ?? []), warmingExtension(() => call("cacheWarming", null))],
    });
    const child = new Child(link, { ...opened, transcript, gate, receipts, call });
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
  call: CallHost;
}

/** One run of one agent: its task, then whatever mail brings, until the supervisor lets it go. */
class Child {
  readonly #link: Link<Launch>;
  readonly #parts: Parts;
  readonly #session: AgentSession;
  readonly #reporter: Reporter;
  readonly #loops = new LoopWatch();
  /** The ids of this turn's tool calls whose results ask pi to end the turn. */
  readonly #terminating = new Set<string>();
  /** Set once a loop or a guard has ended the agent's work. */
  #halt?: Exit;
  /** Compactions that extensions have started since the agent's last turn with tools. Each one cuts a turn short. */
  #compactions = 0;
  #isCompacted = false;
  #handBackTool?: ToolDefinition;
  #handedBack?: string;
  #isInterrupted = false;
  #interruptCheck?: AbortController;

  constructor(link: Link<Launch>, parts: Parts) {
    this.#link = link;
    this.#parts = parts;
    const session = (this.#session = parts.session);
    this.#reporter = new Reporter(link, session);
    // The session's listeners hear an event before pi stores it; the agent's listeners hear it afterwards.
    session.subscribe((event) => this.#beforeStoring(event));
    session.agent.subscribe((event) => this.#afterStoring(event));
    watchOutput(session, link.start.config, () => parts.transcript.markOutputWritten());
    link.onInterrupt = () => {
      this.#isInterrupted = true;
      this.#interruptCheck?.abort();
      void session.abort();
    };
  }

  /** Runs the agent to its exit. A stop ends the run at once, whatever the session is busy with. */
  work(): Promise<Exit> {
    const { signal } = this.#link;
    return new Promise((resolve, reject) => {
      const stop = (): void => resolve(this.#exit({ kind: "terminated" }));
      if (signal.aborted) return stop();
      signal.addEventListener("abort", stop);
      this.#converse().then(resolve, reject);
    });
  }

  async close(): Promise<void> {
    const session = this.#session;
    this.#reporter.close();
    if (!session.isIdle) await withCloseTimeout(session.abort());
    if (session.hasExtensionHandlers("session_shutdown")) await withCloseTimeout(announceShutdown(session));
    this.#parts.transcript.flush();
    session.dispose();
    this.#parts.gate.close();
  }

  async #converse(): Promise<Exit> {
    const { config, resume, mail } = this.#link.start;
    const { transcript, call } = this.#parts;
    await this.#parts.bind();
    const opening = resume && config.confinement ? await call("open", { hasMail: mail.length > 0 }) : {};
    if (opening.landsOnly) return this.#landOnly();
    await this.#begin(opening.letter);
    for (let corrections = 0; ;) {
      await this.#outlastCompactions();
      transcript.flush();
      if (this.#handedBack !== undefined) return { kind: "handoff", output: this.#handedBack };
      if (this.#halt) return this.#exit(this.#halt);
      const reply = transcript.newestReply;
      const fault = this.#isInterrupted ? undefined : reply;
      if (fault?.stopReason === "error") return this.#exit(exitForError(fault));
      const letters = await this.#link.mail(true);
      if (letters.length > 0) {
        this.#loops.reset();
        await this.#turn(letters);
        continue;
      }
      if (this.#isInterrupted) return this.#exit({ kind: "interrupted" });
      if (endsWithAside(transcript.manager.getEntries())) {
        // Mail that starts no turn, such as the output of the person's command, joins this one.
        const waiting = await this.#link.mail();
        await this.#turn([...waiting, this.#note(describeNotice({ kind: "letGo" }), { kind: "goOn" })]);
        continue;
      }
      const verdict = this.#verdict();
      if (verdict.do === "askAgain") {
        await this.#turn([this.#note(EMPTY_REPLY, { kind: "emptyReply" })]);
      } else if (verdict.do === "correct") {
        const { problems } = verdict;
        if (corrections++ === MAX_CORRECTIONS) return this.#exit({ kind: "fatal", cause: problems.join(" ") });
        transcript.markReportStart();
        await this.#turn([this.#note(correction(problems), { kind: "correction", problems })]);
      } else {
        const exit = await this.#conclude(verdict.exit);
        if (exit) return exit;
      }
    }
  }

  #verdict(): Verdict {
    const { config } = this.#link.start;
    const { newestReply: reply, words, hasWrittenOutput } = this.#parts.transcript;
    return verdictOn({ reply, words, contract: contractOf(config), cwd: config.cwd, hasWrittenOutput });
  }

  /** The run's exit, unless the agent's work is sent back to it, or mail comes first. */
  async #conclude(exit: Exit): Promise<Exit | undefined> {
    const { contract, confinement } = this.#link.start.config;
    if (exit.kind !== "finished" || !(contract?.verify || confinement)) return this.#exit(exit);
    const ending = await this.#deliver();
    if (ending.do === "finish") return exit;
    if (ending.do === "fail") return { ...exit, kind: "fatal", cause: ending.cause };
    if (ending.do === "listen") return undefined;
    if (ending.isMiss) this.#parts.transcript.markMiss();
    await this.#turn([ending.letter]);
    return undefined;
  }

  /** A person lands the work as it is, even if the agent never gave a final answer. */
  async #landOnly(): Promise<Exit> {
    const ending = await this.#deliver();
    const verdict = this.#verdict();
    const answer = verdict.do === "exit" && verdict.exit.kind === "finished" ? verdict.exit : undefined;
    if (ending.do === "finish") return answer ?? this.#exit({ kind: "handoff" });
    if (ending.do === "fail") return this.#exit({ kind: "fatal", cause: ending.cause });
    // A message has come, which a new run reads.
    return this.#link.held ? this.#exit({ kind: "interrupted" }) : { kind: "transient", isPlanned: true };
  }

  #deliver(): Promise<Ending> {
    this.#interruptCheck = new AbortController();
    const signal = AbortSignal.any([this.#link.signal, this.#interruptCheck.signal]);
    return deliver({ ...this.#parts, reporter: this.#reporter }, signal);
  }

  /** Waits for the end of the agent's turn, and continues the turn if an extension's compaction cut it short. */
  async #outlastCompactions(): Promise<void> {
    for (;;) {
      await this.#session.waitForIdle();
      if (this.#parts.transcript.isAnswered) return;
      // pi is idle for a moment between breaking off the run and starting the compaction.
      await setImmediate();
      await this.#session.waitForIdle();
      const isEnded = this.#isInterrupted || this.#halt !== undefined || this.#handedBack !== undefined;
      if (isEnded || !this.#isCompacted || this.#compactions++ >= MAX_IDLE_COMPACTIONS) return;
      await this.#turn([this.#note(AFTER_COMPACTION, { kind: "compacted" })]);
    }
  }

  /** Gives a new agent its task, or continues an existing agent from the end of its transcript. */
  async #begin(conflicts?: Letter): Promise<void> {
    const { prompt, inputs, mail, config, turns } = this.#link.start;
    const { transcript } = this.#parts;
    const known = new Set(lettersIn(ownEntries(config.entries)));
    if (known.size > 0) this.#link.send({ type: "received", letters: [...known] });
    const letters = [...mail.filter(({ id }) => !known.has(id)), ...(conflicts ? [conflicts] : [])];
    if (transcript.hasTask || !prompt) {
      if (config.entries.length === 0) transcript.markTask();
      else if (turns === 0 && letters.length > 0) transcript.markReportStart();
      const isAtRest = transcript.isAnswered || (!transcript.lastReply && !transcript.hasTask && known.size === 0);
      if (letters.length > 0 || !isAtRest)
        await this.#turn(letters.length > 0 ? letters : [this.#note(RESUME, { kind: "resume" })]);
      return;
    }
    this.#link.signal.throwIfAborted();
    this.#offerHandBack();
    transcript.markTask();
    if (letters.length > 0) this.#steer(letters);
    const task = [
      config.forkRole ? forkNote(config.forkRole) : [],
      withInputs(prompt, inputs),
      demandsOf(contractOf(config) ?? {}),
    ];
    await this.#session.prompt(task.flat().join("\n\n"), { expandPromptTemplates: false, source: "extension" });
  }

  async #turn(letters: Letter[]): Promise<void> {
    // An extension may have started a compaction while the agent rested.
    if (!this.#session.isIdle) await this.#session.waitForIdle();
    this.#link.signal.throwIfAborted();
    this.#isInterrupted = this.#isCompacted = false;
    this.#offerHandBack();
    await this.#session.sendCustomMessage(mailMessage(letters), { triggerTurn: true });
  }

  #steer(letters: Letter[]): void {
    this.#session.agent.steer({ role: "custom", ...mailMessage(letters), timestamp: Date.now() });
  }

  #note(text: string, cue: Cue): Letter {
    return { id: "", from: this.#link.start.id, kind: "message", author: "supervisor", text, cue };
  }

  /** An exit without an answer gets the output so far. */
  #exit(exit: Exit): Exit {
    if (exit.output) return exit;
    const said = [reportOf(this.#parts.transcript.words), this.#reporter.unfinished];
    return { ...exit, output: said.filter(Boolean).join("\n\n") || this.#reporter.output };
  }

  #offerHandBack(): void {
    // An agent with a check or a landing must end by way of them.
    if (!this.#link.held || this.#link.start.config.mustDeliver) return;
    this.#parts.addTool((this.#handBackTool ??= defineHandBack((result) => (this.#handedBack ??= result))));
  }

  #beforeStoring(event: AgentSessionEvent): void {
    const { receipts, gate } = this.#parts;
    this.#loops.observe(event);
    if (event.type === "message_end") {
      const letters = receipts.stamp(event.message);
      if (letters.length > 0) this.#link.send({ type: "returned", letters });
    } else if (event.type === "tool_execution_end") {
      const { usage, terminate } = event.result as AgentToolResult<unknown>;
      gate.charge(usage);
      if (terminate) this.#terminating.add(event.toolCallId);
    } else if (event.type === "entry_appended" && event.entry.type === "usage") {
      gate.charge(event.entry.usage, `${event.entry.provider}/${event.entry.model}`);
    } else if (event.type === "compaction_start" && event.reason === "manual") {
      this.#isCompacted = true;
    } else if (event.type === "compaction_end") {
      this.#parts.transcript.flush();
    }
  }

  async #afterStoring(event: AgentEvent): Promise<void> {
    if (event.type === "message_end" && event.message.role !== "system") this.#parts.transcript.flush();
    if (event.type === "turn_end" && event.message.role === "assistant" && event.toolResults.length > 0) {
      await this.#afterTools(event.message, event.toolResults);
    }
  }

  /** Decides whether the agent goes on after a turn with tools, and what it is told first. */
  async #afterTools(reply: AssistantMessage, results: ToolResultMessage[]): Promise<void> {
    const isTerminated = results.every(({ toolCallId }) => this.#terminating.has(toolCallId));
    this.#terminating.clear();
    this.#compactions = 0;
    // The agent has handed back. Abort, or the other tool calls in the same message would keep pi's loop going.
    if (this.#handedBack !== undefined) return void this.#session.abort();
    if (isTerminated) return this.#endWithTools(reply, results);
    const loop = this.#loops.turnEnded(reply, results);
    if (loop?.isKnown) {
      this.#halt = { kind: "loop", cause: LOOP.cause(loop.tools) };
      return void this.#session.abort();
    }
    const mail = this.#session.agent.signal?.aborted ? [] : await this.#link.mail().catch(() => []);
    const letters = loop ? [...mail, this.#note(LOOP.warning(loop.tools), { kind: "loop" })] : mail;
    this.#offerHandBack();
    if (letters.length > 0) this.#steer(letters);
  }

  /** pi asks the model nothing more after these results: they are the answer, or a guard's refusal. */
  #endWithTools(reply: AssistantMessage, results: ToolResultMessage[]): void {
    const refusal = results.find(({ isError }) => isError);
    if (refusal) this.#halt = { kind: "fatal", cause: withoutAdvice(contentText(refusal.content)) };
    else this.#parts.transcript.markToolAnswer(toolAnswer(reply, results));
  }
}

/** A step of closing that fails or hangs must not hold up the rest. */
async function withCloseTimeout(work: Promise<void>): Promise<void> {
  await waitAtMost(work, CLOSE_TIMEOUT_MS).catch(() => {});
}
