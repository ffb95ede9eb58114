/**
 * Tokens meet only in self-attention's keys and values, so everything else can run on one chunk of them at a time.
 * With its lines of patches laid end to end a clip is one long line, and a chunk is a piece of that: latents of its own.
 */
import { paddedSlice, range, sizeOf, spansOf, type Floats, type Shape, type Tensor } from "../../core/tensor";
import type { Target } from "../../engine/graph/graph";
import { QUERY_BLOCK } from "../../engine/nn/sparse-attention";
import type { DitConfig } from "../configs";
import { ditGraphs, type DitGraphs } from "./graph";
import { tokenGrid } from "./inputs";
import { vaceGraphs, type VaceGraphs } from "./vace";

/** How the DiT is fitted to a device. It changes no result. */
export interface DitLayout extends Chunking {
  /** The other layers' weights are read again for each pass. */
  residentLayers: number;
}

export interface Chunking {
  /** The most tokens that one run takes, if `chunkUnit` is no more. */
  rows: number;
  /** Divides the heads. */
  headGroups: number;
  /**
   * Whether each chunk is embedded only when the first layer needs it. That takes more waits for the GPU, but beside our
   * kernels onnxruntime's pool then holds no copy of every chunk's state. VACE needs them all at the start.
   */
  embedsLate?: true;
}

export const WHOLE: Chunking = { rows: Infinity, headGroups: 1 };

/** A chunk is whole lines of the clip or, in a sparse model, whole blocks of queries. */
export function chunkUnit(config: DitConfig, latentShape: Shape): number {
  return config.sparse ? QUERY_BLOCK : tokenGrid(config, latentShape)[2];
}

/** The zeros after the pinned tokens may be this share of the clip, or this many rows. */
const [PADDING_SHARE, PADDING_ROWS] = [0.05, 256];

/**
 * Chunks are all of one size, so that they share graphs and buffers. The last is filled up with zeros.
 * A chunk has one timestep. Where tokens have their own, the pinned ones therefore get chunks to themselves.
 */
export class Chunks {
  readonly count: number;
  /** The tokens in one chunk. */
  readonly rows: number;
  readonly shape: Shape;
  /** The tokens that each chunk holds, and whether they are free of noise. */
  readonly spans: { start: number; end: number; isClean: boolean }[];
  private readonly tokens: number;

  constructor(
    private readonly config: DitConfig,
    private readonly latentShape: Shape,
    readonly chunking: Chunking,
    pinnedFrames = 0,
  ) {
    this.tokens = sizeOf(tokenGrid(config, latentShape));
    const unit = chunkUnit(config, latentShape);
    const clean = config.tokenTimesteps ? (this.tokens / latentShape[1]) * pinnedFrames : 0;
    const longer = Math.max(clean, this.tokens - clean);
    const padding = clean > 0 ? Math.max(PADDING_ROWS, PADDING_SHARE * this.tokens) : Infinity;
    const most = Math.min(chunking.rows, clean + padding);
    const units = Math.ceil(longer / unit);
    const fewest = most >= longer ? 1 : Math.ceil(units / Math.max(1, Math.floor(most / unit)));
    const rows = (this.rows = Math.min(longer, Math.ceil(units / fewest) * unit));
    const spansOver = (first: number, last: number, isClean: boolean): Chunks["spans"] =>
      spansOf(last - first, rows).map(([start, end]) => ({ start: first + start, end: first + end, isClean }));
    this.spans = [...spansOver(0, clean, true), ...spansOver(clean, this.tokens, false)];
    this.count = this.spans.length;
    this.shape = [config.channels, 1, config.patch[0], this.rows * config.patch[1]];
  }

  graphs(target: Target, textRows: number, attentionRatio?: number): DitGraphs {
    const whole = this.count > 1 ? { tokens: this.tokens, headGroups: this.chunking.headGroups } : undefined;
    return ditGraphs({ ...target, allowsOwnKernels: true }, this.config, this.shape, textRows, whole, attentionRatio);
  }

  vaceGraphs(target: Target): VaceGraphs {
    return vaceGraphs({ ...target, allowsOwnKernels: true }, this.config, this.shape);
  }

  /** One chunk's rows of a table that has a row for each token. */
  rowsOf({ shape: [, width], data }: Tensor, index: number): Tensor {
    return { shape: [this.rows, width], data: paddedSlice(data, this.spans[index].start * width, this.rows * width) };
  }

  /** The latents may have any number of channels. */
  cut(latents: Floats, index: number): Tensor {
    const shape = this.shape.with(0, latents.length / sizeOf(this.latentShape.slice(1)));
    const data = new Float32Array(sizeOf(shape));
    for (const [here, there] of this.runs(data, latents, index)) here.set(there);
    return { shape, data };
  }

  /** `chunks` holds one after another. */
  join(chunks: Floats): Floats {
    const latents = new Float32Array(sizeOf(this.latentShape));
    const size = sizeOf(this.shape);
    for (const index of range(this.count)) {
      const chunk = chunks.subarray(index * size, (index + 1) * size);
      for (const [here, there] of this.runs(chunk, latents, index)) there.set(here);
    }
    return latents;
  }

  /** For each row of the clip's latents that a chunk has part of, equally long views of the two. */
  private *runs(chunk: Floats, clip: Floats, index: number): Generator<[Floats, Floats]> {
    const [patchHeight, patchWidth] = this.config.patch;
    const [chunkWidth, clipWidth] = [this.shape[3], this.latentShape[3]];
    const channelSize = sizeOf(this.latentShape.slice(1));
    const [start, end] = [this.spans[index].start * patchWidth, this.spans[index].end * patchWidth];
    for (let at = start; at < end;) {
      const [line, column] = [Math.floor(at / clipWidth), at % clipWidth];
      const length = Math.min(end - at, clipWidth - column);
      for (let row = 0; row < chunk.length / chunkWidth; row++) {
        const here = row * chunkWidth + at - start;
        const clipRow = line * patchHeight + (row % patchHeight);
        const there = Math.floor(row / patchHeight) * channelSize + clipRow * clipWidth + column;
        yield [chunk.subarray(here, here + length), clip.subarray(there, there + length)];
      }
      at += length;
    }
  }
}
