import type { Shape } from "../../core/tensor";
import type { DeviceLimits, Flops, KernelOptions } from "../../engine/device";
import { bufferBytes, totalWork } from "../../engine/graph/cost";
import { FRAMES_PER_LATENT } from "../configs";
import type { DecoderPart } from "../manifest";
import { buildDecoder } from "./build-decoder";
import { chainCost, fewestBands } from "./chain-memory";
import type { FrameLayer } from "./frame-decoder";

export interface DecoderMemoryPlan {
  bands: number;
  bytes: number;
  /** Of the clip's first frame, and of each later one. */
  firstWork: Flops;
  frameWork: Flops;
}

function outputBytes({ graph }: FrameLayer): number {
  return bufferBytes([...graph.outputs.keys()].at(-1) ?? { shape: [] });
}

export function fitDecoder(
  kernels: KernelOptions,
  limits: DeviceLimits,
  part: DecoderPart,
  [channels, , height, width]: Shape,
  room: number,
): DecoderMemoryPlan | undefined {
  return fewestBands(limits, room, (count) => {
    const { layers, bands, warmUpFrames } = buildDecoder({ kernels }, part, [1, height, width, channels], count);
    /** A layer that doubles time leaves one frame waiting while the other goes on. */
    const waitingAt = (index: number): number[] =>
      layers.slice(0, index).flatMap((layer) => (layer.frames.length > 1 ? outputBytes(layer) : []));
    const cost = chainCost(layers, waitingAt);
    const workOf = (framesAt: (index: number) => number): Flops =>
      totalWork(...cost.runs.map((work, index): [number, Flops] => [bands.length * framesAt(index), work]));
    const latentWork = workOf((index) => 2 ** waitingAt(index).length);
    return {
      ...cost,
      bands: count,
      // While a frame is made, the one before it is on its way to the host, through a buffer of its own.
      bytes: cost.bytes + 2 * outputBytes(layers[layers.length - 1]),
      firstWork: warmUpFrames > 0 ? latentWork : workOf(() => 1),
      frameWork: totalWork([1 / FRAMES_PER_LATENT, latentWork]),
    };
  });
}
