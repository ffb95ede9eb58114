/** Puts a server in the place of some of a job's stages. Users' files are still read here, and only tensors leave. */
import * as v from "valibot";
import { mapSeries } from "../../core/async";
import { fingerprint, readBytes, sha256 } from "../../core/bytes";
import { logged } from "../../core/debug-log";
import { TabreelError } from "../../core/errors";
import type { OnProgress } from "../../core/progress";
import { AnyTensor, validate } from "../../core/validate";
import type { OnStep } from "../../models/wan/types";
import { encodeBundle } from "../../net/jobs/bundle";
import { Connection, type Follower } from "../../net/jobs/client";
import { weightsOf } from "../../net/jobs/protocol";
import type { JobPlan } from "../../pipeline/plan";
import type { Stages } from "../../pipeline/stages";
import type { RemoteStage } from "../../request/remote";
import { withLock } from "../../storage/locks";
import type { JobContext } from "../job";

const Texts = v.array(v.object({ embedding: AnyTensor, tokens: v.number(), unknownWords: v.array(v.string()) }));
const Encoded = v.object({
  control: v.exactOptional(AnyTensor),
  condition: v.exactOptional(AnyTensor),
  source: v.exactOptional(AnyTensor),
});
const Preview = v.object({ step: v.number(), latents: AnyTensor, velocityNorm: v.number() });
const NOTHING = { shape: [0], data: new Float32Array() };
/** Over HTTP/1.1 a browser opens six connections to a host, and uploads, results and weights need some. */
const MAX_HELD_REQUESTS = 4;

export function withRemoteStages(
  local: Stages,
  { remote, settings, manifest, previewDecoder }: JobPlan,
  { signal, emit, cache, limit, workers }: JobContext,
): Stages {
  if (!remote) return local;
  const { url } = remote;
  const { model } = settings;
  const connection = new Connection(remote, MAX_HELD_REQUESTS);
  const learnLimit = (told: number | undefined): void => limit.learn(remote, told);

  /** The job's key is stored for as long as it runs, so that a page that is reloaded finds it on the server again. */
  async function send(stage: RemoteStage, input: unknown, follower: Follower): Promise<unknown> {
    const body = { weights: await weightsOf(manifest, stage), input };
    const name = `tabreel-sent/${await fingerprint([url, model, stage, await sha256(encodeBundle(body))])}`;
    return withLock(name, signal, async () => {
      const job = { model, stage, body, earlierKey: await cache.get<string>(name) };
      try {
        return await connection.run(job, signal, { ...follower, onKey: (key) => cache.set(name, key) });
      } finally {
        await cache.delete?.(name);
      }
    });
  }

  async function run<T>(
    stage: RemoteStage,
    input: unknown,
    Result: v.GenericSchema<unknown, T>,
    onProgress: OnProgress,
    onStep?: OnStep,
  ): Promise<T> {
    const checked = <U>(schema: v.GenericSchema<unknown, U>, value: unknown): U =>
      validate(schema, value, "download-failed", `the answer of ${url}`);
    let [step, attempts] = [0, 1];
    const result = await send(stage, input, {
      onBusy: (reason) => emit({ type: "notice", code: "waiting", message: `Waiting for the server: ${reason}` }),
      onAccepted: ({ jobsAtOnce }) => learnLimit(jobsAtOnce),
      async onStatus(status, fetchPreview) {
        if (status.attempts > attempts) {
          attempts = status.attempts;
          const after = status.resumedAfter > 0 ? ` after step ${status.resumedAfter}` : "";
          emit({
            type: "notice",
            code: "retry",
            message: `A worker of the server was lost, and another goes on${after}.`,
          });
        }
        if (status.progress) await onProgress(status.progress.task, status.progress.done, status.progress.total);
        while (step < status.step) {
          // The job may have moved on, and taken this preview with it. None waits for another job's decoding.
          const found =
            ++step === status.step && previewDecoder && status.state === "running" && !workers.isBusy
              ? await fetchPreview().catch(logged("A preview was not fetched"))
              : undefined;
          const preview = found === undefined ? undefined : checked(Preview, found);
          await onStep?.(
            step,
            NOTHING,
            preview && { checkpoint: { step, clean: preview.latents.data }, velocityNorm: preview.velocityNorm },
          );
        }
      },
    });
    return checked(Result, result);
  }

  const remotely: Record<RemoteStage, Partial<Stages>> = {
    text: {
      encodeText: ({ prompts }, onProgress) =>
        run("text", { prompts }, v.pipe(Texts, v.length(prompts.length)), onProgress),
    },
    audio: {
      async encodeAudio(input, onProgress) {
        return run(
          "audio",
          { window: await local.soundWindow(input), latentFrames: input.latentFrames },
          AnyTensor,
          onProgress,
        );
      },
    },
    picture: {
      encodePicture: async (input, onProgress) =>
        run("picture", { pixels: await local.picturePixels(input) }, AnyTensor, onProgress),
    },
    encode: {
      async encode(input, onProgress) {
        const { encoder, scene, latentShape, kind, startsFromSource } = input;
        const fields = { encoder: encoder.kind, size: scene.size, latentShape, kind, startsFromSource };
        return run("encode", { ...fields, ...(await local.scenePixels(input)) }, Encoded, onProgress);
      },
    },
    denoise: {
      async denoise({ dit, vace, sampler, layout, resume, loras = [], ...input }, onProgress, onStep) {
        const files = await mapSeries(loras, async ({ file, strength }) => ({
          bytes: await readBytes(file),
          strength,
        }));
        const latents = await run("denoise", { ...input, loras: files }, AnyTensor, onProgress, onStep);
        if (latents.shape.join() === input.latentShape.join()) return latents;
        throw new TabreelError("download-failed", `${remote.url} answered with latents of another shape.`);
      },
    },
  };
  return remote.stages.reduce((stages, stage) => ({ ...stages, ...remotely[stage] }), local);
}
