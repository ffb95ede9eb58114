/** Wan 2.1 1.3B's shapes over made-up weights, so that it can be timed and weighed with no download. */
import type { DitConfig, FullDecoderConfig, TextConfig, TinyDecoderConfig } from "../core/configs";
import { PACK_FORMAT, storedBytes, type BlobRef, type Contents, type Manifest, type Part } from "../core/manifest";
import type { Bits } from "../core/quantization";
import type { Bytes } from "../core/tensor";
import type { WeightUse } from "../graph/graph";
import { decoderWeights } from "../models/decoders";
import { textWeights } from "../models/umt5";
import { ditWeights } from "../models/wan-dit";

const BLOB_BYTES = 2 ** 24;
const CHANNELS = 16;

const TEXT: TextConfig = {
  vocabulary: 256_384,
  dim: 4096,
  ffnDim: 10_240,
  heads: 64,
  headDim: 64,
  layers: 24,
  buckets: 32,
  maxDistance: 128,
  eps: 1e-6,
};
const DIT: DitConfig = {
  channels: CHANNELS,
  patch: [2, 2],
  heads: 12,
  headDim: 128,
  ffnDim: 8960,
  layers: 30,
  textDim: 4096,
  textLength: 512,
  timeDim: 256,
  crossAttentionNorm: true,
  eps: 1e-6,
};
const statistics = { mean: Array<number>(CHANNELS).fill(0), std: Array<number>(CHANNELS).fill(1) };
const TINY: TinyDecoderConfig = { channels: CHANNELS, widths: [256, 128, 64, 64], blocks: 3, statistics };
const FULL: FullDecoderConfig = {
  channels: CHANNELS,
  widths: [384, 384, 192, 96],
  blocks: 3,
  doublesTime: [true, true, false],
  statistics,
};

/** Every blob of every part has these bytes. They are small f16 values, and read as codes and scales just as well. */
export function standInBlob(): Bytes {
  let state = 1;
  const halves = new Uint16Array(BLOB_BYTES / 2).map(() => {
    state = Math.imul(state, 1_664_525) + 1_013_904_223;
    return ((state >>> 16) & 0x83ff) | 0x0c00;
  });
  return new Uint8Array(halves.buffer);
}

function partOf<Config>(sha256: string, config: Config, uses: WeightUse[], bits?: Bits): Part<Config> {
  const tensors: Contents["tensors"] = {};
  let offset = 0;
  for (const { name, shape, bits } of uses) {
    const type = bits ? (`q${bits}` as const) : "f16";
    tensors[name] = { type, shape: [...shape], offset };
    offset += storedBytes(type, shape);
  }
  const blobs = Array<BlobRef>(Math.ceil(offset / BLOB_BYTES)).fill({ sha256, bytes: BLOB_BYTES });
  return { config, tensors, blobs, ...(bits && { bits }) };
}

export function standInDit(layers = DIT.layers, sha256 = ""): Part<DitConfig> {
  const config = { ...DIT, layers };
  return partOf(sha256, config, ditWeights(config, 8), 8);
}

/** `wan-1.3b` without its tokenizer. `sha256` is that of the blob, for a host that serves it. */
export function standInManifest(sha256 = ""): Manifest {
  return {
    format: PACK_FORMAT,
    title: "Wan 2.1 1.3B's shapes",
    description: "Made-up weights, for measuring.",
    credits: [],
    fps: 16,
    sampler: { kind: "rcm" },
    defaults: { negativePrompt: "", size: { width: 832, height: 480 }, frames: 33, steps: 4, guidance: 1 },
    parts: {
      tokenizer: { blobs: [], tensors: {} },
      text: partOf(sha256, TEXT, textWeights(TEXT, 4), 4),
      dit: standInDit(DIT.layers, sha256),
      tinyDecoder: partOf(sha256, TINY, decoderWeights({ kind: "tiny", config: TINY })),
      fullDecoder: partOf(sha256, FULL, decoderWeights({ kind: "full", config: FULL })),
    },
  };
}
