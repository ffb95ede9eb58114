/**
 * Layers over one frame, shaped [1, height, width, channels]. WebGPU convolves in that layout,
 * so there the transposes around each `Conv` cancel against the runtime's own.
 */
import type { Shape } from "../../core/tensor";
import { concat, withZeros, type Value } from "../graph/graph";
import type { Attributes } from "../graph/onnx";
import type { Params } from "../graph/params";

interface ConvOptions {
  kernel?: number;
  bias?: boolean;
  stride?: number;
  /** The zeros before and after each side. By default there are enough to centre the kernel. */
  padding?: [before: number, after: number];
}

/** Applies an operator that ONNX defines with channels first. */
function onPlanes(
  x: Value,
  operator: string,
  operands: (Value | undefined)[],
  [height, width, channels]: Shape,
  attributes: Attributes,
): Value {
  return x.graph
    .node(operator, [x.transpose(0, 3, 1, 2), ...operands], [1, channels, height, width], attributes)
    .transpose(0, 2, 3, 1);
}

function convolve(x: Value, weight: Value, bias: Value | undefined, { stride = 1, padding }: ConvOptions = {}): Value {
  // onnxruntime's WebGPU kernel for three channels is also chosen for 6, 9 or 15, and is then wrong with no error.
  if (x.width > 3 && x.width % 3 === 0 && x.width % 4 !== 0) {
    const spare = 4 - (x.width % 4);
    [x, weight] = [withZeros(x, 3, spare), withZeros(weight, 1, spare)];
  }
  const [outputs, , kernel] = weight.shape;
  const [before, after] = padding ?? [(kernel - 1) / 2, (kernel - 1) / 2];
  const sides = x.shape.slice(1, 3).map((side) => Math.floor((side + before + after - kernel) / stride) + 1);
  const attributes = { pads: [before, before, after, after], strides: [stride, stride] };
  return onPlanes(x, "Conv", [weight, bias], [...sides, outputs], attributes);
}

export function conv2d(p: Params, x: Value, outputs: number, options: ConvOptions = {}): Value {
  const { kernel = 3, bias = true } = options;
  const weight = p.tensor("weight", [outputs, x.width, kernel, kernel]);
  return convolve(x, weight, bias ? p.tensor("bias", [outputs]) : undefined, options);
}

/** `x` is [steps, channels], and `weight` is [outputs, channels in a group, kernel]. */
export function conv1d(x: Value, weight: Value, { stride = 1, groups = 1, padding: [before, after] = [0, 0] }): Value {
  const [[steps, channels], [outputs, inputs, kernel]] = [x.shape, weight.shape];
  const length = Math.floor((steps + before + after - kernel) / stride) + 1;
  const attributes = { pads: [0, before, 0, after], strides: [1, stride], group: groups };
  const [row, kernels] = [x.reshape(1, 1, steps, channels), weight.reshape(outputs, inputs, 1, kernel)];
  return onPlanes(row, "Conv", [kernels], [1, length, outputs], attributes).reshape(length, outputs);
}

/** Doubles height and width, with a kernel of four. */
export function transposedConv2d(p: Params, x: Value, outputs: number): Value {
  const [, height, width, inputs] = x.shape;
  const operands = [p.tensor("weight", [inputs, outputs, 4, 4]), p.tensor("bias", [outputs])];
  const attributes = { kernel_shape: [4, 4], pads: [1, 1, 1, 1], strides: [2, 2] };
  return onPlanes(x, "ConvTranspose", operands, [2 * height, 2 * width, outputs], attributes);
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

/** Doubles height and width by dealing each four channels out over four pixels. */
export function pixelShuffle(x: Value): Value {
  const [, height, width] = x.shape;
  return x
    .reshape(height, width, -1, 2, 2)
    .transpose(0, 3, 1, 4, 2)
    .reshape(1, 2 * height, 2 * width, -1);
}

/** The inverse of `pixelShuffle`. */
export function pixelUnshuffle(x: Value): Value {
  const [, height, width, channels] = x.shape;
  return x
    .reshape(height / 2, 2, width / 2, 2, channels)
    .transpose(0, 2, 4, 1, 3)
    .reshape(1, height / 2, width / 2, -1);
}

/** Bilinear, with no smoothing when it shrinks. */
export function resize(x: Value, factor: number): Value {
  if (factor === 1) return x;
  const [, height, width, channels] = x.shape;
  const operands = [undefined, x.graph.floats([1, 1, factor, factor])];
  return onPlanes(x, "Resize", operands, [factor * height, factor * width, channels], { mode: "linear" });
}

/** Bilinear. `places` has an x and a y for each pixel, from −1 at the first pixel to 1 at the last. */
export function sampleAt(x: Value, places: Value): Value {
  return onPlanes(x, "GridSample", [places], x.shape.slice(1), { align_corners: 1, padding_mode: "border" });
}
