import { mapSeries } from "../../core/async";
import { required } from "../../core/errors";
import {
  assertFinite,
  joinFloats,
  range,
  sizeOf,
  sumOfSquares,
  type Floats,
  type Shape,
  type Tensor,
} from "../../core/tensor";
import type { Graph } from "../../engine/graph/graph";
import {
  applyLayer,
  disposeAll,
  type Bindings,
  type DeviceTensor,
  type Program,
  type Runtime,
} from "../../engine/runtime";
import type { DitConfig } from "../configs";
import { ditFamilyOf } from "../families";
import type { Chunks } from "./chunks";
import type { DitGraphs } from "./graph";
import { ropeTables, timestepSinusoid, tokenGrid } from "./inputs";
import type { Conditioning } from "./types";
import type { VaceGraphs } from "./vace";
import type { DitWeights, StackWeights, VaceWeights } from "./weights";

export type OnBlock = () => void | Promise<void>;
export type Graphs = DitGraphs & Partial<VaceGraphs>;
export type Programs = { [Name in keyof Graphs]: Program };

interface Network {
  config: DitConfig;
  weights: DitWeights;
  vace: VaceWeights | undefined;
  chunks: Chunks;
  graphs: Graphs;
  textRows: number;
  steering: Conditioning;
}

/** What cross-attention takes from a text. It does not depend on the step. */
export interface CrossKv {
  /** For each layer, and for each VACE block. */
  keys: Bindings[];
  vaceKeys: Bindings[];
  bias: Bindings;
}

/** Another block graph, with which a pass compares one chunk of its middle layer. */
export interface Comparison {
  block: Program;
  error?: number;
}

/** Relative to what the block adds to `x`, as `x` itself would hide most of it. */
async function errorOfBlock(y: DeviceTensor, reference: Program, inputs: Bindings): Promise<number> {
  const outputs = await reference.run(inputs);
  const [actual, expected, x] = await mapSeries([y, outputs.y, inputs.x], async (tensor) => (await tensor.read()).data);
  disposeAll(outputs);
  const distance = (other: Floats): number => Math.sqrt(sumOfSquares(expected.map((value, i) => value - other[i])));
  const error = distance(actual);
  return error === 0 ? 0 : error / distance(x);
}

/** Zeros under the names of a graph's outputs. Unlike the runtime's pooled buffers, these are freed when the job ends. */
function buffersFor(runtime: Runtime, graph: Graph, shapeOf = (shape: Shape): Shape => shape): Bindings {
  return Object.fromEntries([...graph.outputs].map(([{ shape }, name]) => [name, runtime.zeros(shapeOf(shape))]));
}

/** Forward passes at one shape. Nothing leaves the device between a pass's input and its output. */
export class DitRunner {
  /** For each chunk, the inputs that say where its tokens are. */
  private readonly chunkPositions: Bindings[];
  /** The whole clip's keys and values in the current layer, if it has more than one chunk. */
  private readonly selfKv: Bindings = {};
  private readonly selfKvWidth: number = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly network: Network,
    private readonly programs: Programs,
    latentShape: Shape,
  ) {
    const { config, chunks, graphs, textRows } = network;
    const { cos, sin } = ropeTables(config, latentShape);
    const bias = ditFamilyOf(config).context.tokenBias?.(tokenGrid(config, latentShape), textRows);
    this.chunkPositions = range(chunks.count).map((index) => ({
      cos: runtime.upload(chunks.rowsOf(cos, index)),
      sin: runtime.upload(chunks.rowsOf(sin, index)),
      ...(bias && { textBias: runtime.upload({ ...chunks.rowsOf(bias, index), shape: [1, chunks.rows, textRows] }) }),
    }));
    if (!graphs.share) return;
    this.selfKv = buffersFor(runtime, graphs.share, (shape) => shape.with(0, cos.shape[0]));
    this.selfKvWidth = [...graphs.share.outputs.keys()][0].width;
  }

  async cacheCrossAttention({ text, bias }: { text: Tensor; bias: Tensor }): Promise<CrossKv> {
    const { runtime, programs } = this;
    const { weights, vace, graphs, steering } = this.network;
    const input = { text: runtime.upload(text), ...(steering.image && { image: runtime.upload(steering.image) }) };
    const context = await programs.text.run({ ...weights.outer, ...input });
    const keysOf = async (stack: StackWeights | undefined): Promise<Bindings[]> => {
      const keys: Bindings[] = [];
      for await (const [, layer] of stack?.layers("keys") ?? []) {
        const buffers = buffersFor(runtime, graphs.keys);
        await programs.keys.runInto({ ...layer, ...context }, buffers);
        keys.push(buffers);
      }
      return keys;
    };
    const [keys, vaceKeys] = [await keysOf(weights), await keysOf(vace)];
    disposeAll(input, context);
    return { keys, vaceKeys, bias: { textBias: runtime.upload(bias) } };
  }

  async forward(
    latents: Floats,
    timestep: number,
    prompt: CrossKv,
    onBlock: OnBlock,
    comparison?: Comparison,
  ): Promise<Floats> {
    const { runtime, programs } = this;
    const { config, weights, vace, chunks, steering } = this.network;
    const input = steering.condition ? joinFloats([latents, steering.condition.data]) : latents;
    const embed = async (index: number): Promise<Bindings> => {
      const sinusoid = runtime.upload(timestepSinusoid(config, chunks.spans[index].isClean ? 0 : timestep));
      const inputs = { latents: runtime.upload(chunks.cut(input, index)), sinusoid };
      const state = await programs.embed.run({ ...weights.outer, ...inputs });
      disposeAll(inputs);
      return state;
    };
    const states = chunks.chunking.embedsLate && !vace ? [] : await mapSeries(range(chunks.count), embed);
    const hints = vace && this.hints(vace, states, prompt);
    await hints?.next();
    for await (const [index, layer] of weights.layers("block")) {
      await this.runLayer({ ...layer, ...prompt.keys[index], ...prompt.bias }, states, {
        embed,
        comparison: index === config.layers >> 1 ? comparison : undefined,
      });
      if (vace?.feeds.includes(index)) await hints?.next();
      await onBlock();
    }
    const output = { velocity: runtime.zeros([chunks.count, ...chunks.shape]) };
    for (const [index, state] of states.entries()) {
      await programs.head.runInto({ ...weights.outer, ...state }, output, index * sizeOf(chunks.shape));
    }
    const velocity = chunks.join((await output.velocity.read()).data);
    disposeAll(...states, output);
    assertFinite(velocity, "the DiT's output");
    return velocity;
  }

  dispose(): void {
    disposeAll(this.selfKv, ...this.chunkPositions);
  }

  /**
   * VACE's stream. It starts from the embedded latents, and each later turn runs a block and adds its hint to `states`.
   * Upstream runs all the blocks first, which would hold fifteen hints at once.
   */
  private async *hints(vace: VaceWeights, states: Bindings[], { vaceKeys, bias }: CrossKv): AsyncGenerator<void, void> {
    const { chunks, steering } = this.network;
    const [start, hint] = [this.programs.control, this.programs.hint].map((it) => required(it, "a VACE graph"));
    const stream = await mapSeries(states, async ({ x, time }, index) => {
      const control = this.runtime.upload(chunks.cut(required(steering.control, "VACE's input").data, index));
      const { y } = await start.run({ ...vace.outer, control, x });
      control.dispose();
      return { x: y, time };
    });
    for await (const [index, layer] of vace.layers("block")) {
      yield;
      await this.runLayer({ ...layer, ...vaceKeys[index], ...bias }, stream);
      for (const [chunk, state] of states.entries()) {
        await applyLayer(hint, { ...layer, stream: stream[chunk].x }, state);
      }
    }
    for (const { x } of stream) x.dispose();
  }

  /** Replaces each chunk's `x`. `embed` gives the states that are not there yet. */
  private async runLayer(
    layer: Bindings,
    states: Bindings[],
    { embed, comparison }: { embed?: (index: number) => Promise<Bindings>; comparison?: Comparison | undefined } = {},
  ): Promise<void> {
    const { chunkPositions, selfKv } = this;
    const stateOf = async (index: number): Promise<Bindings> => states.at(index) ?? required(embed, "a state")(index);
    const { share, summary, block } = this.programs;
    if (share) {
      // In order, so that each chunk writes over the padding of the one before.
      for (const [index, { start }] of this.network.chunks.spans.entries()) {
        const state = await stateOf(index);
        await share.runInto({ ...layer, ...chunkPositions[index], ...state }, selfKv, start * this.selfKvWidth);
        if (index >= states.length) disposeAll(state);
      }
    }
    const summed = (await summary?.run(selfKv)) ?? {};
    for (const [index, positions] of chunkPositions.entries()) {
      const state = (states[index] = await stateOf(index));
      const inputs = { ...layer, ...selfKv, ...summed, ...positions, ...state };
      const { y } = await block.run(inputs);
      if (comparison && index === 0) comparison.error = await errorOfBlock(y, comparison.block, inputs);
      state.x.dispose();
      state.x = y;
    }
    disposeAll(summed);
  }
}
