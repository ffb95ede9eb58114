/** The packs on this disk: those in a models folder, and the ones that come with the app. */
import { existsSync, readdirSync, statSync } from "node:fs";
import { copyFile, link, mkdir, open, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import * as v from "valibot";
import { logged } from "../../src/core/debug-log";
import { TabreelError } from "../../src/core/errors";
import type { Bytes } from "../../src/core/tensor";
import { quote } from "../../src/core/validate";
import { PUBLISHED_MODELS } from "../../src/models/catalogue";
import {
  asModel,
  bytesOf,
  parsePack,
  summaryOf,
  type BlobRef,
  type Manifest,
  type ModelSummary,
  type Pack,
} from "../../src/models/manifest";
import { refuse } from "../../src/request/refuse";
import { ModelId } from "../../src/request/schema";
import { APP_FOLDER, hashFile } from "../files";
import type { Reporter } from "../reporter";
import { isDiffusersFolder } from "./local-source";

/** What Finder and Explorer leave in a folder that was looked at. */
const FILE_MANAGER_FILES = [".DS_Store", "Thumbs.db", "desktop.ini"];

/** Pack folders by model id. */
export type Packs = ReadonlyMap<string, string>;

export interface InstalledPack {
  id: string;
  folder: string;
  manifest: Pack;
}

export function isPack(folder: string): boolean {
  return existsSync(join(folder, "manifest.json"));
}

/** Guards every deletion and replacement: only an empty folder or a pack is ours to lose. */
export function assertDisposable(folder: string): void {
  if (!existsSync(folder)) return;
  const names = statSync(folder).isDirectory()
    ? readdirSync(folder).filter((name) => !FILE_MANAGER_FILES.includes(name))
    : undefined;
  if (names?.length === 0 || names?.sort().join() === "blobs,manifest.json") return;
  refuse(`${folder} holds something other than a pack, so it was left alone.`);
}

export function packsIn(folder: string): Packs {
  const ids = existsSync(folder) ? readdirSync(folder).sort() : [];
  return new Map(ids.filter((id) => v.is(ModelId, id) && isPack(join(folder, id))).map((id) => [id, join(folder, id)]));
}

export function installedPacks(models: string): Packs {
  return new Map([...packsIn(join(APP_FOLDER, "models")), ...packsIn(models)]);
}

export function findPack(packs: Packs, id: string): string {
  const folder = packs.get(id);
  if (folder) return folder;
  const advice = PUBLISHED_MODELS.has(id) ? `Run: tabreel pull ${id}` : `Installed: ${[...packs.keys()].join(", ")}.`;
  throw new TabreelError("model-not-found", `there is no model ${quote(id)}. ${advice}`);
}

/** Whether `model` is meant as an id, and not as a folder. */
export function isModelId(packs: Packs, model: string): boolean {
  return packs.has(model) || (v.is(ModelId, model) && !existsSync(model));
}

/** The pack or the Diffusers folder that an id or a path stands for. `role` is what an error calls it. */
export function findModel(packs: Packs, model: string, role: string): string {
  if (isModelId(packs, model)) return findPack(packs, model);
  if (isPack(model) || isDiffusersFolder(model)) return model;
  const problem = existsSync(model) ? "has neither a manifest.json nor a transformer/config.json" : "does not exist";
  throw new TabreelError("model-not-found", `the ${role} ${model} ${problem}.`);
}

/** That of a model or of a helper. */
export async function readPackManifest(pack: string): Promise<Pack> {
  const path = join(pack, "manifest.json");
  return parsePack(await readFile(path, "utf8"), path);
}

export async function readManifest(pack: string): Promise<Manifest> {
  return asModel(await readPackManifest(pack));
}

/** A pack that cannot be read is reported and left out, so that it does not take the others with it. */
export async function readPacks(
  packs: Packs,
  onBroken: (error: unknown) => void = logged("A pack could not be read"),
): Promise<InstalledPack[]> {
  const found = [];
  for (const [id, folder] of packs) {
    const manifest = await readPackManifest(folder).catch((error: unknown) => {
      onBroken(error);
    });
    if (manifest) found.push({ id, folder, manifest });
  }
  return found;
}

export async function summarize(...source: Parameters<typeof readPacks>): Promise<ModelSummary[]> {
  return (await readPacks(...source)).map(({ id, manifest }) => summaryOf(id, manifest));
}

export function blobPath(pack: string, blob: BlobRef): string {
  return join(pack, "blobs", blob.sha256);
}

/** Gives the pack `to` these blobs of `from`, as hard links where the disk has them. */
export async function linkBlobs(from: string, to: string, blobs: BlobRef[]): Promise<void> {
  await mkdir(join(to, "blobs"), { recursive: true });
  for (const blob of blobs) {
    const [source, target] = [blobPath(from, blob), blobPath(to, blob)];
    await rm(target, { force: true });
    await link(source, target).catch(() => copyFile(source, target));
  }
}

export function packReader(pack: string): (blob: BlobRef, start: number, end: number) => Promise<Bytes> {
  return async (blob, start, end) => {
    const damaged = (): never => {
      throw new TabreelError("invalid-pack", `blob ${blob.sha256} is missing or cut short.`);
    };
    const file = await open(blobPath(pack, blob)).catch(damaged);
    const bytes = new Uint8Array(end - start);
    const { bytesRead } = await file.read(bytes, 0, bytes.length, start).finally(() => file.close());
    return bytesRead === bytes.length ? bytes : damaged();
  };
}

/** The first blob that is missing, or has the wrong size or hash. */
export async function findDamagedBlob(
  pack: string,
  blobs: BlobRef[],
  label: string,
  reporter: Reporter,
): Promise<BlobRef | undefined> {
  const total = bytesOf(blobs);
  let checked = 0;
  for (const blob of blobs) {
    const path = blobPath(pack, blob);
    if (!existsSync(path) || statSync(path).size !== blob.bytes || (await hashFile(path)) !== blob.sha256) return blob;
    reporter.progress(label, (checked += blob.bytes), total);
  }
  return undefined;
}

/** Throws unless the blobs are intact. `name` is what the error calls the pack. */
export async function verifyBlobs(
  { folder, name, advice = "" }: { folder: string; name: string; advice?: string },
  blobs: BlobRef[],
  label: string,
  reporter: Reporter,
): Promise<void> {
  const blob = await findDamagedBlob(folder, blobs, label, reporter);
  if (blob) throw new TabreelError("invalid-pack", `blob ${blob.sha256} of ${name} is missing or damaged.${advice}`);
}
