/** The studio's films, as they are stored in the browser and in the library's zip. Takes are clips of the gallery. */
import * as v from "valibot";
import { logged } from "../../core/debug-log";
import { RecordId, validate } from "../../core/validate";
import { EXPORT_PRESETS } from "../../request/film/presets";
import { CAPTION_POSITIONS, EXPORT_FORMATS, FILM_LIMITS, LOGO_CORNERS, TRANSITIONS } from "../../request/film/schema";
import { deleteDocument, documentKeys, loadDocument, saveDocument } from "../studio/documents";
import { OptionalFile, OptionalFiles, StoredDraft } from "../studio/draft-schema";

export const FILM_FORMAT = 1;
const PREFIX = "film/";

const Seconds = v.pipe(v.number(), v.minValue(0));

const Take = v.object({
  /** That of its job, and then of its clip. */
  id: RecordId,
  /** Of a shot's finished takes, the film shows the one with the highest. */
  rank: v.number(),
  /** Whether it was made for the shot's length. Otherwise its source or its speech set one. */
  isTimed: v.boolean(),
  /** The `ending` of the shot that it goes on from. */
  follows: v.optional(v.string()),
});

const Shot = v.object({
  id: RecordId,
  /** A shot is made from a draft, or is an existing clip. */
  draft: v.optional(StoredDraft),
  clip: OptionalFile,
  clipTitle: v.optional(v.string()),
  takes: v.array(Take),
  seconds: v.pipe(Seconds, v.minValue(0.1)),
  transition: v.picklist(TRANSITIONS),
  fadeSeconds: Seconds,
  trimStart: Seconds,
  trimEnd: v.optional(Seconds),
  caption: v.string(),
  volume: v.number(),
});

const ExportSettings = v.object({
  size: v.picklist(EXPORT_PRESETS.map(({ size }) => size)),
  fps: v.number(),
  format: v.picklist(EXPORT_FORMATS),
  fit: v.picklist(["cover", "contain"]),
  music: OptionalFile,
  ...v.entriesFromList(["musicStart", "musicVolume", "musicFadeIn", "musicFadeOut"], v.number()),
  captions: v.picklist(["burn", "vtt", "none"]),
  captionPosition: v.picklist(CAPTION_POSITIONS),
  logo: OptionalFile,
  logoCorner: v.picklist(LOGO_CORNERS),
  pingPong: v.boolean(),
  upscale: v.boolean(),
});

export const StoredFilm = v.object({
  format: v.literal(FILM_FORMAT, `must be ${FILM_FORMAT}, the only one that this release of Tabreel reads`),
  id: RecordId,
  title: v.string(),
  /** In milliseconds since 1970. */
  madeAt: v.number(),
  references: OptionalFiles,
  settings: ExportSettings,
  shots: v.pipe(v.array(Shot), v.minLength(1), v.maxLength(FILM_LIMITS.shots)),
});

export type SavedTake = v.InferOutput<typeof Take>;
export type SavedShot = v.InferOutput<typeof Shot>;
export type ExportSettings = v.InferOutput<typeof ExportSettings>;
export type SavedFilm = v.InferOutput<typeof StoredFilm>;

/** A message is the id of a film that was written or deleted. A channel does not hear its own. */
export function openFilmChannel(): BroadcastChannel {
  return new BroadcastChannel("tabreel-films");
}

export async function loadFilm(id: string): Promise<SavedFilm | undefined> {
  return validate(v.optional(StoredFilm), await loadDocument(PREFIX + id), "failed", "a stored film");
}

/** One that cannot be read, such as a later release's, stays where it is. */
export async function loadFilms(): Promise<SavedFilm[]> {
  const ids = (await documentKeys(PREFIX)).map((key) => key.slice(PREFIX.length));
  const films = await Promise.all(ids.map((id) => loadFilm(id).catch(logged("A film was not read"))));
  return films.filter((film) => film !== undefined);
}

export function saveFilm(film: SavedFilm): Promise<void> {
  return saveDocument(PREFIX + film.id, film);
}

export function deleteFilm(id: string): Promise<void> {
  return deleteDocument(PREFIX + id);
}

/** Stores those that are not here yet, and gives their number. */
export async function importFilms(films: readonly SavedFilm[]): Promise<number> {
  const known = await documentKeys(PREFIX);
  const fresh = films.filter(({ id }) => !known.includes(PREFIX + id));
  for (const film of fresh) {
    await saveFilm(film);
    const channel = openFilmChannel();
    channel.postMessage(film.id);
    channel.close();
  }
  return fresh.length;
}
