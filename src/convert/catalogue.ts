/** The models that `tabreel pull` knows how to make from published checkpoints. */
import { TabreelError } from "../core/errors";
import { range } from "../core/tensor";
import { quote } from "../core/validate";
import { cardOf, type PublishedId } from "../models/catalogue";
import type { ModelCard } from "../models/manifest";
import { BASE_SAMPLING, FAST_SAMPLING, type Sampling } from "../models/wan22/family";
import { readClipConfig, readTransformerConfigs, withClipInput } from "./diffusers";
import { FLASHHEAD_CARD, flashHeadParts } from "./flashhead";
import { enhancerRecipe } from "./llama";
import type { HelperRecipe, PartRecipe, Recipe } from "./recipe";
import {
  clipPart,
  ditPart,
  fullDecoderPart,
  fullEncoderPart,
  QUANTIZATIONS,
  rifeRecipe,
  textPart,
  tinyDecoderPart,
  tinyEncoderPart,
  tokenizerPart,
  vacePart,
} from "./recipe";
import { readConfig, weightFiles, type Source, type SourceFile } from "./source";
import { UpstreamDit, UpstreamText, UpstreamVae, UpstreamVaeEncoder } from "./upstream-configs";
import { wan22Card } from "./wan22";
import { bundledUpscalerRecipe } from "./websr";

const WAN = "Wan-AI/Wan2.1-T2V-1.3B-Diffusers";
const WAN_5B = "Wan-AI/Wan2.2-TI2V-5B-Diffusers";
const FAST_5B = "FastVideo/FastWan2.2-TI2V-5B-FullAttn-Diffusers";
const RCM = "worstcoder/rcm-Wan";
const TURBO = "TurboDiffusion/TurboWan2.1-T2V-1.3B-480P";
const UMT5 = "city96/umt5-xxl-encoder-gguf";
const TINY_VAE = "lightx2v/Autoencoders";
const VACE = "Kijai/WanVideo_comfy";
const FUN = "alibaba-pai/Wan2.1-Fun-V1.1-1.3B-InP";
/** Only its CLIP is taken. It is the one that Fun uses, there a quarter of the size, as it has no text tower. */
const CLIP = "Wan-AI/Wan2.1-I2V-14B-480P-Diffusers";
const RIFE = "hzwer/RIFE";
const FLASHHEAD = "Soul-AILab/SoulX-FlashHead-1_3B";
const ENHANCER = "HuggingFaceTB/SmolLM2-360M-Instruct";
const WAV2VEC2 = "facebook/wav2vec2-base-960h";

/** The model's own default, which it was tuned with. */
const WAN_NEGATIVE_PROMPT =
  "色调艳丽，过曝，静态，细节模糊不清，字幕，风格，作品，画作，画面，静止，整体发灰，最差质量，低质量，JPEG压缩残留，丑陋的，残缺的，" +
  "多余的手指，画得不好的手部，画得不好的脸部，畸形的，毁容的，形态畸形的肢体，手指融合，静止不动的画面，杂乱的背景，三条腿，背景人很多，倒着走";

type Hub = (repository: string) => Source;

interface WanModel extends Pick<ModelCard, "sampler" | "attentionRatio"> {
  steps: number;
  guidance: number;
  ditRepository: string;
  ditFiles(source: Source): SourceFile[] | Promise<SourceFile[]>;
  sparse?: true;
  /** What it has for starting from pictures, besides the encoders. */
  conditioning?: "vace" | "clip";
}

type MakeRecipe = (hub: Hub) => Recipe | HelperRecipe | Promise<Recipe | HelperRecipe>;

function creditsFor(sources: string[]): ModelCard["credits"] {
  return [...new Set(sources)].map((source) => ({ source, licence: "Apache-2.0" }));
}

async function autoencoderParts(hub: Hub, wan = WAN, tiny = "lighttaew2_1"): Promise<Recipe["parts"]> {
  const config = hub(wan)("vae/config.json");
  const [decoder, encoder] = [await readConfig(config, UpstreamVae), await readConfig(config, UpstreamVaeEncoder)];
  const [tinyFiles, fullFiles] = [[hub(TINY_VAE)(`${tiny}.safetensors`)], await weightFiles(hub(wan), "vae")];
  // LightX2V's own were trained on the VAE's latents, and TAEHV's on the DiT's.
  const statistics = tiny.startsWith("light") ? decoder.statistics : undefined;
  return {
    tinyDecoder: tinyDecoderPart(tinyFiles, statistics),
    tinyEncoder: tinyEncoderPart(tinyFiles, statistics),
    fullDecoder: fullDecoderPart(fullFiles, decoder),
    fullEncoder: fullEncoderPart(fullFiles, encoder),
  };
}

async function umt5Part(hub: Hub): Promise<PartRecipe> {
  const config = await readConfig(hub(WAN)("text_encoder/config.json"), UpstreamText);
  return textPart([hub(UMT5)("umt5-xxl-encoder-Q8_0.gguf")], config, QUANTIZATIONS.int8.text);
}

/** Every config comes from Wan's Diffusers repository, because the GGUF and the pickle carry none that is whole. */
async function wanRecipe(hub: Hub, id: PublishedId, model: WanModel): Promise<Recipe> {
  const { sampler, steps, guidance, ditRepository, conditioning, sparse, attentionRatio } = model;
  const bits = QUANTIZATIONS.int8;
  const wan = hub(WAN);
  const autoencoders = await autoencoderParts(hub);
  const text = await umt5Part(hub);
  const dit = { ...(await readConfig(wan("transformer/config.json"), UpstreamDit)), ...(sparse && { sparse }) };
  const clip = conditioning === "clip" ? await readClipConfig(hub(CLIP)) : undefined;
  const everyOtherLayer = { layers: range(dit.layers).filter((layer) => layer % 2 === 0) };
  const conditioningSources = conditioning ? [{ vace: VACE, clip: CLIP }[conditioning]] : [];
  return {
    card: {
      ...cardOf(id),
      sampler,
      fps: 16,
      credits: creditsFor([WAN, ditRepository, UMT5, TINY_VAE, ...conditioningSources]),
      defaults: { negativePrompt: WAN_NEGATIVE_PROMPT, size: "832x480", frames: 33, steps, guidance },
      bestAt: { pixels: [640 * 368, 832 * 480], frames: [1, 81] },
      // VACE was trained to repaint grey, and to follow any other pixels under its mask.
      ...(conditioning === "vace" && { eraseMasked: true }),
      ...(attentionRatio && { attentionRatio }),
    },
    parts: {
      tokenizer: tokenizerPart(wan("tokenizer/tokenizer.json")),
      ...autoencoders,
      ...(clip && { clip: clipPart(await weightFiles(hub(CLIP), "image_encoder"), clip, bits.dit) }),
      ...(conditioning === "vace" && {
        vace: vacePart([hub(VACE)("Wan2_1-VACE_module_1_3B_bf16.safetensors")], dit, everyOtherLayer, bits.dit),
      }),
      dit: ditPart(await model.ditFiles(hub(ditRepository)), clip ? withClipInput(dit, clip) : dit, bits.dit),
      text,
    },
  };
}

/** It takes the tokenizer and the text encoder from Wan 2.1's sources, so that both are stored once. */
async function wan5bRecipe(hub: Hub, id: PublishedId, ditRepository: string, sampling: Sampling): Promise<Recipe> {
  const { dit } = await readTransformerConfigs(hub(ditRepository));
  const credits = creditsFor([WAN_5B, ditRepository, WAN, UMT5, TINY_VAE]);
  return {
    card: { ...cardOf(id), ...wan22Card(sampling, WAN_NEGATIVE_PROMPT), credits },
    parts: {
      tokenizer: tokenizerPart(hub(WAN)("tokenizer/tokenizer.json")),
      ...(await autoencoderParts(hub, WAN_5B, "taew2_2")),
      dit: ditPart(await weightFiles(hub(ditRepository), "transformer"), dit, QUANTIZATIONS.int8.dit),
      text: await umt5Part(hub),
    },
  };
}

async function flashHeadRecipe(hub: Hub): Promise<Recipe> {
  const own = await flashHeadParts(hub(FLASHHEAD), "Model_Pro", hub(WAV2VEC2), QUANTIZATIONS.int8.dit);
  return {
    card: { ...cardOf("flashhead"), credits: creditsFor([FLASHHEAD, WAV2VEC2, WAN, TINY_VAE]), ...FLASHHEAD_CARD },
    parts: { ...(await autoencoderParts(hub)), ...own },
  };
}

const DISTILLED: WanModel = {
  sampler: { kind: "rcm" },
  steps: 4,
  guidance: 1,
  ditRepository: RCM,
  ditFiles: (source) => [source("rCM_Wan2.1_T2V_1.3B_480p.pt")],
};

const SPARSE: WanModel = {
  ...DISTILLED,
  ditRepository: TURBO,
  ditFiles: (source) => [source("TurboWan2.1-T2V-1.3B-480P.pth")],
  sparse: true,
  // Its authors default to 0.1, and advise this for quality.
  attentionRatio: 0.15,
};

const BASE: WanModel = {
  sampler: { kind: "unipc", shift: 8, order: 2 },
  steps: 50,
  guidance: 6,
  ditRepository: WAN,
  ditFiles: (source) => weightFiles(source, "transformer"),
};

const IMAGE_TO_VIDEO: WanModel = {
  sampler: { kind: "euler", shift: 5, spacing: "diffusers" },
  steps: 50,
  guidance: 6,
  ditRepository: FUN,
  ditFiles: (source) => [source("diffusion_pytorch_model.safetensors")],
  conditioning: "clip",
};

const RECIPES: Record<PublishedId, MakeRecipe> = {
  "wan-1.3b": (hub) => wanRecipe(hub, "wan-1.3b", DISTILLED),
  "wan-1.3b-turbo": (hub) => wanRecipe(hub, "wan-1.3b-turbo", SPARSE),
  "wan-1.3b-base": (hub) => wanRecipe(hub, "wan-1.3b-base", BASE),
  "wan-1.3b-edit": (hub) => wanRecipe(hub, "wan-1.3b-edit", { ...DISTILLED, conditioning: "vace" }),
  "wan-1.3b-i2v": (hub) => wanRecipe(hub, "wan-1.3b-i2v", IMAGE_TO_VIDEO),
  "wan-5b": (hub) => wan5bRecipe(hub, "wan-5b", FAST_5B, FAST_SAMPLING),
  "wan-5b-base": (hub) => wan5bRecipe(hub, "wan-5b-base", WAN_5B, BASE_SAMPLING),
  flashhead: flashHeadRecipe,
  rife: (hub) => rifeRecipe(hub(RIFE)("RIFEv4.26_0921.zip"), RIFE),
  enhancer: (hub) => enhancerRecipe(hub(ENHANCER), creditsFor([ENHANCER])[0], 8),
  upscaler: bundledUpscalerRecipe,
};

/** In the order in which the CLI lists them, and prefers them as a base. */
export const CATALOGUE_IDS = Object.keys(RECIPES) as PublishedId[];

export function catalogueEntry(wanted: string): { recipe: MakeRecipe } {
  const id = CATALOGUE_IDS.find((known) => known === wanted);
  if (id) return { recipe: RECIPES[id] };
  const problem = `the catalogue has no ${quote(wanted)}. It has ${CATALOGUE_IDS.join(", ")}.`;
  throw new TabreelError("model-not-found", problem);
}
