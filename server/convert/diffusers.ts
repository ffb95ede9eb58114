import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import * as v from "valibot";
import { TabreelError } from "../../src/core/errors";
import type { ModelCard } from "../../src/core/manifest";
import {
  ditPart,
  fullDecoderPart,
  QUANTIZATIONS,
  textPart,
  tinyDecoderPart,
  tokenizerPart,
  type Quantization,
  type Recipe,
} from "./recipe";
import { localFolder, readConfig, weightFiles } from "./source";
import { UpstreamDit, UpstreamScheduler, UpstreamStatistics, UpstreamText, UpstreamVae } from "./upstream-configs";

export const COMPONENTS = ["tokenizer", "text_encoder", "transformer", "vae", "tiny_vae", "scheduler"];
/** Optional, and ours: fields of the model card. So is `tiny_vae`. */
export const CARD_FILE = "tabreel.json";

/** Those of Diffusers' `WanPipeline`. */
const DEFAULTS = { negativePrompt: "", size: "832x480", frames: 81, steps: 50, guidance: 5 };

export function isDiffusersFolder(folder: string): boolean {
  return existsSync(join(folder, "transformer", "config.json"));
}

export async function diffusersRecipe(folder: string, quantization: Quantization): Promise<Recipe> {
  if (!isDiffusersFolder(folder)) {
    throw new TabreelError(
      "invalid-request",
      `${folder} is not a Diffusers folder: it has no transformer/config.json.`,
    );
  }
  if (existsSync(join(folder, "transformer_2"))) {
    throw new TabreelError("invalid-checkpoint", `${folder} has two transformers, like Wan 2.2. Tabreel runs Wan 2.1.`);
  }
  const source = localFolder(folder);
  const bits = QUANTIZATIONS[quantization];
  const config = <T>(component: string, schema: v.GenericSchema<unknown, T>): Promise<T> =>
    readConfig(source(`${component}/config.json`), schema);

  const parts: Recipe["parts"] = {
    tokenizer: tokenizerPart(source("tokenizer/tokenizer.json")),
    text: textPart(await weightFiles(source, "text_encoder"), await config("text_encoder", UpstreamText), bits.text),
    dit: ditPart(await weightFiles(source, "transformer"), await config("transformer", UpstreamDit), bits.dit),
  };
  if (await source("tiny_vae").exists()) {
    const statistics = (await source("tiny_vae/config.json").exists())
      ? await config("tiny_vae", UpstreamStatistics)
      : undefined;
    parts.tinyDecoder = tinyDecoderPart(await weightFiles(source, "tiny_vae"), statistics);
  }
  if (!parts.tinyDecoder || (await source("vae").exists())) {
    parts.fullDecoder = fullDecoderPart(await weightFiles(source, "vae"), await config("vae", UpstreamVae));
  }

  // The fields are checked with the whole manifest.
  const ownCard = source(CARD_FILE);
  const overrides: Partial<ModelCard> = (await ownCard.exists())
    ? await readConfig(ownCard, v.record(v.string(), v.unknown()))
    : {};
  const card: ModelCard = {
    title: basename(resolve(folder)),
    description: "Converted from a Diffusers folder.",
    credits: [],
    fps: 16,
    sampler: overrides.sampler ?? (await readConfig(source("scheduler/scheduler_config.json"), UpstreamScheduler)),
    defaults: DEFAULTS,
    ...overrides,
  };
  return { card, parts };
}
