/** What Wan would take on this device, from its real graphs over made-up weights. */
import { toTabreelError } from "../core/errors";
import type { Emit } from "../core/events";
import { describeDevice, haveSameFeatures, type Device, type Flops, type Tuning } from "../engine/device";
import { flopsOf, secondsFor } from "../engine/graph/cost";
import type { KernelReport } from "../engine/tuning/kernel-report";
import type { Manifest } from "../models/manifest";
import {
  syntheticEditManifest,
  syntheticManifest,
  syntheticPictureManifest,
  syntheticRife,
  syntheticTalkManifest,
  syntheticTurboManifest,
} from "../models/synthetic";
import { synthetic5bManifest } from "../models/wan22/synthetic";
import { planMemory } from "../pipeline/memory";
import { denoiseWork } from "../pipeline/memory/time-estimate";
import { planJob, type JobPlan } from "../pipeline/plan";
import type { Media, Recording } from "../request/inputs";
import { parseRequest, type GenerateRequest } from "../request/schema";
import { forgetDevices } from "../storage/device-store";
import { chooseDevice, withSpeed } from "./choose-device";
import { knownTunings } from "./device/test-results";
import { callOnce } from "./stages/stage-worker";

type Clip = readonly [size: string, frames: number];

const CLIPS: Clip[] = [
  ["320x192", 17],
  ["640x368", 33],
  ["832x480", 33],
  ["832x480", 81],
];
/** For devices that are too slow to time a block of any of those. */
const FRAGMENTS: Clip[] = [
  ["64x64", 1],
  ["320x192", 1],
];
export const PICTURE: Media = { files: [], digest: "", facts: { kind: "frames", frames: 1, width: 832, height: 480 } };
export const SPEECH: Recording = { file: new Blob(), digest: "", seconds: 28 / 25 };
const MODES: [name: string, manifest: () => Manifest, fields: Partial<GenerateRequest>][] = [
  ["Text, 81 frames, with wan-1.3b-turbo", syntheticTurboManifest, { frames: 81 }],
  ["A picture, with wan-1.3b-edit", syntheticEditManifest, { image: "picture" }],
  ["A picture, with wan-1.3b-i2v (50 steps)", syntheticPictureManifest, { image: "picture" }],
  ["Text, with RIFE to 48 fps", syntheticManifest, { fps: 48 }],
  [
    "1.12 s of speech at 512×512, with flashhead",
    syntheticTalkManifest,
    { image: "picture", audio: "speech", size: "512x512" },
  ],
];
/** With the budget in GB. */
const CLIPS_5B = [
  ["832x480", 121, 4],
  ["1280x704", 121, 8],
] as const;
const MAX_BLOCK_SECONDS = 6;

export interface BenchmarkReport {
  device: string;
  /** Each configuration that passed the self-test, with its FLOPs a second. */
  variants: { name: string; rates: Flops }[];
  /** On WebGPU: each kernel at the shapes of 832×480×81. */
  kernels: KernelReport | undefined;
  /** A pass with one layer, at the largest size that takes a few seconds. */
  block: { tokens: number; seconds: number; estimatedSeconds: number; flopsPerSecond: number };
  clips: { size: string; frames: number; memoryBytes: number; estimatedSeconds: number }[];
  /** The other models, at 832×480 and 33 frames unless they say otherwise. */
  modes: { name: string; memoryBytes: number; estimatedSeconds: number }[];
  /** `teraflops` is the work of the DiT's three steps. A clip that does not fit this device has no row. */
  wan5b: (BenchmarkReport["clips"][number] & { teraflops: number })[];
}

/** A worker has one device, so it can time only the variants that share the chosen one's features. */
async function timeKernels(device: Device, tunings: Tuning[], signal: AbortSignal): Promise<KernelReport | undefined> {
  const alike = tunings.filter((tuning) => haveSameFeatures(tuning.device, device));
  if (alike.length === 0) return undefined;
  return callOnce("benchmark", signal, "benchmarkKernels", device, alike);
}

export async function benchmark(
  choices: Pick<GenerateRequest, "backend" | "precision" | "kernels">,
  signal: AbortSignal,
  emit: Emit,
): Promise<BenchmarkReport> {
  // What is remembered may have been timed while the machine was busy.
  await forgetDevices();
  const manifest = syntheticManifest();
  const interpolator = { id: "", manifest: syntheticRife() };
  const plan = ([size, frames]: Clip, model = manifest, fields: Partial<GenerateRequest> = {}): JobPlan => {
    const request = parseRequest({ ...choices, prompt: "A fox trots through fresh snow", size, frames, ...fields });
    const inputs = { ...(fields.image && { image: PICTURE }), ...(fields.audio && { audio: SPEECH }) };
    return planJob(request, model, { format: "mp4", previews: true }, { inputs, interpolator });
  };
  let description = "";
  const note: Emit = (event) => {
    if (event.type === "device") description = event.description;
    emit(event);
  };
  const { limits, ...device } = await withSpeed(await chooseDevice(plan(CLIPS[0]), signal, note), signal);

  const { dit } = manifest.parts;
  const oneLayer = { ...manifest, parts: { ...manifest.parts, dit: { ...dit, config: { ...dit.config, layers: 1 } } } };
  const blocks = [...FRAGMENTS, ...CLIPS].map((clip) => {
    const job = plan(clip, oneLayer);
    const { layout, work } = planMemory(job, device, limits, job.memoryBytes).dit;
    return { job, layout, work, estimatedSeconds: secondsFor(work, limits.speed.rates) };
  });
  const { job, layout, work, estimatedSeconds } =
    blocks.findLast(({ estimatedSeconds }) => estimatedSeconds <= MAX_BLOCK_SECONDS) ?? blocks[0];
  const input = { latentShape: job.latentShape, chunking: layout, layers: 1, passes: 3 };
  const passes = await callOnce("benchmark", signal, "timePasses", device, input);
  const seconds = Math.min(...passes.slice(1));

  const estimate = (job: JobPlan): { memoryBytes: number; estimatedSeconds: number } => {
    const { bytes, seconds = NaN } = planMemory(job, device, limits, job.memoryBytes);
    return { memoryBytes: Math.round(bytes), estimatedSeconds: Math.round(seconds) };
  };
  const wan5b = CLIPS_5B.flatMap(([size, frames, memory]) => {
    const job = plan([size, frames], synthetic5bManifest(), { memory });
    try {
      const work = denoiseWork(planMemory(job, device, limits, job.memoryBytes).dit.work, job);
      return [{ size, frames, teraflops: Math.round(flopsOf(work) / 1e12), ...estimate(job) }];
    } catch (error) {
      if (toTabreelError(error).code !== "out-of-memory") throw error;
      return [];
    }
  });
  const tunings = device.backend === "webgpu" ? await knownTunings() : [];
  return {
    device: description,
    variants: (tunings.length > 0 ? tunings : [{ device, speed: limits.speed }]).map(({ device, speed }) => ({
      name: describeDevice(device),
      rates: speed.rates,
    })),
    kernels: await timeKernels(device, tunings, signal),
    block: { tokens: job.tokens, seconds, estimatedSeconds, flopsPerSecond: flopsOf(work) / seconds },
    clips: CLIPS.map((clip) => ({ size: clip[0], frames: clip[1], ...estimate(plan(clip)) })),
    modes: MODES.map(([name, model, fields]) => ({ name, ...estimate(plan(CLIPS[2], model(), fields)) })),
    wan5b,
  };
}
