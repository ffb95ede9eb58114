/** A Llama or Qwen2 language model, under Transformers' weight names. Two graphs serve every layer. */
import type { Bits } from "../../core/quantization";
import { range, type Tensor } from "../../core/tensor";
import type { Graph, Target, Value, WeightUse } from "../../engine/graph/graph";
import { bitsFor, define, listingTarget, weightsUnder, type Params } from "../../engine/graph/params";
import { silu } from "../../engine/nn/activations";
import { attention, MASK_BIAS } from "../../engine/nn/attention";
import { linear } from "../../engine/nn/linear";
import { rmsNorm } from "../../engine/nn/norm";
import { rotate } from "../../engine/nn/rope";
import type { LanguageConfig } from "../configs";

/** `qkv` gives the new tokens' `q`, `k` and `v`. `block` takes all keys and values so far, and gives `y`. */
export type LanguageGraphs = Record<"qkv" | "block" | "head", Graph>;

const NO_BIAS = { bias: false };

export function languageLayerPrefix(layer: number): string {
  return `layers.${layer}.`;
}

export function tokenTable({ vocabulary, dim }: LanguageConfig, bits: Bits | undefined): WeightUse {
  return { name: "embed_tokens.weight", shape: [vocabulary, dim], bits: bitsFor(dim, bits) };
}

function norm(p: Params, { dim, eps }: LanguageConfig, x: Value): Value {
  return rmsNorm(x, p.tensor("weight", [dim]), eps);
}

/** Several heads of queries share one of keys, so they attend as further rows of that one. */
function groupedAttention(
  { heads, keyHeads, headDim }: LanguageConfig,
  q: Value,
  k: Value,
  v: Value,
  bias: Value,
): Value {
  const [[rows], group] = [q.shape, heads / keyHeads];
  const queries = q
    .reshape(rows, keyHeads, group, headDim)
    .transpose(0, 2, 1, 3)
    .reshape(rows * group, -1);
  return attention(queries, k, v, { heads: keyHeads, bias })
    .reshape(rows, group, keyHeads, headDim)
    .transpose(0, 2, 1, 3)
    .reshape(rows, -1);
}

function feedForward(p: Params, { ffnDim, dim }: LanguageConfig, x: Value): Value {
  const [gate, up] = ["gate_proj", "up_proj"].map((name) => linear(p.at(name), x, ffnDim, NO_BIAS));
  return linear(p.at("down_proj"), silu(gate).mul(up), dim, NO_BIAS);
}

/** For `rows` new tokens at a time, in a text of up to `length`. */
export function languageGraphs(target: Target, config: LanguageConfig, rows: number, length: number): LanguageGraphs {
  const { dim, heads, keyHeads, headDim, vocabulary } = config;
  return {
    qkv: define(target, (p, graph) => {
      const [cos, sin] = ["cos", "sin"].map((name) => graph.input(name, [rows, headDim / 2]));
      const x = norm(p.at("input_layernorm"), config, graph.input("x", [rows, dim]));
      const project = (name: string, count: number): Value =>
        linear(p.at(`self_attn.${name}_proj`), x, count * headDim, { bias: config.attentionBias });
      const [q, k] = [project("q", heads), project("k", keyHeads)].map((it) => rotate(it, { cos, sin }, "halves"));
      return { q, k, v: project("v", keyHeads) };
    }),
    block: define(target, (p, graph) => {
      const [k, v] = ["k", "v"].map((name) => graph.input(name, [length, keyHeads * headDim]));
      const bias = graph.input("bias", [1, (rows * heads) / keyHeads, length]);
      const read = groupedAttention(config, graph.input("q", [rows, heads * headDim]), k, v, bias);
      const x = graph.input("x", [rows, dim]).add(linear(p.at("self_attn.o_proj"), read, dim, NO_BIAS));
      return { y: x.add(feedForward(p.at("mlp"), config, norm(p.at("post_attention_layernorm"), config, x))) };
    }),
    head: define(target, (p, graph) => {
      const x = norm(p.at("norm"), config, graph.input("x", [1, dim]));
      return { logits: linear(p.at(config.tiedHead ? "embed_tokens" : "lm_head"), x, vocabulary, NO_BIAS) };
    }),
  };
}

/** The rotations of `rows` tokens from the position `first`, and the bias by which none sees a later one. */
export function positionInputs(
  config: LanguageConfig,
  first: number,
  rows: number,
  length: number,
): Record<string, Tensor> {
  const [pairs, group] = [config.headDim / 2, config.heads / config.keyHeads];
  const angles = range(rows).flatMap((row) =>
    range(pairs).map((pair) => (first + row) * config.theta ** (-pair / pairs)),
  );
  const bias = new Float32Array(rows * group * length).map((_, i) =>
    i % length > first + Math.floor(i / length / group) ? MASK_BIAS : 0,
  );
  return {
    cos: { shape: [rows, pairs], data: Float32Array.from(angles, Math.cos) },
    sin: { shape: [rows, pairs], data: Float32Array.from(angles, Math.sin) },
    bias: { shape: [1, rows * group, length], data: bias },
  };
}

export function languageWeights(config: LanguageConfig, bits: Bits | undefined): WeightUse[] {
  const { qkv, block, head } = languageGraphs(listingTarget(bits), config, 1, 1);
  const layers = range(config.layers).flatMap((layer) => weightsUnder(languageLayerPrefix(layer), qkv, block));
  return [...(config.tiedHead ? [] : [tokenTable(config, bits)]), ...head.weights, ...layers];
}
