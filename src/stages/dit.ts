import type { DitConfig } from "../core/configs";
import type { Part } from "../core/manifest";
import { disposeAll, inTurn, type Bindings, type Program, type Runtime } from "../core/runtime";
import { assertFinite, range, sizeOf, type Floats, type Shape, type Tensor } from "../core/tensor";
import type { Graph } from "../graph/graph";
import type { DitGraphs } from "../models/wan-dit";
import { Chunks, WHOLE, type Chunking } from "../models/wan-dit-chunks";
import { padText, ropeTables, textRowsFor, timestepSinusoid } from "../models/wan-dit-inputs";
import type { Velocity } from "../sampling/flow";
import { DitWeights } from "./dit-weights";
import type { OnProgress } from "./types";
import type { ReadBlob } from "./weights";

type Programs = { [Name in keyof DitGraphs]: Program };
type OnBlock = () => void | Promise<void>;

/** The DiT compiled for one shape, with one velocity function for each text. */
export interface PreparedDit {
  velocities: Velocity[];
  dispose(): Promise<void>;
}

/** What cross-attention takes from a text. It does not depend on the step. */
interface Prompt {
  /** For each layer. */
  keys: Bindings[];
  bias: Bindings;
}

/** Zeros under the names of a graph's outputs. */
function buffersFor(runtime: Runtime, graph: Graph, shapeOf = (shape: Shape): Shape => shape): Bindings {
  return Object.fromEntries([...graph.outputs].map(([{ shape }, name]) => [name, runtime.zeros(shapeOf(shape))]));
}

/** Moves outputs into our own buffers. Unlike the runtime's pooled ones, those are freed when the job ends. */
function keep(outputs: Bindings, buffers: Bindings, offset = 0): Bindings {
  for (const [name, output] of Object.entries(outputs)) buffers[name].write(offset, output);
  disposeAll(outputs);
  return buffers;
}

/** Forward passes at one shape. Nothing leaves the device between a pass's input and its output. */
class Passes {
  /** For each chunk. */
  private readonly ropes: Bindings[];
  /** The whole clip's keys and values in the current layer, if it has more than one chunk. */
  private readonly attended: Bindings = {};
  private readonly attendedPerChunk: number = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly config: DitConfig,
    private readonly weights: DitWeights,
    private readonly chunks: Chunks,
    private readonly graphs: DitGraphs,
    private readonly programs: Programs,
    latentShape: Shape,
  ) {
    const { cos, sin } = ropeTables(config, latentShape);
    this.ropes = range(chunks.count).map((index) => ({
      cos: runtime.upload(chunks.rowsOf(cos, index)),
      sin: runtime.upload(chunks.rowsOf(sin, index)),
    }));
    if (!graphs.share) return;
    this.attended = buffersFor(runtime, graphs.share, (shape) => shape.with(0, cos.shape[0]));
    this.attendedPerChunk = sizeOf([...graphs.share.outputs.keys()][0].shape);
  }

  async read({ text, bias }: { text: Tensor; bias: Tensor }): Promise<Prompt> {
    const { runtime, weights, programs } = this;
    const input = { text: runtime.upload(text) };
    const context = await programs.text.run({ ...weights.outer, ...input });
    const keys: Bindings[] = [];
    for await (const [, layer] of weights.layers("keys")) {
      keys.push(keep(await programs.keys.run({ ...layer, ...context }), buffersFor(runtime, this.graphs.keys)));
    }
    disposeAll(input, context);
    return { keys, bias: { textBias: runtime.upload(bias) } };
  }

  async forward(latents: Floats, timestep: number, { keys, bias }: Prompt, onBlock: OnBlock): Promise<Floats> {
    const { runtime, weights, programs, chunks, ropes } = this;
    const states = await inTurn(ropes, async (_, index) => {
      const sinusoid = runtime.upload(timestepSinusoid(this.config, timestep));
      const inputs = { latents: runtime.upload(chunks.cut(latents, index)), sinusoid };
      const state = await programs.embed.run({ ...weights.outer, ...inputs });
      disposeAll(inputs);
      return state;
    });
    for await (const [index, layer] of weights.layers("block")) {
      await this.runLayer({ ...layer, ...keys[index], ...bias }, states);
      await onBlock();
    }
    const outputs = await inTurn(states, (state) => programs.head.run({ ...weights.outer, ...state }));
    const velocity = chunks.join(await inTurn(outputs, ({ velocity }) => velocity.read()));
    disposeAll(...states, ...outputs);
    assertFinite(velocity, "the DiT's output");
    return velocity;
  }

  async dispose(): Promise<void> {
    disposeAll(this.attended, ...this.ropes);
    await inTurn(Object.values(this.programs), (program) => program.dispose());
  }

  /** Replaces each chunk's `x`. */
  private async runLayer(layer: Bindings, states: Bindings[]): Promise<void> {
    const { ropes, attended } = this;
    const { share, block } = this.programs;
    if (share) {
      for (const [index, state] of states.entries()) {
        keep(await share.run({ ...layer, ...ropes[index], ...state }), attended, index * this.attendedPerChunk);
      }
    }
    for (const [index, state] of states.entries()) {
      const { y } = await block.run({ ...layer, ...attended, ...ropes[index], ...state });
      state.x.dispose();
      state.x = y;
    }
  }
}

/** The DiT with its weights loaded. It outlives a job. */
export class Dit {
  private constructor(
    private readonly runtime: Runtime,
    private readonly part: Part<DitConfig>,
    private readonly weights: DitWeights,
  ) {}

  static async load(
    runtime: Runtime,
    readBlob: ReadBlob,
    part: Part<DitConfig>,
    onProgress: OnProgress,
    residentLayers = part.config.layers,
  ): Promise<Dit> {
    const weights = new DitWeights(runtime, readBlob, part);
    await weights.load(residentLayers, onProgress);
    return new Dit(runtime, part, weights);
  }

  /** `onBlock` is called after each block of each pass. */
  async prepare(
    latentShape: Shape,
    texts: Tensor[],
    onBlock: OnBlock,
    chunking: Chunking = WHOLE,
  ): Promise<PreparedDit> {
    const { runtime } = this;
    const { config, bits } = this.part;
    const rows = textRowsFor(config, texts);
    const chunks = new Chunks(config, latentShape, chunking);
    const graphs = chunks.graphs({ kernels: runtime.kernels, bits }, rows);
    const programs = {} as Programs;
    for (const [name, graph] of Object.entries(graphs)) {
      programs[name as keyof Programs] = await runtime.compile(graph.encode());
    }
    const passes = new Passes(runtime, config, this.weights, chunks, graphs, programs, latentShape);
    const prompts = await inTurn(texts, (embedding) => passes.read(padText(config, embedding, rows)));
    return {
      velocities: prompts.map((prompt) => (latents, timestep) => passes.forward(latents, timestep, prompt, onBlock)),
      dispose() {
        disposeAll(...prompts.flatMap(({ keys, bias }) => [...keys, bias]));
        return passes.dispose();
      },
    };
  }
}
