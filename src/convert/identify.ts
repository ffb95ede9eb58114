/** What a user's file holds, told from its tensors and never from its name. */
import { sizeOf } from "../core/tensor";
import { quote } from "../core/validate";
import { DIT_RENAMES, renamed, type Renames } from "../models/wan/weight-names";
import type { Checkpoint, SourceTensor } from "./formats/checkpoint";
import { channelsOf, readsClip } from "./inferred-configs";
import { refuseCheckpoint } from "./source";
import { NAMINGS } from "./weight-naming";

/** A DiT's or a text encoder's `tensors` have the network's own names. `leftOut` says what else the file holds. */
export type Identified = { kind: "dit" | "text"; tensors: Checkpoint; leftOut: string[] } | { kind: "lora" };

const LORA = /\.(lora[._](A|B|down|up)\b|hada_|lokr_|diff(_[bm])?$)/;
const DIT_BLOCK = /^blocks\.\d+\.((self_attn|attn1)\.|(modulation|scale_shift_table)$)/;

/** Names that together give each away, as its authors or Diffusers write them. The first match counts. */
const OTHERS: [string, ...RegExp[]][] = [
  ["a HunyuanVideo model", /\b(txt_in\.individual_token_refiner|context_embedder\.token_refiner)\./],
  ["a Flux model", /\bdouble_blocks\.0\.img_attn\./],
  ["a Flux model", /^single_transformer_blocks\./, /^x_embedder\./],
  ["an LTX-Video model", /\bpatchify_proj\./],
  ["an LTX-Video model", /^proj_in\./, /^transformer_blocks\.0\.attn2\.norm_q\./],
  ["a Stable Diffusion 3 model", /\bjoint_blocks\.0\.context_block\./],
  ["an SDXL model", /\b(label_emb\.0\.0|add_embedding\.linear_1|conditioner\.embedders)\./],
  ["a Stable Diffusion model", /\b(in|out)put_blocks\.\d+\.|^down_blocks\.0\.attentions\./],
  ["a VACE module with no DiT", /\bvace_blocks\./],
  ["a VAE", /^(vae\.)?decoder\.(conv_in|conv1|middle|\d+)\./],
  ["a CLIP model", /^(text_model|vision_model|visual)\./],
  ["a language model", /^(model\.layers|blk)\.0\./],
];

/** What an all-in-one checkpoint holds beside its DiT. */
const COMPANIONS = { "vae.": "The VAE", "text_encoders.": "The text encoder", "clip_vision.": "CLIP" };

function renameAll(checkpoint: Iterable<readonly [string, SourceTensor]>, renames: Renames): Checkpoint {
  return new Map([...checkpoint].map(([name, tensor]) => [renamed(name, renames), tensor]));
}

/** Trainers and ComfyUI put a DiT under prefixes of their own, and a trainer may save several. Its average is the best. */
function findDit(checkpoint: Checkpoint): { tensors: Checkpoint; leftOut: string[] } | undefined {
  const names = [...checkpoint.keys()];
  const prefixes = names.flatMap(
    (name) => /^(|.*\.)blocks\.0\.(?:modulation|scale_shift_table)$/.exec(name)?.[1] ?? [],
  );
  const prefix = prefixes.find((it) => /(\b|_)ema\b/.test(it)) ?? prefixes.at(0);
  if (prefix === undefined) return undefined;
  const copies = prefixes
    .filter((other) => !prefix.startsWith(other))
    .map((other) => [other, `The DiT under ${quote(other)}`]);
  const others = [...copies, ...Object.entries(COMPANIONS)].filter(([start]) =>
    names.some((name) => name.startsWith(start)),
  );
  const kept = [...checkpoint].filter(([name]) => !others.some(([start]) => name.startsWith(start)));
  const own = kept
    .filter(([name]) => name.startsWith(prefix))
    .map(([name, it]) => [name.slice(prefix.length), it] as const);
  // Strays stay, for the match to refuse by name, but none takes the place of the DiT's own.
  const tensors = renameAll([...kept.filter(([name]) => !name.startsWith(prefix)), ...own], DIT_RENAMES);
  const isWan = tensors.has("blocks.0.attn1.to_q.weight");
  return isWan ? { tensors, leftOut: others.map(([, what]) => what) } : undefined;
}

/** Wan 2.2 14B has the names of Wan 2.1, but reads a picture without CLIP. */
function isWan22PictureModel(tensors: Checkpoint): boolean {
  const inputs = sizeOf(tensors.get("patch_embedding.weight")?.shape.slice(1) ?? []) / 4;
  return channelsOf(tensors) === 16 && inputs === 36 && !readsClip(tensors);
}

/** Refuses a file that is none of the three, and says what it is. `name` is what the error calls it. */
export function identify(checkpoint: Checkpoint, name: string): Identified {
  const refuse = (problem: string): never => {
    const advice = "Tabreel takes a DiT of Wan 2.1 or Wan 2.2 5B, a UMT5 text encoder or a LoRA.";
    refuseCheckpoint(`${name} ${problem}. ${advice}`);
  };
  const names = [...checkpoint.keys()];
  const holds = (pattern: RegExp): boolean => names.some((tensor) => pattern.test(tensor));

  const dit = findDit(checkpoint);
  if (dit && isWan22PictureModel(dit.tensors)) refuse("is a Wan 2.2 image-to-video model");
  if (dit) return { kind: "dit", ...dit };
  if (holds(LORA)) return { kind: "lora" };
  const other = OTHERS.find(([, ...patterns]) => patterns.every(holds));
  if (other) refuse(`is ${other[0]}`);

  const tensors = renameAll(checkpoint, NAMINGS.text.renames);
  const attention = (layer: number, weight: string): boolean =>
    tensors.has(`encoder.block.${layer}.layer.0.SelfAttention.${weight}.weight`);
  if (attention(1, "q") && !attention(1, "relative_attention_bias")) refuse("is a plain T5 text encoder, as Flux uses");
  if (attention(0, "q")) return { kind: "text", tensors, leftOut: [] };
  if ([...renameAll(checkpoint, DIT_RENAMES).keys()].some((tensor) => DIT_BLOCK.test(tensor)))
    refuse("is only a part of a DiT, such as one of its shards");
  return refuse(
    names.length > 0 ? `holds an unknown network, with tensors such as ${quote(names[0])}` : "holds no tensors",
  );
}
