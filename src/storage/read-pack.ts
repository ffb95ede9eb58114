import * as v from "valibot";
import { readBytes, sha256 } from "../core/bytes";
import { TabreelError } from "../core/errors";
import type { Bytes } from "../core/tensor";
import { validate } from "../core/validate";
import { allBlobsOf, parsePack, type BlobRef, type Pack } from "../models/manifest";
import { ModelId } from "../request/schema";

/** Wan 2.1's is 120 kB. */
const MAX_MANIFEST_BYTES = 2 ** 24;

export interface PackOnDisk {
  id: string;
  manifest: Pack;
  /** Resolves only with bytes that match their hash. */
  readBlob: (blob: BlobRef) => Promise<Bytes>;
}

function refuse(detail: string): never {
  throw new TabreelError("invalid-pack", detail);
}

/** Reads the files of a pack's folder, as a folder picker gives them. Its id is `name`, or else that of the folder. */
export async function readPack(files: readonly File[], name: string | undefined): Promise<PackOnDisk> {
  const manifests = files.filter((file) => file.name === "manifest.json");
  if (manifests.length !== 1) refuse(`a pack's folder has one manifest.json, and this has ${manifests.length}.`);
  if (manifests[0].size > MAX_MANIFEST_BYTES) refuse("its manifest.json is too large to be one.");
  const manifest = parsePack(await manifests[0].text(), "manifest.json");
  const folder = manifests[0].webkitRelativePath
    .split("/")
    .at(-2)
    ?.replace(/[^\w.-]+/g, "-");
  const id =
    name === undefined ? (v.is(ModelId, folder) ? folder : "imported") : validate(ModelId, name, "invalid-request");

  const byName = new Map(files.map((file) => [file.name, file]));
  const fileOf = (blob: BlobRef): File => {
    const file = byName.get(blob.sha256);
    return file?.size === blob.bytes ? file : refuse(`blobs/${blob.sha256} is ${file ? "the wrong size" : "missing"}.`);
  };
  allBlobsOf(manifest).forEach(fileOf);
  return {
    id,
    manifest,
    async readBlob(blob) {
      const bytes = await readBytes(fileOf(blob));
      return (await sha256(bytes)) === blob.sha256 ? bytes : refuse(`blobs/${blob.sha256} is damaged.`);
    },
  };
}
