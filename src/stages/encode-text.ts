import { disposeAll, inTurn, type Program, type Runtime } from "../core/runtime";
import { assertFinite, range } from "../core/tensor";
import type { Graph } from "../graph/graph";
import { loadTokenizer } from "../models/tokenizer";
import { embeddingTable, finalNormGraph, layerGraph, layerPrefix, positionBuckets } from "../models/umt5";
import type { EncodedText, OnProgress, TextInput } from "./types";
import { Weights, type ReadBlob } from "./weights";

/** Holds one layer's weights at a time, and takes every prompt through a layer before it binds the next. */
export async function encodeText(
  runtime: Runtime,
  readBlob: ReadBlob,
  { tokenizer, encoder, maxLength, prompts }: TextInput,
  onProgress: OnProgress,
): Promise<EncodedText[]> {
  const { config, bits } = encoder;
  const weights = new Weights(encoder, readBlob);
  const tokenize = loadTokenizer(await new Weights(tokenizer, readBlob).text());
  const texts = prompts.map((prompt) => tokenize(prompt, maxLength));

  const lanes = await inTurn(texts, async ({ ids }) => ({
    x: runtime.upload(await weights.rows(embeddingTable(config, bits), ids)),
    buckets: runtime.upload(positionBuckets(config, ids.length)),
  }));

  const compiled: Program[] = [];

  /** Runs one graph over every prompt, once for each prefix. */
  async function apply(build: typeof layerGraph, prefixes: string[], report?: OnProgress): Promise<void> {
    const graphs = texts.map(({ ids }): Graph => build({ kernels: runtime.kernels, bits }, config, ids.length));
    const programs = await inTurn(graphs, (graph) => runtime.compile(graph.encode()));
    compiled.push(...programs);
    let done = 0;
    for await (const bound of weights.stream(runtime, [graphs[0]], prefixes)) {
      for (const [which, lane] of lanes.entries()) {
        const { y } = await programs[which].run({ ...bound, ...lane });
        lane.x.dispose();
        lane.x = y;
      }
      await report?.("running", ++done, prefixes.length);
    }
  }

  await apply(layerGraph, range(config.layers).map(layerPrefix), onProgress);
  await apply(finalNormGraph, [""]);

  const embeddings = await inTurn(lanes, ({ x }) => x.read());
  disposeAll(...lanes);
  await inTurn(compiled, (program) => program.dispose());
  return embeddings.map((embedding, index) => {
    assertFinite(embedding.data, "the text encoder's output");
    return { embedding, tokens: texts[index].length, unknownWords: texts[index].unknownWords };
  });
}
