import { mapSeries } from "../../core/async";
import { assertFinite, type Picture, type Size, type Tensor } from "../../core/tensor";
import type { Bindings, BoundProgram, DeviceTensor, Runtime } from "../../engine/runtime";
import type { RifeConfig } from "../configs";
import type { Part } from "../manifest";
import { Weights, type ReadBlob } from "../weights";
import { rifeGraphs, rifeGrid, rifeSize } from "./graph";

/** Keeps the top left of a padded frame. */
export function unpadded({ shape, data }: Tensor, { width, height }: Size): Picture {
  assertFinite(data, "the interpolator's output");
  const pixels = new Uint8ClampedArray(4 * width * height).fill(255);
  for (let y = 0, to = 0; y < height; y++) {
    for (let from = 3 * y * shape[2], x = 0; x < width; x++, to += 4, from += 3) {
      for (let channel = 0; channel < 3; channel++) pixels[to + channel] = 255 * data[from + channel];
    }
  }
  return { width, height, pixels };
}

function padded({ width, height, pixels }: Picture, size: Size): Tensor {
  const data = new Float32Array(3 * size.width * size.height);
  for (let y = 0, from = 0; y < height; y++) {
    for (let to = 3 * y * size.width, x = 0; x < width; x++, to += 3, from += 4) {
      for (let channel = 0; channel < 3; channel++) data[to + channel] = pixels[from + channel] / 255;
    }
  }
  return { shape: [1, size.height, size.width, 3], data };
}

/** RIFE, compiled for one frame size. */
export class Interpolator {
  /** The last two pictures, as the network takes them. A stream of frames prepares each once. */
  private recent: { picture: Picture; frame: DeviceTensor }[] = [];

  private constructor(
    private readonly runtime: Runtime,
    private readonly size: Size,
    private readonly grid: DeviceTensor,
    private readonly programs: { prepare: BoundProgram | undefined; blocks: BoundProgram[]; blend: BoundProgram },
  ) {}

  static async load(runtime: Runtime, readBlob: ReadBlob, part: Part<RifeConfig>, frame: Size): Promise<Interpolator> {
    const weights = new Weights(part, readBlob);
    const size = rifeSize(frame);
    const { prepare, blocks, blend } = rifeGraphs({ kernels: runtime.kernels }, part.config, size);
    const programs = {
      prepare: prepare && (await weights.load(runtime, prepare)),
      blocks: await mapSeries(blocks, (block) => weights.load(runtime, block)),
      blend: await weights.load(runtime, blend),
    };
    return new Interpolator(runtime, size, runtime.upload(rifeGrid(size)), programs);
  }

  /** The padded frame at `moment`, which runs from 0 at the first picture to 1 at the second. */
  async between(before: Picture, after: Picture, moment: number): Promise<Tensor> {
    const { runtime, programs, grid } = this;
    for (const { picture, frame } of this.recent) if (picture !== before && picture !== after) frame.dispose();
    this.recent = await mapSeries(
      [before, after],
      async (picture) =>
        this.recent.find((known) => known.picture === picture) ?? { picture, frame: await this.prepare(picture) },
    );
    const time = runtime.upload({ shape: [1], data: Float32Array.of(moment) });
    const inputs: Bindings = { first: this.recent[0].frame, second: this.recent[1].frame, time, grid };
    for (const [index, block] of programs.blocks.entries()) {
      const { next } = await block(inputs);
      if (index > 0) inputs.estimate.dispose();
      inputs.estimate = next;
    }
    const { pixels } = await programs.blend(inputs);
    const result = await pixels.read();
    for (const tensor of [pixels, time, inputs.estimate]) tensor.dispose();
    return result;
  }

  private async prepare(picture: Picture): Promise<DeviceTensor> {
    const pixels = this.runtime.upload(padded(picture, this.size));
    if (!this.programs.prepare) return pixels;
    const { frame } = await this.programs.prepare({ pixels });
    pixels.dispose();
    return frame;
  }
}
