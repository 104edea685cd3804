// The two transports that a provider answers on.
import type { ServerResponse } from "node:http";
import type { WebSocket } from "ws";
import type { Line } from "./wire.ts";

export const eventStream = (response: ServerResponse, earlier: Line["earlier"]): Line => ({
  transport: "sse",
  earlier,
  isOpen: () => !response.destroyed,
  onClose: (callback) => response.on("close", callback),
  send(event) {
    if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
    response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  },
  fail({ status, body, headers }) {
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify(body));
  },
  drop: () => response.destroy(),
  end: () => response.end(),
});

/** A socket remembers only its own exchanges. */
export function socketLine(socket: WebSocket): Line {
  const send: Line["send"] = (event) => socket.send(JSON.stringify(event));
  // A client that is killed resets the connection.
  socket.setMaxListeners(0).on("error", () => {});
  return {
    transport: "websocket",
    earlier: new Map(),
    isOpen: () => socket.readyState === socket.OPEN,
    onClose: (callback) => socket.on("close", callback),
    send,
    fail: ({ status, body, headers }) => send({ type: "error", status, headers, ...body }),
    drop: () => socket.terminate(),
    end() {},
  };
}
