/** The segments of a clip that follows prompts: picture, encode, denoise, decode. Every key is known at the start. */
import { required } from "../../core/errors";
import type { Tensor } from "../../core/tensor";
import { latentFrame } from "../../models/latents";
import type { DenoiseInput, EncodeInput } from "../../models/wan/types";
import type { Files } from "../../request/inputs";
import type { JobPlan } from "../plan";
import { encodingOf, postProcessingOf, segmentInputsOf } from "../plan/timeline";
import type { Rendered } from "../stages";
import { keyOf, runOne, type Keyed } from "./cached-stage";
import type { AudioFeed, StageContext } from "./context";
import { readPrompts } from "./encode-prompts";
import { cachedSegment, denoiseStage, samplingOf, type PendingSegment } from "./segment";

async function copySegment(plan: JobPlan, context: StageContext): Promise<Keyed<Rendered>> {
  const { timeline, format, interpolator } = plan;
  const input = {
    format,
    finishing: { ...postProcessingOf(timeline, 0, segmentInputsOf(timeline, 0, undefined)), interpolator },
  };
  const key = await keyOf(context, "decode", input);
  return { key, value: await runOne(context, "decode", key, (onProgress) => context.stages.copy(input, onProgress)) };
}

interface TextSegmentArgs {
  /** The prompt's embedding and, for guidance, the negative prompt's. */
  texts: Keyed<Tensor>[];
  opening: Files | undefined;
}

/** A pinned frame is encoded like a source, and alone if there is no other. */
function withPinnedFrame({ pinsFirstFrame, ...input }: EncodeInput): EncodeInput {
  const { scene, latentShape, startsFromSource } = input;
  if (!pinsFirstFrame || startsFromSource) return input;
  return { ...input, scene: { ...scene, frames: 1 }, latentShape: latentShape.with(1, 1), startsFromSource: true };
}

/** The stages up to a segment's latents: the keys of their results, and how to run them. */
export async function latentStages(
  plan: JobPlan,
  context: StageContext,
  index: number,
  { texts, opening }: TextSegmentArgs,
): Promise<{ pictureKey: string | undefined; encodeKey: string | undefined; key: string; run(): Promise<Tensor> }> {
  const { manifest, timeline, segmentShape: latentShape, encoder } = plan;
  const { stages } = context;
  const { clip } = manifest.parts;
  const { references, copied } = timeline;
  const [scene, encoding] = [segmentInputsOf(timeline, index, opening), encodingOf(timeline, manifest, index)];

  const picture = clip && { clip, scene: { ...scene, frames: 1, lastImage: undefined } };
  const encode = encoder && encoding && withPinnedFrame({ encoder, scene, references, latentShape, ...encoding });
  const pictureKey = picture && (await keyOf(context, "picture", picture));
  const encodeKey = encode && (await keyOf(context, "encode", encode));
  const sampling = samplingOf(plan, index - Number(copied > 0));
  const key = await keyOf(context, "denoise", {
    ...sampling,
    texts: texts.map(({ key }) => key),
    pictureKey,
    encodeKey,
  });

  async function run(): Promise<Tensor> {
    const { source, ...conditioning }: NonNullable<DenoiseInput["steering"]> = {
      ...(pictureKey && {
        image: await runOne(context, "picture", pictureKey, (report) => stages.encodePicture(picture, report)),
      }),
      ...(encodeKey && (await runOne(context, "encode", encodeKey, (report) => stages.encode(encode, report)))),
    };
    return denoiseStage(plan, context, key, {
      ...sampling,
      steering: { ...conditioning, ...(source && encoding?.startsFromSource && { source }) },
      ...(source && encoding?.pinsFirstFrame && { pinned: { latents: latentFrame(source, 0) } }),
      texts: texts.map(({ value }) => value),
    });
  }
  return { pictureKey, encodeKey, key, run };
}

async function textSegment(
  plan: JobPlan,
  context: StageContext,
  index: number,
  args: TextSegmentArgs,
): Promise<Keyed<Rendered>> {
  const { timeline, decoder, interpolator, size, format } = plan;
  const { stages, cache } = context;
  const { references, segments, rates, copied } = timeline;
  const scene = segmentInputsOf(timeline, index, args.opening);
  const earlier = await latentStages(plan, context, index, args);
  const { pictureKey, encodeKey, key: denoiseKey } = earlier;
  const isPlain = !encodeKey && segments.length === 1 && rates.made === rates.shown;
  const render = {
    decoder,
    size,
    format,
    frames: scene.frames,
    fps: rates.shown,
    ...(!isPlain && {
      references: references.length,
      finishing: { ...postProcessingOf(timeline, index, scene), interpolator },
    }),
  };
  const key = await keyOf(context, "decode", { ...render, latents: denoiseKey });

  const finished = segments.length > 1 && (await cachedSegment(context, key));
  if (finished) return finished;
  const latents = await earlier.run();
  const value = await runOne(context, "decode", key, (report) => stages.render({ ...render, latents }, report));
  for (const spent of [pictureKey, encodeKey, denoiseKey]) if (spent) cache.release?.(spent);
  // This one is large, and as it follows from the segment before, no other job would find it.
  if (encodeKey && index > Number(copied > 0)) await cache.delete?.(encodeKey);
  return { key, value };
}

export async function* textSegments(
  plan: JobPlan,
  context: StageContext,
  audio: AudioFeed | undefined,
): AsyncGenerator<PendingSegment, void> {
  const { segments, made } = plan.timeline;
  const embeddings = made > 0 ? await readPrompts(plan, context) : undefined;
  const textsFor = (prompt: string): Keyed<Tensor>[] =>
    [prompt, ...plan.prompts.slice(1, plan.passes)].map((text) => required(embeddings?.get(text), "a prompt"));
  const pcm = (await audio?.until(Infinity))?.pcm;
  for (const [index, segment] of segments.entries()) {
    const { prompt } = segment;
    const make: PendingSegment["make"] = (opening) =>
      prompt === undefined
        ? copySegment(plan, context)
        : textSegment(plan, context, index, { texts: textsFor(prompt), opening });
    yield { index, count: segments.length, segment, pcm, make };
  }
}
