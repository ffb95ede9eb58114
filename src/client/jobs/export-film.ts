/** Opens a film's files, checks that this browser can export it, and has a worker do so. */
import { mapSeries } from "../../core/async";
import { logged } from "../../core/debug-log";
import { required, TabreelError, toTabreelError } from "../../core/errors";
import { emitNotices } from "../../core/events";
import type { OnProgress } from "../../core/progress";
import type { ExportPlan } from "../../media/film/plan";
import { AAC_FALLBACK_NOTICE, hasAacEncoder } from "../../media/write/aac-format";
import { mp4ExportFormat, webmCodec } from "../../media/write/export-format";
import { VP9_NOTICE } from "../../media/write/mp4";
import { readStamp, stamp } from "../../media/write/provenance";
import { toWebVtt } from "../../media/write/webvtt";
import { planExport, type OpenedFilm, type OpenedShot, type PlannedExport } from "../../pipeline/plan/export";
import type { Exported, ExportInput } from "../../pipeline/stages";
import { shotError, type ExportOptions, type Film } from "../../request/film/schema";
import type { Inputs, MediaSource } from "../../request/inputs";
import { refuse } from "../../request/refuse";
import { parseRequest } from "../../request/schema";
import { tempFolder } from "../../storage/temp-files";
import { readSettings, withSettings } from "../clip-settings";
import type { JobContext } from "../job";
import { callOnce } from "../stages/stage-worker";
import { partKeys, type EncodedParts } from "./encoded-parts";
import { findNetworks, loadNetworks, type ExportDevice, type Networks } from "./export-networks";
import { openInputs } from "./open-inputs";

export interface ExportedFilm {
  /** An MP4, a WebM, a GIF, or a zip of PNGs. */
  video: Blob;
  /** WebVTT, if `captions` is `vtt`. */
  captions?: Blob;
  /** The PNGs, if `format` is `png`. */
  frames?: Blob[];
  seconds: number;
  size: string;
  fps: number;
}

/** What an export needs of its client. */
export interface ExportContext extends JobContext {
  device: ExportDevice;
  encodedParts: EncodedParts;
  withJobLock: <T>(work: () => Promise<T>) => Promise<T>;
}

interface CheckedExport extends PlannedExport {
  networks: Networks;
}

/** Opens a file as a request's field is opened, and has an error call it by its name in a film. */
async function openAs(
  name: string,
  field: "video" | "image" | "audio",
  source: MediaSource,
  signal: AbortSignal,
): Promise<Inputs> {
  try {
    return await openInputs(parseRequest({ prompt: "", [field]: source }), signal);
  } catch (error) {
    signal.throwIfAborted();
    const { code, detail } = toTabreelError(error);
    throw new TabreelError(code, detail.replace(new RegExp(`^${field}:`), `${name}:`), undefined, { cause: error });
  }
}

export async function openClip(clip: MediaSource, signal: AbortSignal): Promise<Omit<OpenedShot, "edit">> {
  const { files, facts, digest } = required((await openAs("clip", "video", clip, signal)).video, "the clip");
  return { file: files[0], facts, digest };
}

/** The film without its shots. */
export async function openExtras(options: ExportOptions, signal: AbortSignal): Promise<Omit<OpenedFilm, "shots">> {
  const { music, logo } = options;
  const picture = logo === undefined ? undefined : (await openAs("logo", "image", logo, signal)).image;
  return {
    options,
    music: music === undefined ? undefined : (await openAs("music", "audio", music, signal)).audio,
    logo: picture?.files[0],
    logoDigest: picture?.digest,
  };
}

export async function openFilm(film: Film, signal: AbortSignal): Promise<OpenedFilm> {
  const shots = await mapSeries(film.shots, async (edit, index) => {
    try {
      const clip = edit.clip ?? refuse("clip is missing. makeFilm makes the shots that have none.");
      return { edit, ...(await openClip(clip, signal)) };
    } catch (error) {
      throw shotError(index, error);
    }
  });
  return { ...(await openExtras(film, signal)), shots };
}

/** Reads no shot's file, so it can also check a film whose shots are yet to be made. */
export async function checkExport(film: OpenedFilm, context: JobContext): Promise<CheckedExport> {
  const planned = planExport(film);
  const { plan, notices } = planned;
  const hasSound = plan.music !== undefined || plan.shots.some(({ volume }) => volume > 0);
  if (plan.format === "webm") await webmCodec(plan.size, hasSound);
  if (plan.format === "mp4") {
    if ((await mp4ExportFormat(plan.size, plan.fps)).codec !== "avc") notices.push(VP9_NOTICE);
    if (hasSound && !(await hasAacEncoder())) notices.push(AAC_FALLBACK_NOTICE);
  }
  return { ...planned, networks: await findNetworks(planned, film.options, context) };
}

/** A film of one clip keeps that clip's settings. Any other has only the mark that says that AI made it. */
async function marked(video: Blob, { shots, options }: OpenedFilm): Promise<Blob> {
  const [{ file }] = shots;
  const hasSettings = shots.length === 1 && (await readStamp(file));
  const settings = hasSettings && (await readSettings(file).catch(logged("The clip's settings were not read")));
  return settings ? withSettings(video, settings, { omitPrompt: options.omitPrompt ?? false }) : stamp(video, "");
}

/** Only a film that needs a network waits for other jobs. */
export async function runExport(film: OpenedFilm, context: ExportContext): Promise<ExportedFilm> {
  const { signal, emit, unpaused } = context;
  const { plan, subtitles, notices, networks } = await checkExport(film, context);
  emitNotices(emit, notices);
  const onProgress: OnProgress = (_, done, total) => {
    emit({ type: "export", done, total });
    return unpaused();
  };
  const inWorker = async (input: Omit<ExportInput, "tempFolder">): Promise<Exported> => {
    const folder = await tempFolder();
    const call = (encodedParts: (Blob | undefined)[]): Promise<Exported> =>
      callOnce("exporter", signal, "exportFilm", { ...input, encodedParts, tempFolder: folder }, onProgress);
    return plan.format === "mp4" ? context.encodedParts.reuse(await partKeys(input, film), call) : call([]);
  };
  const exported = await (Object.values(networks).some(Boolean)
    ? context.withJobLock(async () => inWorker(await loadNetworks(plan, networks, film.options, context)))
    : inWorker({ plan }));
  emitNotices(emit, exported.notices);

  const { video, frames } = exported;
  return {
    video: plan.format === "mp4" ? await marked(video, film) : video,
    ...(subtitles && { captions: new Blob([toWebVtt(subtitles, plan.captionPosition)], { type: "text/vtt" }) }),
    ...(frames && { frames }),
    ...measuresOf(plan),
  };
}

export function measuresOf({ frames, fps, size }: ExportPlan): Pick<ExportedFilm, "seconds" | "size" | "fps"> {
  return { seconds: frames / fps, size: `${size.width}x${size.height}`, fps };
}
