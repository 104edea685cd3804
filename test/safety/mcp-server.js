// A stdio MCP server with one tool, which answers with its input and the server's process id.
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "echo", version: "1.0.0" },
  }),
  "tools/list": () => ({ tools: [{ name: "echo", description: "Says it back", inputSchema }] }),
  "tools/call": ({ arguments: { text } }) => ({
    content: [{ type: "text", text: `${text} from ${process.pid}` }],
    isError: text === "fail",
  }),
};

await new Promise((resolve) => setTimeout(resolve, Number(process.argv[2] ?? 0)));
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const result = methods[method]?.(params) ?? {};
  if (id !== undefined) process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, result })}\n`);
}
