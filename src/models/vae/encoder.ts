import { memoryTempFile, type OpenTempFile } from "../../core/temp-file";
import { assertFinite, clamp, range, type Floats, type Size, type Tensor } from "../../core/tensor";
import type { Runtime } from "../../engine/runtime";
import { channelsFirst, joinInTime } from "../latents";
import type { EncoderPart } from "../manifest";
import { Weights, type ReadBlob } from "../weights";
import { buildEncoder } from "./build-encoder";
import { FrameChain } from "./frame-chain";
import type { FrameEncoder } from "./frame-encoder";

/** Gives some rows of a clip's frame, as RGB in [0, 1]. Each band asks for every frame again. */
export type ReadRows = (frame: number, top: number, rows: number) => Floats | Promise<Floats>;

/** An encoder compiled for one frame size. It can encode any number of clips. */
export class Encoder {
  private constructor(
    private readonly network: FrameEncoder,
    private readonly trunk: FrameChain,
    private readonly tail: FrameChain,
    private readonly size: Size,
  ) {}

  static async load(runtime: Runtime, readBlob: ReadBlob, part: EncoderPart, size: Size, bands = 1): Promise<Encoder> {
    const weights = new Weights(part, readBlob);
    const network = buildEncoder({ kernels: runtime.kernels }, part, size, bands);
    const trunk = await FrameChain.load(runtime, weights, network.trunk);
    return new Encoder(network, trunk, await FrameChain.load(runtime, weights, network.tail), size);
  }

  /** How often a clip of this many frames is read from. */
  reads(frames: number): number {
    return this.network.bands.length * (frames + this.network.coolDownFrames);
  }

  /** `frames` is 4k+1. The latents are normalised. */
  async encode(frames: number, read: ReadRows, openTempFile: OpenTempFile = memoryTempFile): Promise<Tensor> {
    const made: Tensor[] = [];
    for await (const frame of this.tail.run(this.shrink(frames, read, openTempFile))) made.push(channelsFirst(frame));
    const latents = joinInTime(made);
    assertFinite(latents.data, "the encoder's output");
    return latents;
  }

  /** The trunk's output for whole frames. All bands but the last wait for it in a temporary file. */
  private async *shrink(frames: number, read: ReadRows, openTempFile: OpenTempFile): AsyncGenerator<Tensor, void> {
    const { bands, readRows, rows, coolDownFrames, repeatsFirst, stride } = this.network;
    const { width, height } = this.size;
    const tempFile = await (bands.length > 1 ? openTempFile : memoryTempFile)();
    for (const [index, { start, top }] of bands.entries()) {
      const [firstRow, rowCount] = [start * stride, readRows * stride];
      const strips = async function* (): AsyncGenerator<Tensor, void> {
        for (const frame of range(frames + coolDownFrames)) {
          const shown = clamp(repeatsFirst ? frame - coolDownFrames : frame, 0, frames - 1);
          yield { shape: [1, rowCount, width, 3], data: await read(shown, firstRow, rowCount) };
        }
      };
      let made = 0;
      for await (const { shape, data } of this.trunk.run(strips())) {
        const [line, lines] = [shape[2] * shape[3], height / stride];
        const strip = data.subarray((top - start) * line, (top - start + rows) * line);
        const place = 4 * line * lines * (bands.length > 1 ? made++ : 0);
        tempFile.write(place + 4 * line * top, new Uint8Array(strip.buffer, strip.byteOffset, strip.byteLength));
        if (index < bands.length - 1) continue;
        yield { shape: shape.with(1, lines), data: new Float32Array(tempFile.read(place, 4 * line * lines).buffer) };
      }
    }
    await tempFile.discard();
  }
}
