/** What a pack says about each network and its sampler. The bounds keep a hostile file from building a huge graph. */
import * as v from "valibot";
import { integerBetween } from "./validate";

/** Every autoencoder here has this stride, so a clip has 4k+1 frames. */
export const FRAMES_PER_LATENT = 4;
export const PIXELS_PER_LATENT = 8;

const Width = integerBetween(1, 2 ** 20);
const Depth = integerBetween(1, 256);
const Finite = v.pipe(v.number(), v.finite());
const Positive = v.pipe(Finite, v.gtValue(0));
const Even = v.pipe(Width, v.multipleOf(2, "must be even"));
const LatentChannels = integerBetween(4, 1024);

export const TextConfig = v.object({
  vocabulary: Width,
  dim: Width,
  ffnDim: Width,
  heads: Depth,
  headDim: Width,
  layers: Depth,
  buckets: Even,
  maxDistance: Width,
  eps: Positive,
});
export type TextConfig = v.InferOutput<typeof TextConfig>;

export const DitConfig = v.object({
  channels: LatentChannels,
  /** Height and width of a patch, in latents. */
  patch: v.strictTuple([integerBetween(1, 8), integerBetween(1, 8)]),
  heads: Depth,
  headDim: Even,
  ffnDim: Width,
  layers: Depth,
  textDim: Width,
  /** The length that text is padded to, and cut at. */
  textLength: integerBetween(2, 4096),
  timeDim: Even,
  crossAttentionNorm: v.boolean(),
  eps: Positive,
});
export type DitConfig = v.InferOutput<typeof DitConfig>;

/** A decoder with these reads `latent × std + mean`. */
const LatentStatistics = v.object({ mean: v.array(Finite), std: v.array(Finite) });
export type LatentStatistics = v.InferOutput<typeof LatentStatistics>;

const LevelWidths = v.strictTuple([Width, Width, Width, Width]);

export const FullDecoderConfig = v.object({
  channels: LatentChannels,
  /** From the coarsest level to the finest. */
  widths: LevelWidths,
  blocks: Depth,
  doublesTime: v.pipe(
    v.strictTuple([v.boolean(), v.boolean(), v.boolean()]),
    v.check((levels) => 2 ** levels.filter(Boolean).length === FRAMES_PER_LATENT, "must hold true exactly twice"),
  ),
  statistics: LatentStatistics,
});
export type FullDecoderConfig = v.InferOutput<typeof FullDecoderConfig>;

export const TinyDecoderConfig = v.object({
  channels: LatentChannels,
  widths: LevelWidths,
  blocks: Depth,
  statistics: v.optional(LatentStatistics),
});
export type TinyDecoderConfig = v.InferOutput<typeof TinyDecoderConfig>;

export const SamplerConfig = v.variant("kind", [
  v.object({ kind: v.literal("rcm") }),
  v.object({
    kind: v.literal("euler"),
    shift: Positive,
    /** `trailing` is 1, 1 − 1/n, …, 1/n before the shift. `diffusers` is FlowMatchEulerDiscreteScheduler's. */
    spacing: v.picklist(["trailing", "diffusers"]),
  }),
  v.object({
    kind: v.literal("unipc"),
    shift: Positive,
    order: integerBetween(1, 3),
  }),
]);
export type SamplerConfig = v.InferOutput<typeof SamplerConfig>;

export const RCM_MAX_STEPS = 4;
