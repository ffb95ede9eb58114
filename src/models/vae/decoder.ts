import type { OnProgress } from "../../core/progress";
import { memoryTempFile, type OpenTempFile } from "../../core/temp-file";
import {
  assertFinite,
  clamp,
  range,
  type Floats,
  type Picture,
  type Shape,
  type Size,
  type Tensor,
} from "../../core/tensor";
import type { Runtime } from "../../engine/runtime";
import type { Correction } from "../../media/transform/colour";
import { channelsLast, latentFrame } from "../latents";
import type { DecoderPart } from "../manifest";
import { Weights, type ReadBlob } from "../weights";
import { buildDecoder } from "./build-decoder";
import { FrameChain } from "./frame-chain";
import type { Band, FrameDecoder } from "./frame-decoder";

interface FramesOptions {
  /** Where all bands but the last wait for it. */
  openTempFile?: OpenTempFile;
  onProgress?: OnProgress | undefined;
}

/** A decoder compiled for one frame size. It can decode any number of clips. */
export class Decoder {
  private constructor(
    private readonly network: FrameDecoder,
    private readonly chain: FrameChain,
  ) {}

  static async load(
    runtime: Runtime,
    readBlob: ReadBlob,
    part: DecoderPart,
    [channels, , height, width]: Shape,
    bands = 1,
  ): Promise<Decoder> {
    const network = buildDecoder({ kernels: runtime.kernels }, part, [1, height, width, channels], bands);
    return new Decoder(network, await FrameChain.load(runtime, new Weights(part, readBlob), network.layers));
  }

  /** Yields the first `count` frames, each [1, height, width, 3], as soon as it exists. */
  async *frames(
    latents: Tensor,
    count: number,
    { openTempFile = memoryTempFile, onProgress }: FramesOptions = {},
  ): AsyncGenerator<Tensor, void> {
    const { bands } = this.network;
    const tempFile = await (bands.length > 1 ? openTempFile : memoryTempFile)();
    const last = bands.length - 1;
    let done = 0;
    for (const [index, band] of bands.entries()) {
      for await (const { shape, data } of this.decodeBand(latents, count, band)) {
        const line = shape[2] * shape[3];
        const strip = data.subarray(band.from * line, (band.from + band.rows) * line);
        const place = (which: number): number => (which * count + (done % count)) * strip.byteLength;
        if (last === 0) {
          yield { shape, data };
        } else if (index < last) {
          tempFile.write(place(index), new Uint8Array(strip.buffer, strip.byteOffset, strip.byteLength));
        } else {
          const stored = (which: number): Floats =>
            new Float32Array(tempFile.read(place(which), strip.byteLength).buffer);
          const frame = new Float32Array((band.top + band.rows) * line);
          for (const [which, { top }] of bands.entries()) frame.set(which < last ? stored(which) : strip, top * line);
          yield { shape: shape.with(1, band.top + band.rows), data: frame };
        }
        done++;
        await onProgress?.("running", done, bands.length * count);
      }
    }
    await tempFile.discard();
  }

  private decodeBand(latents: Tensor, count: number, band: Band): AsyncGenerator<Tensor, void> {
    function* frames(): Generator<Tensor> {
      for (const index of range(latents.shape[1])) yield channelsLast(latentFrame(latents, index));
    }
    return this.chain.runAhead(frames(), { constants: band.windows, skipped: this.network.warmUpFrames, count });
  }
}

/** From RGB to RGBA, which clamps by itself. Says whether every value was finite. */
function roundRow(row: Floats, pixels: Uint8ClampedArray): boolean {
  let total = 0;
  for (let from = 0, to = 0, end = row.length; from < end; from += 3, to += 4) {
    const red = row[from];
    const green = row[from + 1];
    const blue = row[from + 2];
    pixels[to] = 255 * red;
    pixels[to + 1] = 255 * green;
    pixels[to + 2] = 255 * blue;
    pixels[to + 3] = 255;
    total += red + green + blue;
  }
  return Number.isFinite(total);
}

function correctRow(row: Floats, pixels: Uint8ClampedArray, corrections: readonly Correction[]): void {
  for (const [channel, { gain, shift }] of corrections.entries()) {
    for (let from = channel, to = channel; from < row.length; from += 3, to += 4)
      pixels[to] = gain * 255 * clamp(row[from], 0, 1) + shift;
  }
}

/** Crops a decoded frame about its centre, and rounds it to 8 bits. */
export function toPicture(
  { shape: [, fullHeight, fullWidth], data }: Tensor,
  { width, height }: Size,
  corrections?: readonly Correction[],
): Picture {
  const [top, left] = [(fullHeight - height) >> 1, (fullWidth - width) >> 1];
  const pixels = new Uint8ClampedArray(width * height * 4);
  for (const y of range(height)) {
    const from = ((top + y) * fullWidth + left) * 3;
    const [row, target] = [data.subarray(from, from + 3 * width), pixels.subarray(4 * y * width)];
    if (!roundRow(row, target)) assertFinite(row, "the decoder's output");
    if (corrections) correctRow(row, target, corrections);
  }
  return { width, height, pixels };
}
