import { range, type Size } from "../../core/tensor";
import { SCALE } from "./graph";

/** An enlargement by less than this is left to bicubic scaling. */
const MIN_FACTOR = 1.2;
/** Each pass costs four times the one before. */
const MAX_PASSES = 2;

/** How often the upscaler doubles a frame that is to be shown at the `wanted` size. */
export function passesFor(frame: Size, wanted: Size): number {
  const factor = Math.max(wanted.width / frame.width, wanted.height / frame.height);
  return range(MAX_PASSES).filter((done) => factor / SCALE ** done >= MIN_FACTOR).length;
}
