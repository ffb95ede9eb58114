/** Where a static site keeps blobs that are too large for its host, or that packs share. `docs/hosting.md` describes it. */
import * as v from "valibot";
import { spansOf } from "../core/tensor";
import { integerBetween, Sha256 } from "../core/validate";
import { ModelId } from "../request/schema";

export const LAYOUT_FORMAT = 1;

export const SiteLayout = v.object({
  format: v.literal(LAYOUT_FORMAT, `must be ${LAYOUT_FORMAT}, the only format that this release of Tabreel reads`),
  /** A larger blob is cut into pieces of this size, `<sha256>.0`, `<sha256>.1` and so on. */
  pieceBytes: integerBetween(1024, 2 ** 30),
  /** For each blob that several packs use, the one whose folder holds it. */
  shared: v.record(Sha256, ModelId),
});
export type SiteLayout = v.InferOutput<typeof SiteLayout>;

export interface BlobFile {
  /** From the pack's folder. */
  path: string;
  /** Its first byte's place in the blob. */
  offset: number;
  bytes: number;
}

/** The files that make up a blob, in order. */
export function blobFiles({ sha256, bytes }: { sha256: string; bytes: number }, layout?: SiteLayout): BlobFile[] {
  const holder = layout?.shared[sha256];
  const path = `${holder ? `../${holder}/` : ""}blobs/${sha256}`;
  if (!layout || bytes <= layout.pieceBytes) return [{ path, offset: 0, bytes }];
  const pieces = spansOf(bytes, layout.pieceBytes);
  return pieces.map(([offset, end], index) => ({ path: `${path}.${index}`, offset, bytes: end - offset }));
}
