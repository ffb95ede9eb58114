/** A batch file, and the files that it names, as jobs for the queue. */
import { mapSeries, oncePerKey } from "../../core/async";
import { fingerprint, readBytes } from "../../core/bytes";
import { quote } from "../../core/validate";
import type { GenerateRequest, Tabreel } from "../../index";
import { fetchMedia } from "../../net/fetch-media";
import type { BatchFileOptions, BatchJob, ParsedBatch } from "../../request/batch/parse";
import { checkBatchSize, readBatchFile } from "../../request/batch/parse";
import { Problems } from "../../request/batch/problems";
import { kindOf } from "../../request/batch/run";
import { mapFiles, type FileField } from "../../request/files";
import { readDrawing, type MaskDrawing } from "../../request/inputs";
import { withoutDeviceOptions } from "../../request/options";
import { refuse } from "../../request/refuse";
import { randomSeed } from "../../request/schema";
import { BATCH_FILE, BATCH_PREFIX, type QueuedJob } from "./gallery-store";

export interface BatchContext extends Pick<Tabreel, "addLora"> {
  reel: Tabreel;
  signal: AbortSignal;
  /** Before the rows' files are checked. There is no batch if the file could not be read at all. */
  onRead(fileName: string, batch: ParsedBatch | undefined): void;
  onProgress(done: number, total: number): void;
}

async function batchFileAmong(files: readonly File[]): Promise<File> {
  const texts = files.length === 1 ? files : files.filter(({ name }) => BATCH_FILE.test(name));
  // A drawn mask is a `.json` file too.
  const starts = await mapSeries(texts, (file) => file.slice(0, 64).text());
  const lists = texts.filter((_, index) => !/^\s*\{\s*"keyframes"/.test(starts[index]));
  if (lists.length !== 1) refuse("choose one batch file, with any pictures, clips, sounds and LoRAs that it names.");
  return lists[0];
}

/** Gives a function that checks a row. A file is fetched and read once, however many rows name it. */
function rowReader(context: BatchContext, files: readonly File[]): (row: BatchJob) => Promise<QueuedJob> {
  const { reel, signal } = context;
  const given = new Map(files.map((file) => [file.name, file]));
  const fetched = oncePerKey<File>();
  const drawn = oncePerKey<MaskDrawing>();
  const checked = oncePerKey<unknown>();
  const added = oncePerKey<{ name: string; sha256: string }>();

  async function fileNamed(place: string, field: FileField): Promise<File> {
    if (/^https?:\/\//i.test(place)) return fetched(place, () => fetchMedia(place, undefined, signal, field));
    return (
      given.get(place) ??
      given.get(place.split(/[\\/]/).at(-1) ?? "") ??
      refuse(`${quote(place)} is not among the files. Choose it together with the batch file.`)
    );
  }

  return async ({ id, name, request: named }) => {
    const request = (await mapFiles({ prompt: "", ...named }, async (source, field) => {
      const file = typeof source === "string" ? await fileNamed(source, field) : source;
      const isDrawing = field === "mask" && file instanceof File && /\.json$/i.test(file.name);
      return isDrawing ? drawn(file, () => readDrawing(file, file.name)) : file;
    })) as GenerateRequest;
    await checked(kindOf(named), () => reel.outline(request, { signal }));
    // The queue holds a LoRA's hash, and not a copy of it for each job.
    const loras =
      request.loras &&
      (await mapSeries(request.loras, async ({ file, ...lora }) => {
        const { name, sha256 } = file ? await added(file, () => context.addLora(file)) : lora;
        return { ...lora, name, sha256 };
      }));
    const sizes = await mapFiles({ ...request, loras }, (file) => (file instanceof File ? file.size : file));
    const digest = await fingerprint([id, withoutDeviceOptions(sizes)]);
    return {
      id: BATCH_PREFIX + digest.slice(0, 40),
      name,
      request: { ...request, loras, seed: request.seed ?? randomSeed() },
    };
  };
}

/**
 * Every job is checked, and one error names all the bad rows. A job's id follows from its row and its files, so the
 * gallery shows which are finished.
 */
export async function readBatch(
  context: BatchContext,
  files: readonly File[],
  options: BatchFileOptions & { defaults: Partial<GenerateRequest> },
): Promise<{ jobs: QueuedJob[]; ignoredColumns: string[] }> {
  const list = await batchFileAmong(files);
  checkBatchSize(list.size);
  const problems = new Problems();
  const bytes = await readBytes(list);
  const batch = await readBatchFile(bytes, list.name, options, problems).catch((error: unknown) => {
    context.onRead(list.name, undefined);
    throw error;
  });
  context.onRead(list.name, batch);
  context.onProgress(0, batch.jobs.length);
  const jobs = await problems.map(batch.jobs, rowReader(context, files), (done, total) => {
    context.signal.throwIfAborted();
    context.onProgress(done, total);
  });
  problems.throwIfAny();
  return { jobs, ignoredColumns: batch.ignoredColumns };
}
