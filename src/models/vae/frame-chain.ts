import { mapSeries } from "../../core/async";
import type { Elements, Tensor } from "../../core/tensor";
import { uploadAll, type Bindings, type BoundProgram, type DeviceTensor, type Runtime } from "../../engine/runtime";
import type { Weights } from "../weights";
import type { FrameLayer } from "./frame-decoder";

interface LoadedLayer extends FrameLayer {
  run: BoundProgram;
}

type Clip = Iterable<Tensor> | AsyncIterable<Tensor>;

interface RunOptions {
  /** Further inputs of any layer. */
  constants?: Record<string, Tensor<Elements>>;
  /** The first frames, which are left out, and how many are wanted after them. */
  skipped?: number;
  count?: number;
}

function readOnce(frame: DeviceTensor): Promise<Tensor> {
  return frame.read().finally(() => frame.dispose());
}

/** Causal layers, compiled for one frame size. Any number of clips can run through them, one after another. */
export class FrameChain {
  /** Every state starts as zeros, which no graph writes to, so one buffer serves all of a shape. */
  private readonly zeros: Bindings = {};

  private constructor(
    private readonly runtime: Runtime,
    private readonly layers: LoadedLayer[],
  ) {}

  static async load(runtime: Runtime, weights: Weights, layers: readonly FrameLayer[]): Promise<FrameChain> {
    const loaded = await mapSeries(layers, async (layer) => ({
      ...layer,
      run: await weights.load(runtime, layer.graph),
    }));
    return new FrameChain(runtime, loaded);
  }

  /** Yields each frame that leaves the last layer, as soon as it exists. */
  async *run(clip: Clip): AsyncGenerator<Tensor, void> {
    for await (const frame of this.outputs(clip)) yield await readOnce(frame);
  }

  /** The same, but the next frame is under way on the device while the caller has this one. */
  async *runAhead(clip: Clip, options: RunOptions): AsyncGenerator<Tensor, void> {
    let reading: Promise<Tensor> | undefined;
    try {
      for await (const frame of this.outputs(clip, options)) {
        const earlier = reading;
        reading = readOnce(frame);
        // A failure is thrown when its turn comes.
        reading.catch(() => undefined);
        if (earlier) yield await earlier;
      }
      if (reading) yield await reading;
    } finally {
      await Promise.allSettled([reading]);
    }
  }

  /** The caller owns each frame. */
  private async *outputs(
    clip: Clip,
    { constants = {}, skipped = 0, count = Infinity }: RunOptions = {},
  ): AsyncGenerator<DeviceTensor, void> {
    const { runtime, layers } = this;
    // From here on each frame makes one, and no later frame depends on it.
    const stateless =
      1 +
      layers.findLastIndex(
        ({ graph, frames, skipsFirstFrame, pick }) =>
          graph.states.length > 0 || frames.length > 1 || skipsFirstFrame || pick,
      );
    const fixed = uploadAll(runtime, constants);
    const states = layers.map(({ graph }) =>
      Object.fromEntries(
        graph.states.map(({ past, shape }) => [past, (this.zeros[shape.join()] ??= runtime.zeros(shape))]),
      ),
    );
    const arrivals = layers.map(() => 0);
    // Depth first, so that no level ever holds more than two frames.
    const pending: { frame: DeviceTensor; depth: number }[] = [];

    const step = async (frame: DeviceTensor, depth: number): Promise<DeviceTensor[]> => {
      const { graph, run, frames, skipsFirstFrame, pick } = layers[depth];
      const index = arrivals[depth]++;
      if (skipsFirstFrame && index === 0) return [frame];
      const inputs = { ...states[depth], frame };
      const values: Bindings = { ...inputs, ...(await run({ ...fixed, ...inputs })) };
      states[depth] = Object.fromEntries(graph.states.map(({ past, next }) => [past, values[next]]));
      const onward = frames.filter((_, which) => !pick || which === pick(index)).map((name) => values[name]);
      this.release([values], [...Object.values(states[depth]), ...onward]);
      return onward;
    };

    try {
      for await (const tensor of clip) {
        pending.push({ frame: runtime.upload(tensor), depth: 0 });
        for (let next = pending.pop(); next; next = pending.pop()) {
          const { frame, depth } = next;
          if (depth === stateless && skipped-- > 0) {
            frame.dispose();
          } else if (depth < layers.length) {
            pending.push(...(await step(frame, depth)).reverse().map((frame) => ({ frame, depth: depth + 1 })));
          } else {
            yield frame;
            if (--count === 0) return;
          }
        }
      }
    } finally {
      this.release([fixed, ...states, ...pending.map(({ frame }) => ({ frame }))]);
    }
  }

  /** Disposes of all but the shared zeros and what goes on. */
  private release(groups: Bindings[], carried: DeviceTensor[] = []): void {
    const kept = [...Object.values(this.zeros), ...carried];
    for (const tensor of groups.flatMap((group) => Object.values(group))) if (!kept.includes(tensor)) tensor.dispose();
  }
}
