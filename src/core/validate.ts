import * as v from "valibot";
import { messageOf, TabreelError, type ErrorCode } from "./errors";
import { firstNonFinite, sizeOf, type Floats, type Tensor } from "./tensor";

const MAX_QUOTE_CHARS = 60;

/** Shortens and escapes outside text, so that it stays one harmless line in a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > MAX_QUOTE_CHARS ? `${text.slice(0, MAX_QUOTE_CHARS)}…` : text);
}

export function integerBetween(min: number, max: number): v.GenericSchema<number> {
  const rule = `must be between ${min.toLocaleString("en")} and ${max.toLocaleString("en")}`;
  const whole = "must be a whole number";
  return v.pipe(v.number(whole), v.integer(whole), v.minValue(min, rule), v.maxValue(max, rule));
}

export function numberBetween(min: number, max: number, unit?: string): v.GenericSchema<number> {
  const rule = `must be a number${unit ? ` of ${unit}` : ""} from ${min} to ${max}`;
  return v.pipe(v.number(rule), v.minValue(min, rule), v.maxValue(max, rule));
}

export function textUpTo(maxChars: number): v.GenericSchema<string> {
  const rule = `must be at most ${maxChars.toLocaleString("en")} characters`;
  return v.pipe(
    v.string("must be text"),
    v.check((text) => text.length <= maxChars, rule),
  );
}

export function oneOf<Choices extends readonly string[]>(choices: Choices): v.PicklistSchema<Choices, string> {
  return v.picklist(choices, `must be one of ${choices.join(", ")}`);
}

function explain(issue: v.BaseIssue<unknown>): string {
  const field = (v.getDotPath(issue) ?? "the value").replace(/[^\w.-]/g, "?").slice(0, 2 * MAX_QUOTE_CHARS);
  if (issue.input === undefined) return `${field} is missing.`;
  if (issue.expected === "never") return `${field} is not a known field.`;
  const rule = issue.message.startsWith("must") ? issue.message : `must be ${issue.expected ?? "valid"}`;
  // A secret is not shown, and "Object" would say nothing.
  if (/(token|key)$/i.test(field) || (issue.type === "check" && typeof issue.input === "object"))
    return `${field} ${rule}.`;
  return `${field} ${rule}; got ${typeof issue.input === "string" ? quote(issue.input) : issue.received}.`;
}

/** Parses outside data. The error names the field, the rule and the value. */
export function validate<T>(schema: v.GenericSchema<unknown, T>, input: unknown, code: ErrorCode, source?: string): T {
  const result = v.safeParse(schema, input, { abortEarly: true });
  if (result.success) return result.output;
  throw new TabreelError(code, `${source ? `${source}: ` : ""}${explain(result.issues[0])}`);
}

export function parseJson(text: string, code: ErrorCode, source: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new TabreelError(code, `${source} is not valid JSON: ${quote(messageOf(error))}.`);
  }
}

const ADDRESS_RULE = "must be an http or https URL with no password in it";
export const WebAddress = v.pipe(
  v.string(ADDRESS_RULE),
  v.check((text) => /^https?:\/\/[^/@]+(\/|$)/i.test(text) && URL.canParse(text), ADDRESS_RULE),
);

/** Of a stored clip, job or film. Safe as a file's name. */
export const RecordId = v.pipe(v.string(), v.regex(/^[\w-]{1,64}$/, "must be made of letters, digits and dashes"));

export const Sha256 = v.pipe(v.string(), v.regex(/^[0-9a-f]{64}$/, "must be a SHA-256 in hex"));

/** Its values are not read. */
export const ShapedTensor: v.GenericSchema<Tensor> = v.pipe(
  v.object({
    shape: v.pipe(v.array(integerBetween(1, 2 ** 30)), v.minLength(1), v.maxLength(5)),
    data: v.custom<Floats>((data) => data instanceof Float32Array, "must be an array of f32"),
  }),
  v.check(({ shape, data }) => sizeOf(shape) === data.length, "must have as many values as its shape says"),
);

export const AnyTensor: v.GenericSchema<Tensor> = v.pipe(
  ShapedTensor,
  v.check(({ data }) => firstNonFinite(data) < 0, "must have only finite values"),
);

export const Flag = v.boolean("must be true or false");
export const Finite = v.pipe(v.number(), v.finite());
export const Positive = v.pipe(Finite, v.gtValue(0));
