/** How a slash command answers or is refused, in each of pi's modes. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { messageOf, plain } from "../format.ts";
import { withoutAdvice } from "../prompts/advice.ts";
import { ranCommand } from "../prompts/commands.ts";
import { notice } from "../prompts/frames.ts";
import { ROSTER_TYPE } from "../session/transcript.ts";
import { printLine } from "../system/stdout.ts";
import type { PiConnection } from "./connection.ts";

interface Place {
  connection: PiConnection;
  ctx: ExtensionContext;
}

/** Gives the person a command's answer. */
export function answer({ mode, hasUI, ui }: ExtensionContext, text: string): void {
  if (hasUI) ui.notify(plain(text));
  else printLine(mode === "json" ? JSON.stringify({ type: "agent_tree_answer", text }) : plain(text));
}

/** Runs `/command args`, unless an earlier command of the script failed. A refused command returns to the editor. */
export async function answerCommand(
  { connection, ctx }: Place,
  command: string,
  args: string,
  run: () => Promise<string | void> | string | void,
): Promise<void> {
  if (connection.hasScriptFailed) return;
  try {
    const text = await run();
    if (text) answer(ctx, text);
  } catch (error) {
    connection.fail(withoutAdvice(messageOf(error)));
    if (ctx.mode === "tui" && args) ctx.ui.setEditorText(`/${command} ${args}`);
  }
  hideEarlierAnswer(connection, command);
}

/** `pi -p` ends by printing the session's last message if that is a reply, even a reply from an earlier run of pi. */
function hideEarlierAnswer({ current }: PiConnection, command: string): void {
  if (current?.ctx.mode !== "print") return;
  const { pi, ctx } = current;
  const last = ctx.sessionManager.getBranch().findLast(({ type }) => type === "message" || type === "custom_message");
  if (last?.type !== "message" || last.message.role !== "assistant") return;
  if (Date.parse(last.timestamp) > performance.timeOrigin) return;
  const message = { customType: ROSTER_TYPE, content: notice(ranCommand(command)), display: false };
  pi.sendMessage(message, { triggerTurn: false });
}
