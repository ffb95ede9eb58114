/** Reads packs from a static host: `index.json`, `<id>/manifest.json` and `<id>/blobs/<sha256>`. */
import { sha256 } from "../core/bytes";
import { logError } from "../core/debug-log";
import { TabreelError } from "../core/errors";
import type { Bytes } from "../core/tensor";
import { parseJson, validate } from "../core/validate";
import type { BlobRef, Manifest, ModelSummary, Pack } from "../models/manifest";
import { asModel, ModelIndex, parsePack } from "../models/manifest";
import { blobFiles, type BlobFile, type SiteLayout } from "../models/site-layout";
import { download, downloadWhole, HttpError, unlessMissing, type DownloadOptions, type RetryPolicy } from "./download";

const MAX_BLOB_TRIES = 3;
const ONE_TRY: RetryPolicy = { attempts: 1, backoffMs: 0, stallMs: 20_000 };
/** For an index that the work can go on without. */
const BRIEF_RETRIES: RetryPolicy = { attempts: 3, backoffMs: 200, stallMs: 10_000 };

/** Where a pack's blobs are. */
export interface PackPlace {
  pack: string;
  layout?: SiteLayout | undefined;
}

/** `models` ends with a slash. So does the result. */
export function packUrl(models: string, id: string): string {
  return new URL(`${id}/`, models).href;
}

async function fetchText(url: string, signal: AbortSignal | undefined, retries?: RetryPolicy): Promise<string> {
  return (await downloadWhole(url, { signal, retries })).text();
}

export async function fetchIndex(host: string, signal?: AbortSignal, retries?: RetryPolicy): Promise<ModelIndex> {
  const url = `${host}index.json`;
  const json = parseJson(await fetchText(url, signal, retries), "invalid-pack", url);
  return validate(ModelIndex, json, "invalid-pack", url);
}

/** The models, and then the helpers. */
export function packsOf({ models, helpers = [] }: ModelIndex): ModelSummary[] {
  return [...models, ...helpers];
}

/** The other folder of packs that an index names. It ends with a slash. */
export function otherHostOf(index: ModelIndex | undefined): string | undefined {
  return index?.modelsUrl?.replace(/\/?$/, "/");
}

/** The host's own packs, and then those at its `modelsUrl`. Its own still work while that is down. */
export async function fetchAllPacks(
  host: string,
  signal?: AbortSignal,
  retries?: RetryPolicy,
): Promise<ModelSummary[]> {
  const index = await fetchIndex(host, signal, retries);
  const own = packsOf(index);
  const other = otherHostOf(index);
  if (!other) return own;
  const more = await fetchIndex(other, signal, retries ?? BRIEF_RETRIES).then(packsOf, logUnlessAborted(other, signal));
  return [...own, ...(more ?? []).filter(({ id }) => !own.some((pack) => pack.id === id))];
}

function logUnlessAborted(host: string, signal: AbortSignal | undefined): (error: unknown) => undefined {
  return (error) => {
    signal?.throwIfAborted();
    logError(`The index of ${host} was not read`, error);
  };
}

/** The index, if it says that packs or blobs lie elsewhere. A bare folder of packs needs no index. */
async function fetchRoutingIndex(
  host: string,
  signal?: AbortSignal,
  retries = BRIEF_RETRIES,
): Promise<ModelIndex | undefined> {
  const url = `${host}index.json`;
  const json = await fetchText(url, signal, retries)
    .then((text) => parseJson(text, "invalid-pack", url))
    .catch(logUnlessAborted(host, signal));
  const isRouting = json instanceof Object && ("layout" in json || "modelsUrl" in json);
  return isRouting ? validate(ModelIndex, json, "invalid-pack", url) : undefined;
}

/** The other host, if the pack is there. */
function hostElsewhere(index: ModelIndex | undefined, id: string): string | undefined {
  return index && packsOf(index).some((pack) => pack.id === id) ? undefined : otherHostOf(index);
}

/** `pack` is from `packUrl`. */
export async function locatePack(pack: string, signal?: AbortSignal): Promise<PackPlace> {
  const host = new URL("..", pack).href;
  const id = pack.slice(host.length, -1);
  const index = await fetchRoutingIndex(host, signal);
  const other = hostElsewhere(index, id);
  if (!other) return { pack, layout: index?.layout };
  return { pack: packUrl(other, id), layout: (await fetchIndex(other, signal)).layout };
}

/** To a page on another origin, a 404 with no CORS header looks like a failed connection. */
function mayBeAbsent(error: unknown): boolean {
  return error instanceof HttpError || (error instanceof TabreelError && error.cause instanceof TypeError);
}

function isTransient(error: unknown): boolean {
  return error instanceof TabreelError && error.code === "download-failed" && !(error instanceof HttpError);
}

/** The index is read only if the first request for the host's own manifest fails. */
export async function fetchPack(
  models: string,
  id: string,
  signal?: AbortSignal,
  retries?: RetryPolicy,
): Promise<Pack> {
  const from = async (host: string, policy = retries): Promise<Pack> => {
    const url = `${packUrl(host, id)}manifest.json`;
    return parsePack(await fetchText(url, signal, policy), url);
  };
  const fallBack = async (error: unknown): Promise<Pack> => {
    const other = mayBeAbsent(error) && hostElsewhere(await fetchRoutingIndex(models, signal, retries), id);
    if (other) return from(other);
    if (!retries && isTransient(error)) return from(models);
    throw error;
  };
  const pack = await from(models, retries ?? ONE_TRY)
    .catch(fallBack)
    .catch(unlessMissing);
  if (pack) return pack;
  throw new TabreelError("model-not-found", `${models} has no model named ${id}.`);
}

export async function fetchManifest(...where: Parameters<typeof fetchPack>): Promise<Manifest> {
  return asModel(await fetchPack(...where));
}

interface BlobOptions extends Pick<DownloadOptions, "signal" | "retries"> {
  layout?: SiteLayout | undefined;
  onProgress?: (loaded: number) => void;
}

/** Fills a file's place in `bytes`, or says what was wrong with it. */
async function tryFile(
  url: string,
  file: BlobFile,
  bytes: Bytes,
  { onProgress, signal, retries }: BlobOptions,
): Promise<string | undefined> {
  let loaded = 0;
  // The HTTP cache would hold a second copy of every weight, and would hand a bad blob back.
  const init = { cache: "no-store" as const, redirect: "follow" as const };
  for await (const chunk of download(url, { signal, retries, init })) {
    if (loaded + chunk.length > file.bytes) return `more than the ${file.bytes} bytes expected`;
    bytes.set(chunk, file.offset + loaded);
    loaded += chunk.length;
    onProgress?.(file.offset + loaded);
  }
  return loaded < file.bytes ? `${loaded} bytes in place of ${file.bytes}` : undefined;
}

/** Gives the blob's bytes, or says which file was wrong, and how. */
async function tryBlob(pack: string, blob: BlobRef, options: BlobOptions): Promise<Bytes | string> {
  const bytes = new Uint8Array(blob.bytes);
  const urls: string[] = [];
  for (const file of blobFiles(blob, options.layout)) {
    const url = new URL(file.path, pack).href;
    const fault = await tryFile(url, file, bytes, options);
    if (fault) return `${url} keeps giving ${fault}.`;
    urls.push(url);
  }
  if ((await sha256(bytes)) === blob.sha256) return bytes;
  return `${urls[0]}${urls.length > 1 ? " or a later piece" : ""} keeps giving bytes that do not match their SHA-256.`;
}

/** Resolves only with bytes of the right size and hash. */
export async function fetchBlob(pack: string, blob: BlobRef, options: BlobOptions = {}): Promise<Bytes> {
  for (let tries = 1; ; tries++) {
    const result = await tryBlob(pack, blob, options);
    if (typeof result !== "string") return result;
    if (tries === MAX_BLOB_TRIES) throw new TabreelError("download-failed", result);
  }
}
