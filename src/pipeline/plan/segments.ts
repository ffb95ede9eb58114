/** A long clip is a chain of segments, each of which starts with the last frames of the one before. */
import { roundUp } from "../../core/tensor";
import { familyOf } from "../../models/families";
import type { Segment, Segments } from "../../models/family";
import type { Manifest } from "../../models/manifest";
import { EDITING_MODELS } from "../../models/wan/family";
import { refuse } from "../../request/refuse";
import type { ValidRequest } from "../../request/schema";

/** The most that any Wan 2.1 model was trained on. */
const MAX_SEGMENT_FRAMES = 81;

export function longestSegment({ bestAt }: Manifest): number {
  return bestAt?.frames[1] ?? MAX_SEGMENT_FRAMES;
}

/** The frames to make if the request does not say: a segment for each prompt, after `copied` of a source's. */
export function usualFrames(request: ValidRequest, manifest: Manifest, copied: number): number {
  const { segmentPrompts = [], segmentFrames = manifest.defaults.frames } = request;
  const { overlap } = familyOf(manifest);
  if (copied === 0 && segmentPrompts.length === 0) return manifest.defaults.frames;
  return Math.max(1, segmentFrames - Math.min(overlap, copied) + segmentPrompts.length * (segmentFrames - overlap));
}

/** The length of each segment, for a stretch of `span` frames. They are all alike, so that they share their graphs. */
function lengthFor(request: ValidRequest, manifest: Manifest, span: number): number {
  const { overlap, strides } = familyOf(manifest);
  const { model, segmentFrames, segmentPrompts = [], extend } = request;
  if (overlap === 0) {
    if ((segmentFrames ?? span) < span || segmentPrompts.length > 0)
      refuse(`${model} cannot continue from one segment to the next. ${EDITING_MODELS}`);
    return span;
  }
  if (segmentFrames !== undefined) {
    if (segmentFrames <= overlap && segmentFrames < span)
      refuse(`segmentFrames must be above ${overlap}, the frames that two segments share; got ${segmentFrames}.`);
    return extend ? segmentFrames : Math.min(segmentFrames, span);
  }
  const longest = Math.max(longestSegment(manifest), overlap + strides.frames);
  const count = Math.max(Math.ceil((span - overlap) / (longest - overlap)), 1 + segmentPrompts.length);
  if (count === 1 && !extend) return span;
  const even = 1 + roundUp(overlap + Math.max(1, Math.ceil((span - overlap) / count)) - 1, strides.frames);
  return Math.max(even, manifest.bestAt?.frames[0] ?? 1);
}

/** The clip has `copied` frames of a source, and then `made` new ones. */
export function cutIntoSegments(request: ValidRequest, manifest: Manifest, copied: number, made: number): Segments {
  const { timing, overlap: fullOverlap } = familyOf(manifest);
  if (timing) return timing.cut(request, manifest, made);
  const segments: Segment[] = copied > 0 ? [{ first: 0, frames: copied, overlap: 0 }] : [];
  if (made === 0) return { segments, length: 1 };
  const length = lengthFor(request, manifest, made + Math.min(fullOverlap, copied));
  const prompts = [request.prompt, ...(request.segmentPrompts ?? [])];
  let { prompt } = request;
  for (let end = copied; end < copied + made;) {
    const overlap = Math.min(fullOverlap, end);
    const [first, frames] = [end - overlap, Math.min(length, copied + made - end + overlap)];
    // A segment with no prompt of its own goes on with the one before.
    const own = prompts.shift() ?? "";
    if (own.trim() !== "") prompt = own;
    segments.push({ first, frames, overlap, prompt });
    end = first + frames;
  }
  if (prompts.some((left) => left.trim() !== "")) {
    const count = segments.length - Number(copied > 0);
    refuse(`there are ${count + prompts.length} prompts, and these frames make only ${count} segments of ${length}.`);
  }
  return { segments, length };
}
