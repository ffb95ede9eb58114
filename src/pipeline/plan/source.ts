/** Which moments of a source clip a job reads, and what becomes of each pixel. */
import type { Notice } from "../../core/events";
import { clamp, range, type Size } from "../../core/tensor";
import { randomMask } from "../../media/transform/random-mask";
import { KEPT, REDRAWN, UNKNOWN, type SourceFrames } from "../../media/transform/segment-inputs";
import { familyOf } from "../../models/families";
import type { Manifest } from "../../models/manifest";
import { isDrawing, type MaskDrawing, type Media, type MediaFacts, type Sound } from "../../request/inputs";
import { MAX_FPS, MAX_FRAMES, MAX_SIDE, MIN_SIDE } from "../../request/options";
import { refuse } from "../../request/refuse";
import type { ValidRequest } from "../../request/schema";

/** Enough to change the look and keep the motion. */
const DEFAULT_STRENGTH = 0.6;
/** Below this many pixels, steps of 16 would change a frame's shape too much. */
const MIN_COARSE_AREA = 100_000;

export interface SourcePlan {
  footage: SourceFrames;
  /** The frames a second at which it is read. */
  rate: number;
  strength: number;
  /** Whether any of the source is put back after decoding. */
  restores: boolean;
  eraseMasked: boolean;
  sound: Sound | undefined;
  notices: Notice[];
}

/** The source's own size if the model does well at that, and otherwise its shape with the model's number of pixels. */
export function sizeLike(source: Size, manifest: Manifest, copies: boolean): Size {
  const { defaults, bestAt } = manifest;
  const { hasFixedSize, strides } = familyOf(manifest);
  if (hasFixedSize) return defaults.size;
  const [area, pixels] = [defaults.size.width * defaults.size.height, source.width * source.height];
  const [least, most] = copies ? [0, Infinity] : (bestAt?.pixels ?? [0, area]);
  const ratio = Math.max(source.width, source.height) / Math.min(source.width, source.height);
  let [long, short] = [Math.max(source.width, source.height), Math.min(source.width, source.height)];
  if (pixels < least || pixels > most) {
    const step = strides.pixels * (area < MIN_COARSE_AREA ? 1 : 2);
    short = step * Math.max(1, Math.round(Math.sqrt(area / ratio) / step));
    long = step * Math.min(Math.round((short * ratio) / step), Math.floor(area / short / step));
  }
  const shrink = Math.min(1, MAX_SIDE / long);
  [long, short] = [long, short].map((side) => Math.max(MIN_SIDE, Math.round(shrink * side)));
  return source.width >= source.height ? { width: long, height: short } : { width: short, height: long };
}

/** A folder's frames follow each other at `rate`. */
export function secondsOf(facts: MediaFacts, rate: number): number {
  return facts.kind === "clip" ? facts.seconds : facts.frames / rate;
}

/** Where to read for the frame nearest to a time. */
export function momentOf(facts: MediaFacts, rate: number, seconds: number): number {
  if (facts.kind === "clip") return seconds + 0.5 / Math.max(rate, facts.fps);
  return Math.min(facts.frames - 1, Math.round(seconds * rate));
}

/** A folder of masks is spread over the whole source. A picture has no length, so over that they go at `rate`. */
export function maskMoment(mask: MediaFacts, video: MediaFacts, rate: number, time: number): number {
  if (mask.kind === "clip" || (video.kind === "frames" && video.frames === 1)) return momentOf(mask, rate, time);
  const share = momentOf(video, rate, time) / (video.kind === "clip" ? video.seconds : video.frames);
  return Math.floor(mask.frames * share + 1e-6);
}

/** The same for all of a job's frames, unless there is exactly a mask for each of those. */
function maskMoments(mask: MediaFacts, video: MediaFacts, rate: number, times: readonly number[]): number[] {
  const sourceFrames = video.kind === "clip" ? video.seconds * video.fps : video.frames;
  if (mask.kind === "frames" && mask.frames > 1 && sourceFrames > 1 && Math.abs(mask.frames - sourceFrames) >= 1) {
    if (mask.frames === times.length) return range(times.length);
    if (video.kind === "frames")
      refuse(`mask has ${mask.frames} frames and video has ${video.frames}. Give one mask, or one for each frame.`);
  }
  return times.map((time) => maskMoment(mask, video, rate, time));
}

/** The times to read, in seconds of the source, and how many frames the trimmed source has. */
function timesOf(request: ValidRequest, facts: MediaFacts, rate: number, usual: number): [number[], number] {
  const { start = 0, sampling, extend } = request;
  if (facts.kind === "frames" && facts.frames === 1)
    return [range(extend ? 1 : (request.frames ?? usual)).map((frame) => frame / rate), Infinity];
  const seconds = secondsOf(facts, rate);
  const end = Math.min(request.end ?? seconds, seconds);
  if (start >= end) refuse(`start must be before the end, which is at ${Number(end.toFixed(2))} s; got ${start}.`);
  // Most of a frame counts as one.
  const available = Math.max(1, Math.floor((end - start) * rate + 0.25));
  const count = extend ? available : (request.frames ?? (sampling === "even" ? usual : available));
  if (count > MAX_FRAMES) {
    const most = `${MAX_FRAMES.toLocaleString("en")} frames, which is ${MAX_FRAMES / rate} s of this source`;
    refuse(`a clip can have ${most}, and the source lasts ${Math.round(end - start)} s. Trim it with start and end.`);
  }
  const last = Math.max(start, end - 1 / (facts.kind === "clip" ? facts.fps : rate));
  const step = sampling === "even" ? (last - start) / Math.max(1, count - 1) : 1 / rate;
  return [range(count).map((frame) => Math.min(last, start + frame * step)), available];
}

export function planSource(
  request: ValidRequest,
  manifest: Manifest,
  { video, mask: given }: { video: Media; mask: Media | MaskDrawing | undefined },
  seed: number,
): SourcePlan {
  const { facts } = video;
  const { start = 0, sampling, outpaint = false, extend = false } = request;
  const isMasked = given !== undefined || request.randomMask !== undefined;
  const strength = request.strength ?? (isMasked || outpaint || extend ? 1 : DEFAULT_STRENGTH);
  // Frames that are only copied need not go at the model's rate.
  const rate =
    strength === 0 && facts.kind === "clip" ? clamp(Math.round(facts.fps), 1, request.fps ?? MAX_FPS) : manifest.fps;
  const maskSeconds =
    given && !isDrawing(given) && facts.kind === "frames" && facts.frames === 1 ? secondsOf(given.facts, rate) : 0;
  const usual = maskSeconds * rate > 1 ? Math.round(maskSeconds * rate) : manifest.defaults.frames;
  const [times, available] = timesOf(request, facts, rate, usual);

  const mask = request.randomMask
    ? randomMask(seed, request.randomMask === "wander", facts, times[0], times[times.length - 1])
    : given;
  const eraseMasked = request.eraseMasked ?? manifest.eraseMasked ?? false;
  const restores = isMasked || outpaint;
  // At full strength VACE follows the source. At any other, sampling starts from it.
  const restyled = strength === 1 ? REDRAWN : UNKNOWN;
  const footage: SourceFrames = {
    video: { source: video, at: times.map((time) => momentOf(facts, rate, time)) },
    mask: mask && {
      ...(isDrawing(mask)
        ? { source: { drawing: JSON.stringify(mask) }, at: times }
        : { source: mask, at: maskMoments(mask.facts, facts, rate, times) }),
      inverted: request.invertMask ?? false,
    },
    masked: eraseMasked ? UNKNOWN : REDRAWN,
    unmasked: restores || extend || strength === 0 ? KEPT : restyled,
  };

  const notices: Notice[] = [];
  if (times.length > available && sampling !== "even") {
    const message = `The source has ${available} frames at ${rate} fps, so its last one is held for the other ${times.length - available}.`;
    notices.push({ code: "short-source", message });
  }
  const sound = facts.kind === "clip" && !request.audio ? facts.sound : "none";
  const keepsSound = sound === "readable" && sampling !== "even";
  if (sound !== "none" && !keepsSound) {
    const cause = sound === "readable" ? "Even sampling changes the speed" : "This browser cannot decode the sound";
    notices.push({ code: "no-sound", message: `${cause}, so the clip is silent.` });
  }
  const seconds = Math.min(times.length, available) / rate;
  return {
    footage,
    rate,
    strength,
    restores,
    eraseMasked,
    sound: keepsSound ? { file: video.files[0], start, seconds } : undefined,
    notices,
  };
}
