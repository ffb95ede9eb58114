/** What is known of a segment's frames before they are made. */
import { required } from "../../core/errors";
import { range, type Picture, type Size } from "../../core/tensor";
import {
  PLAIN_FRAMING,
  type DrawingText,
  type Files,
  type Framing,
  type MaskDrawing,
  type Media,
} from "../../request/inputs";
import { animate } from "./drawing";
import { flattened, framed, placementOf } from "./framing";
import type { MaskRule } from "./mask-levels";
import { maskOf, maskWhere, pictureOf, type Mask } from "./masks";

/** A known frame is a picture whose alpha says what becomes of each pixel. The model sees a redrawn one. */
export const [KEPT, REDRAWN, UNKNOWN] = [255, 128, 0];
/** Drawn masks are painted at the size at which they are shown, up to this. */
const MAX_DRAWN_SIDE = 2048;

/** The moments to read: seconds of a clip or of a drawing, or indices of a folder's frames. */
export interface Track<Source> {
  source: Source;
  at: number[];
}

export interface MaskTrack extends Track<Media | DrawingText> {
  inverted: boolean;
  /** For all the pictures of a mask, once they have been checked. */
  rule?: MaskRule | undefined;
}

export interface SourceFrames {
  video: Track<Media>;
  /** Without one, all of the source is `unmasked`. */
  mask?: MaskTrack | undefined;
  masked: number;
  unmasked: number;
}

export interface SegmentInputs {
  size: Size;
  framing: Framing;
  frames: number;
  footage?: SourceFrames | undefined;
  /** The frames before this segment that it starts with, as PNGs. */
  opening?: Files | undefined;
  image?: Media | undefined;
  lastImage?: Media | undefined;
}

export interface PictureOptions {
  /** A huge picture may be shrunk as it is decoded, until its short side is near this. */
  shortSide?: number | undefined;
  /** Leaves out the colour profile, as a mask's values are no colours. */
  keepsValues?: boolean | undefined;
}

/** Gives upright pictures, with their transparency. */
export type ReadPictures = (
  files: readonly Blob[],
  at: readonly number[],
  options?: PictureOptions,
) => AsyncIterable<Picture>;

export type View = Pick<SegmentInputs, "size" | "framing">;

/** Twice the pixels that can show, so that scaling still decides how the frame looks. */
function detailFor({ size, framing }: View): PictureOptions {
  return { shortSide: 2 * framing.zoom * Math.max(size.width, size.height) };
}

/** A clip's pixels may not be square. A folder's frames may differ in size. */
function shownSize({ facts }: Media, picture: Picture): Size {
  return facts.kind === "clip" ? facts : picture;
}

export function drawingSize(source: Size, frame: Size, framing: Framing): Size {
  const { width, height } = placementOf(source, frame, framing);
  const scale = Math.min(1, MAX_DRAWN_SIDE / Math.max(width, height));
  return { width: Math.ceil(scale * width), height: Math.ceil(scale * height) };
}

/** `mask` covers the source, at any resolution. */
export function knownFrame(
  picture: Picture,
  source: Size,
  mask: Mask | undefined,
  { size, framing }: View,
  { masked, unmasked }: Pick<SourceFrames, "masked" | "unmasked">,
): Picture {
  const frame = framed(flattened(picture), source, size, framing);
  const levels = mask && framed(pictureOf(mask), source, size, framing).pixels;
  for (let at = 0; at < frame.pixels.length; at += 4) {
    if (frame.pixels[at + 3] !== UNKNOWN) frame.pixels[at + 3] = levels && levels[at] >= 128 ? masked : unmasked;
  }
  return frame;
}

export function toGenerate(frame: Picture): Mask {
  return maskWhere(frame, (index) => frame.pixels[4 * index + 3] !== KEPT);
}

export function maskPictures({ source, at }: Track<Media>, view: View, read: ReadPictures): AsyncIterable<Picture> {
  return read(source.files, at, { ...detailFor(view), keepsValues: true });
}

/** `over` is the size of the source that the mask covers. */
export async function* masksOf(
  { source, at, rule }: MaskTrack,
  over: Size,
  view: View,
  read: ReadPictures,
): AsyncGenerator<Mask> {
  if ("drawing" in source) {
    const maskAt = animate(JSON.parse(source.drawing) as MaskDrawing, drawingSize(over, view.size, view.framing));
    for (const time of at) yield maskAt(time);
  } else {
    const lossless = source.facts.kind === "frames";
    for await (const picture of maskPictures({ source, at }, view, read)) yield maskOf(picture, lossless, rule);
  }
}

async function* footageFrames(
  scene: SegmentInputs,
  footage: SourceFrames,
  skipped: number,
  read: ReadPictures,
): AsyncGenerator<Picture> {
  const { video, mask } = footage;
  const masks = mask && masksOf({ ...mask, at: mask.at.slice(skipped) }, video.source.facts, scene, read);
  const alphas = mask?.inverted ? { masked: footage.unmasked, unmasked: footage.masked } : footage;
  try {
    for await (const picture of read(video.source.files, video.at.slice(skipped), detailFor(scene))) {
      const next = await masks?.next();
      yield knownFrame(picture, shownSize(video.source, picture), next?.done ? undefined : next?.value, scene, alphas);
    }
  } finally {
    await masks?.return(undefined);
  }
}

export async function readPicture({ files }: Files, read: ReadPictures, options?: PictureOptions): Promise<Picture> {
  let first: Picture | undefined;
  for await (const picture of read(files, [0], options)) first = picture;
  return required(first, "a picture");
}

/** Yields each of the scene's frames as a known frame. */
export async function* knownFrames(scene: SegmentInputs, read: ReadPictures): AsyncGenerator<Picture, void> {
  const { size, frames, footage, opening, image, lastImage } = scene;
  const kept = async (media: Media): Promise<Picture> => {
    const picture = await readPicture(media, read, detailFor(scene));
    return knownFrame(picture, picture, undefined, scene, { masked: KEPT, unmasked: KEPT });
  };
  const first = opening?.files.length ?? (image ? 1 : 0);
  if (opening) yield* read(opening.files, range(first));
  else if (image) yield await kept(image);

  const unknown = {
    ...size,
    pixels: new Uint8ClampedArray(4 * size.width * size.height).map((_, i) => (i % 4 < 3 ? 128 : UNKNOWN)),
  };
  let index = first;
  for await (const frame of footage
    ? footageFrames(scene, footage, first, read)
    : range(frames - first).map(() => unknown)) {
    yield ++index === frames && lastImage ? await kept(lastImage) : frame;
  }
}

/** All of a reference picture, in the middle of a white frame. */
export function referenceFrame(picture: Picture, size: Size): Picture {
  return flattened(framed(flattened(picture), picture, size, { ...PLAIN_FRAMING, outpaint: true }));
}

export async function firstFrame(scene: SegmentInputs, read: ReadPictures): Promise<Picture> {
  return required((await knownFrames(scene, read).next()).value ?? undefined, "the first frame");
}
