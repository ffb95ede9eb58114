/** wav2vec2's base layout, under Transformers' weight names. One graph serves every layer. */
import { range } from "../../core/tensor";
import type { Graph, Target, Value, WeightUse } from "../../engine/graph/graph";
import { define, listingTarget, weightsUnder, type Params } from "../../engine/graph/params";
import { exactGelu } from "../../engine/nn/activations";
import { attention } from "../../engine/nn/attention";
import { conv1d } from "../../engine/nn/conv";
import { linear } from "../../engine/nn/linear";
import { layerNorm, learntLayerNorm, rmsNorm } from "../../engine/nn/norm";
import type { AudioConfig } from "../configs";

const GROUP_NORM_EPS = 1e-5;

export function audioLayerPrefix(layer: number): string {
  return `encoder.layers.${layer}.`;
}

/** Each channel is normalised over time. */
function channelNorm(p: Params, x: Value): Value {
  const [steps, channels] = x.shape;
  const [ones, zeros] = [1, 0].map((value) => x.graph.floats([value]).expand(steps));
  const normed = layerNorm(x.transpose(1, 0), ones, zeros, GROUP_NORM_EPS).transpose(1, 0);
  return normed.mul(p.tensor("weight", [channels])).add(p.tensor("bias", [channels]));
}

function features(p: Params, { convolutions }: AudioConfig, samples: Value): Value {
  return convolutions.reduce((x, { width, kernel, stride }, index) => {
    x = conv1d(x, p.at(index).tensor("conv.weight", [width, x.width, kernel]), { stride });
    return exactGelu(index === 0 ? channelNorm(p.at("0.layer_norm"), x) : x);
  }, samples);
}

/** Linear, with the first and last rows kept in place. */
function stretch(x: Value, rows: number): Value {
  const [steps] = x.shape;
  const shares = range(rows).flatMap((row) =>
    range(steps).map((step) => Math.max(0, 1 - Math.abs(step - (row * (steps - 1)) / (rows - 1)))),
  );
  return x.graph.floats(shares, [rows, steps]).matmul(x);
}

/** A wide convolution. Each of its taps is stored as a length and a direction. */
function positions(p: Params, { dim, positionKernel: kernel, positionGroups: groups }: AudioConfig, x: Value): Value {
  const shape = [dim, dim / groups, kernel];
  const taps = p.tensor("weight_v", shape).reshape(-1, kernel).transpose(1, 0);
  const directions = rmsNorm(taps, x.graph.floats([taps.width ** -0.5]).expand(taps.width), 0).transpose(1, 0);
  const weight = directions.mul(p.tensor("weight_g", [kernel])).reshape(...shape);
  const convolved = conv1d(x, weight, { groups, padding: [kernel >> 1, (kernel - 1) >> 1] });
  return exactGelu(convolved.add(p.tensor("bias", [dim])));
}

function layer(p: Params, { dim, ffnDim, heads, eps }: AudioConfig, x: Value): Value {
  const [q, k, v] = ["q", "k", "v"].map((name) => linear(p.at(`attention.${name}_proj`), x, dim));
  x = x.add(linear(p.at("attention.out_proj"), attention(q, k, v, { heads }), dim));
  x = learntLayerNorm(p.at("layer_norm"), x, eps);
  const hidden = exactGelu(linear(p.at("feed_forward.intermediate_dense"), x, ffnDim));
  return learntLayerNorm(p.at("final_layer_norm"), x.add(linear(p.at("feed_forward.output_dense"), hidden, dim)), eps);
}

/** Both take `x` and give `y`. The stem's features are stretched to `frames` before the transformer sees them. */
export function audioGraphs(
  target: Target,
  config: AudioConfig,
  samples: number,
  frames: number,
): Record<"stem" | "layer", Graph> {
  const { dim, eps } = config;
  return {
    stem: define(target, (p, graph) => {
      const extracted = features(p.at("feature_extractor.conv_layers"), config, graph.input("x", [samples, 1]));
      const normed = learntLayerNorm(p.at("feature_projection.layer_norm"), stretch(extracted, frames), eps);
      const x = linear(p.at("feature_projection.projection"), normed, dim);
      const placed = x.add(positions(p.at("encoder.pos_conv_embed.conv"), config, x));
      return { y: learntLayerNorm(p.at("encoder.layer_norm"), placed, eps) };
    }),
    layer: define(target, (p, graph) => ({ y: layer(p, config, graph.input("x", [frames, dim])) })),
  };
}

export function audioWeights(config: AudioConfig): WeightUse[] {
  const fewestSamples = config.convolutions.reduceRight(
    (steps, { kernel, stride }) => (steps - 1) * stride + kernel,
    2,
  );
  const { stem, layer } = audioGraphs(listingTarget(undefined), config, fewestSamples, 2);
  return [...stem.weights, ...range(config.layers).flatMap((index) => weightsUnder(audioLayerPrefix(index), layer))];
}
