import type { Notice } from "../core/events";
import type { Manifest } from "../core/manifest";
import type { ValidRequest } from "../core/request";
import type { Storyboard } from "./storyboard";

/** What a user should hear about a request that can run. */
export function* noticesFor(
  request: ValidRequest,
  { title, bestAt, defaults, parts }: Manifest,
  { askedSize: asked, size, segmentFrames, made }: Storyboard,
  guidance: number,
): Generator<Notice> {
  if (asked.width !== size.width || asked.height !== size.height) {
    const message = `MP4 video needs even sides, so the clip will be ${size.width}×${size.height}, not ${asked.width}×${asked.height}.`;
    yield { code: "size-changed", message };
  }
  if (made === 0) return;
  const within = (value: number, [least, most]: [number, number]): boolean => value >= least && value <= most;
  if (bestAt && !(within(size.width * size.height, bestAt.pixels) && within(segmentFrames, bestAt.frames))) {
    const best = `${defaults.size.width}×${defaults.size.height} and ${defaults.frames} frames`;
    yield {
      code: "untrained-shape",
      message: `${title} may give poor pictures at this size or length. It does well at ${best}.`,
    };
  }
  if (request.negativePrompt && guidance <= 1) {
    yield { code: "negative-prompt-unused", message: "The negative prompt has no effect unless guidance is above 1." };
  }
  if (request.precision === "fp16" && !parts.dit.bits) {
    yield { code: "precision", message: `Only quantised weights have an fp16 path, so ${title} runs in fp32.` };
  }
}
