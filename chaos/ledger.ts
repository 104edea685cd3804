// What the provider has seen. It goes by the requests alone, never by what the package says of itself.
import { type ModelRequest, textOf } from "../rig/model.ts";

/** Every reply starts with a stamp of its own, by which later requests show that it was kept. */
export const stampOf = (index: number): string => `[r${index}]`;
const stampsIn = (text: string): string[] => text.match(/\[r\d+\]/g) ?? [];

const FRAME = /<agent-result id="[^"]*" name="(\w+)" status="(\w+)"([^]*?)(?=<\/?agent-result)/g;
const SUMMARY = "SUMMARY-OF-EARLIER-WORK";
const MARK = new RegExp(`(?:TASK|${SUMMARY})-(\\w+)\\.`, "g");
/** A summary says whose conversation it stands for. */
export const summaryOf = (who: string): string => `${SUMMARY}-${who}.`;
export const isSummarising = ({ tools }: ModelRequest): boolean => tools.length === 0;

/**
 * Whose conversation this is: that of the last task, summary or reply in it. `authors` has the author of each stamp.
 * A compaction gets the conversation as one text.
 */
export function speakerOf(request: ModelRequest, authors: Map<string, string>): string | undefined {
  const talk = isSummarising(request)
    ? request.heard.split(/^(?=\[(?:User|Assistant|Tool)[\w ]*\]: )/m).map((text) => ({
        role: text.startsWith("[Assistant") ? "assistant" : text.startsWith("[Tool") ? "tool" : "user",
        content: text.replace(/<previous-summary>[^]*/, ""),
      }))
    : request.body.messages;
  const marks = talk.flatMap((message) => {
    const text = textOf(message);
    if (message.role === "assistant") return authors.get(stampsIn(text)[0] ?? "") ?? [];
    return (message.role === "user" && [...text.matchAll(MARK)].at(-1)?.[1]) || [];
  });
  return marks.at(-1) ?? [...request.heard.matchAll(MARK)].at(-1)?.[1];
}

/** One result in one place of one conversation. */
export interface Arrival {
  of: string;
  to: string;
  status: string;
  text: string;
  /** The reply that it follows and its rank there. Unknown where a compaction has cut that reply off. */
  place?: string;
  at: number;
}

export class Ledger {
  readonly arrivals: Arrival[] = [];
  /** The stamps that have come back in a conversation, and those that a compaction has been shown. */
  readonly kept = new Set<string>();
  readonly summarised = new Set<string>();
  readonly faults: string[] = [];
  readonly #latest = new Map<string, string>();

  read(request: ModelRequest): void {
    const { who } = request;
    if (isSummarising(request)) {
      for (const stamp of stampsIn(request.heard)) this.summarised.add(stamp);
      return this.#noteArrivals(request, request.heard, undefined, true);
    }
    const { messages } = request.body;
    // What comes before a fork's task is its parent's conversation.
    const task = messages.findIndex((each) => each.role === "user" && textOf(each).includes(`TASK-${who}.`));
    const stamps: string[] = [];
    let place = task < 0 && request.task.includes(SUMMARY) ? undefined : "start";
    let since = "";
    for (const message of messages.slice(Math.max(0, task))) {
      const [stamp] = message.role === "assistant" ? stampsIn(textOf(message)) : [];
      if (!stamp) since += textOf(message);
      else {
        this.#noteArrivals(request, since, place);
        [place, since] = [stamp, ""];
        stamps.push(stamp);
        this.kept.add(stamp);
      }
    }
    this.#noteArrivals(request, since, place);
    const latest = this.#latest.get(who);
    if (latest && !stamps.includes(latest) && !this.summarised.has(latest))
      this.faults.push(`work thrown away: ${who} no longer has its reply ${latest}`);
    if (stamps.length > 0) this.#latest.set(who, stamps.at(-1) ?? "");
  }

  remembers(stamp: string): boolean {
    return this.kept.has(stamp) || this.summarised.has(stamp);
  }

  heard(to: string, of: string): Arrival[] {
    return this.arrivals.filter((each) => each.to === to && each.of === of);
  }

  #noteArrivals({ who: to, at }: ModelRequest, said: string, after?: string, mayBeCut = false): void {
    const frames = [...said.matchAll(FRAME)];
    for (const [rank, [text, of = "", status = ""]] of frames.entries()) {
      const place = after && `${after}/${rank}`;
      if (!mayBeCut && frames.slice(0, rank).some(([earlier]) => earlier === text))
        this.faults.push(`duplicate: ${to} has the result of ${of} twice in a row`);
      const isKnown = this.heard(to, of).some((each) => each.text === text && (!place || each.place === place));
      // A fork's summary covers its parent's mail too.
      const isInherited = mayBeCut && this.arrivals.some((each) => each.text === text);
      if (!isKnown && !isInherited) this.arrivals.push({ of, to, status, text, place, at });
    }
  }
}
