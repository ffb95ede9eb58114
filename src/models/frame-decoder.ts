/**
 * Both decoders are causal, so each runs as a chain of small graphs that take one frame at a time.
 * Memory then depends on the size of a frame, never on the length of the clip.
 */
import type { LatentStatistics } from "../core/configs";
import type { Shape } from "../core/tensor";
import type { Graph, Target, Value } from "../graph/graph";
import { define, type Params } from "../graph/params";

export interface LayerDefinition {
  /** Turns a frame, [1, height, width, channels], into one or more. */
  build: (p: Params, x: Value) => Value | Value[];
  /** The clip's first frame goes round this layer, and stays out of its memory. */
  skipsFirstFrame?: boolean;
}

export interface FrameLayer {
  /** Takes the input `frame`. */
  graph: Graph;
  /** The outputs that are frames, in time order. */
  frames: string[];
  skipsFirstFrame: boolean;
}

/** Takes latent frames and gives RGB frames, nominally in [0, 1]. */
export interface FrameDecoder {
  layers: FrameLayer[];
  /** Leading output frames that are not part of the clip. */
  warmUpFrames: number;
}

export function chain(target: Target, shape: Shape, definitions: readonly LayerDefinition[]): FrameLayer[] {
  return definitions.map(({ build, skipsFirstFrame = false }) => {
    let outputs: Record<string, Value> = {};
    const graph = define(target, (p, graph) => {
      const frames = [build(p, graph.input("frame", shape))].flat();
      shape = frames[0].shape;
      return (outputs = Object.fromEntries(frames.map((frame, index) => [`frame.${index}`, frame])));
    });
    return { graph, frames: Object.keys(outputs), skipsFirstFrame };
  });
}

export function denormalize(x: Value, statistics: LatentStatistics | undefined): Value {
  return statistics ? x.mul(x.graph.floats(statistics.std)).add(x.graph.floats(statistics.mean)) : x;
}
