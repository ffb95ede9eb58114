import { existsSync } from "node:fs";
import { formatBytes, formatDuration } from "../../../src/core/bytes";
import { required } from "../../../src/core/errors";
import type { Notice } from "../../../src/core/events";
import { takes } from "../../../src/models/families";
import { planJob, summarizePlan, type DevicePlan, type Plan } from "../../../src/pipeline/plan";
import { checkFields, checkRequest } from "../../../src/pipeline/plan/check-request";
import { INPUT_FIELDS } from "../../../src/request/options";
import { refuse } from "../../../src/request/refuse";
import { parseRequest, randomSeed } from "../../../src/request/schema";
import { isFile } from "../../files";
import { installedPacks, readManifest } from "../../packs/installed";
import type { Reporter } from "../../reporter";
import { JobSetup, type SetupFlags } from "../job-setup";
import { logSink, visdomSink } from "../metric-sinks";
import { Output } from "../output";
import { requestOf } from "../request-flags";

/** It also has the request's flags. */
export interface GenerateFlags extends SetupFlags {
  model: string;
  batch?: string;
  encoding?: string;
  out?: string;
  dryRun?: boolean;
  json?: boolean;
  log?: string;
  visdom?: string;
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

/** `run` tells one job's metrics from another's. */
function addSinks(flags: GenerateFlags, run: string, { log, reporter }: JobSetup): void {
  if (flags.visdom !== undefined) log.sinks.push(visdomSink(flags.visdom, run, reporter));
  if (flags.log !== undefined) log.sinks.push(logSink(flags.log, run, reporter));
}

async function generateOne(flags: GenerateFlags, setup: JobSetup): Promise<void> {
  const { reporter } = setup;
  const { model, models, out, dryRun: planOnly, json } = flags;
  const fields = requestOf(flags);
  const installed = installedPacks(models).get(model);
  if (flags.base !== undefined && (installed || !isFile(model)))
    refuse(`--base goes with a --model that is one file, and ${model} is not.`);
  if (flags.encoding !== undefined) refuse("--encoding goes with --batch.");
  const needsPrompt = fields.strength !== 0 && takes(installed ? await readManifest(installed) : undefined, "prompt");
  if (!needsPrompt) fields.prompt ??= "";

  // A bad request is refused before the browser starts.
  const request = parseRequest({ ...fields, model: undefined });
  checkFields(request);
  if (out === undefined && !planOnly) refuse("--out is missing. Give a .mp4 file or a folder.");
  const output = out === undefined ? undefined : new Output(out);
  const format = output?.format ?? "mp4";
  const { id, manifest } = await setup.locate(model);
  checkRequest({ ...request, model: id }, manifest);
  const named = { ...fields, prompt: request.prompt, model: id, seed: request.seed ?? randomSeed() };
  // Only the browser can read files, so a plan that rests on any is made there.
  const needsBrowser = (["fps", "loras", ...INPUT_FIELDS] as const).some((field) => request[field] !== undefined);
  const job = needsBrowser
    ? undefined
    : planJob(parseRequest(named), manifest, { format, previews: false, remote: setup.remote });
  const early = job && summarizePlan(job, job.blobs);
  if (early) output?.checkRoomFor(early.frames);
  const found = await setup.inputs.find(named);
  const unenhanced = { ...found, ...(setup.hasEndpoint && { enhance: false }) };
  const measure = (): Promise<DevicePlan> =>
    setup.inBrowser(async (app) => app.plan(await app.attach(unenhanced), format));
  if (planOnly || !output) return dryRun(early, measure, json, reporter);

  addSinks(flags, `${id}-${named.seed}`, setup);
  if (early) reporter.say(describe(early));
  const started = performance.now();
  const plan = await setup.inBrowser(async (app) => {
    const plan = early ?? (await app.outline(await app.attach(unenhanced), format));
    output.checkRoomFor(plan.frames);
    if (!early) reporter.say(describe(plan));
    const files = await app.generate(await app.attach(await setup.enhancedAtEndpoint(found)), format);
    const settings = required(await app.settings(), "the clip's settings");
    reporter.signal.throwIfAborted();
    await output.write(files);
    return { ...plan, settings };
  });
  if (request.enhance) reporter.say(`Enhanced prompt: ${plan.settings.prompt}`);
  const { ranOn, stages, notices, peakGpuBytes } = setup.log;
  const seconds = Math.round(performance.now() - started) / 1000;
  const report = { out: output.path, ...plan, notices, ...ranOn, stages, peakGpuBytes, seconds };
  console.log(json ? JSON.stringify(report) : output.path);
}

export async function generate(flags: GenerateFlags, reporter: Reporter): Promise<void> {
  const setup = new JobSetup(flags, reporter);
  const { batch: file, encoding, out, dryRun = false, json = false } = flags;
  try {
    if (file === undefined) return await generateOne(flags, setup);
    if (!dryRun) addSinks(flags, "batch", setup);
    const { runBatch } = await import("./batch");
    await runBatch({ file, encoding, out, dryRun, json, defaults: requestOf(flags) }, setup);
  } finally {
    await setup.close();
  }
}
