/**
 * The model that a short name means, among those of the parent's provider: another provider would bill another account.
 * A name is an id, or whole words of one (`mini` is not in `gemini`). All models are given as provider/id.
 */
export function findByShortName(name: string, parent: string, models: string[]): string | undefined {
  const provider = parent.slice(0, parent.indexOf("/") + 1);
  const idOf = (model: string): string => model.slice(provider.length).toLowerCase();
  const siblings = models.filter((model) => model.startsWith(provider));
  const exact = siblings.find((model) => idOf(model) === name.toLowerCase());
  if (exact) return exact;
  const wanted = ` ${wordsOf(name).join(" ")} `;
  const matches = siblings.filter((model) => ` ${wordsOf(idOf(model)).join(" ")} `.includes(wanted));
  if (matches.includes(parent)) return parent;
  // An id can start with a region or a vendor. Prefer the parent's.
  const sharesPrefix = (model: string): number => Number(wordsOf(idOf(model))[0] === wordsOf(idOf(parent))[0]);
  const newerFirst = (a: string, b: string): number =>
    versionOf(idOf(b)).localeCompare(versionOf(idOf(a)), "en", { numeric: true });
  return matches.toSorted((a, b) => sharesPrefix(b) - sharesPrefix(a) || newerFirst(a, b) || a.length - b.length)[0];
}

function wordsOf(text: string): string[] {
  return text.toLowerCase().match(/[a-z\d]+/g) ?? [];
}

/** The numbers of an id, up to any date. */
function versionOf(id: string): string {
  return (id.replace(/\d{4}.*/, "").match(/\d+/g) ?? []).join(".");
}
