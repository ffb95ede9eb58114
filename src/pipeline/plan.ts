import { FRAMES_PER_LATENT, PIXELS_PER_LATENT, RCM_MAX_STEPS } from "../core/configs";
import { TabreelError } from "../core/errors";
import type { Notice } from "../core/events";
import { blobsOf, bytesOf, decodersOf, type BlobRef, type DecoderPart, type Manifest } from "../core/manifest";
import {
  DEFAULT_MEMORY,
  randomSeed,
  type BackendChoice,
  type PrecisionChoice,
  type ValidRequest,
} from "../core/request";
import { roundUp, type Shape, type Size } from "../core/tensor";
import type { OutputFormat } from "../stages/types";

/** A little over 1280×720×81, the largest clip that any Wan 2.1 model was trained on. */
const MOST_TOKENS = 80_000;

/** A request with every default filled in. It is a valid request itself, and makes the same clip again. */
export interface Settings {
  model: string;
  prompt: string;
  negativePrompt: string;
  size: string;
  frames: number;
  steps: number;
  guidance: number;
  seed: number;
  decoder: "tiny" | "full";
}

/** What a caller is told about a job before it starts. */
export interface Plan {
  settings: Settings;
  fps: number;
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
}

/** Everything about a job that can be known before it starts. */
export interface JobPlan {
  manifest: Manifest;
  settings: Settings;
  backend: BackendChoice;
  precision: PrecisionChoice;
  /** The budget that the planner fits the job to. */
  memoryBytes: number;
  format: OutputFormat;
  omitPrompt: boolean;
  size: Size;
  /** The networks work on a clip padded to their strides, which is trimmed afterwards. */
  latentShape: Shape;
  tokens: number;
  /** The prompt and, with guidance, the negative prompt. */
  prompts: string[];
  decoder: DecoderPart;
  previewDecoder: DecoderPart | undefined;
  blobs: BlobRef[];
  notices: Notice[];
}

function refuse(detail: string): never {
  throw new TabreelError("invalid-request", detail);
}

function* noticesFor(
  request: ValidRequest,
  { title, bestAt, defaults, parts }: Manifest,
  settings: Settings,
  size: Size,
): Generator<Notice> {
  const asked = request.size ?? defaults.size;
  if (asked.width !== size.width || asked.height !== size.height) {
    const message = `MP4 video needs even sides, so the clip will be ${size.width}×${size.height}, not ${asked.width}×${asked.height}.`;
    yield { code: "size-changed", message };
  }
  const within = (value: number, [least, most]: [number, number]): boolean => value >= least && value <= most;
  if (bestAt && !(within(size.width * size.height, bestAt.pixels) && within(settings.frames, bestAt.frames))) {
    const best = `${defaults.size.width}×${defaults.size.height} and ${defaults.frames} frames`;
    yield {
      code: "untrained-shape",
      message: `${title} may give poor pictures at this size or length. It does well at ${best}.`,
    };
  }
  if (request.negativePrompt && settings.guidance <= 1) {
    yield { code: "negative-prompt-unused", message: "The negative prompt has no effect unless guidance is above 1." };
  }
  if (request.precision === "fp16" && !parts.dit.bits) {
    yield { code: "precision", message: `Only quantised weights have an fp16 path, so ${title} runs in fp32.` };
  }
}

/** Fixes every shape and default, and refuses what cannot run. */
export function planJob(request: ValidRequest, manifest: Manifest, { format, previews }: PlanOptions): JobPlan {
  const { defaults, parts, sampler } = manifest;
  const { model, prompt, negativePrompt = defaults.negativePrompt, seed = randomSeed() } = request;
  const { frames = defaults.frames, steps = defaults.steps, guidance = defaults.guidance } = request;
  if (sampler.kind === "rcm" && steps > RCM_MAX_STEPS) {
    refuse(`steps must be between 1 and ${RCM_MAX_STEPS} for ${model}; got ${steps}.`);
  }
  const decoders = decodersOf(manifest);
  const decoder =
    decoders.find(({ kind }) => kind === (request.decoder ?? kind)) ??
    refuse(`decoder must be ${decoders[0].kind} for ${model}, which has no other.`);
  const previewDecoder = previews ? decoders[0] : undefined;

  const asked = request.size ?? defaults.size;
  const step = format === "mp4" ? 2 : 1;
  const size = { width: roundUp(asked.width, step), height: roundUp(asked.height, step) };
  const { channels, patch } = parts.dit.config;
  const [rows, columns] = [size.height, size.width].map((side, axis) =>
    Math.ceil(side / PIXELS_PER_LATENT / patch[axis]),
  );
  const latentFrames = 1 + Math.ceil((frames - 1) / FRAMES_PER_LATENT);
  const tokens = latentFrames * rows * columns;
  if (tokens > MOST_TOKENS) {
    const [needed, most] = [tokens, MOST_TOKENS].map((count) => count.toLocaleString("en"));
    refuse(
      `${frames} frames at ${size.width}×${size.height} are ${needed} tokens, and a clip can have ${most}. Lower the size or the frames.`,
    );
  }

  const dimensions = `${size.width}x${size.height}`;
  const settings = {
    model,
    prompt,
    negativePrompt,
    size: dimensions,
    frames,
    steps,
    guidance,
    seed,
    decoder: decoder.kind,
  };
  return {
    manifest,
    settings,
    backend: request.backend,
    precision: parts.dit.bits ? request.precision : "fp32",
    memoryBytes: 1e9 * (request.memory ?? DEFAULT_MEMORY),
    format,
    omitPrompt: request.omitPrompt ?? false,
    size,
    latentShape: [channels, latentFrames, rows * patch[0], columns * patch[1]],
    tokens,
    prompts: guidance > 1 ? [prompt, negativePrompt] : [prompt],
    decoder,
    previewDecoder,
    blobs: blobsOf([parts.tokenizer, parts.text, parts.dit, decoder, previewDecoder ?? decoder]),
    notices: [...noticesFor(request, manifest, settings, size)],
  };
}

export function summarizePlan({ settings, manifest, tokens, blobs, notices }: JobPlan, missing: BlobRef[]): Plan {
  return { settings, fps: manifest.fps, tokens, modelBytes: bytesOf(blobs), downloadBytes: bytesOf(missing), notices };
}
