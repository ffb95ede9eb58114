/** Text, denoise, decode. Each stage runs only if the cache does not hold its result, and each step leaves a checkpoint. */
import { fingerprint } from "../core/bytes";
import { toTabreelError, type Stage } from "../core/errors";
import type { Emit } from "../core/events";
import type { Device } from "../core/runtime";
import { range, rootMeanSquare, type Tensor } from "../core/tensor";
import type { EncodedText, OnProgress, OnStep, SamplerState, Stages } from "../stages/types";
import type { JobPlan } from "./plan";

/** Raise a stage's revision when its result changes for the same input, so that old cache entries are not used. */
const REVISIONS: Record<Stage, number> = { text: 1, denoise: 1, decode: 1 };
const MOST_WORDS_LISTED = 8;

export interface Cache {
  get<T>(key: string): Promise<T | undefined>;
  /** Resolves to whether the value was stored. */
  set(key: string, value: unknown): Promise<boolean>;
  delete?(key: string): Promise<void>;
}

export interface Workbench {
  stages: Stages;
  cache: Cache;
  device: Device;
  emit: Emit;
  /** How many frames a preview has. */
  previewFrames?: number;
  /** Work waits for this at each report of progress. */
  unpaused?: () => Promise<void>;
}

/** A stage's result, with the key that stands for it in later stages' keys. */
interface Keyed<T> {
  key: string;
  value: T;
}

/** Looks each item up, and computes the missing ones in one go. An item holds all that its result depends on. */
async function runStage<Item, Result>(
  { cache, device, emit, unpaused }: Workbench,
  stage: Stage,
  items: Item[],
  compute: (missing: Item[], onProgress: OnProgress, keys: string[]) => Promise<Result[]>,
): Promise<Keyed<Result>[]> {
  // Only the DiT takes a device's shortcuts, so a change of precision keeps the text.
  const arithmetic = stage === "denoise" ? device : { ...device, half: undefined, integerDot: undefined };
  const keys = await Promise.all(items.map((item) => fingerprint([stage, REVISIONS[stage], arithmetic, item])));
  const values: (Result | undefined)[] = await Promise.all(keys.map((key) => cache.get<Result>(key)));
  const missing = [...items.keys()].filter((index) => values[index] === undefined);
  emit({ type: "stage", stage, status: missing.length > 0 ? "started" : "cached" });
  if (missing.length > 0) {
    const onProgress: OnProgress = (task, done, total) => {
      emit({ type: "progress", stage, task, done, total });
      return unpaused?.();
    };
    const results = await compute(
      missing.map((index) => items[index]),
      onProgress,
      missing.map((index) => keys[index]),
    ).catch((error: unknown) => {
      throw toTabreelError(error, stage);
    });
    for (const [position, index] of missing.entries()) {
      values[index] = results[position];
      if (await cache.set(keys[index], results[position])) continue;
      emit({
        type: "notice",
        code: "not-stored",
        message: `The browser did not keep the ${stage} stage's result for later.`,
      });
    }
    emit({ type: "stage", stage, status: "finished" });
  }
  return keys.map((key, index) => ({ key, value: values[index] as Result }));
}

async function textStage({ manifest, prompts }: JobPlan, bench: Workbench): Promise<Keyed<EncodedText>[]> {
  const { tokenizer, text: encoder, dit } = manifest.parts;
  const model = { tokenizer, encoder, maxLength: dit.config.textLength };
  const items = prompts.map((prompt) => ({ ...model, prompt }));
  const texts = await runStage(bench, "text", items, (missing, onProgress) =>
    bench.stages.encodeText({ ...model, prompts: missing.map(({ prompt }) => prompt) }, onProgress),
  );
  for (const [index, { value }] of texts.entries()) {
    const which = index === 0 ? "prompt" : "negative prompt";
    if (value.tokens > model.maxLength) {
      const message = `The ${which} has ${value.tokens} tokens, and only the first ${model.maxLength} are used.`;
      bench.emit({ type: "notice", code: "prompt-cut", message });
    }
    if (value.unknownWords.length > 0) {
      const words = value.unknownWords.slice(0, MOST_WORDS_LISTED).join(" ");
      const message = `${manifest.title} does not know these words of the ${which}: ${words}`;
      bench.emit({ type: "notice", code: "unknown-words", message });
    }
  }
  return texts;
}

async function denoiseStage(plan: JobPlan, bench: Workbench, texts: Keyed<EncodedText>[]): Promise<Keyed<Tensor>> {
  const { manifest, latentShape, previewDecoder, size } = plan;
  const { steps, guidance, seed } = plan.settings;
  const input = { dit: manifest.parts.dit, sampler: manifest.sampler, latentShape, steps, guidance, seed };
  const show = async (step: number, latents: Tensor, frames: number): Promise<void> => {
    if (!previewDecoder) return;
    const { pixels } = await bench.stages
      .preview({ decoder: previewDecoder, latents, size, frames })
      .catch((error: unknown) => {
        throw toTabreelError(error, "decode");
      });
    const length = pixels.length / frames;
    const pictures = range(frames).map((index) => ({
      ...size,
      pixels: pixels.subarray(index * length, (index + 1) * length),
    }));
    bench.emit({ type: "preview", step, picture: pictures[0], pictures });
  };
  const item = { ...input, texts: texts.map(({ key }) => key) };
  const checkpointOf = (key: string): string => `${key}/checkpoint`;
  const [latents] = await runStage(bench, "denoise", [item], async (_, onProgress, [key]) => {
    const resume = await bench.cache.get<SamplerState>(checkpointOf(key));
    if (resume)
      bench.emit({ type: "notice", code: "resumed", message: `Resuming after step ${resume.step} of ${steps}.` });
    const onStep: OnStep = async (step, firstFrame, report) => {
      if (report) await bench.cache.set(checkpointOf(key), report.checkpoint);
      bench.emit({ type: "step", step, steps });
      const data = report?.checkpoint.clean;
      if (!data) return show(step, firstFrame, 1);
      bench.emit({ type: "metric", name: "latentNorm", step, value: rootMeanSquare(data) });
      bench.emit({ type: "metric", name: "velocityNorm", step, value: report.velocityNorm });
      await show(step, { shape: latentShape, data }, bench.previewFrames ?? 1);
    };
    const embeddings = texts.map(({ value }) => value.embedding);
    return [await bench.stages.denoise({ ...input, texts: embeddings, resume }, onProgress, onStep)];
  });
  await bench.cache.delete?.(checkpointOf(latents.key));
  return latents;
}

async function decodeStage(plan: JobPlan, bench: Workbench, latents: Keyed<Tensor>): Promise<Blob[]> {
  const { decoder, size, format } = plan;
  const input = { decoder, size, format, frames: plan.settings.frames, fps: plan.manifest.fps };
  const [{ value }] = await runStage(bench, "decode", [{ ...input, latents: latents.key }], async (_, onProgress) => [
    await bench.stages.render({ ...input, latents: latents.value }, onProgress),
  ]);
  for (const notice of value.notices) bench.emit({ type: "notice", ...notice });
  return value.files;
}

export async function generate(plan: JobPlan, bench: Workbench): Promise<Blob[]> {
  const texts = await textStage(plan, bench);
  const latents = await denoiseStage(plan, bench, texts);
  return decodeStage(plan, bench, latents);
}
