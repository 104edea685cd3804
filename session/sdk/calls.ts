import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { Runner } from "../../supervisor/runner.ts";
import type { HostCalls, Launch } from "../launch.ts";

/**
 * Fixed answers to host calls. Only the child's own tool list and guards restrict it, and nobody can answer a dialog.
 */
const ANSWERS: { [Name in keyof HostCalls]?: ReturnType<HostCalls[Name]> } = { vet: {}, hooks: [], admit: [] };

/** Stands in for the host that a child calls. A served tool goes on to the supervisor's `serve` under its own name. */
export const withoutHost =
  (runner: Runner<Launch>): Runner<Launch> =>
  (start, send) => {
    const toolCalls = new Set<number>();
    const down = runner(start, (message) => {
      if (message.type !== "call") return send(message);
      const { request } = message;
      if (message.name !== "tool") {
        const value = ANSWERS[message.name as keyof typeof ANSWERS];
        return queueMicrotask(() => down({ type: "answer", request, value }));
      }
      const { name, input } = message.args as Parameters<HostCalls["tool"]>[0];
      toolCalls.add(request);
      send({ type: "call", request, name, args: input });
    });
    return (message) =>
      down(
        message.type === "answer" && toolCalls.delete(message.request)
          ? { ...message, value: toolResult(message.value) }
          : message,
      );
  };

const toolResult = (value: unknown): AgentToolResult<undefined> => ({
  content: [{ type: "text", text: typeof value === "string" ? value : JSON.stringify(value ?? null) }],
  details: undefined,
});
