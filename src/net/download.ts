/** A download that survives drops, stalls and rate limits. The browser and the CLI both use it. */
import { formatDuration } from "../core/bytes";
import { logError } from "../core/debug-log";
import { messageOf, TabreelError } from "../core/errors";
import type { Bytes } from "../core/tensor";

export interface RetryPolicy {
  /** Failures in a row, with no new bytes between them, before giving up. */
  attempts: number;
  /** The first wait between attempts. It doubles each time. */
  backoffMs: number;
  /** Silence for this long counts as a failure. */
  stallMs: number;
}

const DEFAULT_RETRIES: RetryPolicy = { attempts: 6, backoffMs: 500, stallMs: 20_000 };
const MAX_WAIT_MS = 300_000;
/** Hugging Face counts requests over five minutes. `unknownMs` is the wait where the reply's headers cannot be read. */
const RATE_LIMIT = { minMs: 1000, unknownMs: 30_000, giveUpMs: 660_000 };

export interface DownloadOptions {
  /** The first byte wanted, and the one after the last. */
  from?: number;
  to?: number;
  init?: RequestInit;
  signal?: AbortSignal | undefined;
  retries?: RetryPolicy | undefined;
  /** With it, a rate limit is waited out, and uses up no attempt. It is given a sentence before each wait. */
  onRateLimit?: ((message: string) => void | Promise<void>) | undefined;
  sleep?: typeof sleep;
}

/** A refusal that trying again will not change. */
export class HttpError extends TabreelError {
  constructor(
    readonly status: number,
    url: string,
  ) {
    super("download-failed", `${url} answered with HTTP ${status}.`);
  }
}

/** A handler for `catch` that turns a 404 into nothing. */
export function unlessMissing(error: unknown): undefined {
  if (!(error instanceof HttpError && error.status === 404)) throw error;
}

/** A failure that may pass. */
class TransientError extends Error {
  constructor(
    message: string,
    readonly status?: number,
    /** What the host asked for. */
    readonly waitMs?: number,
  ) {
    super(message);
  }
}

/** An abort ends it early, and is the caller's to notice. */
export function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  if (signal?.aborted) return Promise.resolve();
  return new Promise((resolve) => {
    const wake = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    signal?.addEventListener("abort", wake);
  });
}

/** From `RateLimit: "resolvers";r=0;t=55`, or from `Retry-After: 55`. */
function askedWaitMs({ status, headers }: Response): number | undefined {
  const reset = status === 429 ? /;\s*t=(\d+)/.exec(headers.get("ratelimit") ?? "")?.[1] : undefined;
  const seconds = Number(reset ?? headers.get("retry-after") ?? NaN);
  return Number.isNaN(seconds) ? undefined : 1000 * seconds;
}

function checkStatus(response: Response, url: string): void {
  const { status } = response;
  if (status === 408 || status === 429 || status >= 500)
    throw new TransientError(`HTTP ${status}`, status, askedWaitMs(response));
  if (status >= 400) throw new HttpError(status, url);
}

/** The failures since the last new byte. */
class Backoff {
  private failures = 0;
  private limitedMs = 0;

  constructor(
    private readonly url: string,
    private readonly options: DownloadOptions,
  ) {}

  reset(): void {
    this.failures = 0;
    this.limitedMs = 0;
  }

  /** Waits before the next attempt, or throws if there is to be none. */
  async wait(error: unknown): Promise<void> {
    const { signal, onRateLimit, sleep: pause = sleep } = this.options;
    signal?.throwIfAborted();
    if (error instanceof TabreelError) throw error;
    logError(`A request for ${this.url} failed`, error);
    const { status, waitMs } = error instanceof TransientError ? error : {};
    const ms = status === 429 && onRateLimit ? await this.rateLimitMs(waitMs) : this.failureMs(error, waitMs);
    await pause(ms, signal);
    signal?.throwIfAborted();
  }

  private async rateLimitMs(askedMs = RATE_LIMIT.unknownMs): Promise<number> {
    const { host } = new URL(this.url);
    if (this.limitedMs >= RATE_LIMIT.giveUpMs) {
      const waited = formatDuration(this.limitedMs / 1000);
      throw new TabreelError("download-failed", `${host} still answers HTTP 429 after ${waited}. Try again later.`);
    }
    const ms = Math.min(Math.max(askedMs, RATE_LIMIT.minMs), MAX_WAIT_MS);
    this.limitedMs += ms;
    await this.options.onRateLimit?.(`${host} is limiting requests. Waiting ${formatDuration(ms / 1000)}.`);
    return ms;
  }

  private failureMs(error: unknown, askedMs = 0): number {
    const { attempts, backoffMs } = this.options.retries ?? DEFAULT_RETRIES;
    if (++this.failures >= attempts) {
      const cause = messageOf(error instanceof Error && error.cause ? error.cause : error);
      throw new TabreelError("download-failed", `${this.url} failed ${attempts} times in a row: ${cause}.`, undefined, {
        cause: error,
      });
    }
    return Math.min(Math.max(backoffMs * 2 ** (this.failures - 1), askedMs), MAX_WAIT_MS);
  }
}

/** One request, which is aborted when the caller's signal fires or the host stays silent. */
class Connection {
  private readonly closed = new AbortController();

  constructor(private readonly options: DownloadOptions) {}

  async open(url: string, init: RequestInit | undefined): Promise<Response> {
    const signal = AbortSignal.any([this.closed.signal, ...(this.options.signal ? [this.options.signal] : [])]);
    const response = await this.unlessStalled(fetch(url, { ...init, signal }));
    checkStatus(response, url);
    return response;
  }

  unlessStalled<T>(pending: Promise<T>): Promise<T> {
    const { stallMs } = this.options.retries ?? DEFAULT_RETRIES;
    const timer = setTimeout(() => this.closed.abort(new TransientError("the connection stalled")), stallMs);
    return pending.finally(() => clearTimeout(timer));
  }

  close(): void {
    this.closed.abort();
  }
}

export async function fetchHeaders(url: string, options: DownloadOptions = {}): Promise<Response> {
  const backoff = new Backoff(url, options);
  for (;;) {
    try {
      return await new Connection(options).open(url, { ...options.init, method: "HEAD" });
    } catch (error) {
      await backoff.wait(error);
    }
  }
}

/** Where a reply's body starts in the file. A host may ignore `Range` and send all of it. */
function firstByteOf(response: Response, asked: number): number {
  if (response.status !== 206) return 0;
  const start = Number(/bytes (\d+)-/.exec(response.headers.get("content-range") ?? "")?.[1] ?? asked);
  if (start > asked) throw new TransientError("the host sent the wrong range");
  return start;
}

/** Yields each byte of the file once, in order, however many connections that takes. */
export async function* download(url: string, options: DownloadOptions = {}): AsyncGenerator<Bytes, void> {
  const { from = 0, to = Infinity } = options;
  let delivered = from;
  const backoff = new Backoff(url, options);
  for (;;) {
    const connection = new Connection(options);
    try {
      const headers = new Headers(options.init?.headers);
      if (delivered > 0 || to < Infinity) headers.set("range", `bytes=${delivered}-${to < Infinity ? to - 1 : ""}`);
      const response = await connection.open(url, { ...options.init, headers });
      if (from > 0 && to < Infinity && response.status !== 206)
        throw new TabreelError("download-failed", `${url} does not serve ranges of its bytes.`);
      let position = firstByteOf(response, delivered);
      const reader = response.body?.getReader() as ReadableStreamDefaultReader<Bytes> | undefined;
      while (reader) {
        const { value: chunk } = await connection.unlessStalled(reader.read());
        if (!chunk) break;
        position += chunk.length;
        if (position <= delivered) continue;
        const fresh = chunk.subarray(chunk.length - (position - delivered)).subarray(0, to - delivered);
        delivered += fresh.length;
        backoff.reset();
        yield fresh;
        if (delivered === to) return;
      }
      return;
    } catch (error) {
      await backoff.wait(error);
    } finally {
      connection.close();
    }
  }
}

/** For a file that is small enough to hold. */
export async function downloadWhole(url: string, options: DownloadOptions, maxBytes = Infinity): Promise<Blob> {
  const chunks: Bytes[] = [];
  let loaded = 0;
  for await (const chunk of download(url, options)) {
    if ((loaded += chunk.length) > maxBytes) throw new TabreelError("download-failed", `${url} is too large.`);
    chunks.push(chunk);
  }
  return new Blob(chunks);
}
