/** A batch file as jobs. The app and the CLI both read it this way. */
import { fingerprint, formatBytes } from "../../core/bytes";
import type { Bytes } from "../../core/tensor";
import { quote } from "../../core/validate";
import { stemOf } from "../file-stem";
import { withoutDeviceOptions } from "../options";
import { refuse } from "../refuse";
import { parseRequest, type AnyRequest } from "../schema";
import { fieldNamed, valueOf } from "./fields";
import { Problems } from "./problems";
import { readRows } from "./read";
import { MAX_JOBS, type Cells } from "./rows";
import { decodeText, describeGuess } from "./text";

const MAX_FILE_BYTES = 2 ** 24;

export interface BatchJob {
  line: number;
  /** Its files are still the names that the row gives. */
  request: AnyRequest;
  /** The same for the same job in any file, and different for each copy of a row. */
  id: string;
  /** A plain file name that ends in `.mp4`. */
  name: string;
}

export interface Batch {
  jobs: BatchJob[];
  /** Those that are no field. */
  ignoredColumns: string[];
}

export interface ParsedBatch extends Batch {
  /** What the file was read as, such as `utf-8` or `shift_jis`. */
  encoding: string;
  /** For the user: a guess at a legacy encoding, and the lines that were skipped. */
  notes: string[];
}

export interface BatchFileOptions {
  /** A name that `TextDecoder` knows. Without one, it is detected. */
  encoding?: string | undefined;
}

function ownName(out: unknown): string {
  const isPlain = typeof out === "string" && /^[^\p{Cc}\\/:*?"<>|.][^\p{Cc}\\/:*?"<>|]{0,99}$/u.test(out);
  if (!isPlain || /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)/i.test(out))
    refuse(`out must be a plain file name, with no folder; got ${quote(String(out))}.`);
  return `${out.replace(/\.mp4$/i, "")}.mp4`;
}

function fieldsOf(cells: Cells, ignored: Set<string>): Record<string, unknown> {
  const fields: Record<string, unknown> = {};
  for (const [column, cell] of cells) {
    const field = fieldNamed(column);
    const value = field && valueOf(field, cell);
    if (!field) ignored.add(column);
    else if (value !== undefined && field in fields) refuse(`two columns give ${field}.`);
    else if (value !== undefined) fields[field] = value;
  }
  const { width, height, ...rest } = fields;
  if (width === undefined && height === undefined) return rest;
  if (typeof width !== "number" || typeof height !== "number" || "size" in rest)
    refuse("give size, or else both width and height as numbers.");
  return { ...rest, size: `${width}x${height}` };
}

/** All that decides what a request makes. It is refused if it is invalid. */
function contentOf(request: AnyRequest): string {
  // On the command line a model may be a folder.
  const named = typeof request.model === "string" ? request.model : undefined;
  const made = withoutDeviceOptions(parseRequest(named ? { ...request, model: undefined } : request));
  return JSON.stringify({ ...made, model: named ?? made.model });
}

export function checkBatchSize(bytes: number): void {
  if (bytes > MAX_FILE_BYTES) refuse(`a batch file can be ${formatBytes(MAX_FILE_BYTES)}.`);
}

/** Gives the good rows, and adds the bad ones to `problems`, for a caller that has more to check. */
export async function readBatchFile(
  bytes: Bytes,
  fileName: string,
  { defaults, encoding: given }: BatchFileOptions & { defaults: Partial<AnyRequest> },
  problems: Problems,
): Promise<ParsedBatch> {
  checkBatchSize(bytes.length);
  const { text, encoding } = await decodeText(bytes, given);
  const { found, notes } = readRows(text, fileName);
  if (found.length === 0) refuse([`a batch has from 1 to ${MAX_JOBS} jobs, and this has 0.`, ...notes].join(" "));
  if (given === undefined && !encoding.startsWith("utf-"))
    notes.unshift(`The file ${describeGuess(text, encoding)}, give its encoding.`);

  const ignored = new Set<string>();
  const copies = new Map<string, number>();
  const rows = await problems.map(found, ({ line, read }) => {
    const { out, ...own } = fieldsOf(read(), ignored);
    const request = { ...defaults, ...own } as AnyRequest;
    const counted = JSON.stringify([contentOf(request), out]);
    const copy = (copies.get(counted) ?? 0) + 1;
    copies.set(counted, copy);
    // A hash is made on another thread, and waiting for each in turn takes longer than all the rest.
    return { line, request, out, hashing: fingerprint([counted, copy]) };
  });
  const linesByName = new Map<string, number>();
  const jobs = await problems.map(rows, async ({ line, request, out, hashing }): Promise<BatchJob> => {
    const id = await hashing;
    const name = out === undefined ? `${stemOf(request.prompt ?? "")}-${id.slice(0, 8)}.mp4` : ownName(out);
    const earlier = linesByName.get(name.normalize().toLowerCase());
    if (earlier) refuse(`${quote(name)} is the name of line ${earlier}'s clip too.`);
    linesByName.set(name.normalize().toLowerCase(), line);
    return { line, request, id, name };
  });
  return { jobs, ignoredColumns: [...ignored], encoding, notes };
}

/**
 * `defaults` fill in what a row leaves out. Every row is checked, as far as that needs no model and no other file, and
 * one error names all the bad ones.
 */
export async function parseBatch(
  bytes: Bytes,
  fileName: string,
  defaults: Partial<AnyRequest> = {},
  options: BatchFileOptions = {},
): Promise<ParsedBatch> {
  const problems = new Problems();
  const batch = await readBatchFile(bytes, fileName, { ...options, defaults }, problems);
  problems.throwIfAny();
  return batch;
}
