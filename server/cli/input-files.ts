/** Finds the files that a request names, and downloads those that are URLs. */
import { accessSync, constants, createWriteStream, openAsBlob, readdirSync, statSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { mapSeries, oncePerKey } from "../../src/core/async";
import { TabreelError } from "../../src/core/errors";
import { streamMedia } from "../../src/net/fetch-media";
import { mapFiles } from "../../src/request/files";
import type { FilmFileField } from "../../src/request/film/files";
import { readDrawing } from "../../src/request/inputs";
import { hashFile, isFile, makeScratchFolder, removeFolder } from "../files";
import { windowsNameProblem } from "../windows";

/** In a request, in the place of a file's or a folder's name. */
interface Found {
  paths: string[];
}

export const isUrl = (text: string): boolean => /^https?:\/\//i.test(text);

export function isFound(source: unknown): source is Found {
  return typeof source === "object" && source !== null && "paths" in source;
}

/** Gives a function that puts their hashes in the place of found files. Each file is read once. */
export function fileHasher(): (source: unknown) => unknown {
  const hashed = oncePerKey<string>();
  return (source) => (isFound(source) ? mapSeries(source.paths, (path) => hashed(path, () => hashFile(path))) : source);
}

function refuse(field: FilmFileField, path: string, problem: string): never {
  throw new TabreelError("invalid-request", `${field}: ${JSON.stringify(path)} ${problem}.`);
}

function filesAt(field: FilmFileField, path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false }) ?? refuse(field, path, "does not exist");
  try {
    accessSync(path, constants.R_OK);
  } catch {
    refuse(field, path, "cannot be read: no permission");
  }
  if (stats.isFile()) return [resolve(path)];
  if (!stats.isDirectory() || (field !== "video" && field !== "mask")) refuse(field, path, "is not a file");
  const files = readdirSync(path).map((name) => resolve(path, name));
  const plain = files.filter(isFile);
  return plain.length > 0 ? plain : refuse(field, path, "holds no frames");
}

/** Its downloads last until it is closed. */
export class InputFiles {
  private readonly downloads = oncePerKey<string>();
  private folder: string | undefined;

  constructor(private readonly signal: AbortSignal) {}

  /** Puts what each name stands for in its place. Names start from `folder`, if there is one. */
  find<Request extends object>(request: Request, folder?: string): Promise<Request> {
    return mapFiles(request, (source, field) => this.findOne(source, field, folder));
  }

  async findOne(source: unknown, field: FilmFileField, folder?: string): Promise<unknown> {
    if (typeof source !== "string") return source;
    const local = folder === undefined ? source : resolve(folder, source);
    const path = isUrl(source) ? await this.downloads(source, () => this.download(source, field)) : local;
    const paths = filesAt(field, path);
    if (field !== "mask" || !/\.json$/i.test(path)) return { paths };
    return readDrawing(await openAsBlob(paths[0]), isUrl(source) ? basename(path) : path);
  }

  async close(): Promise<void> {
    if (this.folder) await removeFolder(this.folder);
  }

  private async download(url: string, field: FilmFileField): Promise<string> {
    const { name, chunks } = await streamMedia(url, undefined, this.signal, field);
    this.folder ??= await makeScratchFolder(tmpdir());
    const folder = await mkdtemp(join(this.folder, "input-"));
    const plain = name.replace(/[^\w.-]|^$|\.$/g, "_").slice(-100);
    const path = join(folder, windowsNameProblem(plain) ? `_${plain}` : plain);
    await pipeline(chunks, createWriteStream(path));
    return path;
  }
}
