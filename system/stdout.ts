/**
 * Writes to the real standard output. Without a terminal UI, pi points `process.stdout.write` at stderr, and leaves the
 * stream's own method as it is. Using pi's stream keeps these lines from cutting into pi's.
 */
export function printLine(text: string): void {
  const { write } = Object.getPrototypeOf(process.stdout) as { write: (text: string) => boolean };
  write.call(process.stdout, `${text}\n`);
}
