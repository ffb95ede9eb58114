/** The segments of a portrait that follows speech: audio, encode, denoise, decode. */
import { required } from "../../core/errors";
import type { Tensor } from "../../core/tensor";
import type { Pcm } from "../../media/transform/pcm";
import type { SegmentInputs } from "../../media/transform/segment-inputs";
import { framesOver } from "../../media/transform/timing";
import { familyOf } from "../../models/families";
import type { Segment } from "../../models/family";
import type { EncodeInput } from "../../models/wan/types";
import { LIMITS, type Files } from "../../request/inputs";
import type { JobPlan } from "../plan";
import type { Rendered } from "../stages";
import { keyOf, runOne, type Keyed } from "./cached-stage";
import type { AudioFeed, StageContext } from "./context";
import { cachedSegment, denoiseStage, samplingOf, type PendingSegment } from "./segment";

/** The resampler and the AAC encoder read a little past a segment's end. */
const LOOK_AHEAD_SECONDS = 0.1;

interface SpeechSegmentArgs {
  segment: Segment;
  /** The sound so far, and what stands for it in a cache key. */
  sound: Keyed<Pcm>;
  opening: Files | undefined;
}

async function speechSegment(
  plan: JobPlan,
  context: StageContext,
  index: number,
  { segment: { first, frames, overlap }, sound, opening }: SpeechSegmentArgs,
): Promise<Keyed<Rendered>> {
  const { manifest, timeline, segmentShape, decoder, interpolator, size, format } = plan;
  const { framing, image, rates, segmentFrames } = timeline;
  const { stages, cache } = context;
  const portrait: SegmentInputs = { size, framing, frames: 1, image };
  const scene: SegmentInputs = { size, framing, frames, opening };

  // The last frame of a scene is repeated for as long as its latents last.
  const encoding = (scene: SegmentInputs, latentFrames: number): EncodeInput => ({
    encoder: required(plan.encoder, "the encoder"),
    scene,
    references: [],
    latentShape: segmentShape.with(1, latentFrames),
    kind: "none",
    startsFromSource: true,
  });
  const still = encoding(portrait, segmentShape[1]);
  const motion = opening
    ? encoding({ ...scene, frames: overlap }, 1 + (overlap - 1) / familyOf(manifest).strides.frames)
    : undefined;
  const audioWindow = {
    audio: required(manifest.parts.audio, "the audio encoder"),
    adapter: required(manifest.parts.adapter, "the audio adapter"),
    fps: manifest.fps,
    latentFrames: segmentShape[1],
    end: (first + segmentFrames) / manifest.fps,
  };
  const sampling = samplingOf(plan, index);
  const finishing = { scene, first: first + overlap, colour: "free" as const, rates, interpolator, tail: overlap };
  const render = { decoder, size, format, frames, fps: rates.shown, finishing: { ...finishing, portrait } };

  const audioKey = await keyOf(context, "audio", { ...audioWindow, sound: sound.key });
  const stillKey = await keyOf(context, "encode", still);
  const motionKey = motion && (await keyOf(context, "encode", motion));
  const denoiseKey = await keyOf(context, "denoise", { ...sampling, audioKey, stillKey, motionKey });
  const key = await keyOf(context, "decode", { ...render, latents: denoiseKey });
  const finished = await cachedSegment(context, key);
  if (finished) return finished;

  const encode = async (key: string, input: EncodeInput): Promise<Tensor> =>
    required((await runOne(context, "encode", key, (report) => stages.encode(input, report))).source, "the latents");
  const tokens = await runOne(context, "audio", audioKey, (report) =>
    stages.encodeAudio({ ...audioWindow, pcm: sound.value }, report),
  );
  const condition = await encode(stillKey, still);
  const pinned = motionKey ? { latents: await encode(motionKey, motion) } : { latents: condition, frames: 1 };
  const input = { ...sampling, texts: [tokens], steering: { condition }, pinned };
  const latents = await denoiseStage(plan, context, denoiseKey, input);
  const value = await runOne(context, "decode", key, (report) => stages.render({ ...render, latents }, report));
  for (const spent of [audioKey, denoiseKey]) cache.release?.(spent);
  if (motionKey) await cache.delete?.(motionKey);
  return { key, value };
}

export async function* speechSegments(
  plan: JobPlan,
  context: StageContext,
  feed: AudioFeed | undefined,
): AsyncGenerator<PendingSegment, void> {
  const audio = required(feed, "the sound");
  const timing = required(familyOf(plan.manifest).timing, "the model's timing");
  const { segmentFrames, made, isEndless } = plan.timeline;
  const { fps } = plan.manifest;
  const most = isEndless ? LIMITS.clipSeconds * fps : made;
  for (let index = 0; ; index++) {
    const whole = timing.segment(index, segmentFrames, Infinity);
    if (whole.first + whole.overlap >= most) return;
    const { pcm, seconds } = await audio.until((whole.first + whole.frames) / fps + LOOK_AHEAD_SECONDS);
    const frames = Math.min(most, framesOver(seconds, fps));
    const segment = timing.segment(index, segmentFrames, frames);
    const count = timing.count(segmentFrames, frames);
    if (index >= count) return;
    const sound = { key: audio.digest, value: pcm };
    yield {
      index,
      count,
      segment,
      pcm,
      make: (opening) => speechSegment(plan, context, index, { segment, sound, opening }),
    };
  }
}
