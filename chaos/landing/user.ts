// The user of a round of landings, who edits the checkout at the worst moments and looks at it after every change.
import { EventEmitter, once } from "node:events";
import {
  type FSWatcher,
  appendFileSync,
  closeSync,
  constants,
  existsSync,
  openSync,
  readFileSync,
  readdirSync,
  rmSync,
  watch,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Home, write } from "../../rig/home.ts";
import { range } from "../../rig/script.ts";
import type { Cue, Edit, Plan } from "../plan.ts";
import { CHECKS, CHECK_SCRIPT, DIARY, EDITS, LIST, type Pass, filesOf, lineOf, passesIn, titleOf } from "./project.ts";

const MARKER = /^(?:<{7}|={7}|>{7})/m;
/** Where an apply gathers the new files. */
const STAGE = ".pi-agent-swap";
/** Typing is this many small writes, a millisecond apart, so that some fall inside any short step. */
const KEYSTROKES = 30;

/** The moment at which an agent's work was first seen whole in the checkout. */
export interface Sighting {
  /** The checks that had passed by then, and the agents whose work was there before. */
  passes: Pass[];
  earlier: string[];
}

export class User {
  readonly faults = new Set<string>();
  /** The kind of each edit that was made. */
  readonly edits: string[] = [];
  readonly sightings = new Map<string, Sighting>();
  /** The files of agents that the user deleted after they had landed. */
  readonly takenBack: string[] = [];
  readonly #home: Home;
  readonly #plan: Plan;
  readonly #cues = new EventEmitter();
  readonly #watchers: FSWatcher[];
  readonly #left = new AbortController();
  readonly #appended: string[] = [];
  #title = titleOf(0);

  constructor(home: Home, plan: Plan) {
    this.#home = home;
    this.#plan = plan;
    write(join(home.root, "check.sh"), CHECK_SCRIPT);
    for (const path of [join(home.cwd, DIARY), join(home.root, EDITS), join(home.root, CHECKS, "checked")])
      write(path, "");
    const agentsFiles = plan.roles.flatMap(({ name }) => filesOf(name));
    this.#watchers = [
      watch(join(home.root, CHECKS), (_, cue) => this.#cues.emit(cue ?? "")),
      watch(home.cwd, (_, name) => {
        if (name && agentsFiles.includes(name) && !this.takenBack.includes(name)) this.#cues.emit("applying");
        if (name === STAGE && existsSync(join(home.cwd, STAGE))) this.#cues.emit("staging");
        // Whoever waited for the cue goes first.
        setImmediate(() => this.#left.signal.aborted || this.look());
      }),
    ];
    for (const edits of Map.groupBy(plan.edits ?? [], ({ cue }) => cue).values())
      this.#editAll(edits).catch((error: unknown) => this.faults.add(`user: ${String(error)}`));
  }

  /** Resolves at the cue, or when the user leaves. */
  async next(cue: Cue): Promise<void> {
    await once(this.#cues, cue, { signal: this.#left.signal }).catch(() => {});
  }

  leave(): void {
    this.#left.abort();
    for (const watcher of this.#watchers) watcher.close();
  }

  /** Notes what is wrong with the checkout now, and whose work has arrived. */
  look(): void {
    const { cwd } = this.#home;
    const list = this.read(LIST);
    const names = readdirSync(cwd);
    if (MARKER.test(list ?? "")) this.faults.add("marker: the user's files held a conflict marker");
    if (
      names.some((name) => name.startsWith("broken-")) ||
      names.filter((name) => name.startsWith("claim-")).length > 1
    )
      this.faults.add("unchecked: the user's files held a state that fails the check");
    for (const name of this.takenBack)
      if (names.includes(name)) this.faults.add(`landed twice: ${name} came back after the user had deleted it`);
    if (this.read(DIARY)?.length !== this.edits.length)
      this.faults.add(`edit lost: ${DIARY} is not as the user left it`);
    // A file is absent for a moment while it is replaced, or until a replacement that was killed is finished.
    if (list === undefined) return;
    const lines = list.split("\n");
    if (!list.startsWith(this.#title)) this.faults.add(`edit lost: the ${this.#title.trim()} of ${LIST}`);
    for (const line of this.#appended) if (!lines.includes(line)) this.faults.add(`edit lost: the ${line} of ${LIST}`);

    const earlier = [...this.sightings.keys()];
    for (const { name } of this.#plan.roles) {
      const isWhole = lines.includes(lineOf(name)) && filesOf(name).every((file) => names.includes(file));
      if (isWhole && !this.sightings.has(name)) this.sightings.set(name, { passes: passesIn(this.#home), earlier });
    }
  }

  read(name: string): string | undefined {
    try {
      return readFileSync(join(this.#home.cwd, name), "utf8");
    } catch {
      return undefined;
    }
  }

  async #editAll(edits: Edit[]): Promise<void> {
    for (const { kind, cue, skips, delayMs } of edits) {
      for (const _ of range(skips + 1)) await this.next(cue);
      if (delayMs > 0) await sleep(delayMs);
      for (const _ of range(kind === "typing" ? KEYSTROKES : 0)) {
        if (!this.#left.signal.aborted) this.#append();
        await sleep(1);
      }
      if (this.#left.signal.aborted) return;
      this.edits.push(this.#edit(kind) ? kind : "diary");
      appendFileSync(join(this.#home.cwd, DIARY), "\n");
      appendFileSync(join(this.#home.root, EDITS), "\n");
    }
  }

  /** Returns whether there was something to edit. */
  #edit(kind: Edit["kind"]): boolean {
    const title = titleOf(this.edits.length + 1);
    if (kind === "append") return this.#append();
    if (kind === "take-back") {
      const landed = [...this.sightings.keys()].flatMap(filesOf);
      const file = landed.findLast((each) => this.read(each) !== undefined);
      if (!file) return false;
      rmSync(join(this.#home.cwd, file), { force: true });
      this.takenBack.push(file);
    } else if (kind === "title") {
      if (!this.#writeInPlace(title, 0)) return false;
      this.#title = title;
    }
    return true;
  }

  #append(): boolean {
    const line = `user's line ${this.#appended.length + 1}`;
    const isWritten = this.#writeInPlace(`${line}\n`, constants.O_APPEND);
    if (isWritten) this.#appended.push(line);
    return isWritten;
  }

  /** Saving a whole file that was read a moment ago could undo a landing, and that would be the user's own doing. */
  #writeInPlace(text: string, flags: number): boolean {
    let file: number;
    try {
      file = openSync(join(this.#home.cwd, LIST), constants.O_WRONLY | flags);
    } catch {
      return false;
    }
    writeSync(file, text);
    closeSync(file);
    return true;
  }
}
