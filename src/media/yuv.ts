import type { Bytes, Picture } from "../core/tensor";

/** Given RGB, `VideoEncoder` writes full-range sRGB tags that some players ignore. This is what they all assume. */
export const BT709: VideoColorSpaceInit = { primaries: "bt709", transfer: "bt709", matrix: "bt709", fullRange: false };

const [RED, GREEN, BLUE] = [0.2126, 0.7152, 0.0722];

/** Limited-range BT.709, in three planes. Both sides are even. */
export function toI420({ width, height, pixels }: Picture): Bytes {
  const area = width * height;
  const planes = new Uint8ClampedArray(1.5 * area);
  for (let top = 0, cell = 0; top < height; top += 2) {
    for (let left = 0; left < width; left += 2, cell++) {
      let blueDifference = 0;
      let redDifference = 0;
      for (let corner = 0; corner < 4; corner++) {
        const at = (top + (corner >> 1)) * width + left + (corner & 1);
        const luma = RED * pixels[4 * at] + GREEN * pixels[4 * at + 1] + BLUE * pixels[4 * at + 2];
        planes[at] = 16 + (219 / 255) * luma;
        blueDifference += (pixels[4 * at + 2] - luma) / 4;
        redDifference += (pixels[4 * at] - luma) / 4;
      }
      planes[area + cell] = 128 + ((112 / 255) * blueDifference) / (1 - BLUE);
      planes[1.25 * area + cell] = 128 + ((112 / 255) * redDifference) / (1 - RED);
    }
  }
  return new Uint8Array(planes.buffer);
}
