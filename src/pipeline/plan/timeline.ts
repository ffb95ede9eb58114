/** A job's timeline: its segments, and what is known of each one's frames. */
import { roundUp, type Size } from "../../core/tensor";
import { coversFrame, placementOf } from "../../media/transform/framing";
import type { SegmentInputs } from "../../media/transform/segment-inputs";
import { needsInterpolation, type Rates } from "../../media/transform/timing";
import { familyOf } from "../../models/families";
import type { Encoding, Segment } from "../../models/family";
import type { Manifest } from "../../models/manifest";
import {
  isDrawing,
  isLive,
  PLAIN_FRAMING,
  type Files,
  type Framing,
  type Inputs,
  type Media,
} from "../../request/inputs";
import { fieldsFor, MAX_FRAMES, pickFields } from "../../request/options";
import { refuse } from "../../request/refuse";
import type { EditingFields, ValidRequest } from "../../request/schema";
import type { OutputFormat, PostProcessing } from "../stages";
import { cutIntoSegments, usualFrames } from "./segments";
import { planSound, type SoundPlan } from "./sound";
import { planSource, sizeLike, type SourcePlan } from "./source";

export interface ClipTimeline {
  /** Before it is made even for an MP4, and after. */
  askedSize: Size;
  size: Size;
  framing: Framing;
  image: Media | undefined;
  lastImage: Media | undefined;
  references: Media[];
  source: SourcePlan | undefined;
  sound: SoundPlan | undefined;
  /** Whether it lasts as long as live sound does. It is then planned as one segment. */
  isEndless: boolean;
  /** The frames that are the source's own, and those that are made after them. */
  copied: number;
  made: number;
  segments: Segment[];
  segmentFrames: number;
  rates: Rates;
  interpolates: boolean;
  /** What the clip's settings record of all this. */
  fields: EditingFields;
}

export function planTimeline(
  request: ValidRequest,
  manifest: Manifest,
  { format, seed, inputs }: { format: OutputFormat; seed: number; inputs: Inputs },
): ClipTimeline {
  const { lastImage, references = [] } = inputs;
  const mask = isDrawing(request.mask) ? request.mask : inputs.mask;
  // A picture with a mask is a clip that stands still.
  const stands = !inputs.video && (mask ?? request.randomMask) !== undefined;
  const [video, image] = stands ? [inputs.image, undefined] : [inputs.video, inputs.image];
  const source = video && planSource(request, manifest, { video, mask }, seed);

  const read = source?.footage.video.at.length;
  const copied = source?.strength === 0 || request.extend ? (read ?? 0) : 0;
  const sound = inputs.audio && planSound(request, inputs.audio);
  const timed = familyOf(manifest).timing?.frames(request, manifest, sound?.seconds);
  const made =
    timed ??
    (source && !request.extend ? (read ?? 0) - copied : (request.frames ?? usualFrames(request, manifest, copied)));
  if (!timed && copied + made > MAX_FRAMES)
    refuse(`a clip can have ${MAX_FRAMES.toLocaleString("en")} frames, and this would have ${copied + made}.`);
  if (lastImage && image && made < 2) refuse("image and lastImage need at least 2 frames.");
  const { segments, length } = cutIntoSegments(request, manifest, copied, made);

  const shape = (video ?? image ?? lastImage)?.facts;
  const askedSize = request.size ?? (shape ? sizeLike(shape, manifest, made === 0) : manifest.defaults.size);
  const step = format === "mp4" ? 2 : 1;
  const size = { width: roundUp(askedSize.width, step), height: roundUp(askedSize.height, step) };
  const framing = {
    ...PLAIN_FRAMING,
    ...pickFields(request, ["outpaint", "zoom", "cropX", "cropY", "flip"]),
  } as Framing;
  if (shape && framing.outpaint && coversFrame(placementOf(shape, size, framing), size))
    refuse("the source fills the frame, so there is nothing to outpaint. Give another size, or a zoom below 1.");

  const rate = source?.rate ?? manifest.fps;
  const rates = { made: rate, shown: request.fps ?? rate };
  const fields = {
    ...pickFields(request, fieldsFor("timeline")),
    ...(shape && { zoom: framing.zoom }),
    ...(inputs.video && !request.extend && { strength: source?.strength }),
    ...(source?.footage.mask && { eraseMasked: source.eraseMasked }),
    ...(request.audio && { audioStart: request.audioStart ?? 0 }),
    ...(segments.length > 1 && { segmentFrames: length }),
  };
  const isEndless = isLive(request.audio) && request.frames === undefined;
  const interpolates = needsInterpolation(rates, isEndless ? Infinity : copied + made);
  return {
    askedSize,
    size,
    framing,
    image,
    lastImage,
    references,
    source,
    sound,
    isEndless,
    copied,
    made,
    segments,
    segmentFrames: length,
    rates,
    interpolates,
    fields,
  };
}

/** `opening` is the end of the segment before. */
export function segmentInputsOf(timeline: ClipTimeline, index: number, opening: Files | undefined): SegmentInputs {
  const { size, framing, segments, source, copied } = timeline;
  const { first, frames, prompt } = segments[index];
  const part = <Track extends { at: number[] }>(track: Track): Track => ({
    ...track,
    at: track.at.slice(first, first + frames),
  });
  const footage = copied > 0 && prompt !== undefined ? undefined : source?.footage;
  return {
    size,
    framing,
    frames,
    footage: footage && { ...footage, video: part(footage.video), mask: footage.mask && part(footage.mask) },
    opening,
    image: index === 0 ? timeline.image : undefined,
    lastImage: index === segments.length - 1 ? timeline.lastImage : undefined,
  };
}

/** What a segment's known frames have to be encoded into, if anything. */
export function encodingOf(
  { source, references, image, lastImage, segments }: ClipTimeline,
  manifest: Manifest,
  index: number,
): Encoding | undefined {
  if (segments[index].prompt === undefined) return undefined;
  const startsFromSource = (source?.strength ?? 1) < 1;
  const hasPicture = (index === 0 && image) || (index === segments.length - 1 && lastImage) || references.length > 0;
  const steers = hasPicture || segments[index].overlap > 0 || (source && (source.restores || !startsFromSource));
  return familyOf(manifest).encodingFor({ hasKnownFrames: Boolean(steers), startsFromSource });
}

export function postProcessingOf(timeline: ClipTimeline, index: number, scene: SegmentInputs): PostProcessing {
  const { segments, source, rates, fields } = timeline;
  const { first, overlap, prompt } = segments[index];
  // A source holds the colour by itself, and a new prompt or a last picture may mean to change it.
  const changes = scene.lastImage !== undefined || prompt !== (segments[Math.max(0, index - 1)].prompt ?? prompt);
  return {
    scene,
    first: first + overlap,
    colour: scene.footage ? "free" : changes ? "matched" : "held",
    feather: source?.restores ? (fields.feather ?? 0) : undefined,
    rates,
    tail: segments.at(index + 1)?.overlap ?? 0,
  };
}
