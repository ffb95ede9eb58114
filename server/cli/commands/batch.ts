/** `generate --batch`. */
import { existsSync, readFileSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as v from "valibot";
import { mapSeries, oncePerKey } from "../../../src/core/async";
import { fingerprint } from "../../../src/core/bytes";
import { logError } from "../../../src/core/debug-log";
import { TabreelError, toTabreelError } from "../../../src/core/errors";
import { quote } from "../../../src/core/validate";
import { checkRequest } from "../../../src/pipeline/plan/check-request";
import { checkBatchSize, readBatchFile, type BatchJob } from "../../../src/request/batch/parse";
import { atLine, Problems } from "../../../src/request/batch/problems";
import { kindOf, preparedInGroups } from "../../../src/request/batch/run";
import { checkIdea } from "../../../src/request/enhancement";
import { mapFiles } from "../../../src/request/files";
import { withoutDeviceOptions } from "../../../src/request/options";
import { refuse } from "../../../src/request/refuse";
import { ModelId, parseRequest, randomSeed, type AnyRequest } from "../../../src/request/schema";
import type { Reporter } from "../../reporter";
import type { HeadlessApp } from "../headless";
import { fileHasher, isUrl } from "../input-files";
import type { JobLog } from "../job-log";
import type { JobSetup } from "../job-setup";
import { Output, writeWhole, type WriteFile } from "../output";

/** In the output folder: what each clip was made from, so that a row or a file that has changed is made again. */
const LEDGER = ".tabreel-batch.json";
const Ledger = v.pipe(v.string(), v.parseJson(), v.record(v.string(), v.string()));
/** The rows from which a check is worth showing. */
const LONG_BATCH = 20;
/** The browser has nothing to add about these, so rows that differ only in them are checked there as one. */
const CHECKED_ALREADY = { prompt: "", steps: undefined, guidance: undefined, shift: undefined };

interface BatchOptions {
  file: string;
  encoding: string | undefined;
  out: string | undefined;
  defaults: Partial<AnyRequest>;
  dryRun: boolean;
  json: boolean;
}

interface Entry extends BatchJob {
  request: AnyRequest & { seed: number };
  /** Of the row, and of the files that it names. */
  digest: string;
  status: "waiting" | "skipped" | "made" | "failed";
  error?: string;
  ranOn?: JobLog["ranOn"];
}

/** One that is missing or damaged is empty. */
function readLedger(path: string): Map<string, string> {
  const parsed = existsSync(path) ? v.safeParse(Ledger, readFileSync(path, "utf8")) : undefined;
  return new Map(parsed?.success ? Object.entries(parsed.output) : []);
}

function progressOf(label: string, reporter: Reporter): (done: number, total: number) => void {
  return (done, total) => {
    reporter.signal.throwIfAborted();
    if (total >= LONG_BATCH) reporter.progress(label, done, total);
  };
}

/** Checks all that needs no browser. */
async function readEntries(options: BatchOptions, output: Output | undefined, setup: JobSetup): Promise<Entry[]> {
  const { file, encoding, defaults } = options;
  const { inputs, reporter } = setup;
  const stats = statSync(file, { throwIfNoEntry: false });
  if (!stats?.isFile()) refuse(`--batch must be a file; got ${quote(file)}.`);
  checkBatchSize(stats.size);
  // A flag's file is named from here, and a row's from the batch file.
  const given = await mapFiles(defaults, (source) =>
    typeof source === "string" && !isUrl(source) ? resolve(source) : source,
  );
  const problems = new Problems();
  const batch = await readBatchFile(readFileSync(file), file, { defaults: given, encoding }, problems);
  for (const note of batch.notes) reporter.say(`Note: ${note}`);
  if (batch.ignoredColumns.length > 0)
    reporter.say(`Note: These are no fields, and are passed over: ${batch.ignoredColumns.map(quote).join(", ")}`);

  const modelOf = ({ model = "starter" }: AnyRequest): string =>
    model === defaults.model || v.is(ModelId, model) ? model : resolve(dirname(file), model);
  const toHashes = fileHasher();
  async function entryOf(job: BatchJob): Promise<Entry> {
    output?.checkName(job.name);
    const { id: model, manifest } = await setup.locate(modelOf(job.request));
    const request = parseRequest({ ...job.request, model });
    checkRequest(request, manifest);
    if (request.enhance) checkIdea({ idea: request.prompt, seed: 0 });
    const found = await inputs.find({ ...job.request, model }, dirname(file));
    const digest = await fingerprint([job.id, withoutDeviceOptions(await mapFiles(found, toHashes))]);
    return { ...job, request: { ...found, seed: request.seed ?? randomSeed() }, digest, status: "waiting" };
  }
  const entries = await problems.map(batch.jobs, entryOf, progressOf("Checking the rows", reporter));
  problems.throwIfAny();
  return entries;
}

/** Reads the jobs' files, and asks whether the browser can write their clips. */
async function checkInBrowser(entries: Entry[], app: HeadlessApp, setup: JobSetup): Promise<void> {
  const problems = new Problems();
  const checked = oncePerKey<unknown>();
  function check(entry: Entry): Promise<unknown> {
    const request = { ...entry.request, ...(setup.hasEndpoint && { enhance: false }) };
    return checked(kindOf({ ...request, ...CHECKED_ALREADY }), async () =>
      app.outline(await app.attach(request), "mp4"),
    );
  }
  await problems.map(entries, check, progressOf("Checking the jobs", setup.reporter));
  problems.throwIfAny();
}

async function makeAll(
  entries: Entry[],
  app: HeadlessApp,
  setup: JobSetup,
  keep: (entry: Entry, clip: WriteFile) => Promise<void>,
): Promise<void> {
  const { reporter } = setup;
  const fail = (entry: Entry, error: unknown): void => {
    reporter.signal.throwIfAborted();
    Object.assign(entry, { status: "failed", error: toTabreelError(error).message });
    reporter.say(atLine(entry.line, error).message);
    logError(`The job of line ${entry.line} failed`, error);
  };
  async function prepare(group: Entry[]): Promise<Entry[]> {
    for (const entry of group) {
      await setup.enhancedAtEndpoint(entry.request).then(
        (request) => (entry.request = request),
        (error: unknown) => fail(entry, error),
      );
    }
    const ready = group.filter(({ status }) => status === "waiting");
    await app.openBatch(await mapSeries(ready, ({ request }) => app.attach(request)));
    return ready;
  }
  for await (const entry of preparedInGroups(entries, prepare)) {
    reporter.say(`Job ${entries.indexOf(entry) + 1} of ${entries.length}: ${entry.name}, seed ${entry.request.seed}`);
    await app
      .nextClip()
      .then((clip) => keep(entry, clip))
      .catch((error: unknown) => fail(entry, error));
  }
}

export async function runBatch(options: BatchOptions, setup: JobSetup): Promise<void> {
  const { out, dryRun, json } = options;
  const { log, reporter } = setup;
  if (out === undefined && !dryRun) refuse("--out is missing. Give a folder for the clips.");
  const output = out === undefined ? undefined : new Output(out);
  if (output?.format === "mp4") refuse(`with --batch, --out must be a folder; got ${quote(out ?? "")}.`);
  output?.checkName(LEDGER);
  const pathOf = (name: string): string => (out === undefined ? name : join(resolve(out), name));
  const entries = await readEntries(options, output, setup);

  const ledger = output ? readLedger(pathOf(LEDGER)) : new Map<string, string>();
  for (const entry of entries)
    if (ledger.get(entry.name) === entry.digest && existsSync(pathOf(entry.name))) entry.status = "skipped";
  const waiting = entries.filter(({ status }) => status === "waiting");
  if (waiting.length < entries.length)
    reporter.say(`${entries.length - waiting.length} of ${entries.length} jobs are finished already.`);

  async function keep(entry: Entry, clip: WriteFile): Promise<void> {
    await writeWhole(pathOf(entry.name), clip);
    await writeWhole(pathOf(LEDGER), JSON.stringify(Object.fromEntries(ledger.set(entry.name, entry.digest)), null, 2));
    Object.assign(entry, { status: "made", ranOn: log.ranOn });
    if (!json) console.log(pathOf(entry.name));
  }

  if (waiting.length > 0) {
    await setup.inBrowser(async (app) => {
      await checkInBrowser(waiting, app, setup);
      if (!dryRun) await makeAll(waiting, app, setup, keep);
    });
  }
  const jobs = entries.map(({ line, name, request: { prompt }, status, error, ranOn }) => ({
    line,
    out: pathOf(name),
    prompt,
    status,
    error,
    ...ranOn,
  }));
  if (json) console.log(JSON.stringify({ jobs }));
  else if (dryRun)
    console.log(jobs.map(({ out, status }) => (status === "skipped" ? `${out} (finished)` : out)).join("\n"));
  const failures = jobs.filter(({ status }) => status === "failed").length;
  const advice = "The same command tries only those again.";
  if (failures > 0) throw new TabreelError("failed", `${failures} of ${jobs.length} jobs failed. ${advice}`);
}
