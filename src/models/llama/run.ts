import { mapSeries } from "../../core/async";
import type { OnProgress } from "../../core/progress";
import { assertFinite, range, roundUp, type Floats, type Tensor } from "../../core/tensor";
import {
  applyLayer,
  disposeAll,
  evaluate,
  uploadAll,
  type Bindings,
  type BoundProgram,
  type Program,
  type Runtime,
} from "../../engine/runtime";
import type { LanguageConfig } from "../configs";
import type { Part } from "../manifest";
import { Weights, type ReadBlob } from "../weights";
import { languageGraphs, languageLayerPrefix, positionInputs, tokenTable } from "./graph";

/** Tokens that are known already go through the layers this many at a time. */
const READ_ROWS = 64;

type Programs = Record<"qkv" | "block", Program>;

/** It keeps each layer's keys and values, so a text that starts as the last one did costs only its new tokens. */
export class LanguageModel {
  private known: number[] = [];

  private constructor(
    private readonly runtime: Runtime,
    private readonly part: Part<LanguageConfig>,
    private readonly weights: Weights,
    private readonly length: number,
    private readonly programs: Record<"one" | "many", Programs> & { head: BoundProgram },
    private readonly layers: Bindings[],
  ) {}

  /** For texts of up to `tokens`. */
  static async load(
    runtime: Runtime,
    readBlob: ReadBlob,
    part: Part<LanguageConfig>,
    tokens: number,
    onProgress: OnProgress,
  ): Promise<LanguageModel> {
    const { config, bits } = part;
    const [weights, length] = [new Weights(part, readBlob), roundUp(tokens, READ_ROWS)];
    const graphs = [1, READ_ROWS].map((rows) =>
      languageGraphs({ kernels: runtime.kernels, bits }, config, rows, length),
    );
    const [one, many] = await mapSeries(graphs, async ({ qkv, block }) => ({
      qkv: await runtime.compile(qkv),
      block: await runtime.compile(block),
    }));
    const [{ qkv, block, head }] = graphs;
    const layers: Bindings[] = [];
    const kept = [length, config.keyHeads * config.headDim];
    const prefixes = range(config.layers).map(languageLayerPrefix);
    for await (const layer of weights.bindEach(runtime, [qkv, block], prefixes)) {
      layers.push({ ...layer, k: runtime.zeros(kept), v: runtime.zeros(kept) });
      await onProgress("loading", layers.length, config.layers);
    }
    const programs = { one, many, head: await weights.load(runtime, head) };
    return new LanguageModel(runtime, part, weights, length, programs, layers);
  }

  /** The logits of the token after these. */
  async next(tokens: readonly number[]): Promise<Floats> {
    const { runtime, programs } = this;
    const { dim } = this.part.config;
    let first = tokens.findIndex((token, at) => token !== this.known[at] || at === tokens.length - 1);
    let last = new Float32Array();
    while (first < tokens.length) {
      const some = tokens.slice(first, first + READ_ROWS);
      last = (await this.read(some, first)).data.slice((some.length - 1) * dim, some.length * dim);
      first += some.length;
    }
    this.known = [...tokens];
    const { data } = await evaluate(runtime, programs.head, { x: { shape: [1, dim], data: last } });
    assertFinite(data, "the enhancer's output");
    return data;
  }

  /** Rows past the tokens are filled up. What those leave in the keys is hidden, and later written over. */
  private async read(tokens: readonly number[], first: number): Promise<Tensor> {
    const { runtime } = this;
    const { config, bits } = this.part;
    const [rows, { qkv, block }] = tokens.length > 1 ? [READ_ROWS, this.programs.many] : [1, this.programs.one];
    const positions = uploadAll(runtime, positionInputs(config, first, rows, this.length));
    const ids = range(rows).map((row) => tokens.at(row) ?? 0);
    const state = { x: runtime.upload(await this.weights.rows(tokenTable(config, bits), ids)) };
    for (const layer of this.layers) {
      const fresh = await qkv.run({ ...layer, ...positions, ...state });
      for (const name of ["k", "v"]) layer[name].write(first * config.keyHeads * config.headDim, fresh[name]);
      await applyLayer(block, { ...layer, ...positions, q: fresh.q }, state);
      disposeAll(fresh);
    }
    const result = await state.x.read();
    disposeAll(positions, state);
    return result;
  }
}
