/** Makes each segment in turn, and joins them. */
import { emitNotices } from "../../core/events";
import type { Pcm } from "../../media/transform/pcm";
import { shownCount } from "../../media/transform/timing";
import { familyOf } from "../../models/families";
import type { Files } from "../../request/inputs";
import type { JobPlan } from "../plan";
import type { Stages } from "../stages";
import { inStage } from "./cached-stage";
import type { StageContext } from "./context";
import { fileAudio } from "./file-audio";
import { speechSegments } from "./speech-segment";
import { textSegments } from "./text-segment";

/** By what the DiT reads. Each is a generator, so it can keep state from one segment to the next. */
const SEGMENTS = { text: textSegments, audio: speechSegments };

/** What a job has finished, which is a clip at any time. */
export interface PartialClip {
  files: Blob[];
  /** At the rate at which they are made. */
  frames: number;
  pcm?: Pcm | undefined;
}

/** The time at which the clip's first `frames` have been shown. */
function secondsAfter({ timeline: { rates } }: JobPlan, frames: number): number {
  return shownCount(rates, frames) / rates.shown;
}

/** Yields the clip so far after each segment. */
export async function* generateSegments(plan: JobPlan, context: StageContext): AsyncGenerator<PartialClip, void> {
  const { sound, rates } = plan.timeline;
  const audio = context.liveAudio ?? (sound && (await fileAudio(sound, context)));
  const family = familyOf(plan.manifest);
  let clip: PartialClip = { files: [], frames: 0 };
  let opening: Files | undefined;
  for await (const { index, count, segment, pcm, make } of SEGMENTS[family.context.stage](plan, context, audio)) {
    const isStreamed = count > 1 || family.timing !== undefined;
    const frames = segment.first + segment.frames;
    const [start, end] = [secondsAfter(plan, clip.frames), secondsAfter(plan, frames)];
    if (isStreamed) context.emit({ type: "segment", index, count, status: "started" });
    const { key, value } = await make(opening);
    if (index === 0) emitNotices(context.emit, value.notices);
    let video = plan.format === "mp4" ? value.files.at(0) : undefined;
    if (isStreamed && video && pcm) {
      const stretch = { pcm, start, seconds: end - start };
      const input = { parts: [video], fps: rates.shown, sound: stretch, fragmented: true };
      video = await inStage("decode", context.stages.join(input));
    }
    audio?.shown?.(end);
    if (isStreamed) context.emit({ type: "segment", index, count, status: "finished", video, start });
    opening = value.tail && { files: value.tail, digest: key };
    yield (clip = { files: clip.files.concat(value.files), frames, pcm });
  }
}

/** One MP4, or a PNG for each frame. */
export async function joinSegments(
  plan: JobPlan,
  stages: Stages,
  { files, frames, pcm }: PartialClip,
): Promise<Blob[]> {
  const { source, rates } = plan.timeline;
  const own = source?.sound && { ...source.sound, seconds: Math.min(source.sound.seconds, frames / rates.made) };
  const sound = pcm ? { pcm, start: 0, seconds: secondsAfter(plan, frames) } : own;
  if (plan.format === "png" || (files.length === 1 && !sound)) return files;
  return [await inStage("decode", stages.join({ parts: files, fps: rates.shown, sound }))];
}
