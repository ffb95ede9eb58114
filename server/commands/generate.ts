import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import * as v from "valibot";
import { formatBytes, formatDuration } from "../../src/core/bytes";
import { required, TabreelError } from "../../src/core/errors";
import type { Notice } from "../../src/core/events";
import type { InputField } from "../../src/core/inputs";
import type { ModelSummary } from "../../src/core/manifest";
import { ModelId, parseRequest, randomSeed, type GenerateRequest } from "../../src/core/request";
import { checkFields, checkModel } from "../../src/pipeline/check-inputs";
import { planJob, summarizePlan, type DevicePlan, type Plan } from "../../src/pipeline/plan";
import { isDiffusersFolder } from "../convert/diffusers";
import type { Generate, PlanOnDevice } from "../headless";
import { readDrawing, withInputFiles, type InputFlags } from "../input-files";
import { Journal } from "../journal";
import { findPack, installedPacks, isPack, readManifest, summarize } from "../library";
import { Output } from "../output";
import type { Reporter } from "../reporter";
import { logSink, visdomSink } from "../sinks";
import { convertedOnce } from "./convert";

export interface GenerateFlags extends Partial<Omit<GenerateRequest, InputField>>, Omit<InputFlags, "references"> {
  model: string;
  models: string;
  /** Each of these two flags can be repeated. */
  reference?: string[];
  segmentPrompt?: string[];
  out?: string;
  dryRun?: boolean;
  json?: boolean;
  log?: string;
  visdom?: string;
}

/** `model` is an installed model's id, or the folder of a pack or of a Diffusers pipeline. */
async function locate(model: string, models: string, reporter: Reporter): Promise<{ id: string; pack: string }> {
  const installed = installedPacks(models);
  if (installed.has(model) || (v.is(ModelId, model) && !existsSync(model)))
    return { id: model, pack: findPack(installed, model) };
  const name = basename(resolve(model));
  const id = v.is(ModelId, name) ? name : "folder";
  if (isPack(model)) return { id, pack: resolve(model) };
  if (isDiffusersFolder(model)) return { id, pack: await convertedOnce(model, reporter) };
  const problem = existsSync(model) ? "has neither a manifest.json nor a transformer/config.json" : "does not exist";
  throw new TabreelError("model-not-found", `the folder ${model} ${problem}.`);
}

function describe({ settings: { model, size, steps, seed }, frames, segments, modelBytes }: Plan): string {
  const length = `${frames} frames${segments > 1 ? ` in ${segments} segments` : ""}`;
  return `${model}: ${size}, ${length}, ${steps} steps, seed ${seed}, ${formatBytes(modelBytes)} of weights`;
}

function describeDevice({ device, gpuBytes, estimatedSeconds }: DevicePlan): string {
  const memory = gpuBytes > 0 ? `, in ${formatBytes(gpuBytes)} of GPU memory` : "";
  return `About ${formatDuration(estimatedSeconds)} on ${device}${memory}`;
}

/** Only a browser can measure the device. Without one the rest of a plan that reads no media still stands. */
async function dryRun(
  plan: Plan | undefined,
  measure: () => Promise<DevicePlan>,
  json: boolean | undefined,
  reporter: Reporter,
): Promise<void> {
  const { findChrome } = await import("../chrome");
  const measured = !plan || existsSync(findChrome() ?? "") ? await measure() : undefined;
  const unmeasured: Notice = {
    code: "not-measured",
    message: "No Chrome was found, so time and GPU memory are not estimated.",
  };
  const result = measured ?? required(plan && { ...plan, notices: [...plan.notices, unmeasured] }, "the plan");
  if (json) return console.log(JSON.stringify(result));
  for (const { message } of result.notices) reporter.say(`Note: ${message}`);
  console.log(describe(result));
  if (measured) console.log(describeDevice(measured));
}

function summariesIn(models: string): Promise<ModelSummary[]> {
  return summarize(installedPacks(models), () => undefined);
}

/** The helpers that any job may call on. */
async function helpersIn(models: string): Promise<[string, string][]> {
  const installed = installedPacks(models);
  return (await summariesIn(models)).filter(({ kind }) => kind).map(({ id }) => [id, findPack(installed, id)]);
}

export async function generate(flags: GenerateFlags, reporter: Reporter): Promise<void> {
  const { model, models, out, dryRun: planOnly, json, log, visdom, reference, segmentPrompt, ...rest } = flags;
  const { image, lastImage, video, mask, audio, ...scalars } = rest;
  const drawing = await readDrawing(mask);
  const inputs = { image, lastImage, video, audio, references: reference, mask: drawing ? undefined : mask };
  const fields = {
    ...scalars,
    ...(drawing && { mask: drawing }),
    ...(segmentPrompt && { segmentPrompts: segmentPrompt }),
  };
  // Frames that are only copied show nothing new, and a model that listens reads nothing.
  if (fields.strength === 0 || (await summariesIn(models)).some(({ id, listens }) => id === model && listens))
    fields.prompt ??= "";

  // A bad request is refused before the browser starts.
  const request = parseRequest({ ...inputs, ...fields });
  checkFields(request);
  if (out === undefined && !planOnly)
    throw new TabreelError("invalid-request", "--out is missing. Give a .mp4 file or a folder.");
  const output = out === undefined ? undefined : new Output(out);
  const format = output?.format ?? "mp4";
  const { id, pack } = await locate(model, models, reporter);
  const seeded = { ...fields, prompt: request.prompt, model: id, seed: request.seed ?? randomSeed() };
  const manifest = await readManifest(pack);
  checkModel({ ...request, model: id }, manifest);
  // Only the browser can read media, so a plan that rests on any is made there.
  const needsBrowser = request.fps !== undefined || Object.values(inputs).some((given) => given !== undefined);
  const job = needsBrowser ? undefined : planJob(parseRequest(seeded), manifest, { format, previews: false });
  const early = job && summarizePlan(job, job.blobs);
  if (early) output?.checkRoomFor(early.frames);

  const journal = new Journal(reporter);
  // Playwright takes a while to load, and only this command needs it.
  const { withHeadlessApp } = await import("../headless");
  const packs = new Map([...(await helpersIn(models)), [id, pack]]);
  const inBrowser = <T>(use: (plan: Plan, generate: Generate, measure: PlanOnDevice) => Promise<T>): Promise<T> =>
    withInputFiles(inputs, reporter.signal, (files) =>
      withHeadlessApp(packs, reporter.signal, journal.record.bind(journal), async (generate, measure, _, outline) =>
        use(early ?? (await outline(seeded, format, files)), generate, measure),
      ),
    );
  if (planOnly || !output)
    return dryRun(early, () => inBrowser((_, __, measure) => measure(seeded, format)), json, reporter);

  const [run, warn] = [`${id}-${seeded.seed}`, (message: string): void => reporter.say(message)];
  if (visdom !== undefined) journal.sinks.push(visdomSink(visdom, run, warn));
  if (log !== undefined) journal.sinks.push(logSink(log, run, warn));
  if (early) reporter.say(describe(early));
  const started = performance.now();
  const [plan, files] = await inBrowser(async (plan, generate) => {
    output.checkRoomFor(plan.frames);
    if (!early) reporter.say(describe(plan));
    return [plan, await generate(seeded, format)] as const;
  });
  reporter.signal.throwIfAborted();
  await output.write(files);
  await Promise.all(journal.sinks.map((sink) => sink.close()));
  const { device, stages, notices, peakGpuBytes } = journal;
  const seconds = Math.round(performance.now() - started) / 1000;
  const report = { out: output.path, ...plan, notices, device, stages, peakGpuBytes, seconds };
  console.log(json ? JSON.stringify(report) : output.path);
}
