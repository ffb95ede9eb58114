/** The pictures, clips, masks and sound that a request can start from. */
import * as v from "valibot";
import { formatBytes } from "../core/bytes";
import { TabreelError } from "../core/errors";
import type { Size } from "../core/tensor";
import { numberBetween, parseJson, Sha256, validate } from "../core/validate";
import { MAX_SOURCE_SECONDS, type InputField } from "./options";

export { INPUT_FIELDS, type InputField } from "./options";

/** Each is above what phones and cameras make. `docs/inputs.md` lists them. */
export const LIMITS = {
  pictureBytes: 2 ** 28,
  picturePixels: 2.1e8,
  clipBytes: 16 * 2 ** 30,
  clipPixels: 8192 * 4352,
  clipSeconds: MAX_SOURCE_SECONDS,
  frames: 50_000,
  drawingPoints: 250_000,
  drawingBytes: 2 ** 24,
  references: 4,
  loras: 8,
  loraBytes: 2e9,
};

/** A file, or the URL of one. */
export type MediaSource = Blob | URL | string;
/** A picture, a clip, a zip of frames, or the files of a folder of frames. */
export type FramesSource = MediaSource | readonly Blob[];

function isSource(value: unknown): boolean {
  return value instanceof Blob || value instanceof URL || (typeof value === "string" && value !== "");
}

function isFrames(value: unknown): boolean {
  return isSource(value) || (Array.isArray(value) && value.length > 0 && value.every((file) => file instanceof Blob));
}

export const MediaSource = v.custom<MediaSource>(isSource, "must be a file or a URL");
export const FramesSource = v.custom<FramesSource>(isFrames, "must be a file, a URL or a list of files");

/** A `MediaStream`. */
export interface LiveSource {
  getAudioTracks(): unknown[];
}

export function isLive(value: unknown): value is LiveSource {
  return typeof value === "object" && value !== null && "getAudioTracks" in value;
}

export const SoundSource = v.custom<MediaSource | LiveSource>(
  (value) => isSource(value) || isLive(value),
  "must be a file, a URL or a MediaStream",
);

/** As shares of the source's width and height. A stroke may run over its edge. */
const MAX_COORDINATE = 10;
const Coordinate = v.pipe(v.number(), v.minValue(-MAX_COORDINATE), v.maxValue(MAX_COORDINATE));
const Point = v.strictTuple([Coordinate, Coordinate]);
export type Point = v.InferOutput<typeof Point>;

const isCoordinate = (value: unknown): boolean => typeof value === "number" && Math.abs(value) <= MAX_COORDINATE;
const isPoint = (value: unknown): boolean =>
  Array.isArray(value) && value.length === 2 && isCoordinate(value[0]) && isCoordinate(value[1]);
const GoodPoints = v.pipe(
  v.custom<Point[]>(() => true),
  v.transform((points) => points.map((point): Point => [point[0], point[1]])),
);

/** A schema for each point is slow, so it runs only to name a bad one. */
const Points = v.pipe(
  v.lazy((points): v.GenericSchema<Point[]> =>
    Array.isArray(points) && points.findIndex((point) => !isPoint(point)) < 0 ? GoodPoints : v.array(Point),
  ),
  v.minLength(1),
  v.maxLength(10_000),
);

const Stroke = v.variant("tool", [
  v.strictObject({
    tool: v.picklist(["brush", "erase"]),
    /** As a share of the source's short side. */
    radius: v.pipe(v.number(), v.gtValue(0), v.maxValue(1)),
    points: Points,
  }),
  /** A filled outline. A box has four points. */
  v.strictObject({ tool: v.literal("shape"), points: Points }),
]);
export type Stroke = v.InferOutput<typeof Stroke>;

export const Keyframe = v.strictObject({
  /** In seconds of the source. */
  time: v.pipe(v.number(), v.minValue(0), v.finite()),
  strokes: v.pipe(v.array(Stroke), v.maxLength(2000)),
});
export type Keyframe = v.InferOutput<typeof Keyframe>;

const Drawing = v.strictObject({ keyframes: v.pipe(v.array(Keyframe), v.minLength(1), v.maxLength(10_000)) });
export type MaskDrawing = v.InferOutput<typeof Drawing>;

/** A drawing as JSON. As lists of points, a large one would be slow to hash and to send to a page or a worker. */
export interface DrawingText {
  drawing: string;
}

/** Of anything that has a drawing's lists. It looks at no point, so it is quick. */
function countPoints(drawing: unknown): number {
  const listOf = (holder: unknown, name: string): unknown[] => {
    const list = (holder as Record<string, unknown> | null | undefined)?.[name];
    return Array.isArray(list) ? list : [];
  };
  let count = 0;
  for (const keyframe of listOf(drawing, "keyframes"))
    for (const stroke of listOf(keyframe, "strokes")) count += listOf(stroke, "points").length;
  return count;
}

const POINTS_RULE = `must be a drawing of at most ${LIMITS.drawingPoints.toLocaleString("en")} points. Remove some keyframes or strokes, or give the mask as pictures`;

export const MaskDrawing: v.GenericSchema<unknown, MaskDrawing> = v.pipe(
  v.unknown(),
  v.check((drawing) => countPoints(drawing) <= LIMITS.drawingPoints, POINTS_RULE),
  Drawing,
);

/** A drawing as the app saves it. A file that is too large is not read. */
export async function readDrawing(file: Blob, name: string): Promise<MaskDrawing> {
  if (file.size > LIMITS.drawingBytes) {
    const most = `${formatBytes(LIMITS.drawingBytes)}, with up to ${LIMITS.drawingPoints.toLocaleString("en")} points`;
    throw new TabreelError("invalid-request", `${name} is ${formatBytes(file.size)}, and a drawing can be ${most}.`);
  }
  return validate(MaskDrawing, parseJson(await file.text(), "invalid-request", name), "invalid-request", name);
}

export function isDrawing(mask: unknown): mask is MaskDrawing {
  return typeof mask === "object" && mask !== null && "keyframes" in mask;
}

export const MaskSource: v.GenericSchema<unknown, FramesSource | MaskDrawing> = v.lazy((mask) =>
  isDrawing(mask) ? MaskDrawing : FramesSource,
);

const loraFields = {
  name: v.optional(v.pipe(v.string("must be text"), v.maxLength(300))),
  strength: v.optional(numberBetween(-10, 10)),
};

/** What a clip's settings say of a LoRA. */
export const LoraRecord = v.object({ ...loraFields, sha256: Sha256 });
export type LoraRecord = v.InferOutput<typeof LoraRecord>;

/** A file, or the hash of one that the browser keeps. */
export const LoraChoice = v.pipe(
  v.strictObject({ ...loraFields, file: v.optional(MediaSource), sha256: v.optional(Sha256) }),
  v.check(({ file, sha256 }) => (file ?? sha256) !== undefined, "must have a file or a sha256"),
);
export type LoraChoice = v.InferOutput<typeof LoraChoice>;

/** A LoRA that has been found and checked. */
export interface Lora {
  file: Blob;
  name: string;
  sha256: string;
  strength: number;
}

/** `FILE` or `FILE:STRENGTH`. A path or a URL may have colons of its own. */
export function parseLoraFlag(text: string): { file: string; strength?: number } {
  const [, file, strength] = /^(.+):\s*([+-]?(?:\d+[.,]?\d*|[.,]\d+))$/.exec(text) ?? [];
  return file ? { file, strength: Number(strength.replace(",", ".")) } : { file: text };
}

/** The size is the one that a player shows. A picture is a folder of one frame. */
export type MediaFacts = Size &
  (
    | { kind: "frames"; frames: number }
    | { kind: "clip"; seconds: number; fps: number; sound: "none" | "readable" | "unreadable"; copiesSound?: boolean }
  );

/** Files, and what stands for their contents in a cache key. */
export interface Files {
  files: readonly Blob[];
  digest: string;
}

/** A user's input that has been checked. */
export interface Media extends Files {
  facts: MediaFacts;
}

export interface SoundFacts {
  seconds: number;
}

/** A user's sound that has been checked. */
export interface Recording extends SoundFacts {
  file: Blob;
  digest: string;
}

/** A stretch of a file's sound, in seconds. */
export interface Sound {
  file: Blob;
  start: number;
  seconds: number;
}

export type Inputs = { [Field in Exclude<InputField, "references" | "audio">]?: Media | undefined } & {
  references?: Media[];
  audio?: Recording;
};

/** How a source is fitted to the clip. */
export interface Framing {
  /** Whether all of it is inside the frame before the zoom, or else it covers the frame. */
  outpaint: boolean;
  zoom: number;
  /** From 0, where the left or top edges meet, to 1, where the right or bottom ones do. */
  cropX: number;
  cropY: number;
  /** Mirrors the result. */
  flip: boolean;
}

export const PLAIN_FRAMING: Framing = { outpaint: false, zoom: 1, cropX: 0.5, cropY: 0.5, flip: false };
