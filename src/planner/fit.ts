/** Fits a job to a device. Every figure is read off the graphs that the job will run. */
import { formatBytes } from "../core/bytes";
import { FRAMES_PER_LATENT } from "../core/configs";
import { TabreelError, type Stage } from "../core/errors";
import type { Notice } from "../core/events";
import { bytesOf, type Contents } from "../core/manifest";
import { kernelsOf, type Abilities, type Device, type Kernels, type Work } from "../core/runtime";
import { sum, type Shape } from "../core/tensor";
import { costOf, flopsOf, secondsFor, totalWork, type Cost } from "../graph/cost";
import { clipGraphs } from "../models/clip";
import { layerGraph } from "../models/umt5";
import { textRowsFor } from "../models/wan-dit-inputs";
import { PROMPTS_AT_ONCE, type JobPlan } from "../pipeline/plan";
import { fitDecoder, type DecoderFit } from "./fit-decoder";
import { fitDit, type DitFit } from "./fit-dit";
import { fitEncoder, type EncoderFit } from "./fit-encoder";
import { fitInterpolator } from "./fit-interpolator";

/** The rest of the budget is for the error of these estimates. */
const USABLE_SHARE = 0.9;
/** The preview's decoder is on the device beside the DiT. */
const PREVIEW_SHARE = 0.3;
/** A preview may take this share of a step's time, or this many seconds, and have this many pixels. */
const [PREVIEW_SHARE_OF_STEP, PREVIEW_SECONDS, PREVIEW_PIXELS] = [0.05, 0.5, 2 ** 23];
const SLOW_PREVIEW_SECONDS = 3;
/** The share of a job's work that we spend on narrower bands, if that lets the DiT stay for the next job. */
const WORTH_KEEPING_THE_DIT = 0.02;
/** Not measured: a modest disk, the start of a worker, and the length of a token. */
const [DISK_BYTES_A_SECOND, SECONDS_A_WORKER, BYTES_A_TOKEN] = [4e8, 1, 4];

/** What a job takes. */
export interface Outlay {
  /** The most that the job's workers hold at once. */
  bytes: number;
  /** With nothing cached, and without the download. Unknown on a device that has not been measured. */
  seconds: number | undefined;
  /** For one segment. */
  stageSeconds: Record<Stage, number> | undefined;
  notices: Notice[];
}

export interface Fit extends Outlay {
  latentShape: Shape;
  dit: DitFit;
  /** What the DiT may hold without crowding out a stage that runs beside it. */
  ditRoom: number;
  /** Whether the DiT has to make way for the decoder, and for the encoder. */
  releasesDit: boolean;
  releasesDitToEncode: boolean;
  encoder: EncoderFit | undefined;
  decoder: DecoderFit;
  preview: DecoderFit | undefined;
  previewFrames: number;
}

/** The encoder holds one layer at a time. */
function textLayerCost(kernels: Kernels, { manifest }: JobPlan, tokens: number): Cost {
  const { config, bits } = manifest.parts.text;
  return costOf(layerGraph({ kernels, bits }, config, Math.min(tokens, manifest.parts.dit.config.textLength)));
}

function decodeWork({ firstWork, frameWork }: DecoderFit, frames: number): Work {
  return totalWork([1, firstWork], [frames - 1, frameWork]);
}

/** A preview moves for as many frames as cost little. */
function affordableFrames(
  { firstWork, frameWork }: DecoderFit,
  step: Work,
  rates: Work,
  { storyboard, size }: JobPlan,
): number {
  const first = secondsFor(firstWork, rates);
  // Unless the device is very slow, there is always a second latent frame, and so some motion.
  const least = first < SLOW_PREVIEW_SECONDS ? (FRAMES_PER_LATENT + 0.5) * secondsFor(frameWork, rates) : 0;
  const spare = Math.max(least, PREVIEW_SECONDS - first, PREVIEW_SHARE_OF_STEP * secondsFor(step, rates) - first);
  const later = Math.min(spare / secondsFor(frameWork, rates), PREVIEW_PIXELS / (size.width * size.height));
  return Math.min(storyboard.segmentFrames, 1 + FRAMES_PER_LATENT * Math.max(0, Math.floor(later / FRAMES_PER_LATENT)));
}

/** Fits a stage beside the DiT if the narrower bands cost little, and otherwise in the DiT's place. */
function besideOrAlone<Stage extends { bytes: number }>(
  fitIn: (bytes: number) => Stage | undefined,
  workOf: (fit: Stage) => Work,
  { room, ditBytes, denoiseWork }: { room: number; ditBytes: number; denoiseWork: Work },
): { fit: Stage; isBeside: boolean } | undefined {
  const alone = fitIn(room);
  if (!alone) return undefined;
  const beside = alone.bytes + ditBytes <= room ? alone : fitIn(room - ditBytes);
  const isCheap =
    beside && flopsOf(workOf(beside)) - flopsOf(workOf(alone)) <= WORTH_KEEPING_THE_DIT * flopsOf(denoiseWork);
  return isCheap ? { fit: beside, isBeside: true } : { fit: alone, isBeside: false };
}

/** For a job that only copies its source's frames. */
export function fitCopy(plan: JobPlan, device: Device, abilities: Abilities, budget: number): Outlay {
  const { bytes, work } = fitInterpolator(kernelsOf(device), abilities, plan, USABLE_SHARE * budget);
  const seconds = abilities.speed && SECONDS_A_WORKER + secondsFor(work, abilities.speed.rates);
  const stageSeconds = seconds ? { text: 0, picture: 0, encode: 0, denoise: 0, decode: seconds } : undefined;
  return { bytes, seconds, stageSeconds, notices: [] };
}

/** `budget` is in bytes. A job that cannot be made to fit it is refused. */
export function fitJob(plan: JobPlan, device: Device, abilities: Abilities, budget: number): Fit {
  const { manifest, segmentShape: latentShape, prompts, passes, previewDecoder, size, storyboard } = plan;
  const { text, clip } = manifest.parts;
  const [frames, steps] = [storyboard.segmentFrames, plan.sourceSteps ?? plan.settings.steps];
  const kernels = kernelsOf(device);
  const room = USABLE_SHARE * budget;
  const refuse = (what: string, advice = ""): never => {
    const limits = `${formatBytes(budget)} of memory, in buffers of at most ${formatBytes(abilities.largestBuffer)}`;
    const job = `${frames} frames at ${size.width}×${size.height}`;
    throw new TabreelError(
      "out-of-memory",
      `${what} for ${job} does not fit ${limits}. Allow more memory${advice}, or ask for less.`,
    );
  };

  // The tokenizer has not been downloaded yet, but no token is shorter than a byte.
  const lengths = prompts.map((prompt) => new TextEncoder().encode(prompt).length + 1);
  const textLayer = textLayerCost(kernels, plan, Math.max(...lengths));
  const textBytes = textLayer.weightBytes + Math.min(prompts.length, PROMPTS_AT_ONCE) * textLayer.pool.bytes;
  if (textBytes > room || textLayer.largestBuffer > abilities.largestBuffer) refuse("the text encoder");
  const clipLayer = clip && costOf(clipGraphs({ kernels, bits: clip.bits }, clip.config).layer);
  const readerBytes = Math.max(textBytes, clipLayer ? clipLayer.weightBytes + clipLayer.pool.bytes : 0);

  const texts = lengths.map((length) => ({ shape: [length] }));
  const job = {
    part: manifest.parts.dit,
    latentShape,
    prompts: passes,
    textRows: textRowsFor(manifest.parts.dit.config, texts),
    vaceBlocks: plan.vace?.config.layers.length,
  };
  // A warm DiT is still there when the next job reads its text.
  const ditBeside = (other = 0): DitFit | undefined =>
    fitDit(kernels, abilities, job, room - Math.max(readerBytes, other));
  const wanted = previewDecoder && fitDecoder(kernels, abilities, previewDecoder, latentShape, PREVIEW_SHARE * room);
  const previewed = wanted && ditBeside(wanted.bytes);
  const [preview, dit] = previewed ? [wanted, previewed] : [undefined, ditBeside() ?? refuse("the DiT")];
  const denoiseWork = totalWork([steps * passes, dit.work]);

  // The interpolator shares the decoder's worker.
  const interpolator = fitInterpolator(kernels, abilities, plan, room);
  const space = { room, ditBytes: dit.bytes, denoiseWork };
  const tiny = (role: "decoder" | "encoder"): string =>
    plan[role]?.kind === "full" && manifest.parts[role === "decoder" ? "tinyDecoder" : "tinyEncoder"]
      ? `, choose the tiny ${role}`
      : "";
  const decoding =
    besideOrAlone(
      (bytes) => fitDecoder(kernels, abilities, plan.decoder, latentShape, bytes),
      (fit) => decodeWork(fit, frames),
      { ...space, room: room - interpolator.bytes },
    ) ?? refuse(`the ${plan.decoder.kind} decoder`, tiny("decoder"));
  const decoderBytes = decoding.fit.bytes + interpolator.bytes;

  const { encoder } = plan;
  const encodedClips = (plan.vace ? 2 : Number(clip !== undefined)) + Number(plan.sourceSteps !== undefined);
  const encodeWork = ({ frameWork }: EncoderFit): Work => totalWork([encodedClips * frames, frameWork]);
  const encoding =
    encoder &&
    (besideOrAlone((bytes) => fitEncoder(kernels, abilities, encoder, latentShape, bytes), encodeWork, space) ??
      refuse(`the ${encoder.kind} encoder`, tiny("encoder")));
  const encoderBytes = encoding?.fit.bytes ?? 0;
  const besideDit = Math.max(
    ...[readerBytes, preview?.bytes ?? 0],
    ...[decoding.isBeside ? decoderBytes : 0, encoding?.isBeside ? encoderBytes : 0],
  );

  const { speed } = abilities;
  const previewFrames =
    preview && speed ? affordableFrames(preview, totalWork([passes, dit.work]), speed.rates, plan) : 1;
  const textWork = lengths.map((length): [number, Work] => [
    text.config.layers,
    textLayerCost(kernels, plan, Math.ceil(length / BYTES_A_TOKEN)).work,
  ]);
  const segments = storyboard.segments.filter(({ prompt }) => prompt !== undefined).length;
  const timeOf = (rates: Work, part: Contents | undefined, ...lots: [number, Partial<Work>][]): number =>
    part ? SECONDS_A_WORKER + bytesOf(part.blobs) / DISK_BYTES_A_SECOND + secondsFor(totalWork(...lots), rates) : 0;
  const stageSeconds = speed && {
    text: timeOf(speed.rates, text, ...textWork),
    picture: timeOf(speed.rates, clip, [clip?.config.layers ?? 0, clipLayer?.work ?? {}]),
    encode: timeOf(speed.rates, encoder, [1, encoding ? encodeWork(encoding.fit) : {}]),
    denoise: timeOf(
      speed.rates,
      job.part,
      [1, denoiseWork],
      [steps, preview ? decodeWork(preview, previewFrames) : {}],
    ),
    decode: timeOf(speed.rates, plan.decoder, [1, decodeWork(decoding.fit, frames)], [1 / segments, interpolator.work]),
  };
  return {
    latentShape,
    dit,
    ditRoom: room - besideDit,
    releasesDit: !decoding.isBeside,
    releasesDitToEncode: encoding?.isBeside === false,
    encoder: encoding?.fit,
    decoder: decoding.fit,
    preview,
    bytes: Math.max(dit.bytes + besideDit, decoderBytes, encoderBytes),
    previewFrames,
    stageSeconds,
    seconds: stageSeconds && segments * sum(Object.values(stageSeconds)) - (segments - 1) * stageSeconds.text,
    notices: [...noticesFor(dit, previewDecoder !== undefined && !preview, formatBytes(budget))],
  };
}

function* noticesFor({ streamedBytes }: DitFit, dropsPreviews: boolean, budget: string): Generator<Notice> {
  if (streamedBytes > 0) {
    const message = `To stay within ${budget}, ${formatBytes(streamedBytes)} of the DiT is read again for each pass.`;
    yield { code: "streaming", message };
  }
  if (dropsPreviews) yield { code: "no-previews", message: `Previews are off, as they do not fit in ${budget}.` };
}
