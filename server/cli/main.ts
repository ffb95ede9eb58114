#!/usr/bin/env node
import { join, resolve } from "node:path";
import { Command, CommanderError, Option } from "commander";
import manifest from "../../package.json";
import { formatLogEntry, logError, watchLog } from "../../src/core/debug-log";
import { toTabreelError, type ErrorCode } from "../../src/core/errors";
import { CATALOGUE_IDS } from "../../src/convert/catalogue";
import { QUANTIZATIONS } from "../../src/convert/recipe";
import { BatchError } from "../../src/request/batch/problems";
import { fieldsFor } from "../../src/request/options";
import { defaultStore, homeFolder } from "../files";
import { terminalReporter, type Reporter } from "../reporter";
import { convertCommand, type ConvertFlags } from "./commands/convert";
import { doctor, type DoctorOptions } from "./commands/doctor";
import { enhance, type EnhanceFlags } from "./commands/enhance";
import { exportSite, type ExportOptions } from "./commands/export";
import type { FilmFlags } from "./commands/film";
import { generate, type GenerateFlags } from "./commands/generate";
import { listModels, removeModel, verifyModels } from "./commands/models";
import { pull } from "./commands/pull";
import { serve, type ServeOptions } from "./commands/serve";
import { flagFor, number, repeated, requestFlags } from "./request-flags";

const EXIT = { done: 0, failed: 1, badRequest: 2, interrupted: 130 };
const BAD_REQUESTS: ErrorCode[] = ["invalid-request", "model-not-found"];

function modelsOption(): Option {
  return new Option("--models <dir>", "the folder of packs")
    .default(join(homeFolder(), "models"))
    .argParser((dir) => resolve(dir));
}

function tokenOption(description: string): Option {
  return new Option("--token <token>", description).env("TABREEL_TOKEN");
}

const STORE_HELP = "the folder, or s3://BUCKET/PREFIX, that the server and the workers share";
const BASE_HELP = "the model, pack or Diffusers folder with the other parts";
const HUB_HELP = "a mirror of Hugging Face for visitors to install from";
const NO_HUB_HELP = "let visitors install only this site's packs";
const ENHANCER_HELP = "an installed enhancer, or the URL of an OpenAI-compatible API";

/** Where a command's jobs find their enhancer and their remote stages. */
function withSetupOptions(command: Command): Command {
  return command
    .option("--base <id|dir>", `for a --model that is one file: ${BASE_HELP} (default: an installed Wan model)`)
    .option("--enhancer <id|url>", ENHANCER_HELP)
    .option("--enhancer-model <name>", "the model to ask that API for")
    .option("--remote <url>", "run some stages on this server")
    .addOption(tokenOption("that server's token"))
    .option("--remote-stages <list>", "any of text, audio, picture, encode and denoise (default: text,denoise)")
    .option("--remote-jobs <n>", "the most rows or shots that it gets at once (default: what it allows)", number);
}

function buildProgram(reporter: Reporter): Command {
  const program = new Command("tabreel")
    .description(manifest.description)
    .version(manifest.version)
    .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, "invalid-request:")) })
    .exitOverride();

  program
    .command("serve")
    .description("serve the app and the installed models")
    .option("--port <n>", "0 picks a free one", number, 8080)
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .addOption(modelsOption())
    .option("--pull <id>", "first pull this model, if it is not installed")
    .option("--embed-origin <origin>", "let only this site embed the widget; can be repeated", repeated)
    .option("--hub <url>", HUB_HELP)
    .option("--no-hub", NO_HUB_HELP)
    .option("--max-connections <n>", "from one address (default: 256, and any number from a private one)", number)
    .option("--redis <url>", "also take jobs, for the workers on this Redis or Valkey")
    .addOption(tokenOption("the main token of the job routes"))
    .addOption(new Option("--metrics-token <token>", "the token that /metrics then needs").env("TABREEL_METRICS_TOKEN"))
    .option("--store <dir|url>", STORE_HELP, defaultStore())
    .option("--expire <seconds>", "how long tensors and finished jobs are kept (default: 21600)", number)
    .option("--max-queue <n>", "the jobs that can wait in one queue (default: 100)", number)
    .option("--max-body <mb>", "the size of a job (default: 256)", number)
    .option("--max-rate <n>", "the main token's jobs in a minute (default: 6000)", number)
    .action((options: ServeOptions) => serve(options, reporter));

  program
    .command("worker")
    .description("run stages for a server's callers")
    .requiredOption("--redis <url>", "the server's Redis or Valkey")
    .option("--stages <list>", "any of text, audio, picture, encode and denoise", "text,denoise")
    .option("--model <id>", "a model to run; can be repeated (default: all that are installed)", repeated)
    .option("--store <dir|url>", STORE_HELP, defaultStore())
    .option("--backend <name>", "auto, webgpu or native", "auto")
    .option("--gpu <name>", "a part of the name of the adapter to use, or its PCI address")
    .option("--all-gpus", "run a worker on each GPU, or on each that --gpu names")
    .addOption(flagFor("precision").default("auto"))
    .addOption(flagFor("kernels").default("auto"))
    .option("--threads <n>", "for the native runtime; 0 is one for each core", number, 0)
    .option("--memory <gb>", "what each stage stays within", number, 4)
    .addOption(modelsOption())
    .action(async (flags: unknown) => (await import("./commands/worker")).worker(flags, reporter));

  const generateCommand = program.command("generate").description("make a clip in headless Chrome");
  for (const flag of requestFlags()) generateCommand.addOption(flag);
  withSetupOptions(generateCommand)
    .option("--batch <file>", "many jobs: CSV, JSON, or one prompt a line. Other flags are their defaults")
    .option("--encoding <name>", "that file's, such as windows-1252 or shift_jis (default: detected)")
    .option("--out <path>", "a .mp4 file, or a folder for PNG frames or a batch's clips")
    .option("--log <file>", "append the job's metrics as JSON Lines")
    .option("--visdom <url>", "chart them on a Visdom server")
    .option("--dry-run", "print the download, the GPU memory and the time, and make nothing")
    .option("--json", "print the result as JSON")
    .addOption(modelsOption())
    .action((flags: GenerateFlags) => generate(flags, reporter));

  const filmCommand = program
    .command("film")
    .description("make the shots of a film that have changed, and export it")
    .argument("<file>", "the film, as JSON")
    .option("--out <path>", "a .mp4, .webm or .gif file, or a folder for PNG frames")
    .option("--shots <dir>", "where the shots' clips are kept (default: NAME.shots, beside the film)");
  for (const field of fieldsFor("device")) filmCommand.addOption(flagFor(field));
  withSetupOptions(filmCommand)
    .option("--dry-run", "check the film, say which shots have to be made, and make nothing")
    .option("--json", "print the result as JSON")
    .addOption(modelsOption())
    .action(async (file: string, flags: FilmFlags) => (await import("./commands/film")).film(file, flags, reporter));

  program
    .command("enhance")
    .description("turn a few words into a detailed prompt")
    .argument("<prompt>")
    .addOption(flagFor("seed"))
    .option("--enhancer <id|url>", ENHANCER_HELP)
    .option("--enhancer-model <name>", "the model to ask that API for")
    .addOption(flagFor("backend"))
    .option("--json", "print both prompts and the seed as JSON")
    .addOption(modelsOption())
    .action((prompt: string, flags: EnhanceFlags) => enhance(prompt, flags, reporter));

  program
    .command("pull")
    .description("download, convert and verify a model from the catalogue")
    .argument("<id>", CATALOGUE_IDS.join(", "))
    .addOption(modelsOption())
    .action((id: string, { models }: { models: string }) => pull(id, models, reporter));

  program
    .command("convert")
    .description(
      "make a pack from a Diffusers folder, a DiT or text encoder file, a RIFE or WebSR checkpoint, or an instruct model",
    )
    .argument("<source>")
    .requiredOption("--out <dir>", "the pack's folder")
    .option("--base <id|dir>", `for one file: ${BASE_HELP}`)
    .addOption(flagFor("sampler"))
    .addOption(flagFor("steps"))
    .addOption(flagFor("guidance"))
    .addOption(flagFor("shift"))
    .addOption(
      new Option("--quantize <mode>", "int8 is an 8-bit DiT and a 4-bit text encoder")
        .choices(Object.keys(QUANTIZATIONS))
        .default("int8"),
    )
    .addOption(modelsOption())
    .action(async (source: string, flags: ConvertFlags) => {
      await convertCommand(source, flags, reporter);
      console.log(resolve(flags.out));
    });

  program
    .command("export")
    .description("write the app, the widget, the SDK and packs as a static site")
    .argument("<dir>")
    .option("--model <id>", "a pack to include; can be repeated (default: starter)", repeated)
    .option("--models-url <url>", "also offer the packs in this folder on another host")
    .option("--hub <url>", HUB_HELP)
    .option("--no-hub", NO_HUB_HELP)
    .option("--whole-blobs", "write every pack whole, in files of up to 64 MiB")
    .addOption(modelsOption())
    .action((dir: string, options: ExportOptions) => exportSite(dir, options, reporter));

  program
    .command("doctor")
    .description("check this machine's browser and GPU, or a deployment's headers and hashes")
    .argument("[url]", "where the app is served, or an exported folder")
    .option("--quick", "check the blobs' sizes, and download only the smallest")
    .option("--retest", "run this machine's kernel self-test again")
    .option("--json", "print the findings as JSON")
    .addOption(modelsOption())
    .action((url: string | undefined, options: DoctorOptions) => doctor(url, options, reporter));

  const modelsCommand = program
    .command("models")
    .description("list, verify or remove models")
    .addOption(modelsOption());
  const folder = (): string => modelsCommand.opts<{ models: string }>().models;
  modelsCommand
    .command("list", { isDefault: true })
    .description("show the installed models and the catalogue")
    .option("--json", "print them as JSON")
    .action(({ json = false }: { json?: boolean }) => listModels(folder(), json, reporter));
  modelsCommand
    .command("verify")
    .description("check every blob's size and hash")
    .argument("[id]", "all models if not given")
    .action((id: string | undefined) => verifyModels(id, folder(), reporter));
  modelsCommand
    .command("remove")
    .description("delete a model")
    .argument("<id>")
    .action((id: string) => removeModel(id, folder()));

  return program;
}

async function main(): Promise<number> {
  const interrupt = new AbortController();
  // The first signal lets the command clean up. With the handler gone, a second one ends the process.
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"]) process.once(name, () => interrupt.abort());
  const reporter = terminalReporter(interrupt.signal);
  if (process.env.TABREEL_DEBUG)
    watchLog((entry) => {
      for (const line of formatLogEntry(entry).split("\n")) reporter.say(line);
    });
  try {
    await buildProgram(reporter).parseAsync();
    return EXIT.done;
  } catch (thrown) {
    if (interrupt.signal.aborted) return EXIT.interrupted;
    if (thrown instanceof CommanderError) return thrown.exitCode === 0 ? EXIT.done : EXIT.badRequest;
    const error = toTabreelError(thrown);
    const lines = error.message.split("\n");
    for (const line of error instanceof BatchError ? lines : lines.slice(0, 1)) reporter.say(line);
    logError("The command failed", thrown);
    return BAD_REQUESTS.includes(error.code) ? EXIT.badRequest : EXIT.failed;
  }
}

process.exitCode = await main();
