import { readBytes } from "../core/bytes";
import { required } from "../core/errors";
import { memoryTempFile, type TempFile } from "../core/temp-file";
import type { Picture, Size } from "../core/tensor";

export function newCanvas({ width, height }: Size): OffscreenCanvasRenderingContext2D {
  return required(new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true }), "a 2D canvas");
}

/** The PNGs are slices of one file. */
export async function encodePngs(
  pictures: AsyncIterable<Picture> | Iterable<Picture>,
  tempFile?: TempFile,
): Promise<Blob[]> {
  tempFile ??= await memoryTempFile();
  const ends: number[] = [];
  for await (const { width, height, pixels } of pictures) {
    const context = newCanvas({ width, height });
    context.putImageData(new ImageData(pixels, width, height), 0, 0);
    const png = await readBytes(await context.canvas.convertToBlob({ type: "image/png" }));
    const start = ends.at(-1) ?? 0;
    tempFile.write(start, png);
    ends.push(start + png.length);
  }
  const file = await tempFile.finish();
  return ends.map((end, index) => file.slice(ends[index - 1], end, "image/png"));
}

export function pixelsOf(image: ImageBitmap | VideoFrame, { width, height }: Size): Picture {
  const context = newCanvas({ width, height });
  context.drawImage(image, 0, 0, width, height);
  return { width, height, pixels: context.getImageData(0, 0, width, height).data };
}

export async function decodePng(png: Blob): Promise<Picture> {
  const bitmap = await createImageBitmap(png, { colorSpaceConversion: "none" });
  const picture = pixelsOf(bitmap, bitmap);
  bitmap.close();
  return picture;
}
