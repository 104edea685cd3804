import type { AgentToolResult } from "@earendil-works/pi-agent-core";
import type { Runner } from "../domain.ts";
import type { HostCalls, Launch } from "./launch.ts";

/**
 * Stands in for the host that a child calls. A served tool goes on to the supervisor's `serve` under its own name.
 * The other calls get no answer, which refuses a dialog and leaves a tool call to the child's own list of tools.
 */
export const withoutHost =
  (runner: Runner<Launch>): Runner<Launch> =>
  (start, send) => {
    const toolCalls = new Set<number>();
    const down = runner(start, (message) => {
      if (message.type !== "call") return send(message);
      const { request } = message;
      if (message.name !== "tool") return queueMicrotask(() => down({ type: "answer", request }));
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
