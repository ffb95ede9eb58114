/** The one transform from a source to the clip. Frames, masks and the page's preview all go through it. */
import { clamp, type Picture, type Size } from "../../core/tensor";
import type { Framing, Point } from "../../request/inputs";
import { resample, type Rectangle } from "./resample";

const GREY = 128;

/** Where the scaled source lies in the frame, before any flip. */
export function placementOf(source: Size, frame: Size, { outpaint, zoom, cropX, cropY }: Framing): Rectangle {
  const scale = zoom * (outpaint ? Math.min : Math.max)(frame.width / source.width, frame.height / source.height);
  const [width, height] = [source.width, source.height].map((side) => Math.max(1, Math.round(scale * side)));
  const offset = (spare: number, share: number): number => Math.trunc(spare * share);
  return { width, height, left: offset(frame.width - width, cropX), top: offset(frame.height - height, cropY) };
}

export function coversFrame({ width, height }: Size, frame: Size): boolean {
  return width >= frame.width && height >= frame.height;
}

/** The point of the source that is shown at a point of the frame. Both are in shares of their own sides. */
export function toSource([x, y]: Point, source: Size, frame: Size, framing: Framing): Point {
  const { left, top, width, height } = placementOf(source, frame, framing);
  return [((framing.flip ? 1 - x : x) * frame.width - left) / width, (y * frame.height - top) / height];
}

/** The picture is first stretched to the shape of `source`. Where it does not reach, the frame is grey and clear. */
export function framed(picture: Picture, source: Size, frame: Size, framing: Framing): Picture {
  const placed = placementOf(source, frame, framing);
  const [left, top] = [Math.max(0, placed.left), Math.max(0, placed.top)];
  const [width, height] = [Math.min(frame.width, placed.width), Math.min(frame.height, placed.height)];
  const visible = resample(picture, placed, { left: left - placed.left, top: top - placed.top, width, height });

  const pixels = new Uint8ClampedArray(4 * frame.width * frame.height).fill(GREY);
  for (let alpha = 3; alpha < pixels.length; alpha += 4) pixels[alpha] = 0;
  const [from, to] = [visible.pixels, pixels].map(({ buffer }) => new Uint32Array(buffer));
  for (let y = 0; y < height; y++) {
    const row = to.subarray((top + y) * frame.width, (top + y + 1) * frame.width);
    row.set(from.subarray(y * width, (y + 1) * width), left);
    if (framing.flip) row.reverse();
  }
  return { ...frame, pixels };
}

/** Puts a picture in the middle of a frame that is no smaller, and repeats its edges around it. */
export function edgePadded(picture: Picture, { width, height }: Size): Picture {
  if (width === picture.width && height === picture.height) return picture;
  const left = (width - picture.width) >> 1;
  const top = (height - picture.height) >> 1;
  const from = new Uint32Array(picture.pixels.buffer);
  const to = new Uint32Array(width * height);
  for (let y = 0; y < height; y++) {
    const start = clamp(y - top, 0, picture.height - 1) * picture.width;
    const row = to.subarray(y * width, (y + 1) * width);
    row.fill(from[start], 0, left).fill(from[start + picture.width - 1], left + picture.width);
    row.set(from.subarray(start, start + picture.width), left);
  }
  return { width, height, pixels: new Uint8ClampedArray(to.buffer) };
}

/** On a white background. */
export function flattened({ width, height, pixels }: Picture): Picture {
  let opaque = pixels;
  for (let at = 0; at < pixels.length; at += 4) {
    const alpha = pixels[at + 3] / 255;
    if (alpha === 1) continue;
    if (opaque === pixels) opaque = pixels.slice();
    for (let channel = at; channel < at + 3; channel++) opaque[channel] = alpha * pixels[channel] + 255 * (1 - alpha);
    opaque[at + 3] = 255;
  }
  return { width, height, pixels: opaque };
}
