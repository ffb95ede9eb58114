import { formatBytes } from "../../core/bytes";
import { TabreelError } from "../../core/errors";
import type { Size } from "../../core/tensor";
import type { DeviceLimits, KernelOptions } from "../../engine/device";
import { bufferBytes, costOf, secondsFor } from "../../engine/graph/cost";
import type { UpscalerConfig } from "../configs";
import { upscalerGraph } from "./graph";

/** At the largest, the margins add about an eighth to the work, so larger tiles would save little. */
const MAX_TILE_SIDES = [256, 192, 128, 96, 64, 32];

export interface UpscalerMemoryPlan {
  tile: Size;
  bytes: number;
}

/** The largest tiles that fit in `room` bytes and divide `frame` evenly. They serve frames of any other size too. */
export function fitUpscaler(
  kernels: KernelOptions,
  { largestBuffer, longestRun, speed }: DeviceLimits,
  config: UpscalerConfig,
  frame: Size,
  room: number,
): UpscalerMemoryPlan {
  for (const longest of MAX_TILE_SIDES) {
    const cut = (side: number): number => Math.ceil(side / Math.ceil(side / longest));
    const tile = { width: cut(frame.width), height: cut(frame.height) };
    const graph = upscalerGraph({ kernels }, config, tile);
    const cost = costOf(graph);
    // The input and the copy of the output that the host reads are apart from the pool.
    const ends = [graph.inputs[0], ...graph.outputs.keys()].map(bufferBytes);
    const bytes = cost.pool.bytes + cost.weightBytes + ends[0] + ends[1];
    const isShort = !speed || secondsFor(cost.work, speed.rates) <= longestRun || longest === MAX_TILE_SIDES.at(-1);
    if (bytes <= room && cost.largestBuffer <= largestBuffer && isShort) return { tile, bytes };
  }
  throw new TabreelError("out-of-memory", `the upscaler does not fit in ${formatBytes(room)}. Allow more memory.`);
}
