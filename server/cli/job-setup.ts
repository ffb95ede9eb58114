/** Where the CLI's jobs find their models, their files, their enhancer and any remote stages, and where they report. */
import { basename, resolve } from "node:path";
import * as v from "valibot";
import { oncePerKey } from "../../src/core/async";
import type { Manifest } from "../../src/models/manifest";
import { askEndpoint, checkEndpoint, type Endpoint } from "../../src/net/chat-endpoint";
import { fetchManifest } from "../../src/net/pack-host";
import { checkIdea } from "../../src/request/enhancement";
import { refuse } from "../../src/request/refuse";
import { parseRemote, splitStages, type Remote } from "../../src/request/remote";
import { ModelId, type AnyRequest } from "../../src/request/schema";
import type { PageOptions } from "../../src/ui/headless/protocol";
import { isFile } from "../files";
import { findModel, installedPacks, isModelId, isPack, readManifest, readPacks } from "../packs/installed";
import type { Reporter } from "../reporter";
import { convertedOnce, fileConvertedOnce } from "./commands/convert";
import type { HeadlessApp } from "./headless";
import { InputFiles, isUrl } from "./input-files";
import { JobLog } from "./job-log";

export interface SetupFlags {
  models: string;
  /** The model from which a model that is one file takes its other parts. */
  base?: string | undefined;
  remote?: string | undefined;
  token?: string | undefined;
  remoteStages?: string | undefined;
  remoteJobs?: unknown;
  /** An installed enhancer, or the URL of an endpoint. */
  enhancer?: string | undefined;
  enhancerModel?: string | undefined;
}

export class JobSetup {
  readonly inputs: InputFiles;
  readonly log: JobLog;
  readonly remote: Remote | undefined;
  private readonly endpoint: Endpoint | undefined;
  private readonly located = oncePerKey<{ id: string; manifest: Manifest }>();
  /** The folders of the models that were located, by id. */
  private readonly packs = new Map<string, string>();
  /** Set once a model is found only on the remote server. */
  private host: string | undefined;

  constructor(
    private readonly flags: SetupFlags,
    readonly reporter: Reporter,
  ) {
    this.inputs = new InputFiles(reporter.signal);
    this.log = new JobLog(reporter);
    const { remote: url, token, remoteStages, remoteJobs, enhancer = "", enhancerModel: model } = flags;
    if (url === undefined && (remoteStages ?? remoteJobs) !== undefined)
      refuse("--remote-stages and --remote-jobs need --remote.");
    if (url !== undefined && !token) refuse("--remote needs --token, or TABREEL_TOKEN.");
    this.remote =
      url === undefined
        ? undefined
        : parseRemote({ url, token, stages: remoteStages && splitStages(remoteStages), jobsAtOnce: remoteJobs });
    this.endpoint = isUrl(enhancer)
      ? checkEndpoint({ url: enhancer, model, key: process.env.TABREEL_ENHANCER_KEY })
      : undefined;
  }

  /** `model` is an installed model's id, one of the remote server's, a pack, a Diffusers folder or one file. */
  locate(model: string): Promise<{ id: string; manifest: Manifest }> {
    return this.located(model, () => this.search(model));
  }

  /** An endpoint is asked from here, as the browser reaches nothing but its hosts. */
  async enhancedAtEndpoint<Request extends AnyRequest & { seed: number }>(request: Request): Promise<Request> {
    const { endpoint, reporter } = this;
    const { prompt: idea = "", seed } = request;
    if (!endpoint || !request.enhance) return request;
    reporter.say(`Note: The prompt is sent to ${new URL(endpoint.url).origin} to be enhanced.`);
    const prompt = await askEndpoint(endpoint, checkIdea({ idea, seed }), reporter.signal, () => undefined);
    return { ...request, prompt, originalPrompt: idea, enhance: false };
  }

  get hasEndpoint(): boolean {
    return this.endpoint !== undefined;
  }

  async inBrowser<T>(use: (app: HeadlessApp) => Promise<T>): Promise<T> {
    const { remote, host, flags, reporter } = this;
    // Playwright takes a while to load, and only these commands need it.
    const { withHeadlessApp } = await import("./headless");
    const helpers = (await readPacks(installedPacks(flags.models))).filter(({ manifest }) => "kind" in manifest);
    const packs = new Map([...helpers.map(({ id, folder }) => [id, folder] as const), ...this.packs]);
    const options: PageOptions = {
      models: host,
      remote: remote && { ...remote, token: flags.token ?? "" },
      enhancer: this.endpoint ? undefined : flags.enhancer,
    };
    return withHeadlessApp(packs, reporter.signal, use, options, (event) => this.log.record(event));
  }

  /** Deletes the downloaded inputs, and waits for the metrics to be delivered. */
  async close(): Promise<void> {
    await Promise.all([this.inputs.close(), ...this.log.sinks.map((sink) => sink.close())]);
  }

  private async packOf(folder: string): Promise<string> {
    return isPack(folder) ? resolve(folder) : convertedOnce(folder, this.reporter);
  }

  private async search(model: string): Promise<{ id: string; manifest: Manifest }> {
    const installed = installedPacks(this.flags.models);
    const isId = isModelId(installed, model);
    if (isId && !installed.has(model) && this.remote) {
      this.host = `${this.remote.url}models/`;
      return { id: model, manifest: await fetchManifest(this.host, model, this.reporter.signal) };
    }
    const isOneFile = !isId && isFile(model);
    const pack = isOneFile
      ? await fileConvertedOnce(model, this.flags, this.reporter)
      : await this.packOf(findModel(installed, model, "folder"));
    const name = isId ? model : basename(resolve(model));
    let id = v.is(ModelId, name) ? name : isOneFile ? "file" : "folder";
    // Two folders of a batch may have one name.
    if ((this.packs.get(id) ?? pack) !== pack) id = `${id.slice(0, 70)}-${this.packs.size + 1}`;
    this.packs.set(id, pack);
    return { id, manifest: await readManifest(pack) };
  }
}
