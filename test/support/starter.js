/** Finds a starter clip's subject by its colour. */
import { PALETTE } from "./measure";
import { colourAt, picture } from "./media";

/** In RGB, and in pixels: a subject's radius is 13. */
const [NEAR, MASK_RADIUS] = [70, 25];

function pixelsNear(frame, colour) {
  const all = Array.from({ length: frame.width * frame.height }, (_, i) => [
    i % frame.width,
    Math.floor(i / frame.width),
  ]);
  return all.filter((at) => Math.hypot(...colourAt(frame, ...at).map((value, c) => value - PALETTE[colour][c])) < NEAR);
}

export function countNear(frame, colour) {
  return pixelsNear(frame, colour).length;
}

/** A white disc. It takes the median, as a sun or a cloud may have the subject's colour too. */
export function maskOverSubject(frame, colour) {
  const found = pixelsNear(frame, colour);
  const [x, y] = [0, 1].map((axis) => found.map((at) => at[axis]).sort((a, b) => a - b)[found.length >> 1]);
  return picture(frame.width, frame.height, (u, v) => Array(3).fill(Math.hypot(u - x, v - y) < MASK_RADIUS ? 255 : 0));
}
