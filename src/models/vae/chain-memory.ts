/** What a chain of layers takes on a device, and the bands that make it fit. */
import { sum } from "../../core/tensor";
import type { DeviceLimits, Flops } from "../../engine/device";
import { bufferBytes, costOf, Pool, secondsFor } from "../../engine/graph/cost";
import type { FrameLayer } from "./frame-decoder";

const BAND_COUNTS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48];
/** The first layers see the whole frame however it is cut. Others may take this much longer than those must. */
const UNAVOIDABLE_SLACK = 1.25;

interface ChainCost {
  bytes: number;
  largestBuffer: number;
  /** Of one run of each layer. */
  runs: Flops[];
}

/** `waitingAt` gives the bytes of each frame that waits while a layer runs. */
export function chainCost(layers: readonly FrameLayer[], waitingAt: (index: number) => number[] = () => []): ChainCost {
  const costs = layers.map(({ graph }) => costOf(graph));
  const pool = new Pool();
  for (const [index, { graph }] of layers.entries()) {
    const held = [...graph.inputs.filter(({ name }) => name === "frame").map(bufferBytes), ...waitingAt(index)];
    pool.serve(held.reduce((all, size) => all.add(size), costs[index].pool));
  }
  const states = layers.flatMap(({ graph }) => graph.states.map(bufferBytes));
  const zeros = sum([...new Set(states)]);
  return {
    bytes: pool.bytes + sum(states) + zeros + sum(costs.map(({ weightBytes }) => weightBytes)),
    largestBuffer: Math.max(...costs.map(({ largestBuffer }) => largestBuffer)),
    runs: costs.map(({ work }) => work),
  };
}

/** Cuts frames into the fewest bands that fit. Each band adds the work of the rows around it. */
export function fewestBands<Option extends ChainCost>(
  { largestBuffer, longestRun, speed }: DeviceLimits,
  room: number,
  optionWith: (bands: number) => Option,
): Option | undefined {
  const slowest = ({ runs }: Option): number =>
    speed ? Math.max(...runs.map((run) => secondsFor(run, speed.rates))) : 0;
  let unavoidable: number | undefined;
  for (const count of BAND_COUNTS) {
    const option = optionWith(count);
    if (option.bytes > room || option.largestBuffer > largestBuffer) continue;
    if (slowest(option) <= longestRun) return option;
    unavoidable ??= slowest(optionWith(Math.max(...BAND_COUNTS)));
    if (slowest(option) <= UNAVOIDABLE_SLACK * unavoidable) return option;
  }
  return undefined;
}
