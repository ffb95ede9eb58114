/** The models that `tabreel pull` knows how to make from published checkpoints. */
import { TabreelError } from "../src/core/errors";
import type { ModelCard } from "../src/core/manifest";
import { quote } from "../src/core/validate";
import {
  ditPart,
  fullDecoderPart,
  QUANTIZATIONS,
  textPart,
  tinyDecoderPart,
  tokenizerPart,
  type Recipe,
} from "./convert/recipe";
import { readConfig, weightFiles, type Source, type SourceFile } from "./convert/source";
import { UpstreamDit, UpstreamText, UpstreamVae } from "./convert/upstream-configs";

const WAN = "Wan-AI/Wan2.1-T2V-1.3B-Diffusers";
const RCM = "worstcoder/rcm-Wan";
const UMT5 = "city96/umt5-xxl-encoder-gguf";
const TINY_VAE = "lightx2v/Autoencoders";

/** The model's own default, which it was tuned with. */
const WAN_NEGATIVE_PROMPT =
  "色调艳丽，过曝，静态，细节模糊不清，字幕，风格，作品，画作，画面，静止，整体发灰，最差质量，低质量，JPEG压缩残留，丑陋的，残缺的，" +
  "多余的手指，画得不好的手部，画得不好的脸部，畸形的，毁容的，形态畸形的肢体，手指融合，静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走";

type Hub = (repository: string) => Source;

interface Entry extends Pick<ModelCard, "title" | "description" | "sampler"> {
  steps: number;
  guidance: number;
  ditRepository: string;
  ditFiles(source: Source): SourceFile[] | Promise<SourceFile[]>;
}

export const CATALOGUE = new Map<string, Entry>([
  [
    "wan-1.3b",
    {
      title: "Wan 2.1 1.3B",
      description:
        "The recommended model: Wan 2.1, distilled to four steps by rCM. It does best with long, detailed prompts.",
      sampler: { kind: "rcm" },
      steps: 4,
      guidance: 1,
      ditRepository: RCM,
      ditFiles: (source) => [source("rCM_Wan2.1_T2V_1.3B_480p.pt")],
    },
  ],
  [
    "wan-1.3b-base",
    {
      title: "Wan 2.1 1.3B, undistilled",
      description:
        "The original Wan 2.1, with guidance and a negative prompt. It does 25 times the work of the four-step model.",
      sampler: { kind: "unipc", shift: 8, order: 2 },
      steps: 50,
      guidance: 6,
      ditRepository: WAN,
      ditFiles: (source) => weightFiles(source, "transformer"),
    },
  ],
]);

export function catalogueEntry(id: string): Entry {
  const entry = CATALOGUE.get(id);
  if (entry) return entry;
  throw new TabreelError(
    "model-not-found",
    `the catalogue has no ${quote(id)}. It has ${[...CATALOGUE.keys()].join(" and ")}.`,
  );
}

/** Every config comes from Wan's Diffusers repository, because the GGUF and the pickle carry none that is whole. */
export async function catalogueRecipe(entry: Entry, hub: Hub): Promise<Recipe> {
  const { title, description, sampler, steps, guidance, ditRepository } = entry;
  const wan = hub(WAN);
  const vae = await readConfig(wan("vae/config.json"), UpstreamVae);
  const text = await readConfig(wan("text_encoder/config.json"), UpstreamText);
  const dit = await readConfig(wan("transformer/config.json"), UpstreamDit);
  return {
    card: {
      title,
      description,
      sampler,
      fps: 16,
      credits: [...new Set([WAN, ditRepository, UMT5, TINY_VAE])].map((source) => ({ source, licence: "Apache-2.0" })),
      defaults: { negativePrompt: WAN_NEGATIVE_PROMPT, size: "832x480", frames: 33, steps, guidance },
      bestAt: { pixels: [640 * 368, 832 * 480], frames: [1, 81] },
    },
    parts: {
      tokenizer: tokenizerPart(wan("tokenizer/tokenizer.json")),
      tinyDecoder: tinyDecoderPart([hub(TINY_VAE)("lighttaew2_1.safetensors")], vae.statistics),
      fullDecoder: fullDecoderPart(await weightFiles(wan, "vae"), vae),
      dit: ditPart(await entry.ditFiles(hub(ditRepository)), dit, QUANTIZATIONS.int8.dit),
      text: textPart([hub(UMT5)("umt5-xxl-encoder-Q8_0.gguf")], text, QUANTIZATIONS.int8.text),
    },
  };
}
