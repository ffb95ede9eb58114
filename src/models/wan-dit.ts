/** Wan 2.1's diffusion transformer, under Diffusers' weight names. One block graph serves every layer. */
import type { DitConfig } from "../core/configs";
import type { Bits } from "../core/quantization";
import { range, sizeOf, type Shape } from "../core/tensor";
import type { Graph, Target, Value, WeightUse } from "../graph/graph";
import { define, listingTarget, weightsUnder, type Params } from "../graph/params";
import { gelu, silu } from "../nn/activations";
import { attention } from "../nn/attention";
import { linear } from "../nn/linear";
import { layerNorm, rmsNorm } from "../nn/norm";
import { rotate, type Rotation } from "../nn/rope";
import { tokenGrid } from "./wan-dit-inputs";

export type DitGraphs = Record<"text" | "keys" | "embed" | "block" | "head", Graph>;

interface BlockContext {
  /** [6, dim]: shift, scale and gate for attention, then for the feed-forward. */
  time: Value;
  text: { keys: Value; values: Value; bias: Value };
  rope: Rotation;
}

export function blockPrefix(layer: number): string {
  return `blocks.${layer}.`;
}

function dimOf({ heads, headDim }: DitConfig): number {
  return heads * headDim;
}

/** The rows of the learned table, each moved by the timestep. */
function modulation(p: Params, rows: number, time: Value): Value[] {
  const table = p.tensor("scale_shift_table", [rows, time.width]).add(time);
  return table.split(0, rows).map((row) => row.reshape(-1));
}

function modulate(config: DitConfig, x: Value, shift: Value, scale: Value): Value {
  return layerNorm(x, scale.add(1), shift, config.eps);
}

/** Queries or keys. Their norm spans all heads. */
function normedProjection(p: Params, config: DitConfig, name: "q" | "k", x: Value): Value {
  return rmsNorm(linear(p.at(`to_${name}`), x, x.width), p.tensor(`norm_${name}.weight`, [x.width]), config.eps);
}

function selfAttention(p: Params, config: DitConfig, x: Value, rope: Rotation): Value {
  const q = rotate(normedProjection(p, config, "q", x), rope);
  const k = rotate(normedProjection(p, config, "k", x), rope);
  const v = linear(p.at("to_v"), x, x.width);
  return linear(p.at("to_out.0"), attention(q, k, v, { heads: config.heads }), x.width);
}

function crossAttention(p: Params, config: DitConfig, x: Value, { keys, values, bias }: BlockContext["text"]): Value {
  const q = normedProjection(p, config, "q", x);
  return linear(p.at("to_out.0"), attention(q, keys, values, { heads: config.heads, bias }), x.width);
}

function crossAttentionNorm(p: Params, config: DitConfig, x: Value): Value {
  if (!config.crossAttentionNorm) return x;
  return layerNorm(x, p.tensor("weight", [x.width]), p.tensor("bias", [x.width]), config.eps);
}

function feedForward(p: Params, config: DitConfig, x: Value): Value {
  return linear(p.at("net.2"), gelu(linear(p.at("net.0.proj"), x, config.ffnDim)), x.width);
}

/** One Wan block. `x` is [tokens, dim]. */
function block(p: Params, config: DitConfig, x: Value, { time, text, rope }: BlockContext): Value {
  const [shift, scale, gate, feedShift, feedScale, feedGate] = modulation(p, 6, time);
  x = x.add(selfAttention(p.at("attn1"), config, modulate(config, x, shift, scale), rope).mul(gate));
  x = x.add(crossAttention(p.at("attn2"), config, crossAttentionNorm(p.at("norm2"), config, x), text));
  return x.add(feedForward(p.at("ffn"), config, modulate(config, x, feedShift, feedScale)).mul(feedGate));
}

/** A patch is ordered (channel, row, column) going in and (row, column, channel) coming out. */
function toPatches(config: DitConfig, latents: Value): Value {
  const [frames, rows, columns] = tokenGrid(config, latents.shape);
  return latents
    .reshape(config.channels, frames * rows, config.patch[0], columns, config.patch[1])
    .transpose(1, 3, 0, 2, 4)
    .reshape(frames * rows * columns, -1);
}

function fromPatches(config: DitConfig, patches: Value, latentShape: Shape): Value {
  const [frames, rows, columns] = tokenGrid(config, latentShape);
  return patches
    .reshape(frames * rows, columns, ...config.patch, config.channels)
    .transpose(4, 0, 2, 1, 3)
    .reshape(...latentShape);
}

/** `text` and `keys` run once for a prompt. A forward pass is `embed`, then `block` for each layer, then `head`. */
export function ditGraphs(target: Target, config: DitConfig, latentShape: Shape, textRows: number): DitGraphs {
  const dim = dimOf(config);
  const tokens = sizeOf(tokenGrid(config, latentShape));
  const exact = { exact: true };
  return {
    text: define(target, (p, graph) => {
      const mlp = p.at("condition_embedder.text_embedder");
      const hidden = linear(mlp.at("linear_1"), graph.input("text", [textRows, config.textDim]), dim);
      return { context: linear(mlp.at("linear_2"), gelu(hidden), dim) };
    }),
    keys: define(target, (p, graph) => {
      const context = graph.input("context", [textRows, dim]);
      return {
        keys: normedProjection(p.at("attn2"), config, "k", context),
        values: linear(p.at("attn2.to_v"), context, dim),
      };
    }),
    embed: define(target, (p, graph) => {
      const mlp = p.at("condition_embedder.time_embedder");
      const hidden = linear(mlp.at("linear_1"), graph.input("sinusoid", [1, config.timeDim]), dim, exact);
      const headTime = linear(mlp.at("linear_2"), silu(hidden), dim, exact);
      return {
        x: linear(p.at("patch_embedding"), toPatches(config, graph.input("latents", latentShape)), dim, exact),
        time: linear(p.at("condition_embedder.time_proj"), silu(headTime), 6 * dim, exact).reshape(6, dim),
        headTime,
      };
    }),
    block: define(target, (p, graph) => {
      const [keys, values] = ["keys", "values"].map((name) => graph.input(name, [textRows, dim]));
      const [cos, sin] = ["cos", "sin"].map((name) => graph.input(name, [tokens, config.headDim / 2]));
      const text = { keys, values, bias: graph.input("textBias", [1, 1, textRows]) };
      const time = graph.input("time", [6, dim]);
      return { y: block(p, config, graph.input("x", [tokens, dim]), { time, text, rope: { cos, sin } }) };
    }),
    head: define(target, (p, graph) => {
      const [shift, scale] = modulation(p, 2, graph.input("headTime", [1, dim]));
      const x = modulate(config, graph.input("x", [tokens, dim]), shift, scale);
      const patches = linear(p.at("proj_out"), x, config.channels * sizeOf(config.patch), exact);
      return { velocity: fromPatches(config, patches, latentShape) };
    }),
  };
}

/** For reading off the weights, which are the same at every shape. */
export function smallestDitGraphs(config: DitConfig, bits: Bits | undefined): DitGraphs {
  return ditGraphs(listingTarget(bits), config, [config.channels, 1, ...config.patch], 1);
}

export function ditWeights(config: DitConfig, bits: Bits | undefined): WeightUse[] {
  const { text, keys, embed, block, head } = smallestDitGraphs(config, bits);
  const layers = range(config.layers).flatMap((layer) => weightsUnder(blockPrefix(layer), keys, block));
  return [...weightsUnder("", text, embed, head), ...layers];
}
