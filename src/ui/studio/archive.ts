/**
 * The gallery, the queue and the films as a zip: `library.json`, `clips/<id>.mp4` with their settings, and `inputs/<n>`.
 *
 * A file anywhere in the index is stored under `inputs`, so a new section needs only its entry in `Index` and in
 * `Archive`. An optional one keeps the format, as earlier releases skip what they do not know.
 */
import {
  BlobReader,
  BlobWriter,
  configure,
  TextReader,
  ZipReader,
  ZipWriter,
} from "@zip.js/zip.js/lib/zip-core-custom.js";
import * as v from "valibot";
import { mapSeries } from "../../core/async";
import { messageOf, TabreelError } from "../../core/errors";
import { parseJson, quote, RecordId, validate } from "../../core/validate";
import { readSettings, type GenerateRequest } from "../../index";
import { mapFiles } from "../../request/files";
import { parseRequest } from "../../request/schema";
import { StoredFilm, type SavedFilm } from "../film/film-store";
import { packFiles, unpackFiles } from "./archive-files";
import { inputsToKeep, type QueuedJob, type SavedClip } from "./gallery-store";

const ARCHIVE_FORMAT = 1;
const INDEX = "library.json";
/** Video hardly compresses, so a zip that claims to hold far more than its own size is not one of ours. */
const MAX_EXPANSION = 4;
const EXPANSION_ALLOWANCE = 2 ** 26;
/** The latest that a `Date` can be. */
const MAX_TIME = 8.64e15;

const Name = v.pipe(v.string(), v.regex(/^[^\p{Cc}\\/:]{1,200}\.mp4$/u, "must be a plain file name that ends in .mp4"));
const Index = v.object({
  format: v.literal(ARCHIVE_FORMAT, `must be ${ARCHIVE_FORMAT}, the only one that this release of Tabreel reads`),
  clips: v.array(
    v.object({
      id: RecordId,
      madeAt: v.pipe(v.number(), v.minValue(0), v.maxValue(MAX_TIME)),
      name: v.exactOptional(Name),
      prompt: v.string(),
      negativePrompt: v.string(),
      segmentPrompts: v.exactOptional(v.array(v.string())),
      originalPrompt: v.exactOptional(v.string()),
      inputs: v.optional(v.unknown()),
    }),
  ),
  queue: v.array(v.object({ id: RecordId, name: v.exactOptional(Name), request: v.unknown() })),
  favourites: v.optional(v.array(RecordId), []),
  films: v.optional(v.array(StoredFilm), []),
});

export interface Archive {
  clips: SavedClip[];
  queue: QueuedJob[];
  /** The ids of clips. */
  favourites: string[];
  films: SavedFilm[];
}

configure({ useWebWorkers: false });

function newZip(): ZipWriter<Blob> {
  return new ZipWriter(new BlobWriter("application/zip"), { level: 0 });
}

export async function writeArchive({ clips, queue, ...sections }: Archive): Promise<Blob> {
  const index: v.InferInput<typeof Index> = {
    format: ARCHIVE_FORMAT,
    // A clip's file may lack its prompts, and this is a backup.
    clips: clips.map(({ id, madeAt, name, inputs, settings }) => ({
      id,
      madeAt,
      ...(name && { name }),
      prompt: settings.prompt,
      negativePrompt: settings.negativePrompt,
      ...(settings.segmentPrompts && { segmentPrompts: settings.segmentPrompts }),
      ...(settings.originalPrompt !== undefined && { originalPrompt: settings.originalPrompt }),
      inputs,
    })),
    queue: queue.map(({ id, name, request }) => ({ id, ...(name && { name }), request })),
    ...sections,
  };
  const zip = newZip();
  let members = 0;
  const add = async (file: Blob): Promise<string> =>
    (await zip.add(`inputs/${members++}`, new BlobReader(file))).filename;
  await zip.add(INDEX, new TextReader(JSON.stringify(await packFiles(index, add), null, 2)));
  for (const { id, video } of clips) await zip.add(`clips/${id}.mp4`, new BlobReader(video));
  return zip.close();
}

/** A zip of these files and nothing else. A name that is taken, in any case of its letters, gets a number. */
export async function zipFiles(files: readonly File[]): Promise<Blob> {
  const zip = newZip();
  const taken = new Set<string>();
  for (const file of files) {
    let { name } = file;
    for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = file.name.replace(/(\.\w+)?$/, `-${copy}$&`);
    taken.add(name.toLowerCase());
    await zip.add(name, new BlobReader(file), { lastModDate: new Date(file.lastModified) });
  }
  return zip.close();
}

function refuse(detail: string): never {
  throw new TabreelError("invalid-request", `this zip is not a Tabreel library: ${detail}.`);
}

/** A URL is refused, as a library from anywhere must not make the app fetch anything. */
async function checkedRequest(request: unknown): Promise<GenerateRequest> {
  parseRequest(request);
  return mapFiles(request as GenerateRequest, (source) =>
    [source].flat().some((file) => typeof file === "string")
      ? refuse("it names a picture or clip that it does not hold")
      : source,
  );
}

function isIndex({ filename }: { filename: string }): boolean {
  return filename.split("/").at(-1) === INDEX;
}

/** Any other zip holds frames. One that cannot be read counts as a library, whose import says what is wrong with it. */
export async function holdsLibrary(zip: Blob): Promise<boolean> {
  const entries = await new ZipReader(new BlobReader(zip)).getEntries().catch(() => undefined);
  return entries?.some(isIndex) ?? true;
}

/** Gives a function that reads a member. The library may have been zipped again inside a folder. */
async function openMembers(file: Blob): Promise<(name: string, type?: string) => Promise<Blob>> {
  const damaged = (error: unknown): never => refuse(messageOf(error).toLowerCase());
  const entries = (await new ZipReader(new BlobReader(file)).getEntries().catch(damaged)).filter(
    (entry) => !entry.directory,
  );
  const folder = entries.find(isIndex)?.filename.slice(0, -INDEX.length) ?? "";
  const byName = new Map(entries.map((entry) => [entry.filename, entry]));
  let allowance = MAX_EXPANSION * file.size + EXPANSION_ALLOWANCE;
  return (name, type = "") => {
    const entry = byName.get(folder + name) ?? refuse(`it has no ${quote(name)}`);
    if ((allowance -= entry.uncompressedSize) < 0) refuse("it unpacks to far more than video does");
    return entry.getData(new BlobWriter(type), { checkCrc32: true }).catch(damaged);
  };
}

/** Checks all of it, so that a damaged one adds nothing. */
export async function readArchive(file: Blob): Promise<Archive> {
  const read = await openMembers(file);
  const json = parseJson(await (await read(INDEX)).text(), "invalid-request", INDEX);
  const { format, ...index } = validate(Index, await unpackFiles(json, read), "invalid-request", INDEX);
  const queue = await mapSeries(index.queue, async (job) => ({ ...job, request: await checkedRequest(job.request) }));
  const clips = await mapSeries(index.clips, async ({ id, madeAt, name, inputs, ...prompts }) => {
    const video = await read(`clips/${id}.mp4`, "video/mp4");
    const settings = { ...(await readSettings(video)), ...prompts };
    const request = await checkedRequest({ ...settings, ...(inputs as object | undefined) });
    return { id, madeAt, video, settings, ...(name && { name }), ...inputsToKeep(request) };
  });
  return { ...index, clips, queue };
}
