/**
 * Both decoders are causal, so each runs as a chain of small graphs that take one frame at a time.
 * Memory then depends on the size of a frame, never on the length of the clip.
 */
import { range, type Shape, type Tensor } from "../../core/tensor";
import type { Graph, Target, Value } from "../../engine/graph/graph";
import { define, type Params } from "../../engine/graph/params";
import type { LatentStatistics } from "../configs";

export interface LayerDefinition {
  /** Turns a frame, [1, height, width, channels], into one or more. */
  build: (p: Params, x: Value) => Value | Value[];
  /** The clip's first frame goes round this layer, and stays out of its state. */
  skipsFirstFrame?: boolean;
  /** In a layer that halves time: which of the frames that it made of its nth input goes on, if any. */
  pick?: (index: number) => number | undefined;
}

/** Layers that work at one resolution. */
export interface Level {
  layers: LayerDefinition[];
  /** How much its first layer enlarges a frame. */
  zoom: 1 | 2;
  /** How many rows of its input, to either side, one row of its output depends on. */
  reach: number;
}

export interface DecoderDefinition {
  levels: Level[];
  /** Leading output frames that are not part of the clip. */
  warmUpFrames: number;
}

/** A strip of the frame. It is decoded with all the rows around it that it depends on, so it is exact. */
export interface Band {
  /** Graph inputs that say which rows each level takes. */
  windows: Record<string, Tensor<Int32Array<ArrayBuffer>>>;
  /** The strip is `rows` rows of the output from row `from`, and lies at row `top` of the frame. */
  from: number;
  top: number;
  rows: number;
}

export interface FrameLayer extends Omit<LayerDefinition, "build"> {
  /** Takes the input `frame`. */
  graph: Graph;
  /** The outputs that are frames, in time order. */
  frames: string[];
}

/** Takes latent frames and gives RGB frames, nominally in [0, 1]. */
export interface FrameDecoder extends Omit<DecoderDefinition, "levels"> {
  layers: FrameLayer[];
  /** The layers run over the whole clip once for each band. */
  bands: Band[];
}

export function chain(target: Target, shape: Shape, definitions: readonly LayerDefinition[]): FrameLayer[] {
  return definitions.map(({ build, ...rest }) => {
    let outputs: Record<string, Value> = {};
    const graph = define(target, (p, graph) => {
      const frames = [build(p, graph.input("frame", shape))].flat();
      shape = frames[0].shape;
      return (outputs = Object.fromEntries(frames.map((frame, index) => [`frame.${index}`, frame])));
    });
    return { graph, frames: Object.keys(outputs), ...rest };
  });
}

interface Rows {
  start: number;
  length: number;
}

/** The rows that each level reads for a strip. Their number does not depend on where it is, so bands share graphs. */
function windowsFor(levels: readonly Level[], height: number, strip: Rows): Rows[] {
  let { start, length } = strip;
  const backwards = levels.toReversed().map(({ zoom, reach }) => {
    height /= zoom;
    // After a zoom the strip may start or end in the middle of a row.
    length = Math.min(height, Math.ceil((length + zoom - 1) / zoom) + 2 * reach);
    start = Math.max(0, Math.min(Math.floor(start / zoom) - reach, height - length));
    return { start, length };
  });
  return backwards.reverse();
}

/** Chains the levels for frames that are cut into `count` bands. */
export function bandedDecoder(
  target: Target,
  { levels, warmUpFrames }: DecoderDefinition,
  shape: Shape,
  count: number,
): FrameDecoder {
  const height = levels.reduce((rows, { zoom }) => rows * zoom, shape[1]);
  const length = Math.ceil(height / count);
  const nameOf = (level: number): string => `window.${level}`;

  const bands = range(Math.ceil(height / length)).map((index): Band => {
    const top = Math.min(index * length, height - length);
    const windows: Band["windows"] = {};
    let origin = 0;
    for (const [level, { start, length: rows }] of windowsFor(levels, height, { start: top, length }).entries()) {
      windows[nameOf(level)] = { shape: [rows], data: Int32Array.from(range(rows), (row) => start - origin + row) };
      origin = start * levels[level].zoom;
    }
    return { windows, from: top - origin, top, rows: length };
  });

  let given = shape[1];
  const definitions = levels.flatMap(({ layers, zoom }, level): LayerDefinition[] => {
    const [rows] = bands[0].windows[nameOf(level)].shape;
    const crop: LayerDefinition = { build: (p, x) => x.gather(1, p.graph.input(nameOf(level), [rows], "int32")) };
    const crops = rows < given;
    given = rows * zoom;
    return crops ? [crop, ...layers] : layers;
  });
  return { layers: chain(target, shape, definitions), bands, warmUpFrames };
}

export function denormalize(x: Value, statistics: LatentStatistics | undefined): Value {
  return statistics ? x.mul(x.graph.floats(statistics.std)).add(x.graph.floats(statistics.mean)) : x;
}
