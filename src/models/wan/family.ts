/** Wan 2.1's three families: from text alone, with VACE's blocks, and from a picture. */
import { isLive } from "../../request/inputs";
import { firstGiven, MASK_FIELDS, PICTURE_FIELDS, refuse } from "../../request/refuse";
import type { ValidRequest } from "../../request/schema";
import type { Ability } from "../catalogue";
import { WAN_STRIDES } from "../configs";
import { MOTION_FRAMES, type Encoding, type ModelFamily } from "../family";
import { encodersOf } from "../manifest";
import { TEXT_CONTEXT } from "./context";

export const EDITING_MODELS = "wan-1.3b-edit can, and so can the starter.";
const AUDIO_DRIVEN_MODELS = "flashhead and starter-talk do.";

/** `checkInputs` refuses the pictures, clips and masks that the family cannot take. */
export function wanFamily(
  abilities: Ability[],
  kind: Encoding["kind"],
  overlap: number,
  checkInputs?: (request: ValidRequest) => void,
): ModelFamily {
  return {
    strides: WAN_STRIDES,
    abilities,
    context: TEXT_CONTEXT,
    overlap,
    hasFixedSize: false,
    requires: [],
    omits: [],
    checkRequest(request, manifest) {
      const { model, video, strength, audio, prompt } = request;
      if (isLive(audio)) refuse(`${model} does not listen, so its audio has to be a file. ${AUDIO_DRIVEN_MODELS}`);
      if (strength === 0) return;
      if (audio && prompt === "") refuse(`prompt is missing, and ${model} does not listen. ${AUDIO_DRIVEN_MODELS}`);
      checkInputs?.(request);
      if (video && encodersOf(manifest).length === 0)
        refuse(`the pack of ${model} has no encoder to read a video with. Pull or convert it again.`);
    },
    noticesFor({ audio }, { title }) {
      const message = `The audio is only a sound track, and not lip sync: ${title} does not listen. ${AUDIO_DRIVEN_MODELS}`;
      return audio ? [{ code: "not-lip-sync", message }] : [];
    },
    encodingFor({ hasKnownFrames, startsFromSource }) {
      if (hasKnownFrames) return { kind, startsFromSource };
      return startsFromSource ? { kind: "none", startsFromSource } : undefined;
    },
    // VACE takes two encoded clips, a picture-to-video model one, and a start from the source one more.
    encodedFrames: ({ segmentFrames, usesControl, startsFromSource }) =>
      segmentFrames * ((usesControl ? 2 : Number(kind === "condition")) + Number(startsFromSource)),
    // A mask for each frame of a latent frame, then the latents of the known frames.
    conditionChannels: ({ channels }) => (kind === "condition" ? WAN_STRIDES.frames + channels : 0),
  };
}

export const TEXT_TO_VIDEO = wanFamily(["text"], "control", 0, (request) => {
  const field = firstGiven(request, [...PICTURE_FIELDS, ...MASK_FIELDS, "outpaint", "extend"]);
  if (field) refuse(`${request.model} cannot take ${field}. ${EDITING_MODELS}`);
  if (request.strength === 1) refuse(`at a strength of 1, ${request.model} would keep nothing of the video.`);
});

export const VACE = wanFamily(["text", "picture", "editing"], "control", MOTION_FRAMES);

export const PICTURE_TO_VIDEO = wanFamily(["picture"], "condition", 1, (request) => {
  const { model, image, extend } = request;
  const other = firstGiven(request, [...MASK_FIELDS, "outpaint", "references", ...(extend ? [] : ["video" as const])]);
  if (other)
    refuse(`${model} animates a picture or extends a clip, and cannot take ${other} otherwise. ${EDITING_MODELS}`);
  if (!image && !extend) refuse(`${model} needs a picture to start from, as image.`);
});
