import { type ToolCall, contentText } from "@earendil-works/pi-ai";
import type { CustomEntry, FileEntry, ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Letter, isLive } from "../domain.ts";
import { formatDuration } from "../format.ts";
import { type TreeAgent, configOf, directoryOf } from "../host/config.ts";
import { withoutAdvice } from "../prompts/advice.ts";
import { asLetter } from "../prompts/mail.ts";
import { CHECK_END_TYPE, CHECK_TYPE } from "../session/delivery.ts";
import { MAIL_TYPE, type MailDetails } from "../session/receipts.ts";
import { ownEntries } from "../session/transcript.ts";
import { type Block, type Display, type ToolOutput, drawBlock } from "./blocks.ts";
import type { Anchor, Board } from "./board.ts";
import { LOOKS, causeOf } from "./looks.ts";
import { dotted, indent, spread, wrap } from "./text.ts";

/** What an agent from `/split` shows before its first message. */
function introOf(agent: TreeAgent): string {
  const { preset, fork, worktree } = configOf(agent);
  const start = fork
    ? "An agent with a copy of the main conversation"
    : "A fresh agent, which has not seen the main conversation";
  return `${start}. Its preset is ${preset}${worktree ? ", and it has a worktree" : ""}. Type its task, and /handoff when you are done.`;
}

/** A result without what is written for the model: the advice in a refusal, or the warning about a call that never ended. */
function outputOf(result: ToolOutput): ToolOutput {
  const { wasInterrupted } = { ...(result.details as { wasInterrupted?: boolean }) };
  if (!result.isError) return result;
  const text = wasInterrupted ? "Interrupted" : withoutAdvice(contentText(result.content));
  return { ...result, content: [{ type: "text", text }] };
}

function blockOf(letter: Letter): Block {
  if (letter.kind === "message" && letter.cue?.kind === "shell") return { kind: "shell", run: letter.cue.run };
  const isYours = letter.kind === "message" && letter.author === "person";
  return isYours ? { kind: "user", text: letter.text } : { kind: "letter", letter };
}

/** One agent's conversation in a window. Only the blocks that are in view are ever drawn. */
export class TranscriptView {
  readonly blocks: Block[] = [];
  readonly #board: Board;
  readonly #agent: TreeAgent;
  readonly #display: Display;
  /** Tool calls without a stored result: the index of each one's block. */
  readonly #open = new Map<string, number>();
  #openedAt = 0;
  /** Lines by what they were drawn from, for as long as `#style` stays the same. */
  #drawn = new WeakMap<object, string[]>();
  #style = "";
  #width = 80;
  #height = 1;

  constructor(board: Board, agent: TreeAgent, display: Display) {
    this.#board = board;
    this.#agent = agent;
    this.#display = display;
    const entries = board.state.transcripts.read(agent);
    this.append(agent.spec.config?.fork ? ownEntries(entries) : entries);
  }

  get isFollowing(): boolean {
    return !this.#board.memory.anchors.has(this.#agent);
  }

  append(entries: FileEntry[]): void {
    for (const entry of entries) {
      if (entry.type === "compaction") this.blocks.push({ kind: "compaction", entry });
      else if (entry.type === "custom_message" && entry.customType === MAIL_TYPE) this.#addMail(entry.details);
      else if (entry.type === "message") this.#addMessage(entry);
      else if (entry.type === "custom" && entry.customType === CHECK_TYPE) this.#addCheck(entry);
      else if (entry.type === "custom" && entry.customType === CHECK_END_TYPE) this.#endCheck(entry);
    }
  }

  invalidate(): void {
    this.#style = "";
  }

  follow(): void {
    this.#board.memory.anchors.delete(this.#agent);
  }

  scroll(lines: number): void {
    const { anchors } = this.#board.memory;
    const end = this.#lastWindow();
    const moved = this.#move(anchors.get(this.#agent) ?? end, lines);
    if (moved.block < end.block || (moved.block === end.block && moved.line < end.line))
      anchors.set(this.#agent, moved);
    else this.follow();
  }

  /** At most `height` lines: the end, unless `mayScroll` and the person has scrolled. */
  render(width: number, height: number, mayScroll = true): string[] {
    const style = [width, this.#display.expanded, this.#display.hidesThinking, this.#board.revision].join();
    if (style !== this.#style) this.#drawn = new WeakMap();
    [this.#style, this.#width, this.#height] = [style, width, height];
    const top = (mayScroll && this.#board.memory.anchors.get(this.#agent)) || this.#lastWindow();
    const lines: string[] = [];
    for (let { block, line } = top; block <= this.blocks.length && lines.length < height; block++, line = 0) {
      lines.push(...this.#linesOf(block).slice(line, line + height - lines.length));
    }
    return lines;
  }

  #addMail(details: unknown): void {
    for (const letter of (details as MailDetails | undefined)?.mail ?? []) {
      this.blocks.push(blockOf(letter));
    }
  }

  /** The model gets its task with its inputs, role and contract worded around it. A person sees the task and cards. */
  #addUserText(text: string): void {
    const { spec, inputs = [] } = this.#agent;
    if (this.blocks.length > 0 || !spec.prompt) return void this.blocks.push({ kind: "user", text });
    this.blocks.push({ kind: "user", text: spec.prompt }, ...inputs.map((input) => blockOf(asLetter(input))));
  }

  #addMessage({ message, timestamp }: Extract<FileEntry, { type: "message" }>): void {
    if (message.role === "user") this.#addUserText(contentText(message.content));
    else if (message.role === "toolResult") this.#endCall(message.toolCallId, outputOf(message));
    else if (message.role === "assistant") {
      // A run that is stopped between two requests, as for another model, leaves a reply that never began.
      if (message.stopReason === "aborted" && message.content.length === 0) return;
      this.blocks.push({ kind: "reply", message });
      this.#board.fanOuts.note(message);
      this.#open.clear();
      this.#openedAt = Date.parse(timestamp);
      if (message.stopReason === "error" || message.stopReason === "aborted") return;
      for (const call of message.content) {
        if (call.type === "toolCall") this.#open.set(call.id, this.blocks.push({ kind: "tool", call }) - 1);
      }
    }
  }

  #endCall(callId: string, output: ToolOutput): void {
    const index = this.#open.get(callId) ?? -1;
    const block = this.blocks[index];
    this.#open.delete(callId);
    if (block?.kind === "tool") this.blocks[index] = { ...block, output };
  }

  /** The supervisor's run of `verify` is drawn like a `bash` call, under a line that says whose it is. */
  #addCheck({ data, timestamp }: CustomEntry): void {
    const { callId, command } = data as { callId: string; command: string };
    const call: ToolCall = { type: "toolCall", id: callId, name: "bash", arguments: { command } };
    this.#open.clear();
    this.#openedAt = Date.parse(timestamp);
    this.#open.set(callId, this.blocks.push({ kind: "tool", call, isCheck: true }) - 1);
  }

  #endCheck({ data }: CustomEntry): void {
    const { callId, output, isError } = data as { callId: string; output: string; isError: boolean };
    this.#endCall(callId, { content: [{ type: "text", text: output }], isError });
  }

  #lastWindow(): Anchor {
    return this.#move({ block: this.blocks.length + 1, line: 0 }, -this.#height);
  }

  #move({ block, line }: Anchor, lines: number): Anchor {
    for (line += lines; line < 0 && block > 0;) line += this.#linesOf(--block).length;
    while (block < this.blocks.length && line >= this.#linesOf(block).length) line -= this.#linesOf(block++).length;
    return { block, line: Math.max(0, line) };
  }

  /** The index after the stored blocks holds the reply that is still streaming. */
  #linesOf(index: number): string[] {
    const block = this.blocks[index];
    if (!block) return [...this.#underWay(), ...this.#shells()];
    const isOpen = block.kind === "tool" && this.#open.get(block.call.id) === index;
    const live = isOpen && this.#board.state.transcripts.unstoredOf(this.#agent)?.tools.get(block.call.id);
    if (!isOpen || !live) return this.#draw(block, block);
    return this.#draw(live, { ...block, output: { ...live.result, isError: live.isError } });
  }

  /** The person's commands that the agent has not read yet, and the one that is running. */
  #shells(): string[] {
    const { state, shells, theme } = this.#board;
    const unread = [...state.agents.tree.mailOf(this.#agent).values()].flatMap((letter) => {
      const block = blockOf(letter);
      return block.kind === "shell" ? this.#draw(letter, block) : [];
    });
    const shell = shells.get(this.#agent);
    if (!shell) return unread;
    const running = shell.cancel ? [theme.fg("muted", " Running…")] : [];
    return [...unread, ...this.#draw(shell, { kind: "shell", run: shell.run, isPrivate: shell.isPrivate }), ...running];
  }

  #underWay(): string[] {
    const { state, theme } = this.#board;
    const agent = this.#agent;
    const unstored = state.transcripts.unstoredOf(agent);
    const message = unstored?.reply;
    if (message?.role === "assistant") {
      // A reply in this process is one object that grows, so it is told apart by the progress that came with it.
      return this.#draw(agent.progress, { kind: "reply", message, isStreaming: true });
    }
    if (this.#open.size > 0 && isLive(agent.status)) {
      return [spread("", theme.fg("dim", formatDuration(Math.max(0, Date.now() - this.#openedAt))), this.#width - 1)];
    }
    const { spec, status, result } = agent;
    const remark = (color: ThemeColor, text: string): string[] => [
      "",
      ...indent(wrap(text, this.#width - 2)).map((line) => theme.fg(color, line)),
    ];
    if (this.blocks.length === 0 && !spec.prompt && status === "idle") return remark("muted", introOf(agent));
    const task = this.blocks.length === 0 && spec.prompt ? this.#draw(spec, { kind: "user", text: spec.prompt }) : [];
    if (!result || (status !== "failed" && status !== "stopped")) return task;
    const { glyph, word, color } = LOOKS[status];
    return [...task, ...remark(color, dotted(`${glyph} ${word}`, causeOf(result)))];
  }

  #draw(source: object, block: Block): string[] {
    const lines =
      this.#drawn.get(source) ?? drawBlock(this.#board, block, directoryOf(this.#agent), this.#display, this.#width);
    this.#drawn.set(source, lines);
    return lines;
  }
}
