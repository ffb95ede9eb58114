/** The pack format. `docs/packs.md` describes it. */
import * as v from "valibot";
import { DitConfig, FullDecoderConfig, SamplerConfig, TextConfig, TinyDecoderConfig } from "./configs";
import { TabreelError } from "./errors";
import { FLOAT_BYTES } from "./floats";
import { BLOCK, codeBytes, scaleBytes, type Bits } from "./quantization";
import { ModelId, settingFields } from "./request";
import { sizeOf, sum, type Shape } from "./tensor";
import { integerBetween, parseJson, quote, validate } from "./validate";

export const PACK_FORMAT = 1;
export const MAX_BLOB_BYTES = 64 * 2 ** 20;

const Count = integerBetween(0, Number.MAX_SAFE_INTEGER);
const Sha256 = v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/, "must be a SHA-256 in hex"));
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

/** What people need to know about a model, and how to sample it. */
export const ModelCard = v.object({
  title: v.string(),
  description: v.string(),
  credits: v.array(v.object({ source: v.string(), licence: v.string() })),
  /** Present on a demo model: the words it knows, by kind, a prompt that works, and more of those. */
  demo: v.optional(
    v.object({
      example: v.string(),
      moreExamples: v.optional(v.array(v.string())),
      words: v.record(v.string(), v.array(v.string())),
    }),
  ),
  fps: integerBetween(1, 120),
  sampler: SamplerConfig,
  defaults: v.object(settingFields),
  /** The least and most pixels a frame, and frames a clip, at which the model is known to look right. */
  bestAt: v.optional(v.object({ pixels: Span, frames: Span })),
});
export type ModelCard = v.InferInput<typeof ModelCard>;

const ManifestSchema = v.object({
  format: v.literal(PACK_FORMAT, `must be ${PACK_FORMAT}, the only format that this release of Tabreel reads`),
  ...ModelCard.entries,
  parts: v.object({
    tokenizer: Contents,
    text: part(TextConfig),
    dit: part(DitConfig),
    tinyDecoder: v.optional(part(TinyDecoderConfig)),
    fullDecoder: v.optional(part(FullDecoderConfig)),
  }),
});
export type Manifest = v.InferOutput<typeof ManifestSchema>;
export type PartName = keyof Manifest["parts"];

export type DecoderPart = ({ kind: "tiny" } & Part<TinyDecoderConfig>) | ({ kind: "full" } & Part<FullDecoderConfig>);

/** `/models/index.json`. */
export const ModelIndex = v.object({
  models: v.array(v.object({ id: ModelId, title: v.string(), downloadBytes: Count })),
});
export type ModelSummary = v.InferOutput<typeof ModelIndex>["models"][number];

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

export function partsOf(manifest: Manifest): [string, Contents][] {
  return Object.entries<Contents | undefined>(manifest.parts).flatMap(([name, part]) => (part ? [[name, part]] : []));
}

export function blobsOf(parts: readonly Contents[]): BlobRef[] {
  return [...new Map(parts.flatMap(({ blobs }) => blobs).map((blob) => [blob.sha256, blob])).values()];
}

export function allBlobsOf(manifest: Manifest): BlobRef[] {
  return blobsOf(partsOf(manifest).map(([, part]) => part));
}

export function bytesOf(blobs: readonly BlobRef[]): number {
  return sum(blobs.map(({ bytes }) => bytes));
}

/** The pack's decoders, the default first. */
export function decodersOf({ parts: { tinyDecoder, fullDecoder } }: Manifest): DecoderPart[] {
  return [
    ...(tinyDecoder ? [{ kind: "tiny" as const, ...tinyDecoder }] : []),
    ...(fullDecoder ? [{ kind: "full" as const, ...fullDecoder }] : []),
  ];
}

/** What a clip with default settings needs. */
export function defaultParts(manifest: Manifest): Contents[] {
  const { tokenizer, text, dit } = manifest.parts;
  return [tokenizer, text, dit, decodersOf(manifest)[0]];
}

export function summaryOf(id: string, manifest: Manifest): ModelSummary {
  return { id, title: manifest.title, downloadBytes: bytesOf(blobsOf(defaultParts(manifest))) };
}

function findContradiction(manifest: Manifest): string | undefined {
  const { text, dit } = manifest.parts;
  const decoders = decodersOf(manifest);
  if (decoders.length === 0) return "there is no decoder";
  if (text.config.dim !== dit.config.textDim) return "the text encoder's width is not the one that the DiT reads";
  for (const { kind, config } of decoders) {
    const lengths = [config.channels, ...Object.values(config.statistics ?? {}).map((values) => values.length)];
    if (lengths.some((length) => length !== dit.config.channels))
      return `the ${kind} decoder has other channels than the DiT`;
  }
  for (const [partName, { blobs, tensors }] of partsOf(manifest)) {
    const available = bytesOf(blobs);
    for (const [name, { type, shape, offset }] of Object.entries(tensors)) {
      const what = `tensor ${quote(name)} of part ${partName}`;
      if (type.startsWith("q") && (shape.length !== 2 || shape[1] % BLOCK)) return `${what} cannot be quantised`;
      if (offset + storedBytes(type, shape) > available) return `${what} reaches past the part's blobs`;
    }
  }
  return undefined;
}

export function parseManifest(text: string, source: string): Manifest {
  const manifest = validate(ManifestSchema, parseJson(text, "invalid-pack", source), "invalid-pack", source);
  const contradiction = findContradiction(manifest);
  if (contradiction) throw new TabreelError("invalid-pack", `${source}: ${contradiction}.`);
  return manifest;
}

/** Text that `parseManifest` reads back. */
export function manifestText(manifest: Manifest): string {
  const { width, height } = manifest.defaults.size;
  return JSON.stringify({ ...manifest, defaults: { ...manifest.defaults, size: `${width}x${height}` } });
}
