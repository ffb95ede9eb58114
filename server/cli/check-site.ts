/** Checks a deployment from outside, as a browser would meet it. */
import { mapSeries } from "../../src/core/async";
import { formatBytes } from "../../src/core/bytes";
import { messageOf, TabreelError } from "../../src/core/errors";
import { allBlobsOf, bytesOf, type ModelIndex } from "../../src/models/manifest";
import { blobFiles, type SiteLayout } from "../../src/models/site-layout";
import type { RetryPolicy } from "../../src/net/download";
import { fetchBlob, fetchIndex, fetchPack, otherHostOf, packsOf, packUrl } from "../../src/net/pack-host";
import type { Reporter } from "../reporter";
import { FILE_LIST, parseFileList } from "../site/site-folder";
import { limitFindings } from "./check-limits";
import { failure, passed, warning, type Finding } from "./finding";

const RETRIES: RetryPolicy = { attempts: 2, backoffMs: 300, stallMs: 20_000 };
const HEAD_UNCOMPRESSED = { method: "HEAD", headers: { "accept-encoding": "identity" } };
const TYPES: Record<string, RegExp | undefined> = {
  js: /javascript/,
  mjs: /javascript/,
  wasm: /^application\/wasm/,
  css: /^text\/css/,
  html: /^text\/html/,
};

type Findings = AsyncGenerator<Finding, void, undefined>;

function isSecure(url: string): boolean {
  const { protocol, hostname } = new URL(url);
  return protocol === "https:" || /^(127\.[\d.]+|\[::1\]|(.+\.)?localhost)$/.test(hostname);
}

export class SiteCheck {
  constructor(
    /** Ends with a slash. */
    private readonly site: string,
    private readonly reporter: Reporter,
  ) {}

  /** `quick` hashes only each model's smallest blob, and asks for the size of the others. */
  async *findings(quick: boolean): Findings {
    yield isSecure(this.site)
      ? passed("Browsers count the address as secure.")
      : failure("Browsers run the app only from HTTPS or localhost.");
    yield* this.app();
    yield* this.widget();
    yield* this.limits();
    const other = otherHostOf(yield* this.packs(`${this.site}models/`, quick));
    if (!other) return;
    if (isSecure(other)) yield* this.packs(other, quick);
    else yield failure(`Browsers do not let a secure page read ${other}, which is not HTTPS.`);
  }

  /** Returns the folder's index, if it can be read. */
  private async *packs(models: string, quick: boolean): AsyncGenerator<Finding, ModelIndex | undefined, undefined> {
    const index = await fetchIndex(models, this.reporter.signal, RETRIES).catch(messageOf);
    if (typeof index === "string") {
      yield failure(index);
      return undefined;
    }
    if (packsOf(index).length === 0) yield failure(`${models}index.json lists no model.`);
    for (const { id } of packsOf(index)) {
      try {
        yield* this.model(models, id, index.layout, quick);
      } catch (error) {
        this.reporter.signal.throwIfAborted();
        yield failure(`${id}: ${messageOf(error)}`);
      }
    }
    return index;
  }

  /** Only an export has the list. */
  private async *limits(): Findings {
    const paths = parseFileList(await (await this.request(FILE_LIST, {})).text());
    if (!paths.includes("index.html")) return;
    const sizes = await mapSeries(paths, async (path): Promise<[string, number]> => {
      const { ok, headers } = await this.request(path, HEAD_UNCOMPRESSED);
      return [path, ok ? Number(headers.get("content-length")) : 0];
    });
    yield* limitFindings(sizes);
  }

  /** A request that passes CORS passes cross-origin isolation too, so no other header is needed. */
  private async *cors(id: string, urls: string[]): Findings {
    const { origin } = new URL(this.site);
    if (new URL(urls[0]).origin === origin) return;
    for (const url of urls) {
      const { headers } = await this.request(url, { method: "HEAD", headers: { origin } });
      if (!["*", origin].includes(headers.get("access-control-allow-origin") ?? ""))
        return yield failure(`${id}: ${url} has no Access-Control-Allow-Origin header for ${origin}.`);
    }
    yield passed(`${id}: the site may read it from ${new URL(urls[0]).origin}.`);
  }

  private async request(path: string, init: RequestInit = { method: "HEAD" }): Promise<Response> {
    const url = new URL(path, this.site).href;
    const signal = AbortSignal.any([this.reporter.signal, AbortSignal.timeout(RETRIES.stallMs)]);
    return fetch(url, { ...init, signal }).catch((error: unknown) => {
      const reason = messageOf((error as Error).cause ?? error);
      throw new TabreelError("download-failed", `${url} cannot be reached: ${reason}.`);
    });
  }

  private async *app(): Findings {
    const page = await this.request("", {});
    const isApp = page.ok && (await page.text()).includes("<title>Tabreel</title>");
    yield isApp
      ? passed("The app's page is served.")
      : failure(`${this.site} answers HTTP ${page.status}, and not with Tabreel's page.`);
    const isolated =
      page.headers.get("cross-origin-opener-policy") === "same-origin" &&
      page.headers.has("cross-origin-embedder-policy");
    yield isolated
      ? passed("The app is cross-origin isolated.")
      : warning("Without COOP and COEP headers, wasm has one thread on a first visit.");

    // The service worker lists every file of the app.
    const worker = await this.request("sw.js", {});
    const files = [...(await worker.text()).matchAll(/["`]?url["`]?:\s*["`]([\w./-]+)["`]/g)].map(([, path]) => path);
    if (files.length === 0) return yield failure("sw.js is missing, or is not Tabreel's.");
    const faults: string[] = [];
    for (const path of new Set(["sw.js", ...files])) {
      const { ok, status, headers } = await this.request(path);
      const type = headers.get("content-type") ?? "no type";
      if (!ok) faults.push(`${path} answers HTTP ${status}`);
      else if (TYPES[path.split(".").at(-1) ?? ""]?.test(type) === false) faults.push(`${path} is served as ${type}`);
    }
    yield faults.length === 0
      ? passed("All of the app's files are there, with the right types.")
      : failure(`${faults.join("; ")}.`);
    const lasting = [page, worker].some(({ headers }) =>
      /immutable|max-age=\d{5,}/.test(headers.get("cache-control") ?? ""),
    );
    yield lasting
      ? warning("The page or sw.js is cached for hours, so updates arrive late.")
      : passed("Updates will reach visitors.");
  }

  private async *widget(): Findings {
    const script = await this.request("embed.js", { method: "HEAD", headers: { origin: "https://site.example" } });
    const frame = await this.request("embed.html");
    if (!script.ok || !frame.ok) return yield warning("embed.js or embed.html is missing, so there is no widget.");
    const shared = script.headers.has("access-control-allow-origin");
    yield shared
      ? passed("Other sites can load embed.js.")
      : warning("embed.js has no Access-Control-Allow-Origin header, so other sites cannot load it.");
    const ancestors = /frame-ancestors ([^;]+)/.exec(frame.headers.get("content-security-policy") ?? "")?.[1];
    const blocked = !ancestors && frame.headers.has("x-frame-options");
    yield blocked
      ? warning("X-Frame-Options on embed.html keeps other sites from embedding it.")
      : passed(`The widget may be embedded by ${ancestors ?? "any site"}.`);
  }

  private async *model(models: string, id: string, layout: SiteLayout | undefined, quick: boolean): Findings {
    const { signal } = this.reporter;
    const blobs = allBlobsOf(await fetchPack(models, id, signal, RETRIES)).sort((a, b) => a.bytes - b.bytes);
    const pack = packUrl(models, id);
    const smallest = new URL(blobFiles(blobs[0], layout)[0].path, pack).href;
    yield* this.cors(id, [`${models}index.json`, `${pack}manifest.json`, smallest]);
    let checked = 0;
    for (const [index, blob] of blobs.entries()) {
      if (quick && index > 0) {
        for (const { path, bytes } of blobFiles(blob, layout)) {
          const url = new URL(path, pack).href;
          const { status, headers } = await this.request(url, HEAD_UNCOMPRESSED);
          const length = Number(headers.get("content-length") ?? bytes);
          if (status !== 200 || length !== bytes)
            throw new Error(`${url} answers HTTP ${status} with ${length} bytes, not ${bytes}.`);
        }
      } else {
        await fetchBlob(pack, blob, { layout, signal, retries: RETRIES });
      }
      this.reporter.progress(`Checking ${id}`, (checked += blob.bytes), bytesOf(blobs));
    }
    yield passed(
      `${id}: ${blobs.length} blobs, ${formatBytes(checked)}, have the right ${quick ? "sizes" : "hashes"}.`,
    );
    const part = await this.request(smallest, { headers: { range: "bytes=0-0" } });
    await part.body?.cancel();
    yield part.status === 206
      ? passed(`${id}: a broken download resumes.`)
      : warning(`${id}: the host ignores Range, so a broken download repeats up to 64 MiB.`);
  }
}
