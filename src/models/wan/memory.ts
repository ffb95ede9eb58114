import { range, sizeOf, sum, type Shape } from "../../core/tensor";
import type { DeviceLimits, Flops, KernelOptions } from "../../engine/device";
import { bufferBytes, costOf, Pool, secondsFor, totalWork, type Cost } from "../../engine/graph/cost";
import type { Ranks } from "../../engine/graph/graph";
import type { DitConfig } from "../configs";
import { ditFamilyOf } from "../families";
import type { Part } from "../manifest";
import { Chunks, chunkUnit, type Chunking, type DitLayout } from "./chunks";
import { dimOf } from "./graph";
import { tokenGrid } from "./inputs";

const DEFAULT_ROWS = 2048;
/** Below this, streaming weights costs less time than a smaller chunk does. */
const MIN_EFFICIENT_ROWS = 400;
/** Above this, a second copy of the tokens' states costs more than the waits that avoid it. Wan 2.1 at 480p is below. */
const LARGE_STATE_BYTES = 300e6;

export interface DitJob {
  part: Part<DitConfig>;
  latentShape: Shape;
  textRows: number;
  prompts: number;
  vaceBlocks?: number | undefined;
  ranks?: Ranks | undefined;
  attentionRatio?: number | undefined;
  pinnedFrames?: number | undefined;
}

export interface DitMemoryPlan {
  layout: DitLayout;
  /** On the device during a pass, and the part of that which is not weights. */
  bytes: number;
  scratchBytes: number;
  /** Of one pass. */
  work: Flops;
  streamedBytes: number;
}

interface Option {
  chunking: Chunking;
  outerBytes: number;
  layerBytes: number;
  /** What a VACE block has more than a layer. */
  hintBytes: number;
  scratchBytes: number;
  largestBuffer: number;
  longestRun: Flops;
  work: Flops;
}

type CostsOf<Graphs> = { [Name in keyof Graphs]: Cost };

function optionFor(kernels: KernelOptions, job: DitJob, wanted: Chunking): Option {
  const { part, latentShape, textRows, prompts, vaceBlocks = 0, ranks } = job;
  const { config, bits } = part;
  const chunks = new Chunks(config, latentShape, wanted, job.pinnedFrames);
  const target = { kernels, bits, ranks };
  const vace = vaceBlocks > 0 ? chunks.vaceGraphs(target) : undefined;
  const graphs = { ...chunks.graphs(target, textRows, job.attentionRatio), ...vace };
  const byName = Object.fromEntries(Object.entries(graphs).map(([name, graph]) => [name, costOf(graph)]));
  const { text, keys, embed, block, head, share, summary, control, hint } = byName as CostsOf<typeof graphs>;
  const costs = Object.values(byName);
  const layers = config.layers + vaceBlocks;

  const dim = dimOf(config);
  const floats = (...shape: number[]): number => bufferBytes({ shape });
  const embedsLate = block.isOwn && vaceBlocks === 0 && floats(chunks.count, chunks.rows, dim) > LARGE_STATE_BYTES;
  // Otherwise each pool comes to hold every chunk's state, as the embedding is onnxruntime's whoever runs the blocks.
  const statesIn = (own: boolean): number => (embedsLate && !own ? 1 : (vaceBlocks > 0 ? 2 : 1) * chunks.count);
  const pools = [...new Set(costs.map(({ isOwn }) => isOwn))].map((own) =>
    new Pool()
      .serve(...costs.filter(({ isOwn }) => isOwn === own).map(({ pool }) => pool))
      .add(floats(chunks.rows, dim), statesIn(own)),
  );
  const tokens = chunks.count * chunks.rows;
  const own = {
    selfKv: share ? floats(2, tokens, dim) : 0,
    rope: floats(tokens, config.headDim),
    texts: floats(prompts, layers, 2, textRows + (config.image?.tokens ?? 0), dim),
    tokenBias: ditFamilyOf(config).context.tokenBias ? floats(tokens, textRows) : 0,
    velocity: floats(...latentShape),
  };
  const runs = chunks.count * layers;
  return {
    chunking: {
      rows: chunks.rows,
      headGroups: share ? wanted.headGroups : 1,
      ...(embedsLate && { embedsLate }),
    },
    outerBytes: text.weightBytes + embed.weightBytes + head.weightBytes + (control?.weightBytes ?? 0),
    hintBytes: hint?.weightBytes ?? 0,
    layerBytes: keys.weightBytes + block.weightBytes + (share?.weightBytes ?? 0),
    scratchBytes: sum([
      ...pools.map(({ bytes }) => bytes),
      ...costs.map(({ keptBytes }) => keptBytes),
      ...Object.values(own),
    ]),
    largestBuffer: Math.max(...costs.map(({ largestBuffer }) => largestBuffer)),
    // Our own kernels are submitted one at a time if they are slow, and attention is the slowest.
    longestRun: block.isOwn ? totalWork([1, { attention: block.work.attention }]) : block.work,
    work: totalWork(
      [chunks.count, embed.work],
      [runs, share?.work ?? {}],
      [layers, summary?.work ?? {}],
      [runs, block.work],
      [chunks.count, head.work],
      [chunks.count, control?.work ?? {}],
      [chunks.count * vaceBlocks, hint?.work ?? {}],
    ),
  };
}

/** The chunkings that the device can run, from the fastest to the one that takes least memory. */
function* optionsFor(
  kernels: KernelOptions,
  { largestBuffer, longestRun, speed }: DeviceLimits,
  job: DitJob,
): Generator<Option> {
  const { heads, headDim } = job.part.config;
  const grid = tokenGrid(job.part.config, job.latentShape);
  const groupCounts = range(heads + 1).filter(
    (groups) =>
      heads % groups === 0 && bufferBytes({ shape: [sizeOf(grid), heads / groups, headDim] }) <= largestBuffer,
  );
  let rows = speed?.bestRows ?? DEFAULT_ROWS;
  for (let yielded = 0, last = false; !last;) {
    const option = optionFor(kernels, job, { rows, headGroups: groupCounts.at(yielded) ?? heads });
    last = option.chunking.rows <= chunkUnit(job.part.config, job.latentShape);
    rows = option.chunking.rows * 0.7;
    const isShort = !speed || secondsFor(option.longestRun, speed.rates) <= longestRun;
    if (option.largestBuffer > largestBuffer || !(isShort || last)) continue;
    yield option;
    yielded++;
  }
}

/** Keeps all the weights on the device if some fair chunk allows it, and otherwise as many layers as fit. */
export function fitDit(
  kernels: KernelOptions,
  limits: DeviceLimits,
  job: DitJob,
  room: number,
): DitMemoryPlan | undefined {
  const { vaceBlocks = 0 } = job;
  const layers = job.part.config.layers + vaceBlocks;
  let streaming: DitMemoryPlan | undefined;
  for (const option of optionsFor(kernels, limits, job)) {
    const { chunking, layerBytes, scratchBytes, work } = option;
    const outerBytes = option.outerBytes + vaceBlocks * option.hintBytes;
    if (streaming && chunking.rows < MIN_EFFICIENT_ROWS) break;
    const slots = Math.min(layers, Math.floor((room - outerBytes - scratchBytes) / layerBytes));
    // Streamed layers take turns in one slot, and streamed VACE blocks in another.
    const turns = vaceBlocks > 0 && slots <= job.part.config.layers ? 2 : 1;
    if (slots < turns) continue;
    const residentLayers = slots === layers ? layers : slots - turns;
    const bytes = outerBytes + slots * layerBytes + scratchBytes;
    const streamedBytes = (layers - residentLayers) * layerBytes;
    const fit = { layout: { ...chunking, residentLayers }, bytes, scratchBytes, work, streamedBytes };
    if (streamedBytes === 0) return fit;
    streaming ??= fit;
  }
  return streaming;
}
