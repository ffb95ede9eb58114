import * as v from "valibot";
import { mapSeries } from "../core/async";
import { clipTokens, type ClipConfig, type DitConfig, type VaceConfig } from "../models/configs";
import type { ModelCard } from "../models/manifest";
import { refuse } from "../request/refuse";
import { FLASHHEAD_CARD, FLASHHEAD_CLASS, flashHeadParts } from "./flashhead";
import { openCheckpoint } from "./formats";
import {
  clipPart,
  ditPart,
  filePart,
  fullDecoderPart,
  fullEncoderPart,
  QUANTIZATIONS,
  textPart,
  tinyDecoderPart,
  tinyEncoderPart,
  tokenizerPart,
  vacePart,
  type Quantization,
  type Recipe,
} from "./recipe";
import { baseName, readConfig, refuseCheckpoint, weightFiles, type Source, type SourceFile } from "./source";
import {
  UpstreamClip,
  upstreamClipProcessor,
  UpstreamConditioning,
  UpstreamDit,
  UpstreamScheduler,
  UpstreamStatistics,
  UpstreamText,
  UpstreamVae,
  UpstreamVaeEncoder,
} from "./upstream-configs";
import { readWan22Sampling, wan22Card, withTokenTimesteps } from "./wan22";

export const COMPONENTS = [
  "tokenizer",
  "text_encoder",
  "transformer",
  "vae",
  "tiny_vae",
  "scheduler",
  "image_encoder",
  "image_processor",
  "audio_encoder",
];
/** Optional, and ours: fields of the model card. So is `tiny_vae`. */
export const CARD_FILE = "tabreel.json";
/** The picture that an audio-driven model shows by default. */
export const PORTRAIT_FILE = "portrait.png";

/** Those of Diffusers' `WanPipeline`. */
const DEFAULTS = { negativePrompt: "", size: "832x480", frames: 81, steps: 50, guidance: 5 };

export async function readClipConfig(source: Source): Promise<ClipConfig> {
  const encoder = await readConfig(source("image_encoder/config.json"), UpstreamClip);
  return readConfig(source("image_processor/preprocessor_config.json"), upstreamClipProcessor(encoder));
}

export function withClipInput(dit: DitConfig, clip: ClipConfig): DitConfig {
  return { ...dit, image: { tokens: clipTokens(clip), dim: clip.dim } };
}

/** An autoencoder may come without its encoder, or with attention in its levels, which Wan's does not have. */
async function hasUsableEncoder(files: SourceFile[]): Promise<boolean> {
  const names = [...(await openCheckpoint(await mapSeries(files, (file) => file.open()))).keys()];
  const has = (pattern: RegExp): boolean => names.some((name) => pattern.test(name));
  return has(/^encoder\./) && !has(/^encoder\.down_blocks\.\d+\.to_qkv\./);
}

type BitWidths = (typeof QUANTIZATIONS)[Quantization];

/** What a folder says of a transformer that reads text. */
export async function readTransformerConfigs(
  source: Source,
): Promise<{ dit: DitConfig; clip: ClipConfig | undefined; vace: VaceConfig | undefined }> {
  const dit = await withTokenTimesteps(source, await readConfig(source("transformer/config.json"), UpstreamDit));
  const { image_dim, vace_layers } = await readConfig(source("transformer/config.json"), UpstreamConditioning);
  const clip = image_dim ? await readClipConfig(source) : undefined;
  return { dit: clip ? withClipInput(dit, clip) : dit, clip, vace: vace_layers && { layers: vace_layers } };
}

async function textDrivenParts(source: Source, bits: BitWidths): Promise<Recipe["parts"]> {
  const ditFiles = await weightFiles(source, "transformer");
  const { dit, clip, vace } = await readTransformerConfigs(source);
  const textFiles = await weightFiles(source, "text_encoder");
  return {
    tokenizer: tokenizerPart(source("tokenizer/tokenizer.json")),
    text: textPart(textFiles, await readConfig(source("text_encoder/config.json"), UpstreamText), bits.text),
    dit: ditPart(ditFiles, dit, bits.dit),
    ...(clip && { clip: clipPart(await weightFiles(source, "image_encoder"), clip, bits.dit) }),
    ...(vace && { vace: vacePart(ditFiles, dit, vace, bits.dit) }),
  };
}

async function audioDrivenParts(source: Source, bits: BitWidths): Promise<Recipe["parts"]> {
  const parts = await flashHeadParts(source, "transformer", (path) => source(`audio_encoder/${path}`), bits.dit);
  const portrait = source(PORTRAIT_FILE);
  return (await portrait.exists()) ? { ...parts, portrait: filePart("portrait", portrait) } : parts;
}

async function readSampling(
  source: Source,
  given: ModelCard["sampler"] | undefined,
): Promise<Pick<ModelCard, "fps" | "sampler" | "defaults">> {
  const readSampler = async (): Promise<ModelCard["sampler"]> =>
    given ?? readConfig(source("scheduler/scheduler_config.json"), UpstreamScheduler);
  if ((await readTransformerConfigs(source)).dit.tokenTimesteps)
    return wan22Card(await readWan22Sampling(source, readSampler));
  return { fps: 16, sampler: await readSampler(), defaults: DEFAULTS };
}

/** `folder` is what messages call it. */
export async function diffusersRecipe(source: Source, folder: string, quantization: Quantization): Promise<Recipe> {
  if (!(await source("transformer/config.json").exists()))
    refuse(`${folder} is not a Diffusers folder: it has no transformer/config.json.`);
  if (await source("transformer_2").exists())
    refuseCheckpoint(`${folder} has two transformers, like Wan 2.2 14B. Tabreel runs Wan 2.1 and Wan 2.2 5B.`);
  const bits = QUANTIZATIONS[quantization];
  const config = <T>(component: string, schema: v.GenericSchema<unknown, T>): Promise<T> =>
    readConfig(source(`${component}/config.json`), schema);

  const { _class_name } = await config("transformer", v.object({ _class_name: v.optional(v.unknown()) }));
  const isFlashHead = _class_name === FLASHHEAD_CLASS;
  const parts = await (isFlashHead ? audioDrivenParts : textDrivenParts)(source, bits);
  if (await source("tiny_vae").exists()) {
    const hasConfig = await source("tiny_vae/config.json").exists();
    const statistics = hasConfig ? await config("tiny_vae", UpstreamStatistics) : undefined;
    const causal = hasConfig && (await config("tiny_vae", v.object({ causal: v.optional(v.boolean()) }))).causal;
    const files = await weightFiles(source, "tiny_vae");
    parts.tinyDecoder = tinyDecoderPart(files, statistics);
    if (await hasUsableEncoder(files)) parts.tinyEncoder = tinyEncoderPart(files, statistics, causal);
  }
  if (!parts.tinyDecoder || (await source("vae").exists())) {
    const files = await weightFiles(source, "vae");
    parts.fullDecoder = fullDecoderPart(files, await config("vae", UpstreamVae));
    if (await hasUsableEncoder(files))
      parts.fullEncoder = fullEncoderPart(files, await config("vae", UpstreamVaeEncoder));
  }
  if (!parts.tinyEncoder && !parts.fullEncoder) delete parts.vace;

  // The fields are checked with the whole manifest.
  const ownCard = source(CARD_FILE);
  const overrides: Partial<ModelCard> = (await ownCard.exists())
    ? await readConfig(ownCard, v.record(v.string(), v.unknown()))
    : {};
  const sampling = isFlashHead ? FLASHHEAD_CARD : await readSampling(source, overrides.sampler);
  const about = { title: baseName(folder), description: "Converted from a Diffusers folder.", credits: [] };
  return { card: { ...about, ...sampling, ...overrides }, parts };
}
