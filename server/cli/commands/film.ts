/** `tabreel film`. */
import { existsSync } from "node:fs";
import { dirname, join, parse, resolve } from "node:path";
import * as v from "valibot";
import { mapSeries } from "../../../src/core/async";
import type { Manifest } from "../../../src/models/manifest";
import { checkRequest } from "../../../src/pipeline/plan/check-request";
import type { FilmOutline } from "../../../src/pipeline/plan/export";
import { shotModel, shotRequest } from "../../../src/pipeline/plan/shot";
import { mapFilmFiles } from "../../../src/request/film/files";
import { shotError, type Film, type Shot } from "../../../src/request/film/schema";
import { fieldsFor, pickFields } from "../../../src/request/options";
import { refuse } from "../../../src/request/refuse";
import { ModelId, parseRequest, type OptionValues } from "../../../src/request/schema";
import { assertWritable } from "../../files";
import type { Reporter } from "../../reporter";
import { readFilmFile } from "../film-file";
import type { HeadlessApp } from "../headless";
import { isFound } from "../input-files";
import { JobSetup, type SetupFlags } from "../job-setup";
import { Output, writeWhole } from "../output";
import { ShotFolder, type ShotClip } from "../shot-folder";

type DeviceFlags = OptionValues<"backend" | "precision" | "kernels" | "memory">;

export interface FilmFlags extends SetupFlags, DeviceFlags {
  out?: string;
  shots?: string;
  dryRun?: boolean;
  json?: boolean;
}

interface PreparedFilm {
  /** With its files found, and each shot's model and seed filled in. */
  film: Film;
  clips: (ShotClip | undefined)[];
  folder: ShotFolder;
  output: Output<"mp4" | "webm" | "gif"> | undefined;
}

/** Gives each shot to generate the id of its model, which may be named by a path from the film's folder. */
function locateModels(film: Film, home: string, setup: JobSetup): Promise<{ shot: Shot; manifest?: Manifest }[]> {
  return mapSeries(film.shots, async (given, index) => {
    if (given.clip !== undefined) return { shot: given };
    try {
      const name = shotModel(given, film);
      const { id, manifest } = await setup.locate(v.is(ModelId, name) ? name : resolve(home, name));
      const shot = { ...given, model: id };
      // A shot that continues is checked in the browser, which can read the clip before it.
      if (shot.transition !== "continue") checkRequest(parseRequest(shotRequest(shot, film, manifest)), manifest);
      return { shot, manifest };
    } catch (error) {
      throw shotError(index, error);
    }
  });
}

/** Refuses all that can be refused before the browser starts. */
async function prepareFilm(file: string, flags: FilmFlags, setup: JobSetup): Promise<PreparedFilm> {
  const device = pickFields(flags, fieldsFor("device"));
  parseRequest({ prompt: "", ...device });
  const given = await readFilmFile(file, setup.reporter);
  if (flags.out === undefined && !flags.dryRun)
    refuse("--out is missing. Give a .mp4, .webm or .gif file, or a folder.");
  const output = flags.out === undefined ? undefined : new Output(flags.out, ["mp4", "webm", "gif"]);
  const { dir: home, name } = parse(resolve(file));
  const located = await locateModels(given, home, setup);
  const named = { ...given, model: undefined, shots: located.map(({ shot }) => shot) };
  const found = await mapFilmFiles(named, async (source, field) => {
    const value = await setup.inputs.findOne(source, field, home);
    if (output && isFound(value) && value.paths.includes(output.path))
      refuse(`${field} is the file that --out would replace.`);
    return value;
  });

  const folder = new ShotFolder(resolve(flags.shots ?? join(home, `${name}.shots`)));
  const clips = await folder.takesFor(
    found,
    located.map(({ manifest }) => manifest),
  );
  const unmade = clips.find((clip) => clip && !existsSync(clip.path));
  if (unmade && !flags.dryRun) assertWritable(unmade.path, "--shots");
  const shots = found.shots.map((shot, index) =>
    clips[index] ? { ...device, ...shot, seed: clips[index].seed } : shot,
  );
  return { film: { ...found, shots, format: output?.format ?? given.format }, clips, folder, output };
}

function captionsPath({ path, format }: Output<string>): string {
  return format === "png" ? join(path, "captions.vtt") : join(dirname(path), `${parse(path).name}.vtt`);
}

/** Gives what was, or in a dry run would be, made. */
async function makeFilm(
  { film, clips, folder, output }: PreparedFilm,
  app: HeadlessApp,
  { backend, memory, dryRun }: FilmFlags,
  setup: JobSetup,
): Promise<FilmOutline> {
  const { reporter } = setup;
  const made = clips.map((clip) => (clip && existsSync(clip.path) ? clip.path : undefined));
  const options = { made, backend, memory };
  const unenhanced = film.shots.map((shot) => (setup.hasEndpoint && shot.enhance ? { ...shot, enhance: false } : shot));
  const outline = await app.outlineFilm({ ...film, shots: unenhanced }, options);
  const { size, fps, seconds, frames, missing } = outline;
  output?.checkRoomFor(frames);
  const length = `${film.shots.length} ${film.shots.length === 1 ? "shot" : "shots"}, ${Number(seconds.toFixed(2))} s`;
  const work = missing.length > 0 ? missing.map((index) => index + 1).join(", ") : "none";
  reporter.say(`${length} at ${size} and ${fps} fps. Shots to make: ${work}`);
  if (dryRun || !output) return outline;

  await folder.saveRecord();
  const shots = await mapSeries(film.shots, async (shot, index) => {
    const { prompt = "", seed } = shot;
    return seed !== undefined && missing.includes(index)
      ? setup.enhancedAtEndpoint({ ...shot, prompt, seed })
      : unenhanced[index];
  });
  const { files, captions } = await app.makeFilm({ ...film, shots }, options, async (index, write) => {
    const clip = clips[index];
    if (!clip) return;
    await writeWhole(clip.path, write);
    reporter.say(`Shot ${index + 1}, seed ${clip.seed}: ${clip.path}`);
  });
  reporter.signal.throwIfAborted();
  await output.write(files);
  if (captions !== undefined) await writeWhole(captionsPath(output), captions);
  return outline;
}

export async function film(file: string, flags: FilmFlags, reporter: Reporter): Promise<void> {
  const setup = new JobSetup(flags, reporter);
  try {
    const prepared = await prepareFilm(file, flags, setup);
    const { missing, notices, ...measures } = await setup.inBrowser((app) => makeFilm(prepared, app, flags, setup));
    const { output, clips } = prepared;
    const captions = output && prepared.film.captions === "vtt" ? captionsPath(output) : undefined;
    const shots = clips.map((clip, index) => {
      const status = missing.includes(index) ? (flags.dryRun ? "waiting" : "made") : "skipped";
      return clip ? { status, seed: clip.seed, clip: clip.path } : { status: "given" };
    });
    const report = {
      out: output?.path,
      captions,
      ...measures,
      shots,
      notices: flags.dryRun ? notices : setup.log.notices,
    };
    if (flags.json) console.log(JSON.stringify(report));
    else if (flags.dryRun) for (const { message } of notices) reporter.say(`Note: ${message}`);
    else console.log([output?.path, ...(captions ? [captions] : [])].join("\n"));
  } finally {
    await setup.close();
  }
}
