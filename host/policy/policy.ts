import type { Extension, ToolExecutionEndEvent } from "@earendil-works/pi-coding-agent";
import { nanoid } from "nanoid";
import type { AgentId } from "../../domain.ts";
import type { AgentEvent } from "../../supervisor/events.ts";
import type { Start, Up } from "../../supervisor/runner.ts";
import { RELOADED_IN_CALL, type Withholding, toolForbidden, toolWithheld, withheldNote } from "../../prompts/policy.ts";
import { subjectOf } from "../../session/dialogs.ts";
import {
  HOOKS,
  type Hook,
  type HostCalls,
  type ToolRequest,
  type ToolStep,
  type Verdict,
} from "../../session/launch.ts";
import { isOffMachine } from "../../session/runners.ts";
import { lineage } from "../../supervisor/tree.ts";
import type { PiConnection } from "../connection.ts";
import { type AgentConfig, type TreeAgent, configOf, isConfined } from "../config.ts";
import { BorrowedCall, type Lent, lentTools } from "./borrowing.ts";
import { type AgentServices, type Invocation, onBehalfOf } from "./context.ts";
import { type Audience, askFilters, askGuards } from "./guards.ts";
import { followsCalls } from "./open-calls.ts";
import type { CallFacts } from "./place-arguments.ts";
import { HostSide } from "./side.ts";
import { type UserExtensions, isLoadedBy } from "./user-extensions.ts";
import { type Place, startsAgents, withholdingOf } from "./withholding.ts";

export interface PolicyParts extends AgentServices {
  connection: PiConnection;
  userExtensions(): Pick<UserExtensions, "all" | "shared" | "worktreeTools">;
  mayCall(agent: TreeAgent, tool: string): boolean;
}

type Placed = Pick<AgentConfig, "runner" | "worktree" | "userNamedExtensions">;

function placeOf({ runner, worktree }: Placed, within: TreeAgent): Place {
  if (isOffMachine({ runner })) return "worker";
  return worktree || isConfined(within) ? "worktree" : "checkout";
}

/** The user's policy: the main conversation's live extensions, which guard, filter and lend tools for every agent. */
export class Policy {
  readonly #parts: PolicyParts;
  readonly #sides = new Map<AgentId, HostSide>();
  readonly #borrowed = new WeakMap<HostSide, Map<string, BorrowedCall>>();

  constructor(parts: PolicyParts) {
    this.#parts = parts;
  }

  /** Closes the host's side when an agent settles or restarts, since an abandoned run never reports its end. */
  observe({ type, id }: AgentEvent): void {
    if (type === "settled" || type === "restarted") this.close(id);
  }

  /** Called as a run starts. */
  open(start: Start, send: (message: Up) => void): HostSide {
    const side = new HostSide(start, send, this.#parts.models);
    this.#sides.set(start.id, side);
    return side;
  }

  close(id: AgentId, side = this.#sides.get(id)): void {
    if (this.#sides.get(id) !== side) return;
    this.#sides.delete(id);
    side?.close();
  }

  sideOf({ id }: TreeAgent): HostSide {
    const side = this.#sides.get(id);
    if (!side) throw new Error("The agent's run has ended.");
    return side;
  }

  /** The live instances that act for agents with this config. */
  liveFor({ runner, userNamedExtensions }: Placed): Extension[] {
    const { all, shared } = this.#parts.userExtensions();
    // A worker loads none of the user's extensions, so for its agents even the included ones act from here.
    if (isOffMachine({ runner })) return all;
    if (!userNamedExtensions) return shared;
    return shared.filter((each) => !userNamedExtensions.some((entry) => isLoadedBy(each, entry)));
  }

  /** The tools that agents with this config can borrow, by name. */
  lentTo(config: Placed): Map<string, Lent> {
    return lentTools(this.#parts.connection.now, this.liveFor(config));
  }

  /**
   * The tools that an agent may not use at all, with reasons. `within` is the agent, or its parent before the agent
   * exists.
   */
  withheld(tools: string[], config: Placed, within: TreeAgent, call?: CallFacts): Map<string, Withholding> {
    const place = placeOf(config, within);
    const { all, worktreeTools } = this.#parts.userExtensions();
    const live = this.liveFor(config);
    const known = lentTools(this.#parts.connection.now, all);
    const reasonFor = (tool: Lent): Withholding | undefined => {
      // An instance that loads in the agent works in its directory, but the agents that it starts are counted no better.
      const isOwn = tool.extension && all.includes(tool.extension) && !live.includes(tool.extension);
      if (isOwn) return startsAgents(tool) ? "startsAgents" : undefined;
      return withholdingOf(tool, place, worktreeTools, call);
    };
    const entries = tools.flatMap((name): [string, Withholding][] => {
      const tool = known.get(name);
      const why = tool && reasonFor(tool);
      return why ? [[name, why]] : [];
    });
    return new Map(entries);
  }

  /** Notes for the parent about the tools that are withheld from its child. */
  notesOn(tools: string[], config: Placed, parent: TreeAgent): string[] {
    if (this.#parts.userExtensions().all.length === 0) return [];
    const byReason = Map.groupBy(this.withheld(tools, config, parent), ([, why]) => why);
    return [...byReason].map(([why, entries]) => withheldNote([...new Map(entries).keys()], why));
  }

  hooksFor(agent: TreeAgent): Hook[] {
    const extensions = this.#extensionsFor(agent);
    // A worker's headers hold its own credentials.
    const isAway = isOffMachine(configOf(agent));
    return HOOKS.filter((hook) => {
      if (hook === "tool_execution_end") return extensions.some(followsCalls);
      return !(isAway && hook === "before_provider_headers") && extensions.some(({ handlers }) => handlers.has(hook));
    });
  }

  /** Why the agent may not make this call, whatever the guards say. */
  refusalOf(agent: TreeAgent, { name, input }: Omit<ToolRequest, "callId">): string | undefined {
    if (!this.#parts.mayCall(agent, name)) return toolForbidden(name);
    const worktree = lineage(agent).find(({ facts }) => facts.worktree)?.facts.worktree;
    const projectDir = this.#parts.connection.now.ctx.cwd;
    const why = this.withheld([name], configOf(agent), agent, { input, projectDir, worktree }).get(name);
    return why && toolWithheld(name, why);
  }

  async vet(
    agent: TreeAgent,
    call: Parameters<HostCalls["vet"]>[0],
    signal: AbortSignal,
    cwd?: string,
  ): Promise<Verdict> {
    const subject = subjectOf(call.shownAs, call.input);
    await this.#parts.connection.withExtensions();
    const side = this.sideOf(agent);
    const verdict = this.#ask(agent, ["tool_call"], { side, signal, subject, cwd }, (audience) =>
      askGuards(call, audience),
    );
    if (this.#extensionsFor(agent).some(followsCalls)) {
      const tellGuards = (event: { type: Hook }): Promise<unknown> =>
        this.#ask(agent, ["tool_call"], { side, signal: side.link.signal, cwd }, (audience) =>
          askFilters(event, audience),
        );
      side.openCalls.add({ call, verdict, tellGuards });
    }
    return verdict;
  }

  /** Asks the guards about a file that the host is to write for the agent. Returns their reason if they block it. */
  async vetWrite(
    agent: TreeAgent,
    input: { path: string; content: string },
    cwd?: string,
  ): Promise<string | undefined> {
    const { link, openCalls } = this.sideOf(agent);
    const call = { name: "write", shownAs: "write", input, callId: `write-${nanoid(10)}` };
    const { block } = await this.vet(agent, call, link.signal, cwd);
    await openCalls.end(call.callId);
    return block && (block.reason ?? "");
  }

  async filter(agent: TreeAgent, event: { type: Hook }, signal: AbortSignal): Promise<ReturnType<HostCalls["hook"]>> {
    const { toolName, toolCallId = "", input } = event as { toolName?: string; toolCallId?: string; input?: unknown };
    const side = this.sideOf(agent);
    if (event.type === "tool_result") side.openCalls.noteResult(toolCallId);
    if (event.type === "tool_execution_end") {
      await side.openCalls.end(toolCallId, event as ToolExecutionEndEvent);
      return {};
    }
    const subject = toolName && subjectOf(toolName, input);
    // A provider's payload is not about the agent's files, and a log of it must not end up among them.
    const cwd = event.type.startsWith("before_provider") ? this.#parts.connection.now.ctx.cwd : undefined;
    // pi's one emitter serves both kinds of `context` handler.
    const events = event.type.startsWith("context") ? ["context", "context_with_system"] : [event.type];
    return this.#ask(agent, events, { side, signal, subject, cwd }, (audience) => askFilters(event, audience));
  }

  prepare(agent: TreeAgent, { name, input }: Omit<ToolRequest, "callId">): unknown {
    return this.#lent(agent, name).tool.prepareArguments?.(input) ?? input;
  }

  borrow(agent: TreeAgent, request: Parameters<HostCalls["borrow"]>[0], signal: AbortSignal): Promise<ToolStep> {
    const { name, input, callId, marks } = request;
    const { ctx, runnable, ending } = this.#parts.connection.now;
    const { tool } = this.#lent(agent, name);
    const side = this.sideOf(agent);
    const call = new BorrowedCall(callId);
    this.#callsOf(agent).set(callId, call);
    const callable = (): ReturnType<typeof runnable> =>
      runnable().filter((each) => this.#parts.mayCall(agent, each.name));
    const onUpdate = (result: unknown): void =>
      side.link.send({ type: "detail", detail: { kind: "tool", callId, result } });
    const invocation = { ctx, agent, side, signal: call.signal, subject: subjectOf(name, input), marks, isTool: true };
    call.end(
      onBehalfOf(invocation, this.#parts, async (context, acting) => {
        const execute = tool.execute.bind(tool) as (...args: unknown[]) => ReturnType<typeof tool.execute>;
        const { usage, ...result } = await execute(
          callId,
          input,
          call.signal,
          onUpdate,
          call.contextFor(context, callable),
        );
        // Only this gate knows how much of the tool's usage was already charged, request by request.
        if (usage) side.gate.charge(usage);
        return { result, aborts: acting.aborts };
      }).catch((cause: unknown) => {
        throw ending.aborted ? new Error(RELOADED_IN_CALL, { cause }) : cause;
      }),
    );
    return this.nextStep(agent, callId, signal);
  }

  async nextStep(agent: TreeAgent, callId: string, signal: AbortSignal): Promise<ToolStep> {
    const calls = this.#callsOf(agent);
    const call = calls.get(callId);
    if (!call) throw new Error("The tool call has ended.");
    calls.delete(callId);
    const step = await call.next(signal);
    if ("nested" in step) calls.set(callId, call).set(step.nested.callId, call);
    return step;
  }

  nestedEnded(agent: TreeAgent, { callId, outcome }: Parameters<HostCalls["nestedEnded"]>[0]): void {
    const calls = this.#callsOf(agent);
    calls.get(callId)?.nestedEnded(callId, outcome);
    calls.delete(callId);
  }

  #callsOf(agent: TreeAgent): Map<string, BorrowedCall> {
    const side = this.sideOf(agent);
    const calls = this.#borrowed.get(side) ?? new Map<string, BorrowedCall>();
    this.#borrowed.set(side, calls);
    return calls;
  }

  #lent(agent: TreeAgent, name: string): Lent {
    const lent = this.lentTo(configOf(agent)).get(name);
    if (!lent) throw new Error(toolForbidden(name));
    return lent;
  }

  #extensionsFor(agent: TreeAgent): Extension[] {
    const own = this.#sides.get(agent.id)?.extensions ?? [];
    return own.concat(this.liveFor(configOf(agent)));
  }

  /**
   * Asks the extensions that handle these events. Instances that shut down midway may have let anything pass, so the
   * new ones are asked again.
   */
  async #ask<Answer extends object>(
    agent: TreeAgent,
    events: readonly string[],
    about: Pick<Invocation, "side" | "signal" | "subject" | "cwd">,
    ask: (audience: Audience) => Promise<Answer>,
  ): Promise<Partial<Answer>> {
    for (;;) {
      const { ctx, ending } = await this.#parts.connection.withExtensions();
      const extensions = this.#extensionsFor(agent).filter(({ handlers }) => events.some((each) => handlers.has(each)));
      if (extensions.length === 0) return {};
      // A reload withdraws the old instance's open question, so that the person answers only the new one.
      const invocation = { ctx, agent, ...about, ending };
      try {
        const answer = await onBehalfOf(invocation, this.#parts, (context, acting) =>
          ask({ ctx, extensions, context, acting }),
        );
        if (!ending.aborted) return answer;
      } catch (error) {
        if (!ending.aborted) throw error;
      }
    }
  }
}
