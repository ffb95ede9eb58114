import { existsSync } from "node:fs";
import { basename, resolve } from "node:path";
import * as v from "valibot";
import { formatBytes, formatDuration } from "../../src/core/bytes";
import { TabreelError, type Stage } from "../../src/core/errors";
import type { JobEvent, Notice } from "../../src/core/events";
import { ModelId, parseRequest, type GenerateRequest } from "../../src/core/request";
import { planJob, summarizePlan, type DevicePlan, type Plan } from "../../src/pipeline/plan";
import { isDiffusersFolder } from "../convert/diffusers";
import { findPack, installedPacks, isPack, readManifest } from "../library";
import { Output } from "../output";
import type { Reporter } from "../reporter";
import { logSink, visdomSink, type Sink } from "../sinks";
import { convertedOnce } from "./convert";

const STAGE_NAMES: Record<Stage, string> = { text: "Encoding the prompt", denoise: "Denoising", decode: "Decoding" };

export type GenerateFlags = GenerateRequest & {
  model: string;
  models: string;
  out?: string;
  dryRun?: boolean;
  json?: boolean;
  log?: string;
  visdom?: string;
};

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

function describe({ settings: { model, size, frames, steps, seed }, modelBytes }: Plan): string {
  return `${model}: ${size}, ${frames} frames, ${steps} steps, seed ${seed}, ${formatBytes(modelBytes)} of weights`;
}

function describeDevice({ device, gpuBytes, estimatedSeconds }: DevicePlan): string {
  const memory = gpuBytes > 0 ? `, in ${formatBytes(gpuBytes)} of GPU memory` : "";
  return `About ${formatDuration(estimatedSeconds)} on ${device}${memory}`;
}

/** Only a browser can measure the device. Without one the rest of the plan still stands. */
async function dryRun(
  plan: Plan,
  measure: () => Promise<DevicePlan>,
  json: boolean | undefined,
  reporter: Reporter,
): Promise<void> {
  const { findChrome } = await import("../chrome");
  const measured = existsSync(findChrome() ?? "") ? await measure() : undefined;
  const unmeasured: Notice = {
    code: "not-measured",
    message: "No Chrome was found, so time and GPU memory are not estimated.",
  };
  const result = measured ?? { ...plan, notices: [...plan.notices, unmeasured] };
  if (json) return console.log(JSON.stringify(result));
  for (const { message } of result.notices) reporter.say(`Note: ${message}`);
  console.log(describe(result));
  if (measured) console.log(describeDevice(measured));
}

/** Tells the user what the job does, and keeps what `--json` reports. */
class Journal {
  device = "";
  peakGpuBytes = 0;
  readonly stages: Partial<Record<Stage, string>> = {};
  readonly notices: Notice[] = [];
  readonly sinks: Sink[] = [];

  constructor(private readonly reporter: Reporter) {}

  record(event: JobEvent): void {
    if (this.reporter.signal.aborted) return;
    if (event.type === "device") {
      this.reporter.say(`Running on ${(this.device = event.description)}`);
    } else if (event.type === "notice") {
      this.notices.push({ code: event.code, message: event.message });
      this.reporter.say(`Note: ${event.message}`);
    } else if (event.type === "progress") {
      this.reporter.progress(
        event.task === "loading" ? "Loading the DiT" : STAGE_NAMES[event.stage],
        event.done,
        event.total,
      );
    } else if (event.type === "metric") {
      const { type, ...metric } = event;
      if (metric.name === "peakGpuBytes") this.peakGpuBytes = metric.value;
      for (const sink of this.sinks) sink.write(metric);
    } else if (event.type === "stage") {
      this.stages[event.stage] = event.status;
      if (event.status === "cached") this.reporter.say(`${STAGE_NAMES[event.stage]}: cached`);
    }
  }
}

export async function generate(
  { model, models, out, dryRun: planOnly, json, log, visdom, ...fields }: GenerateFlags,
  reporter: Reporter,
): Promise<void> {
  // A bad request is refused before the browser starts.
  const request = parseRequest(fields);
  if (out === undefined && !planOnly)
    throw new TabreelError("invalid-request", "--out is missing. Give a .mp4 file or a folder.");
  const output = out === undefined ? undefined : new Output(out);
  const { id, pack } = await locate(model, models, reporter);
  const job = planJob({ ...request, model: id }, await readManifest(pack), {
    format: output?.format ?? "mp4",
    previews: false,
  });
  const plan = summarizePlan(job, job.blobs);
  output?.checkRoomFor(plan.settings.frames);

  const journal = new Journal(reporter);
  const seeded = { ...fields, model: id, seed: plan.settings.seed };
  // Playwright takes a while to load, and only this command needs it.
  const { withHeadlessApp } = await import("../headless");
  const inBrowser = <T>(use: Parameters<typeof withHeadlessApp<T>>[3]): Promise<T> =>
    withHeadlessApp(new Map([[id, pack]]), reporter.signal, (event) => journal.record(event), use);
  if (planOnly || !output)
    return dryRun(plan, () => inBrowser((_, measure) => measure(seeded, job.format)), json, reporter);

  const [run, warn] = [`${id}-${plan.settings.seed}`, (message: string): void => reporter.say(message)];
  if (visdom !== undefined) journal.sinks.push(visdomSink(visdom, run, warn));
  if (log !== undefined) journal.sinks.push(logSink(log, run, warn));
  reporter.say(describe(plan));
  const started = performance.now();
  const files = await inBrowser((generate) => generate(seeded, job.format));
  reporter.signal.throwIfAborted();
  await output.write(files);
  await Promise.all(journal.sinks.map((sink) => sink.close()));
  const { device, stages, notices, peakGpuBytes } = journal;
  const seconds = Math.round(performance.now() - started) / 1000;
  const report = { out: output.path, ...plan, notices, device, stages, peakGpuBytes, seconds };
  console.log(json ? JSON.stringify(report) : output.path);
}
