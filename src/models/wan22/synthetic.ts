/** Wan 2.2 TI2V-5B's shapes over made-up weights. */
import type { DitConfig, FullDecoderConfig, FullEncoderConfig, TinyDecoderConfig } from "../configs";
import type { Manifest } from "../manifest";
import { autoencoderParts, partOf, syntheticManifest } from "../synthetic";
import { ditWeights } from "../wan/graph";
import { BASE_SAMPLING, FAST_SAMPLING, WAN22_CHANNELS, WAN22_CLIP, type Sampling } from "./family";

const LATENTS = { channels: WAN22_CHANNELS, patch: 2 as const };
const statistics = { mean: Array<number>(WAN22_CHANNELS).fill(0), std: Array<number>(WAN22_CHANNELS).fill(1) };
const TINY: TinyDecoderConfig = { ...LATENTS, widths: [256, 128, 64, 64], blocks: 3 };
const FULL: FullDecoderConfig = {
  ...LATENTS,
  widths: [1024, 1024, 512, 256],
  blocks: 3,
  doublesTime: [true, true, false],
  statistics,
};
const FULL_ENCODER: FullEncoderConfig = {
  ...LATENTS,
  stemWidth: 160,
  widths: [160, 320, 640, 640],
  blocks: 2,
  halvesTime: [false, true, true],
  statistics,
};

/** `wan-5b` without its tokenizer. */
export function synthetic5bManifest(sha256 = "", { sampler, steps, guidance }: Sampling = FAST_SAMPLING): Manifest {
  const base = syntheticManifest(sha256);
  const { fps, size, frames } = WAN22_CLIP;
  const dit: DitConfig = {
    ...base.parts.dit.config,
    channels: WAN22_CHANNELS,
    heads: 24,
    ffnDim: 14_336,
    tokenTimesteps: true,
  };
  return {
    ...base,
    title: "Wan 2.2 5B's shapes",
    fps,
    sampler,
    defaults: { ...base.defaults, size, frames, steps, guidance },
    bestAt: { pixels: [1, size.width * size.height], frames: [1, frames] },
    parts: {
      ...base.parts,
      dit: partOf(sha256, dit, ditWeights(dit, 8), 8),
      ...autoencoderParts(sha256, TINY, FULL, FULL_ENCODER),
    },
  };
}

/** `wan-5b-base`. */
export function synthetic5bBaseManifest(sha256 = ""): Manifest {
  return synthetic5bManifest(sha256, BASE_SAMPLING);
}
