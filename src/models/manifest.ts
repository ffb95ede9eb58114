/** The pack format. `docs/models.md` describes it. */
import * as v from "valibot";
import { TabreelError } from "../core/errors";
import { FLOAT_BYTES } from "../core/floats";
import { BLOCK, codeBytes, scaleBytes, type Bits } from "../core/quantization";
import { sizeOf, sum, type Shape } from "../core/tensor";
import { integerBetween, parseJson, quote, Sha256, validate, WebAddress } from "../core/validate";
import { SamplerConfig } from "../engine/sampling/config";
import type { RemoteStage } from "../request/remote";
import { AttentionRatio, ModelId, settingFields } from "../request/schema";
import {
  AdapterConfig,
  AudioConfig,
  ClipConfig,
  clipTokens,
  DitConfig,
  FullDecoderConfig,
  FullEncoderConfig,
  LanguageConfig,
  RifeConfig,
  TextConfig,
  TinyDecoderConfig,
  TinyEncoderConfig,
  UpscalerConfig,
  VaceConfig,
} from "./configs";
import { SiteLayout } from "./site-layout";

export const PACK_FORMAT = 1;
export const MAX_BLOB_BYTES = 64 * 2 ** 20;

const Count = integerBetween(0, Number.MAX_SAFE_INTEGER);
const Span = v.strictTuple([Count, Count]);

const BlobRef = v.object({ sha256: Sha256, bytes: integerBetween(1, MAX_BLOB_BYTES) });
export type BlobRef = v.InferOutput<typeof BlobRef>;

const StoredTensor = v.object({
  type: v.picklist(["f32", "f16", "bf16", "q8", "q4"]),
  shape: v.array(Count),
  offset: Count,
});
export type StoredTensor = v.InferOutput<typeof StoredTensor>;

/** A part's blobs, joined in order, are one stream of bytes in which its tensors lie. */
export const Contents = v.object({
  /** Names the source files and the way they were converted, so that a later pull can reuse the part. */
  origin: v.optional(Sha256),
  bits: v.optional(v.picklist([4, 8])),
  blobs: v.array(BlobRef),
  tensors: v.record(v.string(), StoredTensor),
});
export type Contents = v.InferOutput<typeof Contents>;
export type Part<Config> = Contents & { config: Config };

function part<Input, Config>(config: v.GenericSchema<Input, Config>): v.GenericSchema<Part<Input>, Part<Config>> {
  return v.object({ ...Contents.entries, config });
}

const aboutFields = {
  title: v.string(),
  description: v.string(),
  /** `revision` is the commit of the hub's repository that was read. */
  credits: v.array(v.object({ source: v.string(), licence: v.string(), revision: v.optional(v.string()) })),
};
const Format = v.literal(PACK_FORMAT, `must be ${PACK_FORMAT}, the only format that this release of Tabreel reads`);

/** What people need to know about a model, and how to sample it. */
export const ModelCard = v.object({
  ...aboutFields,
  /** Present on a demo model: the words it knows, by kind, a prompt that works, and more of those. */
  demo: v.optional(
    v.object({
      example: v.string(),
      moreExamples: v.optional(v.array(v.string())),
      words: v.record(v.string(), v.array(v.string())),
      /** Every word of its tokenizer, so that a prompt can be checked before any download. */
      vocabulary: v.optional(v.string()),
    }),
  ),
  fps: integerBetween(1, 120),
  sampler: SamplerConfig,
  defaults: v.object(settingFields),
  /** The least and most pixels a frame, and frames a clip, at which the model is known to look right. */
  bestAt: v.optional(v.object({ pixels: Span, frames: Span })),
  /** The defaults of the request's fields. */
  eraseMasked: v.optional(v.boolean()),
  attentionRatio: v.optional(AttentionRatio),
});
export type ModelCard = v.InferInput<typeof ModelCard>;

/** An audio-driven model has no tokenizer or text encoder. Empty parts take their place, so that every model has both. */
const NO_TOKENIZER: Contents = { blobs: [], tensors: {} };
export const NO_TEXT: Part<TextConfig> = {
  ...NO_TOKENIZER,
  config: { vocabulary: 1, dim: 1, ffnDim: 1, heads: 1, headDim: 1, layers: 1, buckets: 2, maxDistance: 1, eps: 1 },
};

const ManifestSchema = v.object({
  format: Format,
  ...ModelCard.entries,
  parts: v.object({
    tokenizer: v.optional(Contents, NO_TOKENIZER),
    text: v.optional(part(TextConfig), NO_TEXT),
    dit: part(DitConfig),
    tinyDecoder: v.optional(part(TinyDecoderConfig)),
    fullDecoder: v.optional(part(FullDecoderConfig)),
    tinyEncoder: v.optional(part(TinyEncoderConfig)),
    fullEncoder: v.optional(part(FullEncoderConfig)),
    vace: v.optional(part(VaceConfig)),
    clip: v.optional(part(ClipConfig)),
    audio: v.optional(part(AudioConfig)),
    adapter: v.optional(part(AdapterConfig)),
    /** A picture, for a request that gives none. */
    portrait: v.optional(Contents),
  }),
});
export type Manifest = v.InferOutput<typeof ManifestSchema>;
export type PartName = keyof Manifest["parts"];

export type DecoderPart = ({ kind: "tiny" } & Part<TinyDecoderConfig>) | ({ kind: "full" } & Part<FullDecoderConfig>);

export type EncoderPart = ({ kind: "tiny" } & Part<TinyEncoderConfig>) | ({ kind: "full" } & Part<FullEncoderConfig>);

/** A pack that makes no clips itself, and serves every model. */
export const HelperCard = v.object({ kind: v.picklist(["interpolator", "upscaler", "enhancer"]), ...aboutFields });
export type HelperCard = v.InferInput<typeof HelperCard>;

const helperFields = { format: Format, ...aboutFields };
const HelperSchema = v.variant("kind", [
  v.object({ ...helperFields, kind: v.literal("interpolator"), parts: v.object({ interpolator: part(RifeConfig) }) }),
  v.object({ ...helperFields, kind: v.literal("upscaler"), parts: v.object({ upscaler: part(UpscalerConfig) }) }),
  v.object({
    ...helperFields,
    kind: v.literal("enhancer"),
    parts: v.object({ tokenizer: Contents, language: part(LanguageConfig) }),
  }),
]);
export type AuxiliaryPack<Kind extends HelperCard["kind"] = "interpolator"> = Extract<
  v.InferOutput<typeof HelperSchema>,
  { kind: Kind }
>;
export type Pack = Manifest | AuxiliaryPack<HelperCard["kind"]>;

export interface ModelSummary {
  id: string;
  title: string;
  downloadBytes: number;
  /** Only a helper has one. */
  kind?: string;
  /** Only a model that is driven by audio has it. */
  listens?: true | undefined;
}

const summaryFields = { id: ModelId, title: v.string(), downloadBytes: Count };

/** `/models/index.json`. */
export const ModelIndex = v.object({
  models: v.array(v.object({ ...summaryFields, listens: v.optional(v.literal(true)) })),
  helpers: v.optional(v.array(v.object({ ...summaryFields, kind: v.string() }))),
  /** Where visitors install the catalogue's other models from, if not from Hugging Face. False turns that off. */
  hub: v.optional(v.union([v.literal(false), WebAddress])),
  /** Another host's folder of packs, for those that are not listed here. */
  modelsUrl: v.optional(WebAddress),
  /** Without one, each blob lies whole in every pack that uses it. */
  layout: v.optional(SiteLayout),
});
export type ModelIndex = v.InferOutput<typeof ModelIndex>;

export function indexText(
  summaries: readonly ModelSummary[],
  rest: Omit<ModelIndex, "models" | "helpers"> = {},
): string {
  const helpers = summaries.filter(({ kind }) => kind);
  return JSON.stringify({
    models: summaries.filter(({ kind }) => !kind),
    ...(helpers.length > 0 && { helpers }),
    ...rest,
  });
}

export function bitsOf(type: "q8" | "q4"): Bits {
  return type === "q8" ? 8 : 4;
}

/** A quantised tensor holds all its codes, then all its scales. */
export function storedBytes(type: StoredTensor["type"], shape: Shape): number {
  const count = sizeOf(shape);
  return type === "q8" || type === "q4"
    ? codeBytes(count, bitsOf(type)) + scaleBytes(count)
    : count * FLOAT_BYTES[type];
}

export function partsOf(manifest: Pack): [string, Contents][] {
  return Object.entries<Contents | undefined>(manifest.parts).flatMap(([name, part]) => (part ? [[name, part]] : []));
}

export function blobsOf(parts: readonly Contents[]): BlobRef[] {
  return [...new Map(parts.flatMap(({ blobs }) => blobs).map((blob) => [blob.sha256, blob])).values()];
}

export function allBlobsOf(manifest: Pack): BlobRef[] {
  return blobsOf(partsOf(manifest).map(([, part]) => part));
}

export function bytesOf(blobs: readonly BlobRef[]): number {
  return sum(blobs.map(({ bytes }) => bytes));
}

function isAudioDriven({ parts }: Manifest): boolean {
  return parts.dit.config.listens === true;
}

/** The parts that each stage before decoding may run on. Their order is in the hash that clients and servers compare. */
export function partsByStage({ parts }: Manifest): Record<RemoteStage, (Contents | undefined)[]> {
  return {
    text: [parts.tokenizer, parts.text],
    audio: [parts.audio, parts.adapter],
    picture: [parts.clip],
    encode: [parts.tinyEncoder, parts.fullEncoder],
    denoise: [parts.dit, parts.vace],
  };
}

/** The pack's decoders, the fastest first. */
export function decodersOf({ parts: { tinyDecoder, fullDecoder } }: Manifest): DecoderPart[] {
  return [
    ...(tinyDecoder ? [{ kind: "tiny" as const, ...tinyDecoder }] : []),
    ...(fullDecoder ? [{ kind: "full" as const, ...fullDecoder }] : []),
  ];
}

/** The same with the default first. An audio-driven model's frames are fed back into it, so it takes the exact one. */
export function preferredDecoders(manifest: Manifest): DecoderPart[] {
  return isAudioDriven(manifest) ? decodersOf(manifest).reverse() : decodersOf(manifest);
}

/** The pack's encoders, the default first. A small one saves little time beside the DiT, and is much less exact. */
export function encodersOf({ parts: { tinyEncoder, fullEncoder } }: Manifest): EncoderPart[] {
  return [
    ...(fullEncoder ? [{ kind: "full" as const, ...fullEncoder }] : []),
    ...(tinyEncoder ? [{ kind: "tiny" as const, ...tinyEncoder }] : []),
  ];
}

/** What a clip with default settings needs. A model that is made for pictures needs its encoders too. */
export function defaultParts(manifest: Pack): Contents[] {
  if ("kind" in manifest) return partsOf(manifest).map(([, part]) => part);
  const { tokenizer, text, dit, vace, clip, audio, adapter, portrait } = manifest.parts;
  const steering = [vace, clip, audio, adapter, portrait].filter((part) => part !== undefined);
  const decoders = [decodersOf(manifest)[0], preferredDecoders(manifest)[0]];
  return [tokenizer, text, dit, ...decoders, ...steering, ...encodersOf(manifest).slice(0, steering.length && 1)];
}

export function summaryOf(id: string, manifest: Pack): ModelSummary {
  const downloadBytes = bytesOf(blobsOf(defaultParts(manifest)));
  const mark = "kind" in manifest ? { kind: manifest.kind } : isAudioDriven(manifest) && { listens: true as const };
  return { id, title: manifest.title, downloadBytes, ...mark };
}

/** Whether the DiT can read what the text encoder gives it, or else the audio adapter. */
function findContextMismatch(manifest: Manifest): string | undefined {
  const { text, dit, audio, adapter, vace, clip } = manifest.parts;
  if (!isAudioDriven(manifest)) {
    if (Object.keys(text.tensors).length === 0) return "there is no text encoder";
    return text.config.dim === dit.config.textDim
      ? undefined
      : "the text encoder's width is not the one that the DiT reads";
  }
  if (!audio || !adapter) return "there is no audio encoder or adapter for a DiT that listens";
  if (vace ?? clip) return "a DiT that listens has no place for VACE or CLIP";
  const { heardDim, dim } = adapter.config;
  const joins = heardDim === audio.config.layers * audio.config.dim && dim === dit.config.heads * dit.config.headDim;
  return joins ? undefined : "the audio adapter does not lie between this audio encoder and this DiT";
}

function findMismatch(manifest: Manifest): string | undefined {
  const { dit, vace, clip } = manifest.parts;
  const [decoders, encoders] = [decodersOf(manifest), encodersOf(manifest)];
  if (decoders.length === 0) return "there is no decoder";
  for (const [role, parts] of Object.entries({ decoder: decoders, encoder: encoders })) {
    for (const { kind, config } of parts) {
      const lengths = [config.channels, ...Object.values(config.statistics ?? {}).map((values) => values.length)];
      if (lengths.some((length) => length !== dit.config.channels))
        return `the ${kind} ${role} has other channels than the DiT`;
      if (Boolean(config.patch) !== Boolean(dit.config.tokenTimesteps))
        return `the ${kind} ${role} has another stride than the DiT`;
    }
  }
  const { image, layers, sparse, tokenTimesteps } = dit.config;
  if (tokenTimesteps && (vace ?? image ?? sparse ?? isAudioDriven(manifest)))
    return "a DiT with a timestep for each token has dense attention, and no place for VACE, CLIP or audio";
  if ((vace || image || isAudioDriven(manifest)) && encoders.length === 0)
    return "there is no encoder for the pictures that the DiT reads";
  if (image?.dim !== clip?.config.dim || image?.tokens !== (clip && clipTokens(clip.config)))
    return "CLIP's tokens are not the ones that the DiT reads";
  const inOrder = (layer: number, index: number, all: number[]): boolean => layer < (all.at(index + 1) ?? layers);
  if (vace && (image || vace.bits !== dit.bits || !vace.config.layers.every(inOrder)))
    return "the VACE blocks do not belong to this DiT";
  return findContextMismatch(manifest);
}

function findStrayTensor(pack: Pack): string | undefined {
  for (const [partName, { blobs, tensors }] of partsOf(pack)) {
    const available = bytesOf(blobs);
    for (const [name, { type, shape, offset }] of Object.entries(tensors)) {
      const what = `tensor ${quote(name)} of part ${partName}`;
      if (type.startsWith("q") && (shape.length !== 2 || shape[1] % BLOCK)) return `${what} cannot be quantised`;
      if (offset + storedBytes(type, shape) > available) return `${what} reaches past the part's blobs`;
    }
  }
  return undefined;
}

export function parsePack(text: string, source: string): Pack {
  const json = parseJson(text, "invalid-pack", source);
  const schema = v.is(v.object({ kind: v.string() }), json) ? HelperSchema : ManifestSchema;
  const pack = validate<Pack>(schema, json, "invalid-pack", source);
  const contradiction = ("kind" in pack ? undefined : findMismatch(pack)) ?? findStrayTensor(pack);
  if (contradiction) throw new TabreelError("invalid-pack", `${source}: ${contradiction}.`);
  return pack;
}

export function asModel(pack: Pack): Manifest {
  if (!("kind" in pack)) return pack;
  const serves = {
    interpolator: "any model that is given an fps",
    upscaler: "any export that is asked to upscale",
    enhancer: "any model that is asked to enhance its prompt",
  }[pack.kind];
  throw new TabreelError("invalid-request", `${pack.title} makes no clips. It serves ${serves}.`);
}

export function parseManifest(text: string, source: string): Manifest {
  return asModel(parsePack(text, source));
}

/** Text that `parsePack` reads back. */
export function manifestText(manifest: Pack): string {
  if ("kind" in manifest) return JSON.stringify(manifest);
  const { width, height } = manifest.defaults.size;
  return JSON.stringify({ ...manifest, defaults: { ...manifest.defaults, size: `${width}x${height}` } });
}
