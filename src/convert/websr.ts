/** The upscaler's weights, from the JSON that WebSR keeps for the uniforms of its shaders. */
import * as v from "valibot";
import { fingerprint } from "../core/bytes";
import { range, sizeOf } from "../core/tensor";
import { Finite, validate } from "../core/validate";
import { cardOf } from "../models/catalogue";
import type { UpscalerConfig } from "../models/configs";
import { upscalerWeights } from "../models/upscaler/graph";
import { CheckpointFile, type Checkpoint } from "./formats/checkpoint";
import { planNetwork, type HelperRecipe, type PartRecipe } from "./recipe";
import { blobFile, bytesSource, readJson, refuseCheckpoint, type SourceFile } from "./source";

const NETWORK = "anime4k/cnn-2x-l";
const CONFIG: UpscalerConfig = { width: 8, layers: 7 };
/** A shader reads and writes channels in fours, so a wider layer is several of them. */
const LANES = 4;

const Shader = v.object({ weights: v.optional(v.array(Finite), []), bias: v.optional(v.array(Finite), []) });
const Network = v.object({
  name: v.literal(NETWORK, `must be ${NETWORK}, the only one of WebSR's networks that Tabreel runs`),
  layers: v.record(v.string(), Shader),
});
type Shader = v.InferOutput<typeof Shader>;

/** The shaders that make up one of our layers, in the order of their output channels. */
function shaderNames(layer: string, outputs: number): string[] {
  const stem = layer === "body.0" ? "conv2d_tf" : `conv2d_${layer.replace("body.", "")}_tf`;
  return range(outputs / LANES).map((index) => `${stem}${index || ""}`);
}

/** From [fours of inputs, x, y, input, output] to [output, input, y, x]. The first layer's fourth input is unused. */
function kernelOf({ weights }: Shader, inputs: number, side: number): number[] {
  return range(LANES * inputs * side * side).map((index) => {
    const x = index % side;
    const y = Math.floor(index / side) % side;
    const input = Math.floor(index / side ** 2) % inputs;
    const output = Math.floor(index / side ** 2 / inputs);
    const matrix = (Math.floor(input / LANES) * side + x) * side + y;
    return weights[(matrix * LANES + (input % LANES)) * LANES + output];
  });
}

function checkpointOf(shaders: Record<string, Shader | undefined>, fileName: string): Checkpoint {
  const checkpoint: Checkpoint = new Map();
  const add = (name: string, shape: readonly number[], values: number[]): void => {
    const file = new CheckpointFile(bytesSource(fileName, new Uint8Array(Float32Array.from(values).buffer)));
    checkpoint.set(name, file.tensor(name, "f32", shape, 0));
  };
  for (const { name, shape } of upscalerWeights(CONFIG).filter(({ name }) => name.endsWith(".weight"))) {
    const layer = name.replace(".weight", "");
    const [outputs, inputs, side] = shape;
    const count = sizeOf([Math.ceil(inputs / LANES), side, side, LANES, LANES]);
    const parts = shaderNames(layer, outputs).map((shader) => {
      const found = shaders[shader];
      if (found?.weights.length === count && found.bias.length === LANES) return found;
      return refuseCheckpoint(`${fileName} has no layer ${shader} of ${count} weights and a bias.`);
    });
    const kernels = parts.flatMap((part) => kernelOf(part, inputs, side));
    const biases = parts.flatMap(({ bias }) => bias);
    add(name, shape, kernels);
    add(`${layer}.bias`, [outputs], biases);
  }
  return checkpoint;
}

export function upscalerRecipe(file: SourceFile, source: string): HelperRecipe {
  const plan: PartRecipe["plan"] = async ([json]) => {
    const { layers } = validate(Network, await readJson(json, file.name), "invalid-checkpoint", file.name);
    const network = { config: CONFIG, weights: upscalerWeights(CONFIG) };
    return planNetwork("upscaler", network, checkpointOf(layers, json.name), { ignored: /^$/ });
  };
  return {
    card: { kind: "upscaler", ...cardOf("upscaler"), credits: [{ source, licence: "MIT" }] },
    parts: { upscaler: { label: "upscaler", files: [file], settings: null, plan } },
  };
}

/** The weights that WebSR's author trained on camera footage. The build takes them from that package. */
export async function bundledUpscalerRecipe(): Promise<HelperRecipe> {
  const { default: json } = await import("@websr/websr/weights/anime4k/cnn-2x-l-rl.json");
  const file = blobFile(new Blob([JSON.stringify(json)]), "cnn-2x-l-rl.json");
  return upscalerRecipe({ ...file, version: () => fingerprint(json) }, "@websr/websr");
}
