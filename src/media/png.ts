import { required } from "../core/errors";
import type { Picture } from "../core/tensor";

export async function encodePngs(pictures: AsyncIterable<Picture>): Promise<Blob[]> {
  const files: Blob[] = [];
  for await (const { width, height, pixels } of pictures) {
    const canvas = new OffscreenCanvas(width, height);
    const context = required(canvas.getContext("2d", { willReadFrequently: true }), "a 2D canvas");
    context.putImageData(new ImageData(pixels, width, height), 0, 0);
    files.push(await canvas.convertToBlob({ type: "image/png" }));
  }
  return files;
}
