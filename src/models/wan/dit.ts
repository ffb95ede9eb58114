import { mapSeries } from "../../core/async";
import { sha256 } from "../../core/bytes";
import type { OnProgress } from "../../core/progress";
import type { Floats, Shape, Tensor } from "../../core/tensor";
import type { Ranks } from "../../engine/graph/graph";
import { disposeAll, type Program, type Runtime } from "../../engine/runtime";
import type { Velocity } from "../../engine/sampling/flow";
import type { Lora } from "../../request/inputs";
import type { DitConfig, VaceConfig } from "../configs";
import { ditFamilyOf } from "../families";
import type { Part } from "../manifest";
import type { ReadBlob } from "../weights";
import { Chunks, WHOLE, type Chunking } from "./chunks";
import { DitRunner, type Comparison, type CrossKv, type Graphs, type OnBlock, type Programs } from "./forward";
import { padText } from "./inputs";
import { LoraStack } from "./lora/stack";
import type { Conditioning } from "./types";
import { DitWeights, VaceWeights } from "./weights";

/** The DiT compiled for one shape, with one velocity function for each text. */
export interface PreparedDit {
  velocities: Velocity[];
  dispose(): Promise<void>;
}

/** The DiT with its weights loaded. It outlives a job. */
export class Dit {
  /** How far one block in int8 is from floats, as a share of what it adds to its input. */
  int8Error: number | undefined;
  /** The last graph of each name. A segment has the same ones as the one before, and so compiles nothing. */
  private readonly compiled = new Map<string, { key: string; program: Program }>();

  private constructor(
    private readonly runtime: Runtime,
    private readonly part: Part<DitConfig>,
    private readonly weights: DitWeights,
    private readonly vace: VaceWeights | undefined,
    private readonly ranks: Ranks | undefined,
  ) {}

  /** `residentLayers` counts the DiT's own layers first, and then the VACE blocks. */
  static async load(
    runtime: Runtime,
    readBlob: ReadBlob,
    part: Part<DitConfig>,
    onProgress: OnProgress,
    residentLayers = Infinity,
    vacePart?: Part<VaceConfig>,
    loras: readonly Omit<Lora, "sha256">[] = [],
  ): Promise<Dit> {
    const stack = loras.length > 0 ? await LoraStack.open(loras, { ...part.tensors, ...vacePart?.tensors }) : undefined;
    const weights = new DitWeights(runtime, readBlob, part, stack);
    await weights.load(residentLayers, onProgress);
    const vace = vacePart && new VaceWeights(runtime, readBlob, vacePart, part.config, stack);
    await vace?.load(Math.max(0, residentLayers - part.config.layers), onProgress);
    return new Dit(runtime, part, weights, vace, stack?.ranks);
  }

  /**
   * `onBlock` is called after each of the DiT's own layers, in each pass. On a device that runs in int8, the first pass
   * measures `int8Error` if it is unknown, and is made again in floats if `acceptsInt8` turns that down.
   */
  async prepare(
    latentShape: Shape,
    texts: Tensor[],
    onBlock: OnBlock,
    chunking: Chunking = WHOLE,
    steering: Conditioning & { pinnedFrames?: number } = {},
    attentionRatio?: number,
    acceptsInt8?: (error: number) => boolean,
  ): Promise<PreparedDit> {
    const { runtime, weights } = this;
    const { config, bits } = this.part;
    const rows = ditFamilyOf(config).context.rows(config, texts);
    const chunks = new Chunks(config, latentShape, chunking, steering.pinnedFrames);
    const vace = steering.control && this.vace;
    const graphsFor = (inFloats: boolean): Graphs => {
      const kernels = inFloats ? { ...runtime.kernels, integerDot: false } : runtime.kernels;
      const target = { kernels, bits, ranks: this.ranks };
      return { ...chunks.graphs(target, rows, attentionRatio), ...(vace && chunks.vaceGraphs(target)) };
    };
    const refusesInt8 = (): boolean => this.int8Error !== undefined && acceptsInt8?.(this.int8Error) === false;
    const graphs = graphsFor(refusesInt8());
    const programs = await this.compileAll(graphs);
    const network = { config, weights, vace, chunks, graphs, steering, textRows: rows };
    const passes = new DitRunner(runtime, network, programs, latentShape);
    const prompts = await mapSeries(texts, (embedding) => passes.cacheCrossAttention(padText(config, embedding, rows)));

    const forward = async (latents: Floats, timestep: number, prompt: CrossKv): Promise<Floats> => {
      if (!runtime.kernels.integerDot || !acceptsInt8 || this.int8Error !== undefined)
        return passes.forward(latents, timestep, prompt, onBlock);
      const comparison: Comparison = { block: await runtime.compile(graphsFor(true).block) };
      const velocity = await passes.forward(latents, timestep, prompt, onBlock, comparison);
      await comparison.block.dispose();
      this.int8Error = comparison.error;
      if (!refusesInt8()) return velocity;
      Object.assign(programs, await this.compileAll(graphsFor(true)));
      return passes.forward(latents, timestep, prompt, () => undefined);
    };
    return {
      velocities: prompts.map((prompt) => (latents, timestep) => forward(latents, timestep, prompt)),
      dispose() {
        disposeAll(...prompts.flatMap(({ keys, vaceKeys, bias }) => [...keys, ...vaceKeys, bias]));
        passes.dispose();
        return Promise.resolve();
      },
    };
  }

  private async compileAll(graphs: Graphs): Promise<Programs> {
    const programs = {} as Programs;
    for (const [name, graph] of Object.entries(graphs)) {
      const last = this.compiled.get(name);
      const key = [graph.target.kernels.integerDot, await sha256(graph.encode().slice())].join();
      if (last?.key !== key) await last?.program.dispose();
      const program = last?.key === key ? last.program : await this.runtime.compile(graph);
      this.compiled.set(name, { key, program });
      programs[name as keyof Programs] = program;
    }
    return programs;
  }
}
