/** Tells a file of weights from a user's other files by its first bytes. It is small, as the page itself uses it. */
import { readBytes } from "../../core/bytes";

const SNIFFED_BYTES = 512;

/** The length of a header under 4 GiB and its brace, GGUF's mark, or a zip that starts with a pickle. */
const WEIGHTS = /^(.{4}\0{4}\{|GGUF|PK.{28}[^/]*\/data\.pkl)/s;

export async function holdsWeights(file: Blob): Promise<boolean> {
  return WEIGHTS.test(String.fromCharCode(...(await readBytes(file.slice(0, SNIFFED_BYTES)))));
}
