/** A portrait that follows speech. The sound sets the clip's length, and each segment starts from the last one's end. */
import { range } from "../../core/tensor";
import { framesOver } from "../../media/transform/timing";
import { isLive } from "../../request/inputs";
import type { Field } from "../../request/options";
import { firstGiven, MASK_FIELDS, refuse } from "../../request/refuse";
import { AUDIO_WINDOW_SECONDS, FRAMES_PER_LATENT, WAN_STRIDES } from "../configs";
import { MOTION_FRAMES, type ModelFamily, type Segment } from "../family";
import { AUDIO_CONTEXT } from "./context";

const REFUSED: Field[] = [...MASK_FIELDS, "video", "lastImage", "references", "outpaint", "segmentPrompts", "enhance"];

/** Even the first segment has an overlap: the silence before the clip. */
function segmentAt(index: number, length: number, clipFrames: number): Segment {
  const first = index * (length - MOTION_FRAMES) - MOTION_FRAMES;
  return { first, frames: Math.min(length, clipFrames - first), overlap: MOTION_FRAMES, prompt: "" };
}

function segmentCount(length: number, clipFrames: number): number {
  return Math.ceil(clipFrames / (length - MOTION_FRAMES));
}

export const FLASHHEAD: ModelFamily = {
  strides: WAN_STRIDES,
  abilities: ["speech"],
  context: AUDIO_CONTEXT,
  overlap: MOTION_FRAMES,
  hasFixedSize: true,
  requires: ["image", "audio"],
  omits: ["prompt", ...REFUSED],

  checkRequest(request, { parts }) {
    const { model, audio, image, guidance = 1 } = request;
    const other = firstGiven(request, REFUSED);
    if (other) refuse(`${model} takes a portrait as image and speech as audio, and cannot take ${other}.`);
    if (!audio) refuse(`${model} needs speech to follow, as audio.`);
    if (!image && !parts.portrait) refuse(`${model} needs a portrait, as image.`);
    if (guidance > 1) refuse(`guidance must be 1 for ${model}, which reads no text; got ${guidance}.`);
  },

  noticesFor: ({ prompt }, { title }) =>
    prompt.trim() === ""
      ? []
      : [{ code: "prompt-unused", message: `${title} reads no text, so the prompt has no effect.` }],

  timing: {
    // Live input is planned as one segment.
    frames({ audio, frames }, { fps }, soundSeconds) {
      const lasting = soundSeconds === undefined || isLive(audio) ? undefined : framesOver(soundSeconds, fps);
      return Math.min(frames ?? lasting ?? 1, lasting ?? Infinity);
    },
    cut({ model, segmentFrames }, { defaults, fps }, frames) {
      const length = segmentFrames ?? defaults.frames;
      const [least, most] = [MOTION_FRAMES + FRAMES_PER_LATENT, AUDIO_WINDOW_SECONDS * fps];
      if (length % FRAMES_PER_LATENT !== 1 || length < least || length > most)
        refuse(
          `segmentFrames must be one more than a multiple of four, from ${least} to ${most}, for ${model}; got ${length}.`,
        );
      const segments = range(segmentCount(length, frames)).map((index) => segmentAt(index, length, frames));
      return { length, segments };
    },
    segment: segmentAt,
    count: segmentCount,
  },

  encodingFor: () => ({ kind: "none", startsFromSource: true }),
  encodedFrames: () => MOTION_FRAMES,
  conditionChannels: ({ channels }) => channels,
};
