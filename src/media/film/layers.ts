/** A caption or a logo is drawn once, and then blended into each frame. */
import { roundUp, type Picture, type Size } from "../../core/tensor";
import { newCanvas } from "../png";
import type { Layer } from "../transform/planes";
import type { Rectangle } from "../transform/resample";
import { toI420 } from "../yuv";

/** The smallest even rectangle that holds every pixel that is not clear. */
function boundsOf({ width, height, pixels }: Picture): Rectangle | undefined {
  const bounds = { left: width, top: height, right: 0, bottom: 0 };
  for (let y = 0, alpha = 3; y < height; y++) {
    for (let x = 0; x < width; x++, alpha += 4) {
      if (pixels[alpha] === 0) continue;
      bounds.left = Math.min(bounds.left, x);
      bounds.top = Math.min(bounds.top, y);
      bounds.right = Math.max(bounds.right, x + 1);
      bounds.bottom = y + 1;
    }
  }
  if (bounds.right === 0) return undefined;
  const left = bounds.left & ~1;
  const top = bounds.top & ~1;
  return { left, top, width: roundUp(bounds.right - left, 2), height: roundUp(bounds.bottom - top, 2) };
}

function toLayer(picture: Picture, place: Rectangle): Layer {
  const { width, height, pixels } = picture;
  const area = width * height;
  const opacity = new Uint8Array(1.5 * area);
  for (let at = 0; at < area; at++) opacity[at] = pixels[4 * at + 3];
  // Four pixels share their chroma, to which each adds only as much as it is opaque.
  const shared = pixels.slice();
  for (let cell = 0; cell < area / 4; cell++) {
    const corner = 2 * (cell + Math.floor((2 * cell) / width) * (width / 2));
    const four = [corner, corner + 1, corner + width, corner + width + 1];
    const total = four.reduce((sum, at) => sum + opacity[at], 0);
    opacity[area + cell] = opacity[1.25 * area + cell] = Math.round(total / 4);
    for (let channel = 0; total > 0 && channel < 3; channel++) {
      const mean = four.reduce((sum, at) => sum + opacity[at] * pixels[4 * at + channel], 0) / total;
      for (const at of four) shared[4 * at + channel] = mean;
    }
  }
  const i420 = toI420({ width, height, pixels: shared });
  i420.set(toI420(picture).subarray(0, area));
  return { ...place, i420, opacity };
}

/** What `draw` puts on a clear frame. */
export function drawnLayer(frame: Size, draw: (context: OffscreenCanvasRenderingContext2D) => void): Layer | undefined {
  const context = newCanvas(frame);
  draw(context);
  const read = ({ left, top, width, height }: Rectangle): Picture => ({
    width,
    height,
    pixels: context.getImageData(left, top, width, height).data,
  });
  const place = boundsOf(read({ left: 0, top: 0, ...frame }));
  return place && toLayer(read(place), place);
}
