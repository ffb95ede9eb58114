/** Files on Hugging Face, or on a mirror of it. */
import { existsSync } from "node:fs";
import { mkdir, open, rm, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import type { ByteSource, Source, SourceFile } from "../../src/convert/source";
import { mapSeries, takingTurns } from "../../src/core/async";
import { fingerprint, formatBytes } from "../../src/core/bytes";
import { TabreelError } from "../../src/core/errors";
import type { ModelCard } from "../../src/models/manifest";
import { HttpError, unlessMissing } from "../../src/net/download";
import { hashFile } from "../files";
import type { Reporter } from "../reporter";
import { renameWhenFree } from "../windows";
import { HubClient, type FileFacts } from "./hub-client";
import { openFile } from "./local-source";

interface HubContext {
  client: HubClient;
  /** A later run finds the downloads here, and resumes them. */
  downloads: string;
  reporter: Reporter;
}

function adviseLogin(error: unknown): never {
  if (!(error instanceof HttpError && [401, 403].includes(error.status))) throw error;
  const advice = "If the repository needs a login, set HF_TOKEN; for a mirror, set HF_ENDPOINT.";
  throw new TabreelError(error.code, `${error.detail} ${advice}`);
}

class HubFile implements SourceFile {
  private known: Promise<FileFacts> | undefined;

  constructor(
    readonly name: string,
    private readonly lookUp: () => Promise<FileFacts>,
    private readonly context: HubContext,
  ) {}

  metadata(): Promise<FileFacts> {
    return (this.known ??= this.lookUp().catch(adviseLogin));
  }

  exists(): Promise<boolean> {
    return this.metadata().catch(unlessMissing).then(Boolean);
  }

  async version(): Promise<string | undefined> {
    return (await this.metadata()).etag;
  }

  async open(): Promise<ByteSource> {
    const path = await this.localPath();
    if (existsSync(path)) return openFile(path);
    const partial = `${path}.partial`;
    // A second try starts from nothing, in case the bytes kept from an earlier run were the bad ones.
    for (let tries = 1; ; tries++) {
      await this.resume(partial);
      const fault = await this.findFault(partial);
      if (!fault) break;
      await rm(partial);
      if (tries === 2) throw new TabreelError("download-failed", `${this.name} arrived twice with ${fault}.`);
      this.context.reporter.say(`${this.name} arrived with ${fault}. Downloading it again.`);
    }
    await renameWhenFree(partial, path);
    return openFile(path);
  }

  async release(): Promise<void> {
    await rm(await this.localPath(), { force: true });
  }

  /** It holds the file's version, so that a download never resumes across a change on the hub. */
  private async localPath(): Promise<string> {
    const { size, etag } = await this.metadata();
    const folder = join(this.context.downloads, (await fingerprint([this.name, { size, etag }])).slice(0, 16));
    await mkdir(folder, { recursive: true });
    return join(folder, basename(this.name));
  }

  private async resume(partial: string): Promise<void> {
    const { url, size = Infinity } = await this.metadata();
    const file = await open(partial, "a");
    try {
      let loaded = (await file.stat()).size;
      if (loaded >= size) return;
      // Every attempt goes through the hub again, because the signed URL that it redirects to expires.
      for await (const chunk of this.context.client.download(url, loaded)) {
        await file.appendFile(chunk);
        if ((loaded += chunk.length) > size) return;
        const amount = size === Infinity ? formatBytes(loaded) : `${formatBytes(loaded)} of ${formatBytes(size)}`;
        this.context.reporter.progress(`Downloading ${this.name}`, loaded, size, amount);
      }
    } finally {
      await file.close();
    }
  }

  private async findFault(path: string): Promise<string | undefined> {
    const actual = (await stat(path)).size;
    const { size = actual, etag = "" } = await this.metadata();
    if (actual !== size) return `${actual} bytes in place of ${size}`;
    if (/^[0-9a-f]{64}$/.test(etag)) return (await hashFile(path)) === etag ? undefined : "the wrong SHA-256";
    if (/^[0-9a-f]{40}$/.test(etag))
      return (await hashFile(path, "sha1", `blob ${size}\0`)) === etag ? undefined : "the wrong Git hash";
    this.context.reporter.say(`The hub gives no hash for ${this.name}, so its contents were not verified.`);
    return undefined;
  }
}

/** Its files are all read at the commit that `main` was when the first of them was found. */
class Repository {
  private readonly files = new Map<string, HubFile>();
  private revision: string | undefined;
  private readonly inTurn = takingTurns();

  constructor(
    private readonly name: string,
    private readonly context: HubContext,
  ) {}

  file(path: string): HubFile {
    const lookUp = (): Promise<FileFacts> => this.inTurn(() => this.lookUp(path));
    const file = this.files.get(path) ?? new HubFile(`${this.name}/${path}`, lookUp, this.context);
    this.files.set(path, file);
    return file;
  }

  /** Nothing unless the hub names one commit for all the files so far. */
  async commit(): Promise<string | undefined> {
    if (this.revision && this.revision !== "main") return this.revision;
    const commits = new Set<string | undefined>();
    for (const file of this.files.values()) if (await file.exists()) commits.add((await file.metadata()).commit);
    return commits.size === 1 ? [...commits][0] : undefined;
  }

  private async lookUp(path: string): Promise<FileFacts> {
    const { client } = this.context;
    const facts = await client.lookUp(this.name, this.revision ?? "main", path);
    if (this.revision) return facts;
    this.revision = "main";
    if (!facts.commit) return facts;
    try {
      const pinned = await client.lookUp(this.name, facts.commit, path);
      this.revision = facts.commit;
      return pinned;
    } catch (error) {
      // A mirror may pass the hub's headers on, and still serve only `main`.
      if (error instanceof HttpError) return facts;
      throw error;
    }
  }
}

export class Hub {
  private readonly repositories = new Map<string, Repository>();

  private constructor(private readonly context: HubContext) {}

  static async open(downloads: string, reporter: Reporter): Promise<Hub> {
    return new Hub({ client: await HubClient.open(reporter), downloads, reporter });
  }

  repository(name: string): Source {
    const repository = this.repositories.get(name) ?? new Repository(name, this.context);
    this.repositories.set(name, repository);
    return (path) => repository.file(path);
  }

  /** Adds the commit that is read to each credit, where the hub tells it. */
  withRevisions(credits: ModelCard["credits"]): Promise<ModelCard["credits"]> {
    return mapSeries(credits, async (credit) => {
      const revision = await this.repositories.get(credit.source)?.commit();
      return { ...credit, ...(revision && { revision }) };
    });
  }
}
