/**
 * Layers over one frame, shaped [1, height, width, channels]. WebGPU convolves in that layout,
 * so there the transposes around each `Conv` cancel against the runtime's own.
 */
import { concat, type Value } from "../graph/graph";
import type { Params } from "../graph/params";

function convolve(x: Value, weight: Value, bias: Value | undefined): Value {
  const [, height, width] = x.shape;
  const [outputs, , kernel] = weight.shape;
  const pads = Array<number>(4).fill((kernel - 1) / 2);
  return x.graph
    .node("Conv", [x.transpose(0, 3, 1, 2), weight, bias], [1, outputs, height, width], { pads })
    .transpose(0, 2, 3, 1);
}

export function conv2d(p: Params, x: Value, outputs: number, { kernel = 3, bias = true } = {}): Value {
  const weight = p.tensor("weight", [outputs, x.width, kernel, kernel]);
  return convolve(x, weight, bias ? p.tensor("bias", [outputs]) : undefined);
}

/** A 3D convolution over this frame and the two before, run as a much faster 2D one over their stacked channels. */
export function causalConv3d(p: Params, x: Value, outputs: number, { kernel = 3 } = {}): Value {
  const weight = p.tensor("weight", [outputs, x.width, 3, kernel, kernel]);
  const last = x.previous();
  const frames = concat(3, [last.previous(), last, x]);
  const stacked = weight.transpose(0, 2, 1, 3, 4).reshape(outputs, -1, kernel, kernel);
  return convolve(frames, stacked, p.tensor("bias", [outputs]));
}

/** Doubles height and width by repeating pixels. */
export function upsample(x: Value): Value {
  const [, height, width, channels] = x.shape;
  return x
    .reshape(height, 1, width, 1, channels)
    .expand(height, 2, width, 2, channels)
    .reshape(1, 2 * height, 2 * width, channels);
}
