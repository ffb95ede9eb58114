/** Where checkpoints come from: a folder, a repository on a hub, or a file that a user has given. */
import * as v from "valibot";
import { formatBytes, sha256 } from "../core/bytes";
import { TabreelError } from "../core/errors";
import type { Bytes } from "../core/tensor";
import { parseJson, validate } from "../core/validate";

/** Of a file that is read in one piece: a config, a tokenizer or RIFE's zip. */
export const MAX_WHOLE_BYTES = 2 ** 28;

export interface ByteSource {
  /** Without its folder, for messages. */
  name: string;
  size: number;
  /** If there is one, the bytes have yet to be checked against it. */
  sha256?: string;
  /** Gives exactly `length` bytes, or throws. */
  read(offset: number, length: number): Promise<Bytes>;
}

export interface SourceFile {
  /** With its folder or its repository. */
  name: string;
  exists(): Promise<boolean>;
  /** Changes whenever the contents do, if the source can tell without reading them. */
  version(): Promise<string | undefined>;
  open(): Promise<ByteSource>;
  /** Deletes what `open` has downloaded. */
  release?(): Promise<void>;
}

export type Source = (path: string) => SourceFile;

export function refuseCheckpoint(detail: string): never {
  throw new TabreelError("invalid-checkpoint", detail);
}

export function baseName(path: string): string {
  return path.replace(/^.*[\\/]/, "");
}

export function bytesSource(name: string, bytes: Bytes): ByteSource {
  return {
    name,
    size: bytes.length,
    read: (offset, length) => Promise.resolve(bytes.subarray(offset, offset + length)),
  };
}

/** A user's file in a browser, which is read in slices. */
export function blobFile(file: Blob, name: string): SourceFile {
  const read = async (offset: number, length: number): Promise<Bytes> => {
    const bytes = await file
      .slice(offset, offset + length)
      .arrayBuffer()
      .catch((error: unknown) => {
        const detail = `${name} can no longer be read. If it was moved or changed, choose it again.`;
        throw new TabreelError("invalid-checkpoint", detail, undefined, { cause: error });
      });
    return new Uint8Array(bytes);
  };
  return {
    name,
    exists: () => Promise.resolve(true),
    version: () => Promise.resolve(undefined),
    open: () => Promise.resolve({ name, size: file.size, read }),
  };
}

export function refuseHash({ name }: ByteSource): never {
  refuseCheckpoint(`${name} arrived with the wrong SHA-256, so none of it was kept. Try again.`);
}

export async function readWhole(source: ByteSource): Promise<Bytes> {
  if (source.size > MAX_WHOLE_BYTES) refuseCheckpoint(`${source.name} is over ${formatBytes(MAX_WHOLE_BYTES)}.`);
  const bytes = await source.read(0, source.size);
  return source.sha256 === undefined || source.sha256 === (await sha256(bytes)) ? bytes : refuseHash(source);
}

export async function readJson(source: ByteSource, name: string): Promise<unknown> {
  return parseJson(new TextDecoder().decode(await readWhole(source)), "invalid-checkpoint", name);
}

export async function readConfig<T>(file: SourceFile, schema: v.GenericSchema<unknown, T>): Promise<T> {
  return validate(schema, await readJson(await file.open(), file.name), "invalid-checkpoint", file.name);
}

const ShardIndex = v.object({
  weight_map: v.record(
    v.string(),
    v.pipe(v.string(), v.regex(/^\w[\w.-]*$/, "must be a file name with no path in it")),
  ),
});

/** The weights of one of a Diffusers folder's components, as one file or as shards. */
export function weightFiles(source: Source, component: string): Promise<SourceFile[]> {
  const stems = component.endsWith("_encoder") ? ["model", "pytorch_model"] : ["diffusion_pytorch_model"];
  return weightFilesNamed(source, `${component}/`, stems);
}

/** `folder` is empty, or ends with a slash. */
export async function weightFilesNamed(source: Source, folder: string, stems: string[]): Promise<SourceFile[]> {
  const names = ["safetensors", "bin"].flatMap((extension) => stems.map((stem) => `${folder}${stem}.${extension}`));
  for (const name of names) {
    if (await source(name).exists()) return [source(name)];
    const index = source(`${name}.index.json`);
    if (!(await index.exists())) continue;
    const shards = new Set(Object.values((await readConfig(index, ShardIndex)).weight_map));
    return [...shards].sort().map((shard) => source(folder + shard));
  }
  const { name } = source(names[0]);
  refuseCheckpoint(`${name} is missing, and so is an index of its shards.`);
}
