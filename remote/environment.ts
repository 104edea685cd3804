type Name = "TEAM_REDIS_URL" | "TEAM_GIT_REMOTE";

/** Hidden URLs are kept on `globalThis`, so that they survive `/reload` as the environment would. */
const HIDDEN = Symbol.for("pi-supervisor-tree.hidden");
const hidden = ((globalThis as Record<symbol, unknown>)[HIDDEN] ??= {}) as Partial<Record<Name, string>>;

/** Takes URLs that may hold a password out of the environment, which any command that a model runs can print. */
export function hidePasswords(): void {
  for (const name of ["TEAM_REDIS_URL", "TEAM_GIT_REMOTE"] as const) {
    if (!/[@?]/.test(process.env[name] ?? "")) continue;
    hidden[name] = process.env[name];
    delete process.env[name];
  }
}

export const variable = (name: Name): string | undefined => (process.env[name] ?? hidden[name])?.trim() || undefined;

/** An `ssh://` user name is no secret, but an `https://` one is often a token. */
export const withoutPasswords = (text: string): string =>
  text.replace(/\b(ssh:\/\/[^\s:/@]*):\S*@/gi, "$1@").replace(/\b((?:https?|rediss?):\/\/)[^\s/]*@/gi, "$1");

/** Each URL that was hidden, and what may be shown in its place. */
export const hiddenUrls = (): [url: string, shown: string][] =>
  Object.values(hidden).map((url) => [url, withoutPasswords(url)]);
