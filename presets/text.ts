/** Whether `text` is `pattern`, in which `*` stands for any characters. Never backtracks. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const [first = "", ...parts] = pattern.split("*");
  const last = parts.pop();
  if (last === undefined) return pattern === text;
  if (!text.startsWith(first)) return false;
  let position = first.length;
  for (const part of parts) {
    const found = text.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return text.slice(position).endsWith(last);
}

/** Whether `text` holds every word of `search`, in any letter case. `*` stands for any characters. */
export function matchesSearch(search: string, text: string): boolean {
  const lower = text.toLowerCase();
  return search.split(/\s+/).every((word) => matchesWildcard(`*${word.toLowerCase()}*`, lower));
}

/** Whether `edits` insertions, deletions, replacements or swaps of neighbours turn `a` into `b`. */
export function withinEdits(a: string, b: string, edits: number): boolean {
  if (a === b) return true;
  if (edits === 0 || Math.abs(a.length - b.length) > edits) return false;
  let same = 0;
  while (a[same] === b[same]) same++;
  const skip = (inA: number, inB: number): boolean => withinEdits(a.slice(same + inA), b.slice(same + inB), edits - 1);
  const swapped = a[same] === b[same + 1] && a[same + 1] === b[same];
  return skip(1, 1) || skip(1, 0) || skip(0, 1) || (swapped && skip(2, 2));
}

/** The first `max` lines, then one on how many were left out. */
export function capped(lines: string[], max: number, advice = ""): string[] {
  return lines.length > max
    ? [...lines.slice(0, max), `and ${lines.length - max} more${advice && `. ${advice}`}`]
    : lines;
}
