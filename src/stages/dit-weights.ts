import type { DitConfig } from "../core/configs";
import type { Part } from "../core/manifest";
import { inTurn, type Bindings, type Runtime } from "../core/runtime";
import { range } from "../core/tensor";
import { blockPrefix, smallestDitGraphs, type DitGraphs } from "../models/wan-dit";
import type { OnProgress } from "./types";
import { Weights, type ReadBlob } from "./weights";

/** The DiT's weights. The first layers stay on the device, and any others are read again for each pass. */
export class DitWeights {
  /** Those of the graphs that are not a layer's. */
  outer: Bindings = {};
  private readonly resident: Bindings[] = [];
  private readonly weights: Weights;
  private readonly graphs: DitGraphs;
  private readonly prefixes: string[];

  constructor(
    private readonly runtime: Runtime,
    readBlob: ReadBlob,
    part: Part<DitConfig>,
  ) {
    this.weights = new Weights(part, readBlob);
    this.graphs = smallestDitGraphs(part.config, part.bits);
    this.prefixes = range(part.config.layers).map(blockPrefix);
  }

  async load(residentLayers: number, onProgress: OnProgress): Promise<void> {
    const { runtime, weights, resident } = this;
    const { text, embed, head, keys, block } = this.graphs;
    for await (const outer of weights.bindEach(runtime, [text, embed, head], [""])) this.outer = outer;
    const prefixes = this.prefixes.slice(0, residentLayers);
    for await (const layer of weights.bindEach(runtime, [keys, block], prefixes)) {
      await onProgress("loading", resident.push(layer), prefixes.length);
    }
  }

  /** Each layer's index and its weights for one graph, which last until the next layer's. */
  async *layers(graph: "keys" | "block"): AsyncGenerator<[number, Bindings], void> {
    yield* this.resident.entries();
    let index = this.resident.length;
    for await (const layer of this.weights.stream(this.runtime, [this.graphs[graph]], this.prefixes.slice(index))) {
      yield [index++, layer];
    }
  }
}

/** The L2 norm of each layer's weights. */
export function layerNorms(readBlob: ReadBlob, part: Part<DitConfig>): Promise<number[]> {
  return inTurn(range(part.config.layers), (layer) => new Weights(part, readBlob).norm(blockPrefix(layer)));
}
