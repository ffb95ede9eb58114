import type { Notice } from "../core/events";
import { listens, type Manifest } from "../core/manifest";
import type { ValidRequest } from "../core/request";
import { LISTENERS } from "./check-inputs";
import type { Storyboard } from "./storyboard";

/** What a user should hear about a request that can run. */
export function* noticesFor(
  request: ValidRequest,
  manifest: Manifest,
  { askedSize: asked, size, segmentFrames, made }: Storyboard,
  guidance: number,
): Generator<Notice> {
  const { title, bestAt, defaults, parts } = manifest;
  if (asked.width !== size.width || asked.height !== size.height) {
    const message = `MP4 video needs even sides, so the clip will be ${size.width}×${size.height}, not ${asked.width}×${asked.height}.`;
    yield { code: "size-changed", message };
  }
  if (request.audio && !listens(manifest)) {
    const message = `The audio is only a sound track, and not lip sync: ${title} does not listen. ${LISTENERS}`;
    yield { code: "not-lip-sync", message };
  }
  if (made === 0) return;
  if (listens(manifest) && request.prompt.trim() !== "") {
    yield { code: "prompt-unused", message: `${title} reads no text, so the prompt has no effect.` };
  }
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
