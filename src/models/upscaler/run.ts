import { assertFinite, clamp, type Picture, type Size, type Tensor } from "../../core/tensor";
import { evaluate, type BoundProgram, type Runtime } from "../../engine/runtime";
import type { Rectangle } from "../../media/transform/resample";
import type { UpscalerConfig } from "../configs";
import type { Part } from "../manifest";
import { Weights, type ReadBlob } from "../weights";
import { marginOf, SCALE, upscalerGraph } from "./graph";
import { passesFor } from "./passes";

/** The part of a picture around a tile. Past the picture's edges, their pixels repeat. */
function readTile({ width, height, pixels }: Picture, tile: Rectangle, margin: number): Tensor {
  const columns = tile.width + 2 * margin;
  const rows = tile.height + 2 * margin;
  const data = new Float32Array(3 * columns * rows);
  for (let y = 0, to = 0; y < rows; y++) {
    const row = width * clamp(tile.top - margin + y, 0, height - 1);
    for (let x = 0; x < columns; x++) {
      const from = 4 * (row + clamp(tile.left - margin + x, 0, width - 1));
      for (let channel = 0; channel < 3; channel++) data[to++] = pixels[from + channel] / 255;
    }
  }
  return { shape: [1, rows, columns, 3], data };
}

/** Leaves out the margin, and whatever lies past the picture's edges. */
function writeTile(picture: Picture, left: number, top: number, { shape, data }: Tensor, margin: number): void {
  const { width, height, pixels } = picture;
  const rows = Math.min(shape[1] - 2 * margin, height - top);
  const columns = Math.min(shape[2] - 2 * margin, width - left);
  for (let y = 0; y < rows; y++) {
    let from = 3 * ((margin + y) * shape[2] + margin);
    for (let x = 0, to = 4 * ((top + y) * width + left); x < columns; x++, to += 4) {
      for (let channel = 0; channel < 3; channel++) pixels[to + channel] = 255 * data[from++];
    }
  }
}

/**
 * Back-projection: moves each four pixels so that their mean is the pixel that they came from. That holds colours, and
 * puts back the fine texture that the network smooths away.
 */
function backProject({ data }: Tensor, { shape: [, height, width], data: source }: Tensor): void {
  const row = 3 * SCALE * width;
  for (let y = 0, from = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      for (let channel = 0; channel < 3; channel++) {
        const at = SCALE * (y * row + 3 * x) + channel;
        const error = source[from++] - (data[at] + data[at + 3] + data[at + row] + data[at + row + 3]) / 4;
        data[at] += error;
        data[at + 3] += error;
        data[at + row] += error;
        data[at + row + 3] += error;
      }
    }
  }
}

/** The upscaler, compiled for one size of tile. It takes pictures of any size, and the tiles change no result. */
export class Upscaler {
  private constructor(
    private readonly runtime: Runtime,
    private readonly program: BoundProgram,
    private readonly tile: Size,
    private readonly margin: number,
  ) {}

  static async load(runtime: Runtime, readBlob: ReadBlob, part: Part<UpscalerConfig>, tile: Size): Promise<Upscaler> {
    const graph = upscalerGraph({ kernels: runtime.kernels }, part.config, tile);
    const program = await new Weights(part, readBlob).load(runtime, graph);
    return new Upscaler(runtime, program, tile, marginOf(part.config));
  }

  /** Brings a picture near the `wanted` size. The caller scales it the rest of the way. */
  async enlarge(picture: Picture, wanted: Size): Promise<Picture> {
    for (let passes = passesFor(picture, wanted); passes > 0; passes--) picture = await this.double(picture);
    return picture;
  }

  /** Without back-projection, the result is the network's own. */
  async double(picture: Picture, { backProjects = true } = {}): Promise<Picture> {
    const { tile, margin } = this;
    const width = SCALE * picture.width;
    const height = SCALE * picture.height;
    const doubled = { width, height, pixels: new Uint8ClampedArray(4 * width * height).fill(255) };
    for (let top = 0; top < picture.height; top += tile.height) {
      for (let left = 0; left < picture.width; left += tile.width) {
        const source = readTile(picture, { left, top, ...tile }, margin);
        const enlarged = await evaluate(this.runtime, this.program, { pixels: source });
        assertFinite(enlarged.data, "the upscaler's output");
        if (backProjects) backProject(enlarged, source);
        writeTile(doubled, SCALE * left, SCALE * top, enlarged, SCALE * margin);
      }
    }
    return doubled;
  }
}
