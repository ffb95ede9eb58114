/** A film: a strip of shots, and how it is exported. `docs/films.md` explains each field. */
import * as v from "valibot";
import { TabreelError, toTabreelError } from "../../core/errors";
import type { Size } from "../../core/tensor";
import { Flag, numberBetween, oneOf, textUpTo, validate } from "../../core/validate";
import { isLive, LIMITS, MediaSource } from "../inputs";
import { MAX_SOURCE_SECONDS, OPTIONS, type Field } from "../options";
import { refuse } from "../refuse";
import { parseRequest, schemasOf, type OptionValues } from "../schema";

const FILM_VERSION = 1;
export const FILM_LIMITS = { shots: 200, seconds: 3600, captionChars: 500 };

export const TRANSITIONS = ["cut", "fade", "continue"] as const;
export const EXPORT_FORMATS = ["mp4", "webm", "gif", "png"] as const;
export const CAPTION_POSITIONS = ["bottom", "middle", "top"] as const;
export const LOGO_CORNERS = ["top-right", "top-left", "bottom-right", "bottom-left"] as const;

export type Transition = (typeof TRANSITIONS)[number];
export type ExportFormat = (typeof EXPORT_FORMATS)[number];
export type CaptionPosition = (typeof CAPTION_POSITIONS)[number];
export type LogoCorner = (typeof LOGO_CORNERS)[number];

/** What a shot has beside a request's fields. */
export interface ShotEdit {
  /** An existing clip, or a picture to hold, in place of a prompt. */
  clip?: MediaSource | undefined;
  /** How much to make, and the most that is kept. */
  seconds?: number | undefined;
  /** From the shot before. */
  transition?: Transition | undefined;
  fadeSeconds?: number | undefined;
  /** The stretch to keep, in seconds of the shot's clip. */
  trimStart?: number | undefined;
  trimEnd?: number | undefined;
  caption?: string | undefined;
  /** Of the shot's own sound. */
  volume?: number | undefined;
}

export type Shot = OptionValues<Field> & ShotEdit;

export interface ExportOptions {
  /** WIDTHxHEIGHT. The default is the first shot's. */
  size?: string | undefined;
  /** The default is the highest of the shots'. */
  fps?: number | undefined;
  format?: ExportFormat | undefined;
  /** Whether a shot of another shape is cropped, or gets black bars. */
  fit?: "cover" | "contain" | undefined;
  music?: MediaSource | undefined;
  /** Where to start reading the music. */
  musicStart?: number | undefined;
  musicVolume?: number | undefined;
  musicFadeIn?: number | undefined;
  musicFadeOut?: number | undefined;
  captions?: "burn" | "vtt" | "none" | undefined;
  captionPosition?: CaptionPosition | undefined;
  logo?: MediaSource | undefined;
  logoCorner?: LogoCorner | undefined;
  /** Plays forwards, and then backwards. */
  pingPong?: boolean | undefined;
  upscale?: boolean | undefined;
  /** True needs RIFE, and false repeats frames. The default is RIFE where it is installed. */
  interpolate?: boolean | undefined;
  omitPrompt?: boolean | undefined;
}

export type Film = ExportOptions & {
  shots: Shot[];
  /** For every shot whose model takes references. */
  references?: MediaSource[] | undefined;
  /** For every shot that names none. */
  model?: string | undefined;
  /** Of a film's file. */
  version?: typeof FILM_VERSION | undefined;
};

export const SHOT_DEFAULTS = { transition: "cut", fadeSeconds: 0.5, volume: 1 } as const;
export const EXPORT_DEFAULTS = {
  format: "mp4",
  fit: "cover",
  musicStart: 0,
  musicVolume: 1,
  musicFadeIn: 0,
  musicFadeOut: 1,
  captions: "burn",
  captionPosition: "bottom",
  logoCorner: "top-right",
} as const;

const secondsBetween = (min: number, max: number): v.GenericSchema<number> => numberBetween(min, max, "seconds");
const Moment = secondsBetween(0, MAX_SOURCE_SECONDS);
const Fade = secondsBetween(0, 60);
const Volume = numberBetween(0, 4);

const EDIT_FIELDS: Record<keyof ShotEdit, v.GenericSchema> = {
  clip: MediaSource,
  seconds: secondsBetween(0.1, FILM_LIMITS.seconds),
  transition: oneOf(TRANSITIONS),
  fadeSeconds: Fade,
  trimStart: Moment,
  trimEnd: Moment,
  caption: textUpTo(FILM_LIMITS.captionChars),
  volume: Volume,
};

const FILM_FIELDS: Record<Exclude<keyof Film, "shots">, v.GenericSchema> = {
  version: v.literal(FILM_VERSION, `must be ${FILM_VERSION}, the only one that this release of Tabreel reads`),
  ...schemasOf(["size", "fps", "model", "references", "omitPrompt"]),
  format: oneOf(EXPORT_FORMATS),
  fit: oneOf(["cover", "contain"]),
  music: MediaSource,
  musicStart: Moment,
  musicVolume: Volume,
  musicFadeIn: Fade,
  musicFadeOut: Fade,
  captions: oneOf(["burn", "vtt", "none"]),
  captionPosition: oneOf(CAPTION_POSITIONS),
  logo: MediaSource,
  logoCorner: oneOf(LOGO_CORNERS),
  pingPong: Flag,
  upscale: Flag,
  interpolate: Flag,
};

const EditSchema = v.partial(v.object(EDIT_FIELDS));
const FilmSchema = v.strictObject({
  ...v.partial(v.object(FILM_FIELDS)).entries,
  shots: v.pipe(
    v.array(v.unknown(), "must be a list"),
    v.check(({ length }) => length > 0, "must hold at least one shot"),
    v.check(({ length }) => length <= FILM_LIMITS.shots, `must hold at most ${FILM_LIMITS.shots} shots`),
  ),
});

/** The request's fields that cannot start from the end of another shot. */
const OWN_OPENING: Field[] = ["image", "video", "mask", "randomMask", "outpaint", "strength", "start", "end", "extend"];

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Parts a shot into the fields of its edit, and those of its request. */
export function splitShot(shot: Shot): { edit: ShotEdit; request: OptionValues<Field> } {
  const given = Object.entries(shot).filter(([, value]) => value !== undefined);
  return {
    edit: Object.fromEntries(given.filter(([field]) => Object.hasOwn(EDIT_FIELDS, field))),
    request: Object.fromEntries(given.filter(([field]) => !Object.hasOwn(EDIT_FIELDS, field))),
  };
}

/** The same error, saying which shot it is about. */
export function shotError(index: number, error: unknown): TabreelError {
  const { code, detail, stage } = toTabreelError(error);
  return new TabreelError(code, `shot ${index + 1}: ${detail}`, stage, { cause: error });
}

function checkShot(shot: unknown, index: number, film: Film): void {
  if (!isRecord(shot)) refuse('a shot must be an object, such as {"prompt": "a kite", "seconds": 5}.');
  const { edit, request } = splitShot(shot);
  validate(EditSchema, edit, "invalid-request");
  const fields = Object.keys(request);
  const unknown = fields.find((field) => !Object.hasOwn(OPTIONS, field));
  if (unknown && Object.hasOwn(FILM_FIELDS, unknown)) refuse(`${unknown} is a field of the film, and not of a shot.`);
  if (unknown) parseRequest({ ...request, prompt: "" });
  const { clip, seconds, transition, trimStart = 0, trimEnd = Infinity } = edit;
  if (trimStart >= trimEnd) refuse(`trimStart must be before trimEnd, which is ${trimEnd}; got ${trimStart}.`);
  if (clip !== undefined) {
    if (fields.length > 0) refuse(`clip is used as it is, so it cannot go with ${fields[0]}.`);
    return;
  }
  if ((request.prompt ?? request.audio) === undefined) refuse("prompt is missing. Give a prompt or a clip.");
  parseRequest(request);
  if (isLive(request.audio)) refuse("audio must be a file, as live sound cannot wait for its shot.");
  if (seconds !== undefined && request.frames !== undefined) refuse("seconds cannot go with frames. Keep one.");
  if (trimStart >= (seconds ?? Infinity)) refuse(`trimStart must be below seconds, ${seconds}; got ${trimStart}.`);
  if ((request.references?.length ?? 0) + (film.references?.length ?? 0) > LIMITS.references)
    refuse(`references must be at most ${LIMITS.references} pictures, with those of the film.`);
  if (transition !== "continue") return;
  if (index === 0) refuse("transition cannot be continue, as no shot comes before.");
  const opening = OWN_OPENING.find((field) => fields.includes(field));
  if (opening) refuse(`${opening} cannot go with a transition of continue, which starts from the shot before.`);
}

/** Checks all that can be checked without opening a file or a model. An error names the shot and the field. */
export function parseFilm(input: unknown): Film {
  if (!isRecord(input)) refuse('a film must be an object, such as {"shots": [{"prompt": "a kite", "seconds": 5}]}.');
  validate(FilmSchema, input, "invalid-request");
  const film = input as unknown as Film;
  for (const [index, shot] of film.shots.entries()) {
    try {
      checkShot(shot, index, film);
    } catch (error) {
      throw shotError(index, error);
    }
  }
  return { ...film, shots: film.shots.map((shot) => ({ ...shot })) };
}

export function parseSize(size: string): Size {
  return validate(schemasOf(["size"]).size, size, "invalid-request", "size");
}
