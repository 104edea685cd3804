/// <reference lib="esnext.disposable" preserve="true" />
/** `pi-supervisor-tree/journal`: the extension's journal, at a path of the program's choosing. See docs/library.md. */
import { closeSync, mkdirSync, openSync, realpathSync } from "node:fs";
import { basename, dirname } from "node:path";
import type { Journal } from "../supervisor/events.ts";
import { SupervisorError } from "../supervisor/errors.ts";
import { FileJournal, type Obstacle } from "./journal.ts";
import { Lock } from "./lock.ts";
import { Store } from "./store.ts";

export interface FileJournalOptions {
  /** Hears that the disk refuses writes, which are kept in memory and tried again. By default a process warning. */
  onError?: (error: Error) => void;
}

/** It fits a supervisor of any `Config`. */
export interface DisposableJournal extends Required<Journal>, AsyncDisposable {}

/** Opens or creates the journal, and holds its lock until disposal. Throws if the file cannot serve as a journal. */
export function fileJournal(path: string, options: FileJournalOptions = {}): DisposableJournal {
  const { onError = (error: Error): void => process.emitWarning(error) } = options;
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  closeSync(openSync(path, "a", 0o600));
  // Every link to the file must find the same lock, and a compaction must replace the file and not the link.
  const real = realpathSync(path);
  const store = new Store(
    () => dirname(real),
    (message) => onError(new Error(message)),
    { isShared: true },
  );
  const lock = new Lock(`${real}.lock`);
  const pid = lock.take();
  if (pid) throw errorFor(path, { kind: "locked", pid });
  const journal = new FileJournal(store, basename(real), lock);
  const check = (): void => {
    if (journal.obstacle) throw errorFor(path, journal.obstacle);
  };
  try {
    check();
    if (!journal.isJournal()) throw new SupervisorError("invalid", `${path} holds something other than a journal.`);
  } catch (error) {
    journal.close();
    throw error;
  }
  return {
    *read() {
      yield* journal.read();
      check();
    },
    append(event) {
      check();
      journal.append(event);
    },
    compact: (events) => journal.compact(events),
    async [Symbol.asyncDispose]() {
      store.closeAll();
      journal.close();
    },
  };
}

function errorFor(path: string, obstacle: Obstacle): SupervisorError {
  switch (obstacle.kind) {
    case "locked":
      return new SupervisorError("locked", `The journal ${path} is in use by process ${obstacle.pid}.`);
    case "unreadable":
      return new SupervisorError("invalid", `The journal ${path} cannot be read: ${obstacle.cause}`);
    case "newer":
      return new SupervisorError(
        "invalid",
        `The journal ${path} was written by a newer pi-supervisor-tree. Update it.`,
      );
    default:
      return new SupervisorError("closed", `The journal ${path} has been closed.`);
  }
}
