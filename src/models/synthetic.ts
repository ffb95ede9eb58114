/** Wan 2.1 1.3B's shapes over made-up weights, so that it can be timed and weighed with no download. */
import type { Bits } from "../core/quantization";
import { range, type Bytes } from "../core/tensor";
import type { WeightUse } from "../engine/graph/graph";
import { clipWeights } from "./clip/graph";
import type {
  AdapterConfig,
  AudioConfig,
  FullEncoderConfig,
  RifeConfig,
  TextConfig,
  TinyDecoderConfig,
} from "./configs";
import { clipTokens, type ClipConfig, type DitConfig, type FullDecoderConfig } from "./configs";
import { adapterWeights } from "./flashhead/audio-adapter";
import { audioWeights } from "./flashhead/wav2vec2";
import type { AuxiliaryPack, BlobRef, Contents, Manifest, Part } from "./manifest";
import { NO_TEXT, PACK_FORMAT, storedBytes } from "./manifest";
import { rifeWeights } from "./rife/graph";
import { textWeights } from "./umt5/graph";
import { decoderWeights } from "./vae/build-decoder";
import { encoderWeights } from "./vae/build-encoder";
import { ditWeights } from "./wan/graph";
import { vaceWeights } from "./wan/vace";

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

const FULL_ENCODER: FullEncoderConfig = {
  channels: CHANNELS,
  stemWidth: 96,
  widths: [96, 192, 384, 384],
  blocks: 2,
  halvesTime: [false, true, true],
  statistics,
};
const CLIP: ClipConfig = {
  side: 224,
  patch: 14,
  dim: 1280,
  ffnDim: 5120,
  heads: 16,
  layers: 31,
  activation: "gelu",
  eps: 1e-5,
  crops: false,
  mean: [0.5, 0.5, 0.5],
  std: [0.25, 0.25, 0.25],
};
const WAV2VEC2: AudioConfig = {
  convolutions: [10, 3, 3, 3, 3, 2, 2].map((kernel, index) => ({ width: 512, kernel, stride: index === 0 ? 5 : 2 })),
  dim: 768,
  ffnDim: 3072,
  heads: 12,
  layers: 12,
  positionKernel: 128,
  positionGroups: 16,
  eps: 1e-5,
};
const ADAPTER: AdapterConfig = { heardDim: 12 * 768, hiddenDim: 512, tokens: 32, dim: 1536 };
const RIFE: RifeConfig = { widths: [192, 128, 96, 64, 32], features: true };

/** Every blob of every part has these bytes. They are small f16 values, and read as codes and scales just as well. */
export function syntheticBlob(): Bytes {
  let state = 1;
  const halves = new Uint16Array(BLOB_BYTES / 2).map(() => {
    state = Math.imul(state, 1_664_525) + 1_013_904_223;
    return ((state >>> 16) & 0x83ff) | 0x0c00;
  });
  return new Uint8Array(halves.buffer);
}

export function partOf<Config>(sha256: string, config: Config, uses: WeightUse[], bits?: Bits): Part<Config> {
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

export function autoencoderParts(
  sha256: string,
  tiny: TinyDecoderConfig,
  full: FullDecoderConfig,
  fullEncoder: FullEncoderConfig,
): Partial<Manifest["parts"]> {
  const tinyEncoder: TinyDecoderConfig = { ...tiny, widths: [64, 64, 64, 64] };
  return {
    tinyDecoder: partOf(sha256, tiny, decoderWeights({ kind: "tiny", config: tiny })),
    fullDecoder: partOf(sha256, full, decoderWeights({ kind: "full", config: full })),
    tinyEncoder: partOf(sha256, tinyEncoder, encoderWeights({ kind: "tiny", config: tinyEncoder })),
    fullEncoder: partOf(sha256, fullEncoder, encoderWeights({ kind: "full", config: fullEncoder })),
  };
}

/** `sha256` is that of the blob, for a host that serves it. */
export function syntheticDit(layers = DIT.layers, { sparse = false, sha256 = "" } = {}): Part<DitConfig> {
  const config = { ...DIT, layers, ...(sparse && { sparse }) };
  return partOf(sha256, config, ditWeights(config, 8), 8);
}

/** `wan-1.3b` without its tokenizer. */
export function syntheticManifest(sha256 = ""): Manifest {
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
      dit: syntheticDit(DIT.layers, { sha256 }),
      ...autoencoderParts(sha256, TINY, FULL, FULL_ENCODER),
    },
  };
}

/** `wan-1.3b-turbo`. */
export function syntheticTurboManifest(sha256 = ""): Manifest {
  const base = syntheticManifest(sha256);
  const dit = syntheticDit(DIT.layers, { sparse: true, sha256 });
  return { ...base, attentionRatio: 0.15, parts: { ...base.parts, dit } };
}

/** `wan-1.3b-edit`. */
export function syntheticEditManifest(sha256 = ""): Manifest {
  const base = syntheticManifest(sha256);
  const config = { layers: range(DIT.layers / 2).map((block) => 2 * block) };
  return { ...base, parts: { ...base.parts, vace: partOf(sha256, config, vaceWeights(DIT, config, 8), 8) } };
}

/** `wan-1.3b-i2v`. */
export function syntheticPictureManifest(sha256 = ""): Manifest {
  const base = syntheticManifest(sha256);
  const config = { ...DIT, image: { tokens: clipTokens(CLIP), dim: CLIP.dim } };
  const [dit, clip] = [partOf(sha256, config, ditWeights(config, 8), 8), partOf(sha256, CLIP, clipWeights(CLIP, 8), 8)];
  return {
    ...base,
    sampler: { kind: "euler", shift: 5, spacing: "diffusers" },
    defaults: { ...base.defaults, steps: 50, guidance: 6 },
    parts: { ...base.parts, dit, clip },
  };
}

/** `flashhead`. */
export function syntheticTalkManifest(sha256 = ""): Manifest {
  const base = syntheticManifest(sha256);
  const config = { ...DIT, listens: true as const };
  return {
    ...base,
    fps: 25,
    sampler: { kind: "renoise", shift: 5 },
    defaults: { ...base.defaults, size: { width: 512, height: 512 } },
    parts: {
      ...base.parts,
      text: NO_TEXT,
      dit: partOf(sha256, config, ditWeights(config, 8), 8),
      audio: partOf(sha256, WAV2VEC2, audioWeights(WAV2VEC2)),
      adapter: partOf(sha256, ADAPTER, adapterWeights(ADAPTER, 8), 8),
    },
  };
}

export function syntheticRife(sha256 = ""): AuxiliaryPack {
  const about = { title: "RIFE 4.26's shapes", description: "Made-up weights, for measuring.", credits: [] };
  return {
    format: PACK_FORMAT,
    kind: "interpolator",
    ...about,
    parts: { interpolator: partOf(sha256, RIFE, rifeWeights(RIFE)) },
  };
}
