/** The work and the time of a job's stages, once they are fitted. */
import type { Stage } from "../../core/errors";
import { sum } from "../../core/tensor";
import type { Flops, KernelOptions } from "../../engine/device";
import { costOf, secondsFor, totalWork, type Cost } from "../../engine/graph/cost";
import { clipGraphs } from "../../models/clip/graph";
import { familyOf } from "../../models/families";
import type { ContextCost } from "../../models/family";
import { bytesOf, type Contents } from "../../models/manifest";
import type { DecoderMemoryPlan } from "../../models/vae/decoder-memory";
import type { EncoderMemoryPlan } from "../../models/vae/encoder-memory";
import type { DitMemoryPlan } from "../../models/wan/memory";
import type { JobPlan } from "../plan";

/** A preview may take this share of a step's time, or this many seconds, and have this many pixels. */
const [PREVIEW_SHARE_OF_STEP, PREVIEW_SECONDS, PREVIEW_PIXELS] = [0.05, 0.5, 2 ** 23];
const SLOW_PREVIEW_SECONDS = 3;
/** Not measured: a modest disk, and the start of a worker. */
const [DISK_BYTES_A_SECOND, SECONDS_A_WORKER] = [4e8, 1];

export interface Times {
  /** With nothing cached, and without the download. Unknown on a device that has not been measured. */
  seconds: number | undefined;
  /** For one segment. */
  stageSeconds: Partial<Record<Stage, number>> | undefined;
}

export interface FittedStages {
  dit: DitMemoryPlan;
  encoder: EncoderMemoryPlan | undefined;
  decoder: DecoderMemoryPlan;
  preview: DecoderMemoryPlan | undefined;
  /** Whether every stage's worker stays from one segment to the next. */
  keepsWorkers: boolean;
}

export const UNTIMED: Times = { seconds: undefined, stageSeconds: undefined };

export function clipLayerCost(kernels: KernelOptions, { manifest }: JobPlan): Cost | undefined {
  const { clip } = manifest.parts;
  return clip && costOf(clipGraphs({ kernels, bits: clip.bits }, clip.config).layer);
}

export function encodeWork(
  { frameWork }: EncoderMemoryPlan,
  { vace, manifest, sourceSteps, timeline }: JobPlan,
): Flops {
  const job = {
    segmentFrames: timeline.segmentFrames,
    usesControl: !!vace,
    startsFromSource: sourceSteps !== undefined,
  };
  return totalWork([familyOf(manifest).encodedFrames(job), frameWork]);
}

export function denoiseWork(passWork: Flops, { sourceSteps, settings, passes }: JobPlan): Flops {
  return totalWork([(sourceSteps ?? settings.steps) * passes, passWork]);
}

export function decodeWork({ firstWork, frameWork }: DecoderMemoryPlan, frames: number): Flops {
  return totalWork([1, firstWork], [frames - 1, frameWork]);
}

/** A preview moves for as many frames as cost little. */
function affordableFrames(
  { firstWork, frameWork }: DecoderMemoryPlan,
  step: Flops,
  rates: Flops,
  { manifest, timeline, size }: JobPlan,
): number {
  const { frames } = familyOf(manifest).strides;
  const first = secondsFor(firstWork, rates);
  // Unless the device is very slow, there is always a second latent frame, and so some motion.
  const least = first < SLOW_PREVIEW_SECONDS ? (frames + 0.5) * secondsFor(frameWork, rates) : 0;
  const spare = Math.max(least, PREVIEW_SECONDS - first, PREVIEW_SHARE_OF_STEP * secondsFor(step, rates) - first);
  const later = Math.min(spare / secondsFor(frameWork, rates), PREVIEW_PIXELS / (size.width * size.height));
  return Math.min(timeline.segmentFrames, 1 + frames * Math.max(0, Math.floor(later / frames)));
}

export function timeCopy(interpolationWork: Flops, rates: Flops): Times {
  const seconds = SECONDS_A_WORKER + secondsFor(interpolationWork, rates);
  return { seconds, stageSeconds: { decode: seconds } };
}

/** `interpolationWork` is that of the whole clip. */
export function timeJob(
  kernels: KernelOptions,
  plan: JobPlan,
  fitted: FittedStages & { context: ContextCost; interpolationWork: Flops },
  rates: Flops,
): Times & { previewFrames: number } {
  const { interpolationWork, context, encoder, decoder, preview } = fitted;
  const passWork = fitted.dit.work;
  const { clip, dit } = plan.manifest.parts;
  const { segments, segmentFrames } = plan.timeline;
  const made = segments.filter(({ prompt }) => prompt !== undefined).length;
  const previewFrames = preview ? affordableFrames(preview, totalWork([plan.passes, passWork]), rates, plan) : 1;
  const previews = preview
    ? totalWork([plan.sourceSteps ?? plan.settings.steps, decodeWork(preview, previewFrames)])
    : {};
  const startOf = ({ blobs }: Contents): number =>
    (SECONDS_A_WORKER + bytesOf(blobs) / DISK_BYTES_A_SECOND) / (fitted.keepsWorkers ? made : 1);
  const timeOf = (part: Contents | undefined, ...terms: [number, Partial<Flops>][]): number =>
    part?.blobs.length ? startOf(part) + secondsFor(totalWork(...terms), rates) : 0;
  const stageSeconds = {
    text: 0,
    audio: 0,
    [familyOf(plan.manifest).context.stage]: timeOf(context.part, [1, context.work()]),
    picture: timeOf(clip, [clip?.config.layers ?? 0, clipLayerCost(kernels, plan)?.work ?? {}]),
    encode: timeOf(plan.encoder, [1, encoder ? encodeWork(encoder, plan) : {}]),
    denoise: timeOf(dit, [1, denoiseWork(passWork, plan)], [1, previews]),
    decode: timeOf(plan.decoder, [1, decodeWork(decoder, segmentFrames)], [1 / made, interpolationWork]),
  };
  // How long a server takes is not known here.
  for (const stage of plan.remote?.stages ?? []) stageSeconds[stage] = 0;
  return {
    previewFrames,
    stageSeconds,
    seconds: made * sum(Object.values(stageSeconds)) - (made - 1) * stageSeconds.text,
  };
}
