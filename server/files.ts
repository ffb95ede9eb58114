import { createHash, randomUUID } from "node:crypto";
import { createReadStream, existsSync, lstatSync, mkdirSync, readlinkSync, rmSync, statSync } from "node:fs";
import { lstat, mkdir, readdir, rm } from "node:fs/promises";
import { homedir, hostname } from "node:os";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { logged } from "../src/core/debug-log";
import { messageOf } from "../src/core/errors";
import { refuse } from "../src/request/refuse";
import { renameWhenFree, windowsNameProblem } from "./windows";

/** `.tabreel-HOST-PID-UUID`. Earlier releases left out the host and the process. */
const SCRATCH_NAME = /^\.tabreel-(?:([\da-f]{8})-(\d+)-)?[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}$/;
/** A process id means nothing on another machine that shares the disk. */
const HOST = createHash("sha256").update(hostname()).digest("hex").slice(0, 8);
/** A scratch folder that has not changed for this long is abandoned, whoever made it. */
const ABANDONED_MS = 24 * 3600_000;

const WRITE_PROBLEMS: Record<string, string | undefined> = {
  ENAMETOOLONG: "the name is too long for this disk",
  EACCES: "no permission",
  EPERM: "no permission",
  EROFS: "the disk is read-only",
  ENOSPC: "the disk is full",
};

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

export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
}

export async function hashFile(path: string, algorithm = "sha256", prefix = ""): Promise<string> {
  const hash = createHash(algorithm).update(prefix);
  for await (const chunk of createReadStream(path, { highWaterMark: 2 ** 22 })) hash.update(chunk as Buffer);
  return hash.digest("hex");
}

/** The closest folder that exists, at or above `path`, or else its root: on Windows, a drive may be missing. */
export function existingAncestor(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : existingAncestor(dirname(path));
}

/** It tries again for a few seconds, as Windows deletes no file that a virus scanner or a closing browser has open. */
export function removeFolder(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 8 });
}

function scratchIn(folder: string): string {
  return join(folder, `.tabreel-${HOST}-${process.pid}-${randomUUID()}`);
}

export function writeProblemOf(error: unknown): string {
  return WRITE_PROBLEMS[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
}

/** Why `path` could not be made or replaced. Only the disk knows which names it takes, so they are tried out. */
function findWriteProblem(path: string): string | undefined {
  const nameProblem = process.platform === "win32" && windowsNameProblem(path);
  if (nameProblem) return nameProblem;
  const folder = existingAncestor(dirname(path));
  if (!existsSync(folder)) return `there is no drive ${folder}`;
  if (!statSync(folder).isDirectory()) return `${folder} is not a folder`;
  const rest = relative(folder, path);
  const first = join(folder, rest.split(sep)[0]);
  const trial = scratchIn(folder);
  try {
    if (!existsSync(first) && lstatSync(first, { throwIfNoEntry: false })?.isSymbolicLink())
      return `${first} is a link to ${JSON.stringify(readlinkSync(first))}, which does not exist`;
    mkdirSync(trial);
    mkdirSync(join(trial, rest), { recursive: true });
    return undefined;
  } catch (error) {
    return `${writeProblemOf(error)}, in ${folder}`;
  } finally {
    if (existsSync(trial)) rmSync(trial, { recursive: true });
  }
}

/** For before the work. `name` is what the user calls the path, such as `--out`. */
export function assertWritable(path: string, name: string): void {
  const problem = findWriteProblem(resolve(path));
  if (problem) refuse(`${name} cannot be written: ${problem}.`);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    // It is another user's.
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

async function removeIfAbandoned(folder: string, name: string): Promise<void> {
  const match = SCRATCH_NAME.exec(name);
  if (!match) return;
  const [, host, pid] = match;
  const path = join(folder, name);
  if ((host === HOST && !isRunning(Number(pid))) || Date.now() - (await lstat(path)).mtimeMs > ABANDONED_MS)
    await removeFolder(path);
}

/** Makes an empty folder in `folder`, and removes those that killed runs have left there. */
export async function makeScratchFolder(folder: string): Promise<string> {
  const names = await readdir(folder).catch(logged("Old scratch folders were not looked for"));
  for (const name of names ?? []) await removeIfAbandoned(folder, name).catch(logged(`${name} was not removed`));
  const scratch = scratchIn(folder);
  await mkdir(scratch);
  return scratch;
}

/** Lends an empty folder on the same disk as `target`, from which results can be renamed into place. */
export async function withScratchFolder<T>(target: string, use: (scratch: string) => Promise<T>): Promise<T> {
  const scratch = await makeScratchFolder(existingAncestor(dirname(resolve(target))));
  try {
    return await use(scratch);
  } finally {
    await removeFolder(scratch);
  }
}

/** Puts a finished folder at `target`. What was there goes only once the new one is in place. */
export async function replaceFolder(finished: string, target: string): Promise<void> {
  await mkdir(dirname(target), { recursive: true });
  const old = scratchIn(dirname(target));
  if (existsSync(target)) await renameWhenFree(target, old);
  await renameWhenFree(finished, target).catch(async (error: unknown) => {
    if (existsSync(old)) await renameWhenFree(old, target);
    throw error;
  });
  await removeFolder(old);
}
