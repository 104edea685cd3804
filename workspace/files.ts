/** Copies and compares files and links as they are on disk. A file may be larger than memory. */
import { createHash } from "node:crypto";
import { type Stats, constants, lstatSync, readlinkSync } from "node:fs";
import { copyFile, open, readlink, symlink } from "node:fs/promises";

export type File = string | Buffer;

/** In a checkout, this means that somebody has just deleted or moved the file. */
export const isMissingFile = (error: unknown): boolean => (error as NodeJS.ErrnoException).code === "ENOENT";

export async function duplicate(from: File, to: File): Promise<void> {
  if (lstatSync(from).isSymbolicLink()) await symlink(await readlink(from, "buffer"), to);
  else await copyFile(from, to, constants.COPYFILE_FICLONE);
}

/** The id that git would give these very bytes, with no filter. */
export async function blobIdOf(file: File, algorithm = "sha1"): Promise<string> {
  const stats = lstatSync(file);
  const hash = createHash(algorithm).update(`blob ${stats.size}\0`);
  if (stats.isSymbolicLink()) hash.update(readlinkSync(file, "buffer"));
  else for await (const chunk of (await open(file)).createReadStream()) hash.update(chunk as Buffer);
  return hash.digest("hex");
}

/** Whether both have the same contents, or both are absent. */
export async function isSame(a?: File, b?: File): Promise<boolean> {
  if (!a || !b) return !a && !b;
  const shapeOf = (stats: Stats): string => `${stats.isSymbolicLink()} ${stats.isFile()} ${stats.size}`;
  return shapeOf(lstatSync(a)) === shapeOf(lstatSync(b)) && (await blobIdOf(a)) === (await blobIdOf(b));
}
