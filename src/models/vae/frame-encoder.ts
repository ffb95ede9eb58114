/** Both encoders are causal too. The trunk shrinks a frame to the latents' size, and can do so a band at a time. */
import { clamp, range, roundUp, type Size } from "../../core/tensor";
import type { Target, Value } from "../../engine/graph/graph";
import type { LatentStatistics } from "../configs";
import { chain, type FrameLayer, type LayerDefinition } from "./frame-decoder";

export interface EncoderDefinition {
  /** Takes RGB frames in [0, 1]. */
  trunk: LayerDefinition[];
  /** How many rows of the frame, to either side, a row of the trunk's output depends on. */
  reach: number;
  /** Sees whole frames, as attention has to. */
  tail: LayerDefinition[];
  /** How often the clip's last frame is fed again, or else its first. */
  coolDownFrames: number;
  repeatsFirst?: boolean;
}

export interface FrameEncoder extends Pick<EncoderDefinition, "coolDownFrames" | "repeatsFirst"> {
  trunk: FrameLayer[];
  tail: FrameLayer[];
  /** The rows of pixels in one of latents. */
  stride: number;
  /** In rows of latents, a band reads `readRows` from `start`, and gives `rows` exact ones from `top`. */
  bands: { start: number; top: number }[];
  readRows: number;
  rows: number;
}

export function bandedEncoder(
  target: Target,
  { trunk, reach, tail, ...rest }: EncoderDefinition,
  size: Size,
  count: number,
  stride: number,
): FrameEncoder {
  const [height, margin] = [size.height, roundUp(reach, stride)].map((rows) => rows / stride);
  const rows = Math.ceil(height / count);
  const readRows = Math.min(height, rows + 2 * margin);
  const bands = range(Math.ceil(height / rows)).map((index) => {
    const top = Math.min(index * rows, height - rows);
    return { top, start: clamp(top - margin, 0, height - readRows) };
  });
  const layers = chain(target, [1, readRows * stride, size.width, 3], trunk);
  const { graph, frames } = layers[layers.length - 1];
  const [[{ shape }]] = [...graph.outputs].filter(([, name]) => name === frames[0]);
  return { ...rest, trunk: layers, tail: chain(target, shape.with(1, height), tail), stride, bands, readRows, rows };
}

export function normalize(x: Value, statistics: LatentStatistics | undefined): Value {
  if (!statistics) return x;
  const [shift, scale] = [statistics.mean.map((mean) => -mean), statistics.std.map((std) => 1 / std)];
  return x.add(x.graph.floats(shift)).mul(x.graph.floats(scale));
}
