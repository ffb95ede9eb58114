/** The request's types and checks, made from the table in `options.ts`. */
import * as v from "valibot";
import type { Size } from "../core/tensor";
import { Flag, integerBetween, numberBetween, oneOf, textUpTo, validate } from "../core/validate";
import type { LiveSource, MaskDrawing } from "./inputs";
import { FramesSource, LIMITS, LoraChoice, MaskSource, MediaSource, SoundSource } from "./inputs";
import type { Field, FieldWith, Option, OPTIONS } from "./options";
import { MAX_FPS, MAX_SIDE, MIN_SIDE, optionRows } from "./options";

const MAX_PROMPT_CHARS = 20_000;
/** Nothing tells a page how much memory a GPU has. Ordinary ones have at least this many gigabytes. */
export const DEFAULT_MEMORY = 4;
export const DEFAULT_MAX_LAG = 60;
/** TurboDiffusion's advice for quality, for a sparse pack that names none. */
export const DEFAULT_ATTENTION_RATIO = 0.15;

interface ValueOfKind {
  whole: number;
  number: number;
  word: string;
  flag: boolean;
  model: string;
  size: string;
  prompt: string;
  prompts: string[];
  loras: LoraChoice[];
  picture: MediaSource;
  pictures: MediaSource[];
  frames: FramesSource;
  mask: FramesSource | MaskDrawing;
  sound: MediaSource | LiveSource;
}

/** What a caller gives for a field, and what that is once it has been checked. */
type Given<Name extends Field> = (typeof OPTIONS)[Name] extends { choices: readonly (infer Choice)[] }
  ? Choice
  : ValueOfKind[(typeof OPTIONS)[Name]["kind"]];
type Checked<Name extends Field> = Name extends "size" ? Size : Given<Name>;

export type OptionValues<Names extends Field> = { [Name in Names]?: Given<Name> | undefined };

/** What a caller asks for. The CLI's flags are these fields in kebab case. */
export type GenerateRequest = OptionValues<Field> & { prompt: string };
/** The same, or one with `audio` and no prompt. */
export type AnyRequest = GenerateRequest | (OptionValues<Field> & { audio: unknown });
export type ValidRequest = { [Name in Field]?: Checked<Name> | undefined } & {
  [Name in "prompt" | FieldWith<{ default: string }>]: Checked<Name>;
};
/** How a clip is made from its inputs, and how it is cut up and timed. `docs/inputs.md` explains each. */
export type EditingFields = OptionValues<FieldWith<{ role: "timeline" }>>;
export type BackendChoice = Given<"backend">;
export type KernelChoice = Given<"kernels">;
export type PrecisionChoice = Given<"precision">;

/** Safe as a folder name and in a URL. */
export const ModelId = v.pipe(
  v.string("must be text"),
  v.regex(/^[a-z0-9][\w.-]{0,79}$/i, "must be a name made of letters, digits, dots, dashes and underscores"),
);

const Prompt = textUpTo(MAX_PROMPT_CHARS);

const SIZE_RULE = `must be WIDTHxHEIGHT, such as 832x480, with sides from ${MIN_SIDE} to ${MAX_SIDE}`;
const sidesOf = (size: string): number[] => size.split(/[x×]/i).map(Number);

const SCHEMA_OF_KIND = {
  flag: Flag,
  model: ModelId,
  size: v.pipe(
    v.string(SIZE_RULE),
    v.regex(/^\d+[x×]\d+$/i, SIZE_RULE),
    v.check((size) => sidesOf(size).every((side) => side >= MIN_SIDE && side <= MAX_SIDE), SIZE_RULE),
    v.transform((size) => ({ width: sidesOf(size)[0], height: sidesOf(size)[1] })),
  ),
  prompt: Prompt,
  prompts: v.pipe(v.array(Prompt, "must be a list of prompts"), v.maxLength(1000, "must be at most 1,000")),
  loras: v.pipe(v.array(LoraChoice, "must be a list"), v.maxLength(LIMITS.loras, `must be at most ${LIMITS.loras}`)),
  picture: MediaSource,
  pictures: v.pipe(
    v.array(MediaSource, "must be a list of files or URLs"),
    v.maxLength(LIMITS.references, `must be at most ${LIMITS.references} pictures`),
  ),
  frames: FramesSource,
  mask: MaskSource,
  sound: SoundSource,
};

function schemaOf(option: Option): v.GenericSchema {
  if ("choices" in option) return oneOf(option.choices);
  if (!("min" in option)) return SCHEMA_OF_KIND[option.kind];
  const { kind, min, max, unit } = option;
  return kind === "whole" ? integerBetween(min, max) : numberBetween(min, max, unit);
}

type FieldSchemas = { [Name in Field]: v.GenericSchema<Given<Name>, Checked<Name>> };
const SCHEMAS = Object.fromEntries(optionRows().map(([field, option]) => [field, schemaOf(option)])) as FieldSchemas;

/** The entries of an object's schema in which each of these fields is required. */
export function schemasOf<Name extends Field>(fields: readonly Name[]): Pick<FieldSchemas, Name> {
  return Object.fromEntries(fields.map((field) => [field, SCHEMAS[field]])) as Pick<FieldSchemas, Name>;
}

export const AttentionRatio = SCHEMAS.attentionRatio;

/** The fields that every model has defaults for. */
export const settingFields = schemasOf(["negativePrompt", "size", "frames", "steps", "guidance"]);

const optionalFields = Object.fromEntries(
  optionRows().map(([field, option]) => [field, v.optional<v.GenericSchema, unknown>(SCHEMAS[field], option.default)]),
);
const RequestSchema: v.GenericSchema = v.strictObject({ ...optionalFields, prompt: Prompt });

/** An audio-driven model needs no prompt, and goes on for as long as its sound does. */
const SoundRequestSchema: v.GenericSchema = v.strictObject({
  ...optionalFields,
  prompt: v.optional(Prompt, ""),
  frames: v.optional(integerBetween(1, LIMITS.clipSeconds * MAX_FPS)),
});

export function parseRequest(input: unknown): ValidRequest {
  // A clip's settings hold no file, and say by `audioStart` that it had one.
  const { audio, audioStart } = (input ?? {}) as Partial<GenerateRequest>;
  const schema = (audio ?? audioStart) === undefined ? RequestSchema : SoundRequestSchema;
  return validate(schema, input, "invalid-request") as ValidRequest;
}

export function randomSeed(): number {
  return crypto.getRandomValues(new Uint32Array(1))[0];
}
