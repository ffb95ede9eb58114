/** Fits a job to a device. Every figure is read off the graphs that the job will run. */
import { formatBytes } from "../core/bytes";
import { FRAMES_PER_LATENT } from "../core/configs";
import { TabreelError, type Stage } from "../core/errors";
import type { Notice } from "../core/events";
import { bytesOf, type Contents } from "../core/manifest";
import { kernelsOf, type Abilities, type Device, type Kernels, type Work } from "../core/runtime";
import { sum, type Shape } from "../core/tensor";
import { costOf, flopsOf, secondsFor, totalWork, type Cost } from "../graph/cost";
import { layerGraph } from "../models/umt5";
import { textRowsFor } from "../models/wan-dit-inputs";
import type { JobPlan } from "../pipeline/plan";
import { fitDecoder, type DecoderFit } from "./fit-decoder";
import { fitDit, type DitFit } from "./fit-dit";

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

export interface Fit {
  latentShape: Shape;
  dit: DitFit;
  /** What the DiT may hold without crowding out a stage that runs beside it. */
  ditRoom: number;
  /** Whether the DiT has to make way for the decoder. */
  releasesDit: boolean;
  decoder: DecoderFit;
  preview: DecoderFit | undefined;
  previewFrames: number;
  /** The most that the job's workers hold at once. */
  bytes: number;
  /** With nothing cached, and without the download. Unknown on a device that has not been measured. */
  seconds: number | undefined;
  stageSeconds: Record<Stage, number> | undefined;
  notices: Notice[];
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
  { settings, size }: JobPlan,
): number {
  const first = secondsFor(firstWork, rates);
  // Unless the device is very slow, there is always a second latent frame, and so some motion.
  const least = first < SLOW_PREVIEW_SECONDS ? (FRAMES_PER_LATENT + 0.5) * secondsFor(frameWork, rates) : 0;
  const spare = Math.max(least, PREVIEW_SECONDS - first, PREVIEW_SHARE_OF_STEP * secondsFor(step, rates) - first);
  const later = Math.min(spare / secondsFor(frameWork, rates), PREVIEW_PIXELS / (size.width * size.height));
  return Math.min(settings.frames, 1 + FRAMES_PER_LATENT * Math.max(0, Math.floor(later / FRAMES_PER_LATENT)));
}

/** `budget` is in bytes. A job that cannot be made to fit it is refused. */
export function fitJob(plan: JobPlan, device: Device, abilities: Abilities, budget: number): Fit {
  const { manifest, latentShape, prompts, previewDecoder, size } = plan;
  const { frames, steps } = plan.settings;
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
  const textBytes = textLayer.weightBytes + prompts.length * textLayer.pool.bytes;
  if (textBytes > room || textLayer.largestBuffer > abilities.largestBuffer) refuse("the text encoder");

  const texts = lengths.map((length) => ({ shape: [length] }));
  const job = {
    part: manifest.parts.dit,
    latentShape,
    prompts: prompts.length,
    textRows: textRowsFor(manifest.parts.dit.config, texts),
  };
  // A warm DiT is still there when the next job reads its text.
  const ditBeside = (other = 0): DitFit | undefined =>
    fitDit(kernels, abilities, job, room - Math.max(textBytes, other));
  const wanted = previewDecoder && fitDecoder(kernels, abilities, previewDecoder, latentShape, PREVIEW_SHARE * room);
  const previewed = wanted && ditBeside(wanted.bytes);
  const [preview, dit] = previewed ? [wanted, previewed] : [undefined, ditBeside() ?? refuse("the DiT")];
  const denoiseWork = totalWork([steps * prompts.length, dit.work]);

  const decoderIn = (bytes: number): DecoderFit | undefined =>
    fitDecoder(kernels, abilities, plan.decoder, latentShape, bytes);
  const tiny = plan.decoder.kind === "full" && manifest.parts.tinyDecoder ? ", choose the tiny decoder" : "";
  const alone = decoderIn(room) ?? refuse(`the ${plan.decoder.kind} decoder`, tiny);
  const beside = alone.bytes + dit.bytes <= room ? alone : decoderIn(room - dit.bytes);
  const extraFlops = beside ? flopsOf(decodeWork(beside, frames)) - flopsOf(decodeWork(alone, frames)) : Infinity;
  const kept = extraFlops <= WORTH_KEEPING_THE_DIT * flopsOf(denoiseWork) ? beside : undefined;
  const decoder = kept ?? alone;
  const besideDit = Math.max(textBytes, preview?.bytes ?? 0, kept?.bytes ?? 0);

  const { speed } = abilities;
  const previewFrames =
    preview && speed ? affordableFrames(preview, totalWork([prompts.length, dit.work]), speed.rates, plan) : 1;
  const { text } = manifest.parts;
  const textWork = totalWork(
    ...lengths.map((length): [number, Work] => [
      text.config.layers,
      textLayerCost(kernels, plan, Math.ceil(length / BYTES_A_TOKEN)).work,
    ]),
  );
  const timeOf = (rates: Work, { blobs }: Contents, work: Work): number =>
    SECONDS_A_WORKER + bytesOf(blobs) / DISK_BYTES_A_SECOND + secondsFor(work, rates);
  const stageSeconds = speed && {
    text: timeOf(speed.rates, text, textWork),
    denoise: timeOf(
      speed.rates,
      job.part,
      totalWork([1, denoiseWork], [steps, preview ? decodeWork(preview, previewFrames) : {}]),
    ),
    decode: timeOf(speed.rates, plan.decoder, decodeWork(decoder, frames)),
  };
  return {
    latentShape,
    dit,
    ditRoom: room - besideDit,
    releasesDit: !kept,
    decoder,
    preview,
    bytes: Math.max(dit.bytes + besideDit, decoder.bytes),
    previewFrames,
    stageSeconds,
    seconds: stageSeconds && sum(Object.values(stageSeconds)),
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
