import { formatBytes } from "../../core/bytes";
import { TabreelError } from "../../core/errors";
import { sum } from "../../core/tensor";
import type { DeviceLimits, Flops, KernelOptions } from "../../engine/device";
import { bufferBytes, costOf, Pool, totalWork } from "../../engine/graph/cost";
import { allRifeGraphs, rifeGraphs, rifeSize } from "../../models/rife/graph";
import type { JobPlan } from "../plan";

export interface InterpolatorMemoryPlan {
  bytes: number;
  /** Of the whole clip. */
  work: Flops;
}

/** RIFE sees whole frames, so there is nothing to choose. A job with no interpolation takes nothing. */
export function fitInterpolator(
  kernels: KernelOptions,
  limits: DeviceLimits,
  plan: Pick<JobPlan, "interpolator" | "size" | "shownFrames">,
  room: number,
): InterpolatorMemoryPlan {
  const { interpolator, size, shownFrames } = plan;
  if (!interpolator) return { bytes: 0, work: totalWork() };
  const graphs = rifeGraphs({ kernels }, interpolator.config, rifeSize(size));
  const costs = allRifeGraphs(graphs).map(costOf);
  const held = sum(graphs.blend.inputs.map(bufferBytes));
  const bytes =
    new Pool().serve(...costs.map(({ pool }) => pool)).bytes + held + sum(costs.map((it) => it.weightBytes));
  if (bytes <= room && costs.every(({ largestBuffer }) => largestBuffer <= limits.largestBuffer))
    return { bytes, work: totalWork(...costs.map(({ work }): [number, Flops] => [shownFrames, work])) };
  const needs = `interpolation at ${size.width}×${size.height} takes ${formatBytes(bytes)}, which does not fit`;
  throw new TabreelError("out-of-memory", `${needs}. Allow more memory, or ask for a smaller size.`);
}
