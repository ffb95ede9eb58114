/** What a stored shot comes to, given the gallery and the queue. */
import { clamp } from "../../core/tensor";
import { openingSeconds } from "../../pipeline/plan/shot";
import { SHOT_DEFAULTS, type ShotEdit, type Transition } from "../../request/film/schema";
import { filmTimeline, type FilmTimeline, type Span } from "../../request/film/timeline";
import type { SavedDraft } from "../studio/draft.svelte";
import type { QueuedJob, SavedClip } from "../studio/gallery-store";
import type { SavedShot, SavedTake } from "./film-store";

export const MIN_SHOT_SECONDS = 0.1;
const DEFAULT_SECONDS = 5;

export interface Footage {
  clip: Blob;
  /** Where the shot starts in it, as a clip that continues opens with the end of the one before. */
  opening: number;
  /** From there, and before any trim. */
  seconds: number;
}

/** One with neither a clip nor a job was cancelled or deleted, and is not listed. */
export type Take = SavedTake & { clip?: SavedClip; job?: QueuedJob; footage?: Footage };

/** What the player and the export need of a shot. */
export interface CutShot extends Pick<SavedShot, "id" | "transition" | "fadeSeconds" | "caption" | "volume"> {
  /** Nothing until it is made. */
  clip: Blob | undefined;
  /** The stretch of the clip that is kept. */
  span: Span;
}

export interface ShotState extends CutShot {
  saved: SavedShot;
  title: string;
  takes: Take[];
  chosen: Take | undefined;
  /** Before any trim. */
  fullSeconds: number;
  /** Names its last frame. */
  ending: string;
  /** Whether its take goes on from other frames than those that now come before it. */
  isStale: boolean;
  /** Whether a take is in the queue or being measured. */
  isPending: boolean;
}

export interface Lookups {
  clips: ReadonlyMap<string, SavedClip>;
  jobs: ReadonlyMap<string, QueuedJob>;
  lengthOf: (clip: Blob) => number | undefined;
}

export function newShot(
  source: { draft: SavedDraft } | Pick<SavedShot, "clip" | "clipTitle">,
  seconds = DEFAULT_SECONDS,
): SavedShot {
  return { id: crypto.randomUUID(), ...source, takes: [], seconds, trimStart: 0, caption: "", ...SHOT_DEFAULTS };
}

function footageOf(clip: Blob | undefined, opening: number, most: number, { lengthOf }: Lookups): Footage | undefined {
  const length = clip && lengthOf(clip);
  return clip && length ? { clip, opening, seconds: Math.min(most, length - opening) } : undefined;
}

function takesOf({ takes, seconds }: SavedShot, lookups: Lookups): Take[] {
  return takes.flatMap((take): Take | [] => {
    const clip = lookups.clips.get(take.id);
    const job = lookups.jobs.get(take.id);
    if (!clip) return job ? { ...take, job } : [];
    const opening = take.follows ? openingSeconds({ transition: "continue" }, clip.settings) : 0;
    const footage = footageOf(clip.video, opening, take.isTimed ? seconds : Infinity, lookups);
    return { ...take, clip, ...(footage && { footage }) };
  });
}

function stateOf(saved: SavedShot, previous: ShotState | undefined, lookups: Lookups): ShotState {
  const { id, draft, fadeSeconds, caption, volume, trimStart, trimEnd = Infinity } = saved;
  const takes = takesOf(saved, lookups);
  const chosen = takes
    .filter(({ footage }) => footage)
    .toSorted((a, b) => b.rank - a.rank)
    .at(0);
  const footage = draft ? chosen?.footage : footageOf(saved.clip, 0, saved.seconds, lookups);
  const fullSeconds = footage?.seconds ?? saved.seconds;
  const start = clamp(trimStart, 0, Math.max(0, fullSeconds - MIN_SHOT_SECONDS));
  const end = Math.min(fullSeconds, Math.max(trimEnd, start + MIN_SHOT_SECONDS));
  const transition: Transition = previous ? saved.transition : "cut";
  const files = [saved.clip, ...takes.map(({ clip }) => clip?.video)];
  return {
    ...{ id, saved, takes, chosen, fullSeconds, transition, fadeSeconds, caption, volume },
    title: saved.clipTitle ?? draft?.fields.originalPrompt ?? draft?.fields.prompt ?? "",
    clip: footage?.clip,
    span: { start: (footage?.opening ?? 0) + start, seconds: end - start },
    ending: `${chosen?.id ?? id}@${end.toFixed(3)}`,
    isStale: transition === "continue" && chosen !== undefined && chosen.follows !== previous?.ending,
    isPending:
      takes.some(({ job }) => job && !job.error) || files.some((file) => file && lookups.lengthOf(file) === undefined),
  };
}

export function shotStates(shots: readonly SavedShot[], lookups: Lookups): ShotState[] {
  const states: ShotState[] = [];
  for (const shot of shots) states.push(stateOf(shot, states.at(-1), lookups));
  return states;
}

export function timelineOf(shots: readonly CutShot[]): FilmTimeline {
  return filmTimeline(shots.map((shot) => ({ ...shot, seconds: shot.span.seconds })));
}

/** As `exportFilm` takes it. */
export function toExport({ clip, span, transition, fadeSeconds, caption, volume }: CutShot): ShotEdit {
  return { clip, trimStart: span.start, seconds: span.seconds, transition, fadeSeconds, caption, volume };
}

export function formatSeconds(seconds: number): string {
  return `${seconds.toFixed(1)} s`;
}
