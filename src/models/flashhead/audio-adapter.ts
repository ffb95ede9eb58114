/** FlashHead's adapter, from all that wav2vec2 heard around a latent frame to the tokens that this frame attends to. */
import type { Bits } from "../../core/quantization";
import { clamp, joinFloats, range, type Tensor } from "../../core/tensor";
import { concat, type Graph, type Target, type WeightUse } from "../../engine/graph/graph";
import { define, listingTarget } from "../../engine/graph/params";
import { relu } from "../../engine/nn/activations";
import { linear } from "../../engine/nn/linear";
import { learntLayerNorm } from "../../engine/nn/norm";
import { FRAMES_PER_LATENT, type AdapterConfig } from "../configs";

/** A latent frame hears its own frames, and this many to either side. */
const REACH = 2;
export const [FIRST_SPAN, LATER_SPAN] = [1, FRAMES_PER_LATENT].map((frames) => frames + 2 * REACH);
const NORM_EPS = 1e-5;

/** Gives `tokens`, as [latent frames × tokens, dim]. */
export function adapterGraph(target: Target, config: AdapterConfig, latentFrames: number): Graph {
  const { heardDim, hiddenDim, tokens, dim } = config;
  return define(target, (root, graph) => {
    const p = root.at("audio_proj");
    const first = linear(p.at("proj1"), graph.input("first", [1, FIRST_SPAN * heardDim]), hiddenDim);
    const later = linear(p.at("proj1_vf"), graph.input("later", [latentFrames - 1, LATER_SPAN * heardDim]), hiddenDim);
    const hidden = relu(linear(p.at("proj2"), relu(concat(0, [first, later])), hiddenDim));
    const made = linear(p.at("proj3"), hidden, tokens * dim).reshape(-1, dim);
    return { tokens: learntLayerNorm(p.at("norm"), made, NORM_EPS) };
  });
}

/** `layers` are wav2vec2's outputs for a window that ends with the segment. Past its end, the last frame stays. */
export function adapterInputs(layers: readonly Tensor[], latentFrames: number): Record<"first" | "later", Tensor> {
  const [frames, width] = layers[0].shape;
  const rowsFrom = (starts: number[], span: number): Tensor => {
    const indices = starts.flatMap((start) => range(span).map((step) => clamp(start - REACH + step, 0, frames - 1)));
    const pieces = indices.flatMap((at) => layers.map(({ data }) => data.subarray(at * width, (at + 1) * width)));
    return { shape: [starts.length, span * layers.length * width], data: joinFloats(pieces) };
  };
  const first = frames - 1 - FRAMES_PER_LATENT * (latentFrames - 1);
  const later = range(latentFrames - 1).map((index) => first + 1 + FRAMES_PER_LATENT * index);
  return { first: rowsFrom([first], FIRST_SPAN), later: rowsFrom(later, LATER_SPAN) };
}

export function adapterWeights(config: AdapterConfig, bits: Bits | undefined): WeightUse[] {
  return adapterGraph(listingTarget(bits), config, 2).weights;
}
