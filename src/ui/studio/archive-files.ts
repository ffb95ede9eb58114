/** The files in a value as members of a zip. In the index each is `{ member, name }`, in the place where it was. */
import * as v from "valibot";
import { blobsIn, mapBlobs, mapParts, partsOf } from "../../storage/blobs";

const Reference = v.strictObject({ member: v.string(), name: v.optional(v.string()) });
type Reference = v.InferOutput<typeof Reference>;

const isReference = (part: unknown): part is Reference => v.is(Reference, part);

/** `add` stores a file, and gives its name in the zip. A file that several jobs share is stored once. */
export async function packFiles(value: unknown, add: (file: Blob) => Promise<string>): Promise<unknown> {
  const references = new Map<Blob, Reference>();
  for (const file of blobsIn(value))
    references.set(file, { member: await add(file), ...(file instanceof File && { name: file.name }) });
  return mapBlobs(value, (file) => references.get(file));
}

export async function unpackFiles(value: unknown, read: (member: string) => Promise<Blob>): Promise<unknown> {
  const files = new Map<string, Blob>();
  for (const { member, name } of partsOf(value, isReference)) {
    if (files.has(member)) continue;
    const file = await read(member);
    files.set(member, name === undefined ? file : new File([file], name));
  }
  return mapParts(value, isReference, ({ member }) => files.get(member));
}
