/** Results that are shown to the person without a turn of the main conversation. */
import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Result } from "../domain.ts";
import type { Services } from "../host/services.ts";
import { asLetter } from "../prompts/mail.ts";
import type { MailDetails } from "../session/receipts.ts";
import { report } from "./report.ts";

/** A session entry that shows results. The user's own result is the answer that they asked for, so it shows whole. */
export interface Card extends MailDetails {
  isOwn?: boolean;
}

export interface Showing extends Services {
  ctx: ExtensionContext;
  cardType: string;
}

export function showResult(showing: Showing, result: Result, isOwn: boolean): void {
  const { state, connection, ctx, cardType } = showing;
  const agent = state.agents.tree.get(result.id);
  if (!agent) return;
  // A result that a dependent agent takes is only a step on the way.
  const isAnswer = isOwn && !state.agents.tree.isPromised(result);
  if (ctx.mode !== "tui") report(showing, agent, result, isAnswer);
  else if (isAnswer) connection.current?.pi.appendEntry<Card>(cardType, { mail: [asLetter(result)], isOwn });
}

/** Shows the user's own results that came while nothing could show them, as during a reload. */
export function showMissedResults(showing: Showing): void {
  const { state, commands, ctx, cardType } = showing;
  const cards = ctx.sessionManager
    .getEntries()
    .flatMap((entry) => (entry.type === "custom" && entry.customType === cardType ? (entry.data as Card) : []));
  const shown = new Set(cards.flatMap(({ mail }) => mail.map(({ id }) => id)));
  for (const letter of state.agents.unreadMail(state.root)) {
    const isMissed = letter.kind === "result" && commands.isOwn(letter.from) && !shown.has(letter.id);
    if (isMissed) showResult(showing, letter.result, true);
  }
}
