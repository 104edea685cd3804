import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { BashSpawnHook, Extension, MessageEndEvent, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { isShell } from "../confinement/confinement.ts";
import type { CallHost, HostTool } from "../launch.ts";
import { addTools, handle } from "../pi-private.ts";

const keyOf = (tool: string, args: unknown): string => `${tool} ${JSON.stringify(args)}`;

/** Declares the tools of the main conversation's extensions in an agent. Their live instances run the calls. */
export function borrowTools(
  { first, last }: Record<"first" | "last", Extension>,
  tools: HostTool[],
  call: CallHost,
  spawnHook?: BashSpawnHook,
): void {
  /**
   * pi prepares arguments synchronously, so they are fetched from the host earlier, when the reply with the calls ends.
   */
  const prepared = new Map<string, { input: unknown } | { error: unknown }>();

  function prepare(tool: string, args: unknown): unknown {
    const outcome = prepared.get(keyOf(tool, args)) ?? { input: args };
    if ("error" in outcome) throw outcome.error;
    return outcome.input;
  }

  const define = ({ isBorrowed, preparesArguments, ...declaration }: HostTool): ToolDefinition => ({
    ...declaration,
    label: declaration.name,
    prepareArguments: preparesArguments ? (args) => prepare(declaration.name, args) : undefined,
    async execute(callId, input, signal, _onUpdate, ctx): Promise<AgentToolResult<unknown>> {
      const { name } = declaration;
      const marks = isShell(name) ? spawnHook?.({ command: "", cwd: ctx.cwd, env: {} }).env : undefined;
      let step = await call("borrow", { name, input, callId, marks }, signal);
      while ("nested" in step) {
        const { nested } = step;
        ctx
          .executeTool(nested.name, nested.input)
          .then((outcome) => call("nestedEnded", { callId: nested.callId, outcome }))
          .catch(() => {});
        step = await call("nextStep", callId, signal);
      }
      if (step.aborts) ctx.abort();
      return step.result;
    },
  });
  addTools(first, tools.map(define));

  const preparing = new Set(tools.flatMap(({ name, preparesArguments }) => (preparesArguments ? name : [])));
  if (preparing.size === 0) return;
  // This handler goes on the last extension, since a filter may have rewritten the calls.
  handle<MessageEndEvent>(last, "message_end", async ({ message }) => {
    if (message.role !== "assistant") return;
    prepared.clear();
    for (const part of message.content) {
      if (part.type !== "toolCall" || !preparing.has(part.name)) continue;
      const outcome = await call("prepare", { name: part.name, input: part.arguments }).then(
        (input) => ({ input }),
        (error: unknown) => ({ error }),
      );
      prepared.set(keyOf(part.name, part.arguments), outcome);
    }
  });
}
