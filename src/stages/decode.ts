import type { DecoderPart } from "../core/manifest";
import { disposeAll, inTurn, type Bindings, type Program, type Resident, type Runtime } from "../core/runtime";
import { assertFinite, range, sizeOf, type Picture, type Shape, type Size, type Tensor } from "../core/tensor";
import { buildDecoder } from "../models/decoders";
import type { FrameLayer } from "../models/frame-decoder";
import { channelsLast, latentFrame } from "./latents";
import { Weights, type ReadBlob } from "./weights";

interface LoadedLayer extends FrameLayer {
  program: Program;
  weights: Bindings;
}

/** A decoder compiled for one frame size. It can decode any number of clips. */
export class Decoder {
  private constructor(
    private readonly runtime: Runtime,
    private readonly layers: LoadedLayer[],
    private readonly warmUpFrames: number,
  ) {}

  static async load(runtime: Runtime, readBlob: ReadBlob, part: DecoderPart, latentShape: Shape): Promise<Decoder> {
    const [channels, , height, width] = latentShape;
    const weights = new Weights(part, readBlob);
    const { layers, warmUpFrames } = buildDecoder({ kernels: runtime.kernels }, part, [1, height, width, channels]);
    const loaded = await inTurn(layers, async (layer) => ({
      ...layer,
      program: await runtime.compile(layer.graph.encode()),
      weights: await weights.bind(runtime, layer.graph),
    }));
    return new Decoder(runtime, loaded, warmUpFrames);
  }

  /** Yields the first `count` frames, each [1, height, width, 3], as soon as it exists. */
  async *frames(latents: Tensor, count: number): AsyncGenerator<Tensor, void> {
    const { runtime, layers, warmUpFrames } = this;
    const memories: (Bindings | undefined)[] = [];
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
        const { frames, memory } = await this.runLayer(layers[depth], frame, memories[depth]);
        memories[depth] = memory;
        pending.push(...frames.reverse().map((frame) => ({ frame, depth: depth + 1 })));
      }
    }
    disposeAll(...pending.map(({ frame }) => ({ frame })), ...memories.filter((memory) => memory !== undefined));
  }

  /** Consumes the frame and the memory, and gives their successors. */
  private async runLayer(
    { graph, program, weights, frames }: LoadedLayer,
    frame: Resident,
    memory: Bindings | undefined,
  ): Promise<{ frames: Resident[]; memory: Bindings }> {
    const zeros = (shape: Shape): Resident => this.runtime.upload({ shape, data: new Float32Array(sizeOf(shape)) });
    memory ??= Object.fromEntries(graph.memories.map(({ past, shape }) => [past, zeros(shape)]));
    const outputs = await program.run({ ...weights, ...memory, frame });
    disposeAll(memory, { frame });
    return {
      frames: frames.map((name) => outputs[name]),
      memory: Object.fromEntries(graph.memories.map(({ past, next }) => [past, outputs[next]])),
    };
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
