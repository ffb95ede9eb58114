import type { DitConfig } from "../core/configs";
import type { Part } from "../core/manifest";
import { disposeAll, inTurn, type Bindings, type Program, type Runtime } from "../core/runtime";
import { assertFinite, range, type Shape, type Tensor } from "../core/tensor";
import type { Graph } from "../graph/graph";
import { blockPrefix, ditGraphs, smallestDitGraphs, type DitGraphs } from "../models/wan-dit";
import { padText, ropeTables, textRowsFor, timestepSinusoid } from "../models/wan-dit-inputs";
import type { Velocity } from "../sampling/flow";
import type { OnProgress } from "./types";
import { Weights, type ReadBlob } from "./weights";

/** The DiT compiled for one shape, with one velocity function for each text. */
export interface PreparedDit {
  velocities: Velocity[];
  dispose(): Promise<void>;
}

/** The DiT's weights, resident on the device. They outlive a job. */
export class Dit {
  private constructor(
    private readonly runtime: Runtime,
    private readonly part: Part<DitConfig>,
    private readonly outer: Bindings,
    private readonly layers: Bindings[],
  ) {}

  static async load(runtime: Runtime, readBlob: ReadBlob, part: Part<DitConfig>, onProgress: OnProgress): Promise<Dit> {
    const { config, bits } = part;
    const weights = new Weights(part, readBlob);
    const { text, embed, head, keys, block } = smallestDitGraphs(config, bits);
    const bind = async (graphs: Graph[], prefix?: string): Promise<Bindings> => {
      const groups = await inTurn(graphs, (graph) => weights.bind(runtime, graph, prefix));
      return Object.fromEntries(groups.flatMap((group) => Object.entries(group)));
    };
    const outer = await bind([text, embed, head]);
    const layers = await inTurn(range(config.layers), async (layer) => {
      const bound = await bind([keys, block], blockPrefix(layer));
      await onProgress("loading", layer + 1, config.layers);
      return bound;
    });
    return new Dit(runtime, part, outer, layers);
  }

  /** `onBlock` is called after each block of each pass. */
  async prepare(latentShape: Shape, texts: Tensor[], onBlock: () => void | Promise<void>): Promise<PreparedDit> {
    const { runtime, outer, layers } = this;
    const { config, bits } = this.part;
    const rows = textRowsFor(config, texts);
    const graphs = ditGraphs({ kernels: runtime.kernels, bits }, config, latentShape, rows);
    const programs = {} as Record<keyof DitGraphs, Program>;
    for (const name of Object.keys(graphs) as (keyof DitGraphs)[]) {
      programs[name] = await runtime.compile(graphs[name].encode());
    }
    const tables = ropeTables(config, latentShape);
    const rope = { cos: runtime.upload(tables.cos), sin: runtime.upload(tables.sin) };

    // Cross-attention's keys and values do not depend on the step.
    const prompts = await inTurn(texts, async (embedding) => {
      const padded = padText(config, embedding, rows);
      const text = { text: runtime.upload(padded.text) };
      const context = await programs.text.run({ ...outer, ...text });
      const keys = await inTurn(layers, (layer) => programs.keys.run({ ...layer, ...context }));
      disposeAll(text, context);
      return { keys, bias: { textBias: runtime.upload(padded.bias) } };
    });

    const velocities = prompts.map(({ keys, bias }): Velocity => {
      return async (latents, timestep) => {
        const inputs = {
          latents: runtime.upload({ shape: latentShape, data: latents }),
          sinusoid: runtime.upload(timestepSinusoid(config, timestep)),
        };
        const state = await programs.embed.run({ ...outer, ...inputs });
        for (const [index, layer] of layers.entries()) {
          const { y } = await programs.block.run({ ...layer, ...keys[index], ...bias, ...rope, ...state });
          state.x.dispose();
          state.x = y;
          await onBlock();
        }
        const outputs = await programs.head.run({ ...outer, ...state });
        const { data } = await outputs.velocity.read();
        disposeAll(inputs, state, outputs);
        assertFinite(data, "the DiT's output");
        return data;
      };
    });

    return {
      velocities,
      async dispose() {
        disposeAll(rope, ...prompts.flatMap(({ keys, bias }) => [...keys, bias]));
        await inTurn(Object.values(programs), (program) => program.dispose());
      },
    };
  }
}
