/** Downloads a user's picture, clip or other file, and stops as soon as it is known to be too large. */
import { formatBytes } from "../core/bytes";
import { logError } from "../core/debug-log";
import { TabreelError } from "../core/errors";
import type { Bytes } from "../core/tensor";
import type { FilmFileField } from "../request/film/files";
import { LIMITS } from "../request/inputs";

const MAX_DOWNLOAD_BYTES = 2 ** 31;
const PICTURE_FIELDS: (FilmFileField | undefined)[] = ["image", "lastImage", "references", "logo"];

function refuse(url: URL, problem: string): never {
  // A URL's query may hold a signature, and a data URL is the file itself.
  throw new TabreelError("download-failed", `${url.host ? url.origin + url.pathname : url.protocol} ${problem}.`);
}

/** The most bytes to take, and what to say past that. */
function limitOf(response: Response, name: string, field: FilmFileField | undefined): [number, string] {
  if (PICTURE_FIELDS.includes(field) || response.headers.get("content-type")?.startsWith("image/"))
    return [LIMITS.pictureBytes, ", the most that a picture can be"];
  if (field === "mask" && /\.json$/i.test(name)) return [LIMITS.drawingBytes, ", the most that a drawing can be"];
  return [MAX_DOWNLOAD_BYTES, ". Download it, and give the file"];
}

/** `field` is the request's field that the file is for, which decides how large it can be. */
export async function streamMedia(
  address: string | URL,
  base?: string,
  signal?: AbortSignal,
  field?: FilmFileField,
): Promise<{ name: string; chunks: AsyncIterable<Bytes> }> {
  const url = URL.canParse(String(address), base) ? new URL(address, base) : undefined;
  if (!url || !/^(https?|blob|data):$/.test(url.protocol))
    throw new TabreelError("invalid-request", "a URL of a picture or clip must be http, https, blob or data.");
  const failed = (error: unknown): never => {
    signal?.throwIfAborted();
    logError("Fetching a user's file", error);
    return refuse(url, "could not be fetched. A page needs the other site to allow that with CORS");
  };
  const response = await fetch(url, signal && { signal }).catch(failed);
  if (!response.ok) refuse(url, `answered with HTTP ${response.status}`);
  const name = url.host ? (url.pathname.split("/").at(-1) ?? "") : "";
  const [maxBytes, advice] = limitOf(response, name, field);
  const refuseSize = (): never => refuse(url, `is over ${formatBytes(maxBytes)}${advice}`);

  async function* chunks(): AsyncGenerator<Bytes, void> {
    const reader = (response.body as ReadableStream<Bytes> | null)?.getReader();
    for (let size = 0; reader;) {
      if (Math.max(size, Number(response.headers.get("content-length"))) > maxBytes) {
        await reader.cancel();
        refuseSize();
      }
      const { value } = await reader.read().catch(failed);
      if (!value) return;
      size += value.length;
      yield value;
    }
  }
  return { name, chunks: chunks() };
}

export async function fetchMedia(...source: Parameters<typeof streamMedia>): Promise<File> {
  const { name, chunks } = await streamMedia(...source);
  const parts: Bytes[] = [];
  for await (const chunk of chunks) parts.push(chunk);
  return new File(parts, name);
}
