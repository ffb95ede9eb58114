import { mapSeries } from "../../core/async";
import type { OnProgress } from "../../core/progress";
import { assertFinite, range, sum, type Tensor } from "../../core/tensor";
import type { Graph } from "../../engine/graph/graph";
import { applyLayer, disposeAll, type Bindings, type Runtime } from "../../engine/runtime";
import type { TextConfig } from "../configs";
import type { Contents, Part } from "../manifest";
import { Weights, type ReadBlob } from "../weights";
import { embeddingTable, finalNormGraph, layerGraph, layerPrefix, packedBuckets } from "./graph";
import { loadTokenizer, type Tokens } from "./tokenizer";

export interface TextInput {
  tokenizer: Contents;
  encoder: Part<TextConfig>;
  maxLength: number;
  prompts: string[];
  /** How many of the first layers stay on the device, given a list to keep them in. By default all do. */
  residentLayers?: number;
}

export interface EncodedText {
  /** [tokens, dim], without padding. */
  embedding: Tensor;
  /** The count before any cut. */
  tokens: number;
  unknownWords: string[];
}

const lengthsOf = (texts: readonly Tokens[]): number[] => texts.map(({ ids }) => ids.length);

/** Lays prompts end to end in lanes of at most `rows`: the longest first, each in the first lane that has room. */
function pack(texts: readonly Tokens[], rows: number): Tokens[][] {
  const lanes: Tokens[][] = [];
  for (const text of texts.toSorted((a, b) => b.ids.length - a.ids.length)) {
    const lane = lanes.find((others) => sum(lengthsOf([...others, text])) <= rows);
    if (lane) lane.push(text);
    else lanes.push([text]);
  }
  return lanes;
}

/** Each layer's weights in turn. Afterwards `kept` holds the first `count`, whatever number it held before. */
async function* layerWeights(
  runtime: Runtime,
  weights: Weights,
  layer: Graph,
  prefixes: string[],
  kept: Bindings[],
  count: number,
): AsyncGenerator<Bindings, void> {
  disposeAll(...kept.splice(count));
  yield* kept;
  for await (const bound of weights.bindEach(runtime, [layer], prefixes.slice(kept.length, count))) {
    kept.push(bound);
    yield bound;
  }
  yield* weights.stream(runtime, [layer], prefixes.slice(count));
}

/**
 * Takes every prompt through a layer before it binds the next, so each weight is read once. It holds one layer's at a
 * time, besides those that it keeps in `kept` for later calls.
 */
export async function encodeText(
  runtime: Runtime,
  readBlob: ReadBlob,
  { tokenizer, encoder, maxLength, prompts, residentLayers = Infinity }: TextInput,
  onProgress: OnProgress,
  kept?: Bindings[],
): Promise<EncodedText[]> {
  const { config, bits } = encoder;
  const weights = new Weights(encoder, readBlob);
  const tokenize = loadTokenizer(await new Weights(tokenizer, readBlob).text(), prompts);
  const texts = prompts.map((prompt) => tokenize(prompt, maxLength));
  const packed = pack(texts, maxLength);
  const rows = Math.max(...packed.map((lane) => sum(lengthsOf(lane))));
  const size = rows * config.dim;

  // A lane is filled up with its first token, which no other sees there.
  const ids = packed
    .map((lane) => lane.flatMap(({ ids }) => ids))
    .flatMap((ids) => range(rows).map((row) => ids.at(row) ?? ids[0]));
  const { data } = await weights.rows(embeddingTable(config, bits), ids);
  const lanes = packed.map((lane, index) => ({
    x: runtime.upload({ shape: [rows, config.dim], data: data.slice(index * size, (index + 1) * size) }),
    buckets: runtime.upload(packedBuckets(config, lengthsOf(lane), rows)),
  }));

  const [layer, norm] = [layerGraph, finalNormGraph].map((build) =>
    build({ kernels: runtime.kernels, bits }, config, rows),
  );
  const programs = await mapSeries([layer, norm], (graph) => runtime.compile(graph));
  const prefixes = range(config.layers).map(layerPrefix);
  let done = 0;
  for await (const bound of layerWeights(runtime, weights, layer, prefixes, kept ?? [], kept ? residentLayers : 0)) {
    for (const lane of lanes) await applyLayer(programs[0], bound, lane);
    await onProgress("running", ++done, config.layers);
  }
  for await (const bound of weights.stream(runtime, [norm], [""])) {
    for (const lane of lanes) await applyLayer(programs[1], bound, lane);
  }

  const outputs = await mapSeries(lanes, ({ x }) => x.read());
  disposeAll(...lanes);
  await mapSeries(programs, (program) => program.dispose());
  return texts.map((text) => {
    const lane = packed.findIndex((others) => others.includes(text));
    const start = config.dim * sum(lengthsOf(packed[lane].slice(0, packed[lane].indexOf(text))));
    const data = outputs[lane].data.slice(start, start + config.dim * text.ids.length);
    assertFinite(data, "the text encoder's output");
    return {
      embedding: { shape: [text.ids.length, config.dim], data },
      tokens: text.length,
      unknownWords: text.unknownWords,
    };
  });
}
