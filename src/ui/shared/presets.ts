import type { Size } from "../../core/tensor";
import { familyOf } from "../../models/families";
import type { Manifest } from "../../index";
import { longestSegment } from "../../pipeline/plan/segments";

export const SHAPES = ["16:9", "9:16", "1:1"] as const;
export type Shape = (typeof SHAPES)[number];

/** The size of about that shape with the model's usual number of pixels. A wide model's own size counts as 16:9. */
export function sizeFor(defaultSize: Size, shape: Shape): Size {
  const area = defaultSize.width * defaultSize.height;
  const side = (ratio: number, step: number): number =>
    Math.max(16, Math.floor(Math.sqrt(area * ratio) / step + 1e-6) * step);
  if (shape === "1:1") return { width: side(1, 16), height: side(1, 16) };
  const sides = [Math.max(defaultSize.width, defaultSize.height), Math.min(defaultSize.width, defaultSize.height)];
  const [long, short] = sides[0] / sides[1] > 1.6 ? sides : [side(16 / 9, 8), side(9 / 16, 8)];
  return shape === "16:9" ? { width: long, height: short } : { width: short, height: long };
}

/** The shape for which `sizeFor` gives this size, if there is one. */
export function shapeOf(defaultSize: Size, { width, height }: Record<keyof Size, number | null>): Shape | undefined {
  return SHAPES.find((shape) => {
    const size = sizeFor(defaultSize, shape);
    return size.width === width && size.height === height;
  });
}

/** The networks make 4k+1 frames whatever is asked, so those are the lengths worth offering. */
export function framesFor(manifest: Manifest, seconds: number): number {
  const { frames } = familyOf(manifest).strides;
  return 1 + frames * Math.max(1, Math.round((seconds * manifest.fps) / frames));
}

/** Whole seconds, up to the longest clip that the model is known to do well. */
export function lengthsOf(manifest: Manifest): number[] {
  const longest = Math.max(1, Math.floor(longestSegment(manifest) / manifest.fps));
  return Array.from({ length: Math.min(longest, 10) }, (_, index) => index + 1);
}

/** Longer ones, for a model that can go on from segment to segment. */
export function chainedLengthsOf(manifest: Manifest): number[] {
  const longest = Math.max(...lengthsOf(manifest));
  return familyOf(manifest).overlap > 0 ? [2, 4, 8, 15, 30, 60].filter((seconds) => seconds > longest) : [];
}

/** A larger download is never started without the user having seen its size. */
export const SMALL_DOWNLOAD_BYTES = 50e6;
