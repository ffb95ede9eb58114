import type { DecoderPart } from "../core/manifest";
import { inTurn, type Bindings, type Program, type Resident, type Runtime } from "../core/runtime";
import { memorySpool, type OpenSpool } from "../core/spool";
import { assertFinite, range, type Floats, type Picture, type Shape, type Size, type Tensor } from "../core/tensor";
import { buildDecoder } from "../models/decoders";
import type { Band, FrameDecoder, FrameLayer } from "../models/frame-decoder";
import { channelsLast, latentFrame } from "./latents";
import type { OnProgress } from "./types";
import { Weights, type ReadBlob } from "./weights";

interface LoadedLayer extends FrameLayer {
  program: Program;
  weights: Bindings;
}

interface FramesOptions {
  /** Where all bands but the last wait for it. */
  openSpool?: OpenSpool;
  onProgress?: OnProgress | undefined;
}

/** A decoder compiled for one frame size. It can decode any number of clips. */
export class Decoder {
  /** Every memory starts as zeros, which no graph writes to, so one buffer serves all of a shape. */
  private readonly zeros: Bindings = {};

  private constructor(
    private readonly runtime: Runtime,
    private readonly network: FrameDecoder,
    private readonly layers: LoadedLayer[],
  ) {}

  static async load(
    runtime: Runtime,
    readBlob: ReadBlob,
    part: DecoderPart,
    [channels, , height, width]: Shape,
    bands = 1,
  ): Promise<Decoder> {
    const weights = new Weights(part, readBlob);
    const network = buildDecoder({ kernels: runtime.kernels }, part, [1, height, width, channels], bands);
    const layers = await inTurn(network.layers, async (layer) => ({
      ...layer,
      program: await runtime.compile(layer.graph.encode()),
      weights: await weights.bind(runtime, layer.graph),
    }));
    return new Decoder(runtime, network, layers);
  }

  /** Yields the first `count` frames, each [1, height, width, 3], as soon as it exists. */
  async *frames(
    latents: Tensor,
    count: number,
    { openSpool = memorySpool, onProgress }: FramesOptions = {},
  ): AsyncGenerator<Tensor, void> {
    const { bands } = this.network;
    const spool = await (bands.length > 1 ? openSpool : memorySpool)();
    const last = bands.length - 1;
    let done = 0;
    for (const [index, band] of bands.entries()) {
      for await (const { shape, data } of this.decodeBand(latents, count, band)) {
        const line = shape[2] * shape[3];
        const strip = data.subarray(band.from * line, (band.from + band.rows) * line);
        const place = (which: number): number => (which * count + (done % count)) * strip.byteLength;
        if (index < last) {
          spool.write(place(index), new Uint8Array(strip.buffer, strip.byteOffset, strip.byteLength));
        } else {
          const spooled = (which: number): Floats =>
            new Float32Array(spool.read(place(which), strip.byteLength).buffer);
          const frame = new Float32Array((band.top + band.rows) * line);
          for (const [which, { top }] of bands.entries()) frame.set(which < last ? spooled(which) : strip, top * line);
          yield { shape: shape.with(1, band.top + band.rows), data: frame };
        }
        done++;
        await onProgress?.("running", done, bands.length * count);
      }
    }
    await spool.discard();
  }

  private async *decodeBand(latents: Tensor, count: number, band: Band): AsyncGenerator<Tensor, void> {
    const { runtime, layers } = this;
    const { warmUpFrames } = this.network;
    const windows = Object.fromEntries(
      Object.entries(band.windows).map(([name, rows]) => [name, runtime.upload(rows)]),
    );
    const memories = layers.map(({ graph }) =>
      Object.fromEntries(
        graph.memories.map(({ past, shape }) => [past, (this.zeros[shape.join()] ??= runtime.zeros(shape))]),
      ),
    );
    const feed = (index: number): Resident => runtime.upload(channelsLast(latentFrame(latents, index)));
    // Depth first, so that no level ever holds more than two frames.
    const pending: { frame: Resident; depth: number }[] = [];
    for (let fed = 0, made = 0; made < warmUpFrames + count;) {
      const { frame, depth } = pending.pop() ?? { frame: feed(fed++), depth: 0 };
      if (depth === layers.length) {
        const pixels = made++ < warmUpFrames ? undefined : await frame.read();
        frame.dispose();
        if (pixels) yield pixels;
      } else if (layers[depth].skipsFirstFrame && fed === 1) {
        pending.push({ frame, depth: depth + 1 });
      } else {
        const { graph, program, weights, frames } = layers[depth];
        const inputs = { ...memories[depth], frame };
        const values: Bindings = { ...inputs, ...(await program.run({ ...weights, ...windows, ...inputs })) };
        memories[depth] = Object.fromEntries(graph.memories.map(({ past, next }) => [past, values[next]]));
        this.release([inputs], memories[depth]);
        pending.push(...frames.toReversed().map((name) => ({ frame: values[name], depth: depth + 1 })));
      }
    }
    this.release([windows, ...memories, ...pending.map(({ frame }) => ({ frame }))]);
  }

  /** Disposes of all but the shared zeros and what is carried to the next run. */
  private release(groups: Bindings[], carried: Bindings = {}): void {
    const kept = [...Object.values(this.zeros), ...Object.values(carried)];
    for (const resident of groups.flatMap((group) => Object.values(group)))
      if (!kept.includes(resident)) resident.dispose();
  }
}

/** Crops a decoded frame about its centre, and rounds it to 8 bits. */
export function toPicture({ shape: [, fullHeight, fullWidth], data }: Tensor, { width, height }: Size): Picture {
  assertFinite(data, "the decoder's output");
  const [top, left] = [(fullHeight - height) >> 1, (fullWidth - width) >> 1];
  const pixels = new Uint8ClampedArray(width * height * 4).fill(255);
  for (const y of range(height)) {
    for (let x = 0; x < width; x++) {
      const from = ((top + y) * fullWidth + left + x) * 3;
      const to = (y * width + x) * 4;
      for (let channel = 0; channel < 3; channel++) pixels[to + channel] = 255 * data[from + channel];
    }
  }
  return { width, height, pixels };
}
