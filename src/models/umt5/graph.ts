/** The UMT5 encoder, under Transformers' weight names. One graph serves every layer. */
import type { Bits } from "../../core/quantization";
import { range, type Tensor } from "../../core/tensor";
import { concat, type Graph, type Target, type Value, type WeightUse } from "../../engine/graph/graph";
import { bitsFor, define, listingTarget, weightsUnder, type Params } from "../../engine/graph/params";
import { gelu } from "../../engine/nn/activations";
import { attention, bucketBias, MASK_BIAS } from "../../engine/nn/attention";
import { linear } from "../../engine/nn/linear";
import { rmsNorm } from "../../engine/nn/norm";
import type { TextConfig } from "../configs";

/** The host reads a prompt's rows from this table, which is too large to bind. */
export function embeddingTable({ vocabulary, dim }: TextConfig, bits: Bits | undefined): WeightUse {
  return { name: "shared.weight", shape: [vocabulary, dim], bits: bitsFor(dim, bits) };
}

export function layerPrefix(layer: number): string {
  return `encoder.block.${layer}.`;
}

function norm(p: Params, config: TextConfig, x: Value): Value {
  return rmsNorm(x, p.tensor("weight", [config.dim]), config.eps);
}

function project(p: Params, x: Value, outputs: number): Value {
  return linear(p, x, outputs, { bias: false });
}

/** Unlike T5, every layer has its own position bias. The logits are not scaled. */
function selfAttention(p: Params, config: TextConfig, x: Value, buckets: Value): Value {
  const { heads, headDim, dim } = config;
  const [q, k, v] = ["q", "k", "v"].map((name) => project(p.at(name), x, heads * headDim));
  const learnt = p.tensor("relative_attention_bias.weight", [config.buckets, heads]);
  const bias = bucketBias(concat(0, [learnt, p.graph.floats([MASK_BIAS]).expand(1, heads)]), buckets);
  return project(p.at("o"), attention(q, k, v, { heads, scale: 1, bias }), dim);
}

function feedForward(p: Params, { ffnDim, dim }: TextConfig, x: Value): Value {
  const gate = gelu(project(p.at("wi_0"), x, ffnDim));
  return project(p.at("wo"), gate.mul(project(p.at("wi_1"), x, ffnDim)), dim);
}

export function layerGraph(target: Target, config: TextConfig, tokens: number): Graph {
  return define(target, (p, graph) => {
    const [first, second] = [p.at("layer.0"), p.at("layer.1")];
    const buckets = graph.input("buckets", [tokens, tokens], "int32");
    let x = graph.input("x", [tokens, config.dim]);
    x = x.add(selfAttention(first.at("SelfAttention"), config, norm(first.at("layer_norm"), config, x), buckets));
    x = x.add(feedForward(second.at("DenseReluDense"), config, norm(second.at("layer_norm"), config, x)));
    return { y: x };
  });
}

export function finalNormGraph(target: Target, config: TextConfig, tokens: number): Graph {
  return define(target, (p, graph) => ({
    y: norm(p.at("encoder.final_layer_norm"), config, graph.input("x", [tokens, config.dim])),
  }));
}

/** Half the buckets look back and half ahead. Near distances have one each; far ones share, logarithmically. */
function positionBuckets({ buckets, maxDistance }: TextConfig, tokens: number): Tensor<Int32Array<ArrayBuffer>> {
  const half = buckets / 2;
  const near = Math.floor(half / 2);
  const data = new Int32Array(tokens * tokens).map((_, index) => {
    const offset = (index % tokens) - Math.floor(index / tokens);
    const distance = Math.abs(offset);
    // Rounded to f32 as upstream does, because some distances fall exactly on a bucket's edge.
    const share = Math.fround(Math.log(distance / near) / Math.log(maxDistance / near));
    const bucket = distance < near ? distance : Math.min(near + Math.floor(share * (half - near)), half - 1);
    return bucket + (offset > 0 ? half : 0);
  });
  return { shape: [tokens, tokens], data };
}

/** For prompts of these lengths, laid end to end in `rows`. A further bucket hides each from the others and the padding. */
export function packedBuckets(
  config: TextConfig,
  lengths: readonly number[],
  rows: number,
): Tensor<Int32Array<ArrayBuffer>> {
  const owners = lengths.flatMap((length, index) => Array<number>(length).fill(index));
  const { shape, data } = positionBuckets(config, rows);
  return {
    shape,
    data: data.map((bucket, i) => (owners[i % rows] === owners[Math.floor(i / rows)] ? bucket : config.buckets)),
  };
}

export function textWeights(config: TextConfig, bits: Bits | undefined): WeightUse[] {
  const target = listingTarget(bits);
  const layer = layerGraph(target, config, 1);
  return [
    embeddingTable(config, bits),
    ...range(config.layers).flatMap((index) => weightsUnder(layerPrefix(index), layer)),
    ...finalNormGraph(target, config, 1).weights,
  ];
}
