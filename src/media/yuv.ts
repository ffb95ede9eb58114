import type { Bytes, Picture, Size } from "../core/tensor";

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

/** The weights of red and blue in luma. Video with no tag is read as BT.601, as FFmpeg writes and reads it. */
const MATRICES: Record<string, number[] | undefined> = { bt709: [RED, BLUE], "bt2020-ncl": [0.2627, 0.0593] };
const BT601 = [0.299, 0.114];

/** From 8-bit planes. Each chroma sample serves all the pixels that it covers, as `toI420` made it. */
export function fromYuv(
  format: "I420" | "NV12" | "I422" | "I444",
  bytes: Bytes,
  [y, u, v = { ...u, offset: u.offset + 1 }]: PlaneLayout[],
  { width, height }: Size,
  { matrix, fullRange }: VideoColorSpaceInit,
): Picture {
  const [red, blue] = MATRICES[matrix ?? ""] ?? BT601;
  const [black, lumaGain, chromaGain] = fullRange ? [0, 1, 2] : [16, 255 / 219, 255 / 112];
  const [across, down] = [Number(format !== "I444"), Number(format === "I420" || format === "NV12")];
  const step = format === "NV12" ? 2 : 1;
  const pixels = new Uint8ClampedArray(4 * width * height).fill(255);
  for (let row = 0, to = 0; row < height; row++) {
    const [lumas, blues, reds] = [y, u, v].map(
      (plane) => plane.offset + (plane === y ? row : row >> down) * plane.stride,
    );
    for (let column = 0; column < width; column++, to += 4) {
      const luma = lumaGain * (bytes[lumas + column] - black);
      const bluer = chromaGain * (1 - blue) * (bytes[blues + step * (column >> across)] - 128);
      const redder = chromaGain * (1 - red) * (bytes[reds + step * (column >> across)] - 128);
      pixels[to] = luma + redder;
      pixels[to + 1] = luma - (red * redder + blue * bluer) / (1 - red - blue);
      pixels[to + 2] = luma + bluer;
    }
  }
  return { width, height, pixels };
}
