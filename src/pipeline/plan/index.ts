import { TabreelError } from "../../core/errors";
import type { Notice } from "../../core/events";
import { sizeOf, type Shape, type Size } from "../../core/tensor";
import { shownCount } from "../../media/transform/timing";
import type { RifeConfig, VaceConfig } from "../../models/configs";
import { familyOf } from "../../models/families";
import type { AuxiliaryPack, BlobRef, Contents, DecoderPart, EncoderPart, Manifest, Part } from "../../models/manifest";
import {
  blobsOf,
  bytesOf,
  decodersOf,
  defaultParts,
  encodersOf,
  partsByStage,
  preferredDecoders,
} from "../../models/manifest";
import type { Inputs, LoraRecord } from "../../request/inputs";
import { refuse } from "../../request/refuse";
import { REMOTE_STAGES, type Remote, type RemoteStage } from "../../request/remote";
import type { BackendChoice, EditingFields, KernelChoice, PrecisionChoice, ValidRequest } from "../../request/schema";
import { DEFAULT_MEMORY, randomSeed } from "../../request/schema";
import type { OutputFormat } from "../stages";
import { checkRequest } from "./check-request";
import { modelOptionsOf, type ModelOptions } from "./model-options";
import { loraNotices, noticesFor, remoteNotices, type OpenedLoras } from "./notices";
import { exportAdvice } from "./shot";
import { encodingOf, planTimeline, type ClipTimeline } from "./timeline";

/** A little over 1280×720×81, the largest clip that any Wan 2.1 model was trained on. */
export const MAX_TOKENS = 80_000;

/** A request with every default filled in. It is a valid request itself, and with the same inputs makes the same clip. */
export interface Settings extends EditingFields, ModelOptions {
  model: string;
  prompt: string;
  negativePrompt: string;
  size: string;
  frames: number;
  steps: number;
  guidance: number;
  seed: number;
  decoder: "tiny" | "full";
  loras?: LoraRecord[];
  /** What the prompt was before it was enhanced. */
  originalPrompt?: string;
}

/** What a caller is told about a job before it starts. */
export interface Plan {
  settings: Settings;
  /** Of the finished clip. */
  fps: number;
  frames: number;
  segments: number;
  tokens: number;
  /** The weights that this clip needs, and how much of that is not in the browser yet. */
  modelBytes: number;
  downloadBytes: number;
  notices: Notice[];
}

/** The same, with what it takes on this device. */
export interface DevicePlan extends Plan {
  device: string;
  /** The most that the job holds at once. Zero on wasm. */
  gpuBytes: number;
  /** With nothing cached, and without the download. */
  estimatedSeconds: number;
}

export interface PlanOptions {
  format: OutputFormat;
  previews: boolean;
  remote?: Remote | undefined;
}

/** What the request's pictures and clips turned out to be, and the pack that interpolates, if there is one. */
export interface Resources {
  inputs?: Inputs;
  interpolator?: { id: string; manifest: AuxiliaryPack } | undefined;
  loras?: OpenedLoras | undefined;
}

/** Everything about a job that can be known before it starts. */
export interface JobPlan {
  manifest: Manifest;
  settings: Settings;
  backend: BackendChoice;
  precision: PrecisionChoice;
  kernels: KernelChoice;
  /** The budget that the planner fits the job to. */
  memoryBytes: number;
  format: OutputFormat;
  omitPrompt: boolean;
  size: Size;
  timeline: ClipTimeline;
  shownFrames: number;
  /** The latents of the whole clip, padded to the networks' strides. The frames are trimmed afterwards. */
  latentShape: Shape;
  /** What the DiT works on at once: a segment's latents, after those of any reference pictures. */
  segmentShape: Shape;
  tokens: number;
  /** The prompt, with guidance the negative prompt, and then the later segments' prompts. */
  prompts: string[];
  /** The DiT's passes in a step. */
  passes: number;
  /** The steps that run, if sampling starts from a source. */
  sourceSteps: number | undefined;
  /** The most latent frames that any segment pins. */
  pinnedFrames: number;
  encoder: EncoderPart | undefined;
  vace: Part<VaceConfig> | undefined;
  decoder: DecoderPart;
  previewDecoder: DecoderPart | undefined;
  loras: Resources["loras"];
  helper: Resources["interpolator"];
  interpolator: Part<RifeConfig> | undefined;
  /** With only those stages that this job has. */
  remote: Remote | undefined;
  /** Of the model's own pack, for the stages that run here. */
  blobs: BlobRef[];
  notices: Notice[];
}

/** The first of a pack's encoders or decoders, or the kind that was asked for. */
function choose<Choice extends { kind: string }>(
  role: "encoder" | "decoder",
  all: Choice[],
  request: ValidRequest,
): Choice {
  return (
    all.find(({ kind }) => kind === (request[role] ?? kind)) ??
    refuse(`${role} must be ${all[0].kind} for ${request.model}, which has no other.`)
  );
}

function shapesOf(
  manifest: Manifest,
  timeline: ClipTimeline,
): Pick<JobPlan, "latentShape" | "segmentShape" | "tokens"> {
  const { size, made, segmentFrames, references } = timeline;
  const { channels, patch } = manifest.parts.dit.config;
  const { strides, overlap } = familyOf(manifest);
  const grid = [size.height, size.width].map((side, axis) => Math.ceil(side / strides.pixels / patch[axis]));
  const latentsOf = (frames: number): number => Math.ceil((frames + strides.frames - 1) / strides.frames);
  const shapeOf = (latents: number): Shape => [channels, latents, grid[0] * patch[0], grid[1] * patch[1]];
  const atOnce = latentsOf(segmentFrames) + references.length;
  if (made > 0 && atOnce * sizeOf(grid) > MAX_TOKENS) {
    const [needed, most] = [atOnce * sizeOf(grid), MAX_TOKENS].map((count) => count.toLocaleString("en"));
    const lower = overlap > 0 ? "Lower the size or segmentFrames." : "Lower the size or the frames.";
    const advice = [lower, exportAdvice(size, manifest) ?? []].flat().join(" ");
    refuse(
      `${segmentFrames} frames at ${size.width}×${size.height} are ${needed} tokens, and a clip can have ${most}. ${advice}`,
    );
  }
  return {
    latentShape: shapeOf(latentsOf(made)),
    segmentShape: shapeOf(atOnce),
    tokens: latentsOf(made) * sizeOf(grid),
  };
}

/** Fixes every shape and default, and refuses what cannot run. */
export function planJob(
  request: ValidRequest,
  manifest: Manifest,
  { format, previews, remote: server }: PlanOptions,
  { inputs = {}, interpolator, loras }: Resources = {},
): JobPlan {
  const { defaults, parts } = manifest;
  const contextStage = familyOf(manifest).context.stage;
  const { model, prompt, negativePrompt = defaults.negativePrompt, seed = randomSeed() } = request;
  const { steps = defaults.steps, guidance = defaults.guidance } = request;
  checkRequest(request, manifest);
  const decoder = choose("decoder", preferredDecoders(manifest), request);
  const timeline = planTimeline(request, manifest, { format, seed, inputs });
  const { size, segments, source, copied, made, rates, interpolates } = timeline;
  if (interpolates && !interpolator) {
    const advice = "Run: tabreel pull rife, where the models are served.";
    throw new TabreelError("model-not-found", `going from ${rates.made} to ${rates.shown} fps needs RIFE. ${advice}`);
  }
  const helper = interpolates ? interpolator : undefined;
  const encodings = segments.flatMap((_, index) => encodingOf(timeline, manifest, index) ?? []);
  const encoder = encodings.length > 0 ? choose("encoder", encodersOf(manifest), request) : undefined;
  const vace = encodings.some(({ kind }) => kind === "control") ? parts.vace : undefined;
  const previewDecoder = previews && made > 0 ? decodersOf(manifest)[0] : undefined;
  const weights: Record<RemoteStage, (Contents | undefined)[]> = {
    ...partsByStage(manifest),
    ...(contextStage !== "text" && { text: [] }),
    encode: [encoder],
    denoise: [parts.dit, vace],
  };
  const stages = REMOTE_STAGES.filter((stage) => made > 0 && weights[stage].some(Boolean));
  const sent = stages.filter((stage) => server?.stages.includes(stage));
  const remote = server && sent.length > 0 ? { ...server, stages: sent } : undefined;
  const used = [...stages.flatMap((stage) => (sent.includes(stage) ? [] : weights[stage])), decoder, previewDecoder];
  // A demo is small, and once it has run it works offline in every mode.
  const needed = made > 0 ? [...used, ...(manifest.demo && !remote ? defaultParts(manifest) : [])] : [];

  const guiding = guidance > 1 ? [prompt, negativePrompt] : [prompt];
  const later = new Set(
    segments.flatMap(({ prompt }) => (prompt === undefined || guiding.includes(prompt) ? [] : prompt)),
  );
  const settings = {
    model,
    prompt,
    negativePrompt,
    size: `${size.width}x${size.height}`,
    frames: made || copied,
    steps,
    guidance,
    seed,
    decoder: decoder.kind,
    ...modelOptionsOf(request, manifest),
    ...timeline.fields,
    ...(encoder && { encoder: encoder.kind }),
    ...(loras && { loras: loras.loras.map(({ name, sha256, strength }) => ({ name, sha256, strength })) }),
    ...(request.originalPrompt !== undefined && { originalPrompt: request.originalPrompt }),
  };
  return {
    manifest,
    settings,
    backend: request.backend,
    precision: parts.dit.bits || request.precision === "int8" ? request.precision : "fp32",
    kernels: request.kernels ?? "auto",
    memoryBytes: 1e9 * (request.memory ?? DEFAULT_MEMORY),
    format,
    omitPrompt: request.omitPrompt ?? false,
    size,
    timeline,
    shownFrames: shownCount(rates, copied + made),
    ...shapesOf(manifest, timeline),
    prompts: contextStage === "text" ? [...guiding, ...later] : [],
    passes: guiding.length,
    sourceSteps: source && source.strength < 1 ? Math.max(1, Math.floor(steps * source.strength)) : undefined,
    pinnedFrames: Number(encodings.some(({ pinsFirstFrame }) => pinsFirstFrame)),
    encoder,
    vace,
    decoder,
    previewDecoder,
    loras,
    helper,
    remote,
    interpolator: helper?.manifest.parts.interpolator,
    blobs: blobsOf(needed.filter((part) => part !== undefined)),
    notices: [
      ...noticesFor(request, manifest, timeline, guidance),
      ...(loras ? loraNotices(loras) : []),
      ...remoteNotices(remote, { contextStage, hasPictures: encoder !== undefined, hasLoras: loras !== undefined }),
      ...(format === "png" && request.audio
        ? [{ code: "no-sound" as const, message: "PNG frames have no sound." }]
        : []),
      ...(source?.notices.filter(({ code }) => format === "mp4" || code !== "no-sound") ?? []),
    ],
  };
}

/** Those of the model and of its helper. */
export function allBlobsFor({ blobs, interpolator }: JobPlan): BlobRef[] {
  return [...blobs, ...(interpolator?.blobs ?? [])];
}

export function summarizePlan(plan: JobPlan, missing: BlobRef[]): Plan {
  const { settings, timeline, shownFrames: frames, tokens, notices } = plan;
  const [modelBytes, downloadBytes] = [allBlobsFor(plan), missing].map(bytesOf);
  const [fps, segments] = [timeline.rates.shown, timeline.segments.length];
  return { settings, fps, frames, segments, tokens, modelBytes, downloadBytes, notices };
}

/** The settings that make a clip of which only `frames` were made. */
export function settingsAfter({ settings, timeline: { segments, copied } }: JobPlan, frames: number): Settings {
  if (frames === settings.frames) return settings;
  const begun = segments.filter(
    ({ first, overlap, prompt }) => prompt !== undefined && first + overlap < copied + frames,
  );
  const segmentPrompts = settings.segmentPrompts?.slice(0, begun.length - 1);
  return { ...settings, frames, ...(segmentPrompts && { segmentPrompts }) };
}
