/** A stage runs only if the cache does not hold its result. */
import { fingerprint } from "../../core/bytes";
import { toTabreelError, type Stage } from "../../core/errors";
import type { OnProgress } from "../../core/progress";
import { kernelsOf } from "../../engine/device";
import { runsRemotely } from "../../request/remote";
import type { StageContext } from "./context";

/** Raise a stage's revision when its result changes for the same input, so that old cache entries are not used. */
const REVISIONS: Record<Stage, number> = {
  enhance: 1,
  text: 1,
  audio: 1,
  picture: 1,
  encode: 1,
  denoise: 1,
  decode: 1,
};

/** A stage's result, with the key that stands for it in later stages' keys. */
export interface Keyed<T> {
  key: string;
  value: T;
}

/** `item` holds all that the result depends on. An earlier stage's result is there as its key. */
export function keyOf({ device, remote }: StageContext, stage: Stage, item: unknown): Promise<string> {
  // Only the DiT takes a device's shortcuts and our own kernels, so a change of those keeps the text. Tiles change no sum.
  const arithmetic =
    stage === "denoise"
      ? { ...device, own: kernelsOf(device).own && true }
      : { ...device, half: undefined, integerDot: undefined, own: undefined };
  return fingerprint([stage, REVISIONS[stage], runsRemotely(remote, stage) ? remote?.url : arithmetic, item]);
}

/** If the work fails, its error names the stage. */
export function inStage<Result>(stage: Stage, work: Promise<Result>): Promise<Result> {
  return work.catch((error: unknown) => Promise.reject(toTabreelError(error, stage)));
}

async function findOrCompute<Result>(
  { cache, emit, unpaused }: StageContext,
  stage: Stage,
  keys: string[],
  compute: (onProgress: OnProgress, missing: number[]) => Promise<Result[]>,
): Promise<Result[]> {
  const values: (Result | undefined)[] = await Promise.all(keys.map((key) => cache.get<Result>(key)));
  const missing = [...keys.keys()].filter((index) => values[index] === undefined);
  emit({ type: "stage", stage, status: missing.length > 0 ? "started" : "cached" });
  if (missing.length === 0) return values as Result[];

  const onProgress: OnProgress = (task, done, total) => {
    emit({ type: "progress", stage, task, done, total });
    return unpaused();
  };
  const results = await inStage(stage, compute(onProgress, missing));
  for (const [position, index] of missing.entries()) {
    values[index] = results[position];
    if (await cache.set(keys[index], results[position])) continue;
    const message = `The browser did not keep the ${stage} stage's result for later.`;
    emit({ type: "notice", code: "not-stored", message });
  }
  emit({ type: "stage", stage, status: "finished" });
  return values as Result[];
}

/** Looks each key up, and computes the missing results in one go, given their places among the keys. */
export const runStage: typeof findOrCompute = (context, stage, keys, compute) =>
  context.withKeys?.(keys, () => findOrCompute(context, stage, keys, compute)) ??
  findOrCompute(context, stage, keys, compute);

export async function runOne<Result>(
  context: StageContext,
  stage: Stage,
  key: string,
  compute: (onProgress: OnProgress) => Promise<Result>,
): Promise<Result> {
  const [result] = await runStage(context, stage, [key], async (onProgress) => [await compute(onProgress)]);
  return result;
}
