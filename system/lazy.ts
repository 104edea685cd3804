let latest: Promise<unknown> = Promise.resolve();

/**
 * Every `import()` goes through here, one at a time. pi's loader hands out a module that is still loading as if it
 * were ready, so two imports at once that share a file can leave one of them with half of it.
 */
export function lazily<Module>(load: () => Promise<Module>): Promise<Module> {
  const loaded = latest.then(load);
  latest = loaded.catch(() => {});
  return loaded;
}
