import * as v from "valibot";
import { integerBetween, validate } from "./validate";

const LONGEST_PROMPT = 20_000;
const [SHORTEST_SIDE, LONGEST_SIDE] = [16, 4096];

function oneOf<const Options extends string[]>(...options: Options): v.GenericSchema<Options[number]> {
  return v.picklist(options, `must be one of ${options.join(", ")}`);
}

/** Safe as a folder name and in a URL. */
export const ModelId = v.pipe(
  v.string("must be text"),
  v.regex(/^[a-z0-9][\w.-]{0,79}$/i, "must be a name made of letters, digits, dots, dashes and underscores"),
);

const Prompt = v.pipe(
  v.string("must be text"),
  v.check((text) => text.length <= LONGEST_PROMPT, `must be at most ${LONGEST_PROMPT.toLocaleString("en")} characters`),
);

const SIZE_RULE = `must be WIDTHxHEIGHT, such as 832x480, with sides from ${SHORTEST_SIDE} to ${LONGEST_SIDE}`;
const sidesOf = (size: string): number[] => size.split(/[x×]/i).map(Number);
const Size = v.pipe(
  v.string(SIZE_RULE),
  v.regex(/^\d+[x×]\d+$/i, SIZE_RULE),
  v.check((size) => sidesOf(size).every((side) => side >= SHORTEST_SIDE && side <= LONGEST_SIDE), SIZE_RULE),
  v.transform((size) => ({ width: sidesOf(size)[0], height: sidesOf(size)[1] })),
);

function numberBetween(min: number, max: number, unit = ""): v.GenericSchema<number> {
  const rule = `must be a number${unit && ` of ${unit}`} from ${min} to ${max}`;
  return v.pipe(v.number(rule), v.minValue(min, rule), v.maxValue(max, rule));
}

/** Nothing tells a page how much memory a GPU has. Ordinary ones have at least this many gigabytes. */
export const DEFAULT_MEMORY = 4;

/** The fields that a model has defaults for. */
export const settingFields = {
  negativePrompt: Prompt,
  size: Size,
  frames: integerBetween(1, 9600),
  steps: integerBetween(1, 200),
  guidance: numberBetween(0, 30),
};

const RequestSchema = v.strictObject({
  model: v.optional(ModelId, "starter"),
  prompt: Prompt,
  ...v.partial(v.object(settingFields)).entries,
  seed: v.optional(integerBetween(0, Number.MAX_SAFE_INTEGER)),
  decoder: v.optional(oneOf("tiny", "full")),
  backend: v.optional(oneOf("auto", "webgpu", "wasm"), "auto"),
  precision: v.optional(oneOf("auto", "fp32", "fp16"), "auto"),
  memory: v.optional(numberBetween(0.001, 1000, "gigabytes")),
  /** Keeps both prompts out of the settings that the MP4 carries. */
  omitPrompt: v.optional(v.boolean("must be true or false")),
});

/** What a caller asks for. The CLI's flags are these fields in kebab case. */
export type GenerateRequest = v.InferInput<typeof RequestSchema>;
export type ValidRequest = v.InferOutput<typeof RequestSchema>;
export type BackendChoice = ValidRequest["backend"];
export type PrecisionChoice = ValidRequest["precision"];

export function parseRequest(input: unknown): ValidRequest {
  return validate(RequestSchema, input, "invalid-request");
}

export function randomSeed(): number {
  return crypto.getRandomValues(new Uint32Array(1))[0];
}
