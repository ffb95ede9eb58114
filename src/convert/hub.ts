/**
 * Hugging Face, or a mirror of it, as a page can read it. A page cannot see a redirect's headers, so a file's hash and
 * size come from its Git LFS pointer. No request carries a token or needs a preflight.
 */
import * as v from "valibot";
import { oncePerKey } from "../core/async";
import { hexDigest, readBytes } from "../core/bytes";
import { TabreelError } from "../core/errors";
import type { Bytes } from "../core/tensor";
import { parseJson, validate } from "../core/validate";
import { download, downloadWhole, HttpError, unlessMissing, type DownloadOptions } from "../net/download";
import { baseName, bytesSource, MAX_WHOLE_BYTES, type ByteSource, type Source, type SourceFile } from "./source";

const INIT = { referrerPolicy: "no-referrer", credentials: "omit", cache: "no-store" } as const;
const POINTER = /^version https:\/\/git-lfs\S+\noid sha256:([0-9a-f]{64})\nsize (\d+)\n/;
const Revision = v.object({ sha: v.pipe(v.string(), v.regex(/^[0-9a-f]{40}$/, "must be a commit's hash")) });

type HubOptions = Omit<DownloadOptions, "from" | "to" | "init">;

export class Hub {
  private readonly revisions = oncePerKey<string | undefined>();

  /** `endpoint` has no slash at its end. */
  constructor(
    private readonly endpoint: string,
    private readonly options: HubOptions,
  ) {}

  repository(repository: string): Source {
    return (path) => this.file(repository, path);
  }

  /** The commit at which every file of a repository is read. A mirror may not know it, and is then read at `main`. */
  revisionOf(repository: string): Promise<string | undefined> {
    const url = `${this.endpoint}/api/models/${repository}/revision/main`;
    return this.revisions(repository, async () => {
      const bytes = await this.fetchWhole(url).catch(unlessMissing);
      if (!bytes) return undefined;
      const json = parseJson(new TextDecoder().decode(bytes), "download-failed", url);
      return validate(Revision, json, "download-failed", url).sha;
    });
  }

  private file(repository: string, path: string): SourceFile {
    let found: Promise<ByteSource> | undefined;
    const open = (): Promise<ByteSource> => (found ??= this.lookUp(repository, path));
    return {
      name: `${repository}/${path}`,
      open,
      exists: () => open().catch(unlessMissing).then(Boolean),
      // These are the hub's own ETags, which `tabreel pull` takes from its headers.
      async version() {
        const source = await open();
        if (source.sha256) return source.sha256;
        const blob = new Blob([`blob ${source.size}\0`, await source.read(0, source.size)]);
        return hexDigest("SHA-1", await readBytes(blob));
      },
    };
  }

  private async lookUp(repository: string, path: string): Promise<ByteSource> {
    const place = `${(await this.revisionOf(repository)) ?? "main"}/${path}`;
    const raw = await this.fetchWhole(`${this.endpoint}/${repository}/raw/${place}`);
    const pointer = POINTER.exec(new TextDecoder().decode(raw.subarray(0, 200)));
    if (!pointer) return bytesSource(baseName(path), raw);
    // Every range goes through the hub again, because the signed URL that it redirects to expires.
    const url = `${this.endpoint}/${repository}/resolve/${place}`;
    const read = (offset: number, length: number): Promise<Bytes> => this.fetchRange(url, offset, length);
    return { name: baseName(path), sha256: pointer[1], size: Number(pointer[2]), read };
  }

  private async fetchWhole(url: string): Promise<Bytes> {
    const file = await downloadWhole(url, { ...this.options, init: INIT }, MAX_WHOLE_BYTES);
    return readBytes(file);
  }

  private async fetchRange(url: string, from: number, length: number): Promise<Bytes> {
    const bytes = new Uint8Array(length);
    let loaded = 0;
    try {
      for await (const chunk of length ? download(url, { ...this.options, init: INIT, from, to: from + length }) : []) {
        bytes.set(chunk, loaded);
        loaded += chunk.length;
      }
    } catch (error) {
      if (!(error instanceof HttpError && error.status === 416)) throw error;
    }
    if (loaded === length) return bytes;
    throw new TabreelError("download-failed", `${url} is truncated: it is shorter than the hub says. Try again later.`);
  }
}
