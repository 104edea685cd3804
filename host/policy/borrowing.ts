import type { AgentTool, AgentToolCallOutcome, AgentToolResult } from "@earendil-works/pi-agent-core";
import type { Extension, ExtensionContext, ToolDefinition, ToolInfo } from "@earendil-works/pi-coding-agent";
import type { HostTool, ToolStep } from "../../session/launch.ts";
import { extensionsOf } from "../../session/pi-private.ts";
import type { Attachment } from "../connection.ts";

/** A tool of the main conversation that agents call there, instead of having an instance of their own. */
export interface Lent {
  info: ToolInfo;
  tool: ToolDefinition | AgentTool;
  /** The tool's extension. Undefined for an SDK program's tools. */
  extension?: Extension;
}

/** The tools of these extensions, of MCP servers and of an SDK program, by name. */
export function lentTools({ pi, ctx, runnable }: Attachment, lenders: Extension[]): Map<string, Lent> {
  const mcp = extensionsOf(ctx).filter(({ path }) => path === "builtin:mcp");
  const byPath = new Map([...lenders, ...mcp].map((extension) => [extension.sourceInfo.path, extension]));
  const lent = new Map<string, Lent>();
  for (const info of pi.getAllTools()) {
    const { name, sourceInfo } = info;
    const extension = byPath.get(sourceInfo.path);
    const tool = sourceInfo.path.startsWith("<sdk")
      ? runnable().find((each) => each.name === name)
      : extension?.tools.get(name)?.definition;
    if (tool) lent.set(name, { info, tool, extension });
  }
  return lent;
}

export function declarationOfLent({ info: { sourceInfo, reachesTools, ...info }, tool }: Lent): HostTool {
  const { promptSnippet, executionMode, constrainedSampling, prepareArguments } = tool as ToolDefinition;
  const preparesArguments = prepareArguments !== undefined;
  return { ...info, promptSnippet, executionMode, constrainedSampling, preparesArguments, isBorrowed: true };
}

/**
 * One call of a borrowed tool. The tools that it calls in turn must be the agent's, in the agent's directory, so the
 * agent fetches them step by step and runs them itself.
 */
export class BorrowedCall {
  readonly #callId: string;
  readonly #stop = new AbortController();
  readonly #steps: PromiseWithResolvers<ToolStep>[] = [];
  readonly #outcomes = new Map<string, PromiseWithResolvers<AgentToolCallOutcome>>();
  #made = 0;
  #fetched = 0;

  constructor(callId: string) {
    this.#callId = callId;
    this.signal.addEventListener("abort", () => {
      for (const { reject } of this.#outcomes.values()) reject(new Error("Cancelled."));
    });
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** Extends a handler's context with what a tool also needs: `tools` and `executeTool`. */
  contextFor(context: ExtensionContext, tools: () => readonly AgentTool[]): Parameters<ToolDefinition["execute"]>[4] {
    const executeTool = (name: string, input: unknown): Promise<AgentToolCallOutcome> => this.#nest(name, input);
    const parts = { tools: { get: tools }, executeTool: { value: executeTool } };
    return Object.defineProperties(context, parts) as never;
  }

  end(ending: Promise<{ result: AgentToolResult<unknown> }>): void {
    ending.then(
      (step) => this.#step(this.#made++).resolve(step),
      (error: unknown) => this.#step(this.#made++).reject(error),
    );
  }

  /** Fetches the next step. Aborting the signal cancels the whole call. */
  next(signal: AbortSignal): Promise<ToolStep> {
    signal.addEventListener("abort", () => this.#stop.abort());
    if (signal.aborted) this.#stop.abort();
    return this.#step(this.#fetched++).promise;
  }

  nestedEnded(callId: string, outcome: AgentToolCallOutcome): void {
    this.#outcomes.get(callId)?.resolve(outcome);
    this.#outcomes.delete(callId);
  }

  #nest(name: string, input: unknown): Promise<AgentToolCallOutcome> {
    const callId = `${this.#callId}#${this.#made}`;
    const outcome = Promise.withResolvers<AgentToolCallOutcome>();
    this.#outcomes.set(callId, outcome);
    this.#step(this.#made++).resolve({ nested: { name, input, callId } });
    return outcome.promise;
  }

  #step(index: number): PromiseWithResolvers<ToolStep> {
    const step = (this.#steps[index] ??= Promise.withResolvers());
    // An agent that was stopped never fetches its last step.
    step.promise.catch(() => {});
    return step;
  }
}
