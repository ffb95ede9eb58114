import { createHash, randomUUID } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { mkdir, rename, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

/** The built app. This file is one folder below the package's root, both as source and when bundled. */
export const APP_FOLDER = fileURLToPath(new URL("../dist/app", import.meta.url));

/** Where pulled models, converted folders and the headless browser's profile live. */
export function homeFolder(): string {
  const { TABREEL_HOME, XDG_CACHE_HOME } = process.env;
  return TABREEL_HOME
    ? resolve(TABREEL_HOME)
    : join(XDG_CACHE_HOME ? resolve(XDG_CACHE_HOME) : join(homedir(), ".cache"), "tabreel");
}

/** Where a server and the workers on its machine leave tensors for each other. */
export function defaultStore(): string {
  return join(homeFolder(), "tensors");
}

export async function hashFile(path: string, algorithm = "sha256", prefix = ""): Promise<string> {
  const hash = createHash(algorithm).update(prefix);
  for await (const chunk of createReadStream(path, { highWaterMark: 2 ** 22 })) hash.update(chunk as Buffer);
  return hash.digest("hex");
}

/** The closest folder that exists, at or above `path`. */
export function existingAncestor(path: string): string {
  return existsSync(path) ? path : existingAncestor(dirname(path));
}

/** Lends an empty folder on the same disk as `target`, from which results can be renamed into place. */
export async function withScratchFolder<T>(target: string, use: (scratch: string) => Promise<T>): Promise<T> {
  const scratch = join(existingAncestor(dirname(resolve(target))), `.tabreel-${randomUUID()}`);
  await mkdir(scratch);
  try {
    return await use(scratch);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Puts a finished folder at `target`. What was there goes only once the new one is in place. */
export async function replaceFolder(finished: string, target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  const old = join(dirname(target), `.${basename(target)}-${randomUUID()}`);
  if (existsSync(target)) await rename(target, old);
  await rename(finished, target);
  await rm(old, { recursive: true, force: true });
}
