import type { Shape } from "../../core/tensor";
import type { DeviceLimits, Flops, KernelOptions } from "../../engine/device";
import { totalWork } from "../../engine/graph/cost";
import type { EncoderPart } from "../manifest";
import { buildEncoder, encodedSize } from "./build-encoder";
import { chainCost, fewestBands } from "./chain-memory";

export interface EncoderMemoryPlan {
  bands: number;
  bytes: number;
  /** Of one frame, on average. */
  frameWork: Flops;
}

export function fitEncoder(
  kernels: KernelOptions,
  limits: DeviceLimits,
  part: EncoderPart,
  latentShape: Shape,
  room: number,
): EncoderMemoryPlan | undefined {
  return fewestBands(limits, room, (count) => {
    const { trunk, tail, bands } = buildEncoder({ kernels }, part, encodedSize(part, latentShape), count);
    const layers = [...trunk, ...tail];
    const cost = chainCost(layers);
    const perFrame = cost.runs.map((work, index): [number, Flops] => {
      const halvings = layers.slice(0, index).filter(({ pick }) => pick).length;
      return [(index < trunk.length ? bands.length : 1) / 2 ** halvings, work];
    });
    return { ...cost, bands: count, frameWork: totalWork(...perFrame) };
  });
}
