import { seededNoise } from "../core/noise";
import { sizeOf, type Tensor } from "../core/tensor";
import { guided } from "../sampling/flow";
import { sample } from "../sampling/sample";
import type { Dit } from "./dit";
import { latentFrame } from "./latents";
import type { DenoiseInput, OnProgress, OnStep } from "./types";

export async function denoise(dit: Dit, input: DenoiseInput, onProgress: OnProgress, onStep: OnStep): Promise<Tensor> {
  const { latentShape, texts, steps } = input;
  const blocks = steps * texts.length * input.dit.config.layers;
  let done = 0;
  await onProgress("running", done, blocks);
  const prepared = await dit.prepare(latentShape, texts, () => onProgress("running", ++done, blocks));
  const [positive, negative] = prepared.velocities;
  const velocity = texts.length > 1 ? guided(positive, negative, input.guidance) : positive;

  const noise = seededNoise(input.seed);
  const latents: Tensor = { shape: latentShape, data: new Float32Array() };
  let step = 0;
  for await (const clean of sample(input.sampler, steps, velocity, () => noise(sizeOf(latentShape)))) {
    latents.data = clean;
    await onStep(++step, latentFrame(latents, 0));
  }
  await prepared.dispose();
  return latents;
}
