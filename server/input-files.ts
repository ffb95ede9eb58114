/** Finds the files that `generate`'s flags name, and downloads those that are URLs. */
import { accessSync, constants, createWriteStream, readdirSync, statSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { TabreelError } from "../src/core/errors";
import { INPUT_FIELDS, MaskDrawing, type InputField } from "../src/core/inputs";
import { inTurn } from "../src/core/runtime";
import { parseJson, validate } from "../src/core/validate";
import { fetchMedia } from "../src/net/fetch-media";
import type { InputFiles } from "./headless";

export type InputFlags = { [Field in InputField]?: (Field extends "references" ? string[] : string) | undefined };

const isUrl = (text: string): boolean => /^https?:\/\//i.test(text);

function refuse(field: InputField, path: string, problem: string): never {
  throw new TabreelError("invalid-request", `${field}: ${JSON.stringify(path)} ${problem}.`);
}

function filesAt(field: InputField, path: string): string[] {
  const stats = statSync(path, { throwIfNoEntry: false }) ?? refuse(field, path, "does not exist");
  try {
    accessSync(path, constants.R_OK);
  } catch {
    refuse(field, path, "cannot be read: no permission");
  }
  if (stats.isFile()) return [resolve(path)];
  if (!stats.isDirectory() || (field !== "video" && field !== "mask")) refuse(field, path, "is not a file");
  const files = readdirSync(path).map((name) => resolve(path, name));
  const plain = files.filter((file) => statSync(file, { throwIfNoEntry: false })?.isFile());
  return plain.length > 0 ? plain : refuse(field, path, "holds no frames");
}

/** A mask that was drawn, as the app saves it. */
export async function readDrawing(mask: string | undefined): Promise<MaskDrawing | undefined> {
  if (mask === undefined || isUrl(mask) || !/\.json$/i.test(mask)) return undefined;
  const text = (await readFile(filesAt("mask", mask)[0], "utf8")).replace(/^\uFEFF/, "");
  return validate(MaskDrawing, parseJson(text, "invalid-request", mask), "invalid-request", mask);
}

/** Downloads last as long as `use` does. */
export async function withInputFiles<T>(
  flags: InputFlags,
  signal: AbortSignal,
  use: (files: InputFiles) => Promise<T>,
): Promise<T> {
  const downloads: string[] = [];
  async function download(url: string): Promise<string[]> {
    const file = await fetchMedia(url, undefined, signal);
    downloads.push(await mkdtemp(join(tmpdir(), "tabreel-input-")));
    const path = join(downloads[downloads.length - 1], file.name.replace(/[^\w.-]|^\.*$/g, "_").slice(-100));
    await pipeline(file.stream(), createWriteStream(path));
    return [path];
  }
  try {
    const files: InputFiles = {};
    for (const field of INPUT_FIELDS) {
      const given = [flags[field] ?? []].flat();
      const found = await inTurn(given, async (place) => (isUrl(place) ? download(place) : filesAt(field, place)));
      if (found.length > 0) files[field] = found.flat();
    }
    return await use(files);
  } finally {
    await Promise.all(downloads.map((folder) => rm(folder, { recursive: true, force: true })));
  }
}
