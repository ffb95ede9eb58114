/** All that differs between kinds of DiT. `families.ts` picks one. A family holds no runner, so the page can load it. */
import type { Notice } from "../core/events";
import type { Shape, Tensor } from "../core/tensor";
import type { Flops, KernelOptions } from "../engine/device";
import type { Value } from "../engine/graph/graph";
import type { Params } from "../engine/graph/params";
import type { Field, InputField } from "../request/options";
import type { ValidRequest } from "../request/schema";
import type { Ability } from "./catalogue";
import { FRAMES_PER_LATENT, type DitConfig } from "./configs";
import type { Contents, Manifest } from "./manifest";

/** Two latent frames, which show a model the motion. */
export const MOTION_FRAMES = 1 + FRAMES_PER_LATENT;

export interface Segment {
  /** Its place in the clip, and its length. Both count the overlap. */
  first: number;
  frames: number;
  /** The frames that it shares with the one before. */
  overlap: number;
  /** Absent if its frames are the source's own. */
  prompt?: string;
}

/** `length` is that of a segment of new frames. */
export interface Segments {
  segments: Segment[];
  length: number;
}

/** What a segment's known frames are encoded into. */
export interface Encoding {
  /** Which of the conditioning tensors the DiT takes. */
  kind: "control" | "condition" | "none";
  startsFromSource: boolean;
  /** Whether the first frame is known, and its latents are pinned. */
  pinsFirstFrame?: boolean;
}

export interface ContextJob {
  manifest: Manifest;
  prompts: string[];
  segmentShape: Shape;
}

/** What the encoder of a job's context takes. */
export interface ContextCost {
  part: Contents;
  bytes: number;
  largestBuffer: number;
  /** The rows that the DiT gets. */
  rows: number;
  work(): Flops;
}

/** What a DiT's cross-attention reads. */
export interface CrossContext {
  /** The stage that encodes it. */
  stage: "text" | "audio";
  /** Whether that stage runs for each segment, or else once for a job. */
  perSegment: boolean;
  cost: (kernels: KernelOptions, job: ContextJob) => ContextCost;
  /** The rows that an encoding of about `given` may have, for a job with these latents. */
  validRows(manifest: Manifest, latentShape: Shape, given: number): number;
  /** The rows of the one graph that serves all these encodings. */
  rows(config: DitConfig, encodings: readonly { shape: Shape }[]): number;
  /** From the encoder's width to the DiT's. `input` declares the encoding. */
  embed(p: Params, config: DitConfig, input: (width: number) => Value): Value;
  /** A bias on the logits with a row for each token, if tokens do not all read the same rows. */
  tokenBias?: (grid: Shape, rows: number) => Tensor;
}

export interface ModelFamily {
  /** The pixels on a side, and the frames, that one latent stands for. */
  strides: { pixels: number; frames: number };
  abilities: Ability[];
  context: CrossContext;
  /** The frames from which a segment continues the one before. Zero if it cannot. */
  overlap: number;
  /** Whether a source is cropped to the model's own size, where others take the source's shape. */
  hasFixedSize: boolean;
  /** The inputs that every request has to have, unless its pack gives a default. */
  requires: InputField[];
  /** The fields that have no meaning to it, which a form leaves out. */
  omits: Field[];
  /** Refuses what it cannot make. */
  checkRequest(request: ValidRequest, manifest: Manifest): void;
  noticesFor(request: ValidRequest, manifest: Manifest): Notice[];
  /** For a family whose clips last as long as their sound, and are cut by it. */
  timing?: {
    frames(request: ValidRequest, manifest: Manifest, soundSeconds: number | undefined): number;
    cut(request: ValidRequest, manifest: Manifest, frames: number): Segments;
    /** One segment of that cut, and their number, for a clip of `frames` so far. */
    segment(index: number, length: number, frames: number): Segment;
    count(length: number, frames: number): number;
  };
  encodingFor(segment: { hasKnownFrames: boolean; startsFromSource: boolean }): Encoding | undefined;
  /** The frames that go through the encoder for one segment. */
  encodedFrames(job: { segmentFrames: number; usesControl: boolean; startsFromSource: boolean }): number;
  /** The channels that the DiT reads beside its latents. */
  conditionChannels(config: DitConfig): number;
}
