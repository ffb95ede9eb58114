/** What every family's segments share. Each step of denoising leaves a checkpoint. */
import { range, rootMeanSquare, type Tensor } from "../../core/tensor";
import { chooseSampler } from "../../engine/sampling/config";
import type { Pcm } from "../../media/transform/pcm";
import type { Segment } from "../../models/family";
import type { DenoiseInput, OnStep } from "../../models/wan/types";
import type { Files } from "../../request/inputs";
import { fieldsFor, pickFields } from "../../request/options";
import { runsRemotely } from "../../request/remote";
import type { JobPlan } from "../plan";
import type { Rendered, SamplerState } from "../stages";
import { inStage, runOne, type Keyed } from "./cached-stage";
import type { StageContext } from "./context";
import { openInt8Check } from "./int8-check";

/** A segment that is ready to be made. With live sound, `count` is that of the segments heard so far. */
export interface PendingSegment {
  index: number;
  count: number;
  segment: Segment;
  pcm: Pcm | undefined;
  /** `opening` is the end of the segment before. */
  make: (opening: Files | undefined) => Promise<Keyed<Rendered>>;
}

async function emitPreview(plan: JobPlan, context: StageContext, step: number, latents: Tensor): Promise<void> {
  const { previewDecoder: decoder, size, timeline } = plan;
  if (!decoder) return;
  const frames = context.previewFrames ?? 1;
  const references = timeline.references.length;
  const { pixels } = await inStage("decode", context.stages.preview({ decoder, latents, references, size, frames }));
  const length = pixels.length / frames;
  const pictures = range(frames).map((at) => ({ ...size, pixels: pixels.subarray(at * length, (at + 1) * length) }));
  context.emit({ type: "preview", step, picture: pictures[0], pictures });
}

export async function denoiseStage(
  plan: JobPlan,
  context: StageContext,
  key: string,
  input: DenoiseInput,
): Promise<Tensor> {
  const { cache, emit, stages } = context;
  const checkpoint = `${key}/checkpoint`;
  const steps = input.sourceSteps ?? input.steps;
  const int8 = await openInt8Check(context, input, plan.precision === "int8");
  const onStep: OnStep = async (step, _, report) => {
    await int8?.note(report?.int8Error);
    // A server keeps its own checkpoints.
    if (report && !runsRemotely(context.remote, "denoise")) await cache.set(checkpoint, report.checkpoint);
    emit({ type: "step", step, steps });
    const data = report?.checkpoint.clean;
    if (!data) return;
    emit({ type: "metric", name: "latentNorm", step, value: rootMeanSquare(data) });
    emit({ type: "metric", name: "velocityNorm", step, value: report.velocityNorm });
    await emitPreview(plan, context, step, { shape: input.latentShape, data });
  };
  const latents = await runOne(context, "denoise", key, async (onProgress) => {
    const resume = await cache.get<SamplerState>(checkpoint);
    if (resume) emit({ type: "notice", code: "resumed", message: `Resuming after step ${resume.step} of ${steps}.` });
    return stages.denoise({ ...input, resume, ...(int8 && { int8: int8.input }) }, onProgress, onStep);
  });
  await cache.delete?.(checkpoint);
  return latents;
}

/** `madeBefore` counts the segments that were made before this one. */
export function samplingOf(plan: JobPlan, madeBefore: number): Omit<DenoiseInput, "texts"> {
  const { manifest, segmentShape: latentShape, vace, sourceSteps } = plan;
  const { steps, guidance } = plan.settings;
  const samplerOptions = pickFields(plan.settings, fieldsFor("sampler"));
  // The noise depends on a seed's low 32 bits.
  const seed = madeBefore === 0 ? plan.settings.seed : (plan.settings.seed % 2 ** 32) + madeBefore;
  return {
    dit: manifest.parts.dit,
    sampler: chooseSampler(manifest.sampler, samplerOptions),
    ...(Object.keys(samplerOptions).length > 0 && { samplerOptions }),
    latentShape,
    steps,
    guidance,
    seed,
    vace,
    sourceSteps,
    loras: plan.loras?.loras,
    ...pickFields(plan.settings, fieldsFor("denoiser")),
  };
}

/** A finished segment needs none of its earlier results, which the cache may have dropped by now. */
export async function cachedSegment({ cache, emit }: StageContext, key: string): Promise<Keyed<Rendered> | undefined> {
  const value = await cache.get<Rendered>(key);
  for (const stage of value ? (["denoise", "decode"] as const) : []) emit({ type: "stage", stage, status: "cached" });
  return value && { key, value };
}
