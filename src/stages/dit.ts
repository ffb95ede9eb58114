import type { DitConfig, VaceConfig } from "../core/configs";
import type { Part } from "../core/manifest";
import { disposeAll, inTurn, type Runtime } from "../core/runtime";
import type { Shape, Tensor } from "../core/tensor";
import { Chunks, WHOLE, type Chunking } from "../models/wan-dit-chunks";
import { padText, textRowsFor } from "../models/wan-dit-inputs";
import type { Velocity } from "../sampling/flow";
import { Passes, type OnBlock } from "./dit-passes";
import { DitWeights, VaceWeights } from "./dit-weights";
import type { OnProgress, Steering } from "./types";
import type { ReadBlob } from "./weights";

/** The DiT compiled for one shape, with one velocity function for each text. */
export interface PreparedDit {
  velocities: Velocity[];
  dispose(): Promise<void>;
}

/** The DiT with its weights loaded. It outlives a job. */
export class Dit {
  private constructor(
    private readonly runtime: Runtime,
    private readonly part: Part<DitConfig>,
    private readonly weights: DitWeights,
    private readonly vace: VaceWeights | undefined,
  ) {}

  /** `residentLayers` counts the DiT's own layers first, and then the VACE blocks. */
  static async load(
    runtime: Runtime,
    readBlob: ReadBlob,
    part: Part<DitConfig>,
    onProgress: OnProgress,
    residentLayers = Infinity,
    vacePart?: Part<VaceConfig>,
  ): Promise<Dit> {
    const weights = new DitWeights(runtime, readBlob, part);
    await weights.load(residentLayers, onProgress);
    const vace = vacePart && new VaceWeights(runtime, readBlob, vacePart, part.config);
    await vace?.load(Math.max(0, residentLayers - part.config.layers), onProgress);
    return new Dit(runtime, part, weights, vace);
  }

  /** `onBlock` is called after each of the DiT's own layers, in each pass. */
  async prepare(
    latentShape: Shape,
    texts: Tensor[],
    onBlock: OnBlock,
    chunking: Chunking = WHOLE,
    steering: Steering = {},
  ): Promise<PreparedDit> {
    const { runtime, weights } = this;
    const { config, bits } = this.part;
    const rows = textRowsFor(config, texts);
    const chunks = new Chunks(config, latentShape, chunking);
    const target = { kernels: runtime.kernels, bits };
    const vace = steering.control && this.vace;
    const graphs = { ...chunks.graphs(target, rows), ...(vace && chunks.vaceGraphs(target)) };
    const passes = await Passes.compile(runtime, { config, weights, vace, chunks, graphs, steering }, latentShape);
    const prompts = await inTurn(texts, (embedding) => passes.read(padText(config, embedding, rows)));
    return {
      velocities: prompts.map((prompt) => (latents, timestep) => passes.forward(latents, timestep, prompt, onBlock)),
      dispose() {
        disposeAll(...prompts.flatMap(({ keys, vaceKeys, bias }) => [...keys, ...vaceKeys, bias]));
        return passes.dispose();
      },
    };
  }
}
