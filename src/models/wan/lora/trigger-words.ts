/** The words that call up a LoRA, from what trainers write in its metadata. */
import * as v from "valibot";
import { logged } from "../../../core/debug-log";

const MAX_HEADER_BYTES = 2 ** 24;
const MAX_WORDS = 8;
const MAX_CHARS = 200;
/** If more of a data set's tags tie for the top, they are captions and none stands out. */
const MAX_TIES = 3;

/** Each holds a list, as JSON or with commas. */
const STATED =
  /^(modelspec\.trigger_phrase|(ss_)?trigger_?(words?|phrase)|trained_?words|activation[ _]text|instance_prompt)$/i;

const inJson = <T>(schema: v.GenericSchema<unknown, T>): v.GenericSchema<string, T> =>
  v.pipe(v.string(), v.parseJson(), schema);
const Header = inJson(v.object({ __metadata__: v.record(v.string(), v.unknown()) }));
const List = v.union([
  inJson(v.array(v.string())),
  v.pipe(
    v.string(),
    v.transform((text) => text.split(",")),
  ),
]);
/** kohya's: for each data set, the number of captions that have each tag. */
const TagCounts = inJson(v.record(v.string(), v.record(v.string(), v.number())));

function parsed<T>(schema: v.GenericSchema<string, T>, input: unknown): T | undefined {
  const result = v.safeParse(schema, input);
  return result.success ? result.output : undefined;
}

function commonestTags(counts: Record<string, number>): string[] {
  const most = Object.values(counts).reduce((a, b) => Math.max(a, b), 0);
  const tags = Object.keys(counts).filter((tag) => counts[tag] === most);
  return tags.length > MAX_TIES ? [] : tags;
}

/** As single lines, with no control characters for a terminal to act on. */
function tidy(words: string[]): string[] {
  const lines = words.map((word) => word.replace(/[\p{C}\s]+/gu, " ").trim());
  return [...new Set(lines)].filter((line) => line && line.length <= MAX_CHARS).slice(0, MAX_WORDS);
}

async function readMetadata(file: Blob): Promise<Record<string, unknown>> {
  const length = new DataView(await file.slice(0, 8).arrayBuffer()).getUint32(0, true);
  return parsed(Header, await file.slice(8, 8 + Math.min(length, MAX_HEADER_BYTES)).text())?.__metadata__ ?? {};
}

/** Those that the file states, or else its commonest tags. Metadata that cannot be read gives none. */
export async function readTriggerWords(file: Blob): Promise<string[]> {
  const metadata = (await readMetadata(file).catch(logged("Reading a LoRA's trigger words"))) ?? {};
  const stated = tidy(
    Object.keys(metadata).flatMap((key) => (STATED.test(key) ? (parsed(List, metadata[key]) ?? []) : [])),
  );
  if (stated.length > 0) return stated;
  return tidy(Object.values(parsed(TagCounts, metadata.ss_tag_frequency) ?? {}).flatMap(commonestTags));
}
