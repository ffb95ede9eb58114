/** Wan 2.1's diffusion transformer, under Diffusers' weight names. One block graph serves every layer. */
import type { Bits } from "../../core/quantization";
import { range, sizeOf, type Shape } from "../../core/tensor";
import { concat, type Graph, type Ranks, type Target, type Value, type WeightUse } from "../../engine/graph/graph";
import { define, listingTarget, weightsUnder, type Params } from "../../engine/graph/params";
import { exactGelu, gelu, silu } from "../../engine/nn/activations";
import { attention } from "../../engine/nn/attention";
import { linear } from "../../engine/nn/linear";
import { layerNorm, learntLayerNorm, rmsNorm } from "../../engine/nn/norm";
import { rotate, type Rotation } from "../../engine/nn/rope";
import {
  blockAttention,
  KEY_BLOCK,
  keptBlocks,
  linearAttention,
  selectBlocks,
  summarizeKeys,
  type KeySummary,
} from "../../engine/nn/sparse-attention";
import { DEFAULT_ATTENTION_RATIO } from "../../request/schema";
import type { DitConfig } from "../configs";
import { ditFamilyOf } from "../families";
import { tokenGrid } from "./inputs";

export type DitGraphs = Record<"text" | "keys" | "embed" | "block" | "head", Graph> & {
  share?: Graph;
  summary?: Graph;
};

/** The clip that a chunk of tokens belongs to. Its keys and values are in one buffer each for a group of heads. */
export interface WholeClip {
  tokens: number;
  headGroups: number;
}

/** What self-attention reads of the whole clip, for one group of heads. A sparse model has a summary too. */
interface SelfKv {
  k: Value;
  v: Value;
  summary?: KeySummary | undefined;
}

const REDUCED_PRECISION = { reducedPrecision: true };
const IMAGE_NORM_EPS = 1e-5;

interface BlockContext {
  /** [6, dim]: shift, scale and gate for attention, then for the feed-forward. */
  time: Value;
  text: { keys: Value; values: Value; bias: Value };
  image: { keys: Value; values: Value } | undefined;
  rope: Rotation;
  /** Absent when `x` is the whole clip. */
  selfKv: SelfKv[] | undefined;
  attentionRatio: number;
}

export function blockPrefix(layer: number): string {
  return `blocks.${layer}.`;
}

export function dimOf({ heads, headDim }: DitConfig): number {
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

function project(p: Params, x: Value): Value {
  return linear(p, x, x.width, REDUCED_PRECISION).to("float32");
}

/** Queries or keys. Their norm spans all heads. */
function normedProjection(p: Params, config: DitConfig, name: "q" | "k", x: Value): Value {
  return rmsNorm(project(p.at(`to_${name}`), x), p.tensor(`norm_${name}.weight`, [x.width]), config.eps);
}

function keysAndValues(
  p: Params,
  config: DitConfig,
  x: Value,
  rope: Rotation,
  headGroups = 1,
): Record<"k" | "v", Value>[] {
  const keys = rotate(normedProjection(p, config, "k", x), rope).split(1, headGroups);
  const values = project(p.at("to_v"), x).split(1, headGroups);
  return keys.map((k, group) => ({ k, v: values[group] }));
}

/** Names each value after its group of heads, as `selfKvInputs` does. */
function byGroup(groups: readonly Record<string, Value>[]): Record<string, Value> {
  return Object.fromEntries(
    groups.flatMap((values, group) => Object.entries(values).map(([name, value]) => [`${name}.${group}`, value])),
  );
}

function selfKvInputs(graph: Graph, config: DitConfig, whole: WholeClip, hasSummary = false): SelfKv[] {
  const [heads, width] = [config.heads, dimOf(config)].map((count) => count / whole.headGroups);
  return range(whole.headGroups).map((group) => {
    const input = (name: string, ...shape: number[]): Value => graph.sharedInput(`${name}.${group}`, shape);
    const [k, v] = ["k", "v"].map((name) => input(name, whole.tokens, width));
    if (!hasSummary) return { k, v };
    const means = input("means", Math.ceil(whole.tokens / KEY_BLOCK), width);
    return {
      k,
      v,
      summary: { means, state: input("state", width, config.headDim), total: input("total", heads, config.headDim) },
    };
  });
}

/** The sparse branch plus `proj_l` of the linear one. All heads share `proj_l`. */
function sparseLinearAttention(
  p: Params,
  { headDim }: DitConfig,
  queries: Value[],
  groups: SelfKv[],
  ratio: number,
): Value {
  const branches = groups.map(({ k, v, summary }, group) => {
    const [q, heads] = [queries[group], k.width / headDim];
    summary ??= summarizeKeys(k, v, heads);
    const table = selectBlocks(q, summary.means, heads, keptBlocks(k.shape[0], ratio));
    return [blockAttention(q, k, v, table, heads), linearAttention(q, summary)];
  });
  const [sparse, summed] = range(2).map((branch) =>
    concat(
      1,
      branches.map((pair) => pair[branch]),
    ),
  );
  return linear(p.at("proj_l"), summed.reshape(-1, headDim), headDim, { exact: true })
    .add(sparse.reshape(-1, headDim))
    .reshape(...sparse.shape);
}

function selfAttention(p: Params, config: DitConfig, x: Value, { rope, selfKv, attentionRatio }: BlockContext): Value {
  const rotated = rotate(normedProjection(p, config, "q", x), rope);
  const groups = selfKv ?? keysAndValues(p, config, x, rope);
  const queries = rotated.split(1, groups.length);
  const options = { heads: config.heads / groups.length, ...REDUCED_PRECISION };
  const attended = config.sparse
    ? sparseLinearAttention(p, config, queries, groups, attentionRatio)
    : concat(
        1,
        groups.map(({ k, v }, group) => attention(queries[group], k, v, options)),
      );
  return project(p.at("to_out.0"), attended);
}

function crossAttention(p: Params, config: DitConfig, x: Value, { text, image }: BlockContext): Value {
  const { heads } = config;
  const q = normedProjection(p, config, "q", x);
  const read = attention(q, text.keys, text.values, { heads, bias: text.bias });
  return project(p.at("to_out.0"), image ? read.add(attention(q, image.keys, image.values, { heads })) : read);
}

function embedImage(p: Params, tokens: Value, dim: number): Value {
  const hidden = linear(p.at("ff.net.0.proj"), learntLayerNorm(p.at("norm1"), tokens, IMAGE_NORM_EPS), tokens.width);
  return learntLayerNorm(p.at("norm2"), linear(p.at("ff.net.2"), exactGelu(hidden), dim), IMAGE_NORM_EPS);
}

function imageKeysAndValues(p: Params, config: DitConfig, context: Value): Record<string, Value> {
  const [keys, imageValues] = ["add_k_proj", "add_v_proj"].map((name) => linear(p.at(name), context, context.width));
  return { imageKeys: rmsNorm(keys, p.tensor("norm_added_k.weight", [keys.width]), config.eps), imageValues };
}

function crossAttentionNorm(p: Params, config: DitConfig, x: Value): Value {
  return config.crossAttentionNorm ? learntLayerNorm(p, x, config.eps) : x;
}

function feedForward(p: Params, config: DitConfig, x: Value): Value {
  const hidden = gelu(linear(p.at("net.0.proj"), x, config.ffnDim, REDUCED_PRECISION));
  return linear(p.at("net.2"), hidden, x.width, REDUCED_PRECISION).to("float32");
}

/** One Wan block. `x` is [tokens, dim]; the residual stream, the norms and the modulation stay fp32. */
function block(p: Params, config: DitConfig, x: Value, context: BlockContext): Value {
  const [shift, scale, gate, feedShift, feedScale, feedGate] = modulation(p, 6, context.time);
  x = x.add(selfAttention(p.at("attn1"), config, modulate(config, x, shift, scale), context).mul(gate));
  x = x.add(crossAttention(p.at("attn2"), config, crossAttentionNorm(p.at("norm2"), config, x), context));
  return x.add(feedForward(p.at("ffn"), config, modulate(config, x, feedShift, feedScale)).mul(feedGate));
}

/** A patch is ordered (channel, row, column) going in and (row, column, channel) coming out. */
export function toPatches(config: DitConfig, latents: Value): Value {
  const [frames, rows, columns] = tokenGrid(config, latents.shape);
  return latents
    .reshape(latents.shape[0], frames * rows, config.patch[0], columns, config.patch[1])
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

/**
 * `text` and `keys` run once for a prompt. A forward pass is `embed`, then `block` for each layer, then `head`.
 * With `whole`, the latents are one chunk of a clip, and `share` gives that chunk's rows of what `block` attends to.
 * In a sparse model, `summary` then runs once over all those rows.
 */
export function ditGraphs(
  target: Target,
  config: DitConfig,
  latentShape: Shape,
  textRows: number,
  whole?: WholeClip,
  attentionRatio = DEFAULT_ATTENTION_RATIO,
): DitGraphs {
  const dim = dimOf(config);
  const tokens = sizeOf(tokenGrid(config, latentShape));
  const { image } = config;
  const family = ditFamilyOf(config);
  const inputShape = latentShape.with(0, config.channels + family.conditionChannels(config));
  const exact = { exact: true };
  const layerInputs = (graph: Graph): { x: Value; time: Value; rope: Rotation } => {
    const [cos, sin] = ["cos", "sin"].map((name) => graph.input(name, [tokens, config.headDim / 2]));
    return { x: graph.input("x", [tokens, dim]), time: graph.input("time", [6, dim]), rope: { cos, sin } };
  };
  return {
    text: define(target, (p, graph) => {
      const context = family.context.embed(p, config, (width) => graph.input("text", [textRows, width]));
      if (!image) return { context };
      const tokens = graph.input("image", [image.tokens, image.dim]);
      return { context, imageContext: embedImage(p.at("condition_embedder.image_embedder"), tokens, dim) };
    }),
    // In floats even in int8, so that its results hold if the blocks fall back.
    keys: define({ ...target, kernels: { ...target.kernels, integerDot: false } }, (p, graph) => {
      const context = graph.input("context", [textRows, dim]);
      return {
        keys: normedProjection(p.at("attn2"), config, "k", context),
        values: linear(p.at("attn2.to_v"), context, dim),
        ...(image && imageKeysAndValues(p.at("attn2"), config, graph.input("imageContext", [image.tokens, dim]))),
      };
    }),
    embed: define(target, (p, graph) => {
      const mlp = p.at("condition_embedder.time_embedder");
      const hidden = linear(mlp.at("linear_1"), graph.input("sinusoid", [1, config.timeDim]), dim, exact);
      const headTime = linear(mlp.at("linear_2"), silu(hidden), dim, exact);
      return {
        x: linear(p.at("patch_embedding"), toPatches(config, graph.input("latents", inputShape)), dim, exact),
        time: linear(p.at("condition_embedder.time_proj"), silu(headTime), 6 * dim, exact).reshape(6, dim),
        headTime,
      };
    }),
    block: define(target, (p, graph) => {
      const [keys, values] = ["keys", "values"].map((name) => graph.input(name, [textRows, dim]));
      const text = {
        keys,
        values,
        bias: graph.input("textBias", [1, family.context.tokenBias ? tokens : 1, textRows]),
      };
      const selfKv = whole && selfKvInputs(graph, config, whole, config.sparse);
      const { x, time, rope } = layerInputs(graph);
      const seen = image && {
        keys: graph.input("imageKeys", [image.tokens, dim]),
        values: graph.input("imageValues", [image.tokens, dim]),
      };
      return { y: block(p, config, x, { time, text, image: seen, rope, selfKv, attentionRatio }) };
    }),
    ...(whole && {
      share: define(target, (p, graph) => {
        const { x, time, rope } = layerInputs(graph);
        const [shift, scale] = modulation(p, 6, time);
        return byGroup(keysAndValues(p.at("attn1"), config, modulate(config, x, shift, scale), rope, whole.headGroups));
      }),
    }),
    ...(whole &&
      config.sparse && {
        summary: define(target, (_, graph) =>
          byGroup(selfKvInputs(graph, config, whole).map(({ k, v }) => summarizeKeys(k, v, k.width / config.headDim))),
        ),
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
export function smallestDitGraphs(config: DitConfig, bits: Bits | undefined, ranks?: Ranks): DitGraphs {
  return ditGraphs(listingTarget(bits, ranks), config, [config.channels, 1, ...config.patch], 1);
}

export function ditWeights(config: DitConfig, bits: Bits | undefined): WeightUse[] {
  const { text, keys, embed, block, head } = smallestDitGraphs(config, bits);
  const layers = range(config.layers).flatMap((layer) => weightsUnder(blockPrefix(layer), keys, block));
  return [...weightsUnder("", text, embed, head), ...layers];
}
