/** The recorded LoRA in other dialects, and random ones of any size. */
import { join } from "node:path";
import { seededNoise } from "../../src/core/noise";
import { tensorFile } from "./safetensors";

export const LORAS = join(import.meta.dirname, "../fixtures/lora");
const DIFFUSERS_NAMES = [
  [/self_attn/, "attn1"],
  [/cross_attn/, "attn2"],
  [/\.o\./, ".to_out.0."],
  [/\.([qkv])\./, ".to_$1."],
  [/ffn\.0/, "ffn.net.0.proj"],
  [/ffn\.2/, "ffn.net.2"],
];

/** From the tensors of `style.safetensors`, whose alphas are twice its rank. */
export function dialectsOf(style) {
  const rewritten = (rename, tensors = style) =>
    Object.fromEntries(Object.entries(tensors).map(([name, it]) => [rename(name.replace("diffusion_model.", "")), it]));
  const withoutAlphas = (upScale) =>
    Object.fromEntries(
      Object.entries(style)
        .filter(([name]) => !name.endsWith(".alpha"))
        .map(([name, { shape, data }]) => [
          name,
          { shape, data: data.map((x) => (/_up/.test(name) ? upScale : 1) * x) },
        ]),
    );
  const peft = (name, adapter = "") =>
    name.replace("lora_down", `lora_A${adapter}`).replace("lora_up", `lora_B${adapter}`);
  const diffusers = (name) => DIFFUSERS_NAMES.reduce((text, pair) => text.replace(...pair), name);
  const kohya = (name) =>
    name.replace(/.*?(?=\.(lora_|alpha))/, (module) => `lora_unet_${module.replaceAll(".", "_")}`);
  const config = { lora_adapter_metadata: JSON.stringify({ "transformer.r": 4, "transformer.lora_alpha": 8 }) };
  return {
    "diffusion_model. with lora_down/up and alpha": tensorFile(style),
    "diffusion_model. with lora_A/B": tensorFile(
      rewritten((name) => `diffusion_model.${peft(name)}`, withoutAlphas(2)),
    ),
    "lora_unet_ with alpha": tensorFile(rewritten(kohya)),
    "lora_unet_ over Diffusers' names": tensorFile(rewritten((name) => kohya(diffusers(name)))),
    "DiffSynth's lora_A.default": tensorFile(rewritten((name) => peft(name, ".default"), withoutAlphas(2))),
    "Diffusers', with alpha in the header": tensorFile(
      rewritten((name) => `transformer.${peft(diffusers(name))}`, withoutAlphas(1)),
      config,
    ),
  };
}

/** Changes every linear layer of every block, as most published ones do. */
export function randomLora({ dim, ffnDim, layers, rank }) {
  const noise = seededNoise(rank);
  const attention = ["self_attn", "cross_attn"].flatMap((kind) => [..."qkvo"].map((x) => [`${kind}.${x}`, dim, dim]));
  const tensors = {};
  for (let layer = 0; layer < layers; layer++) {
    for (const [name, inputs, outputs] of [...attention, ["ffn.0", dim, ffnDim], ["ffn.2", ffnDim, dim]]) {
      for (const [side, shape] of Object.entries({ A: [rank, inputs], B: [outputs, rank] })) {
        const data = noise(shape[0] * shape[1]).map((x) => 0.08 * x);
        tensors[`diffusion_model.blocks.${layer}.${name}.lora_${side}.weight`] = { shape, data };
      }
    }
  }
  return tensors;
}
