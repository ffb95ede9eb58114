/** A client's side of the job routes. It rides out a server or a Redis that restarts. */
import * as v from "valibot";
import { logged } from "../../core/debug-log";
import { messageOf, TabreelError } from "../../core/errors";
import type { Bytes } from "../../core/tensor";
import { validate } from "../../core/validate";
import type { Remote, RemoteStage } from "../../request/remote";
import { sleep } from "../download";
import { BUNDLE_TYPE, decodeBundle, encodeBundle } from "./bundle";
import { JobStatus, WireFailure } from "./protocol";

/** In milliseconds: for a server that has not answered yet, for one that has, and for a turn when it is busy. */
const RETRY_MS = { first: 8000, later: 180_000, busy: 600_000 };
const [FIRST_PAUSE_MS, MAX_PAUSE_MS] = [100, 2000];
/** The server holds a request for a newer status for twenty seconds. */
const SILENCE_MS = 60_000;
/** Between the requests for a status that are not held. */
const POLL_MS = 500;
/** How long a submission that is in flight goes on after an abort. */
const SUBMISSION_GRACE_MS = 5000;

/** Of all connections together. */
let heldRequests = 0;

const ErrorBody = v.pipe(v.string(), v.parseJson(), v.object({ error: WireFailure }));
const StatusBody = v.pipe(v.string(), v.parseJson(), JobStatus);

export interface Follower {
  onStatus(status: JobStatus, preview: () => Promise<unknown>): Promise<void>;
  /** Says why the job has to wait. */
  onBusy(reason: string): void;
  /** Given a new job's key before that job is sent. */
  onKey?(key: string): Promise<unknown>;
  onAccepted?(status: JobStatus): void;
}

export class Connection {
  private hasAnswered = false;

  /** `maxHeldRequests` is how many requests for a newer status may wait at the server. */
  constructor(
    private readonly remote: Remote,
    private readonly maxHeldRequests = Infinity,
  ) {}

  /**
   * Runs a stage to its end, and gives its result. An abort cancels it on the server too. With the key that the same
   * job was sent under before, it follows that one, unless that has failed or was cancelled.
   */
  async run(
    job: { model: string; stage: RemoteStage; body: unknown; earlierKey?: string | undefined },
    signal: AbortSignal,
    follower: Follower,
  ): Promise<unknown> {
    const { model, stage, earlierKey } = job;
    const query = new URLSearchParams({ model, stage }).toString();
    const body = encodeBundle(job.body);
    const submit = (key: string): Promise<JobStatus> => this.submit(`jobs?${query}`, key, body, signal, follower);
    let status = earlierKey === undefined ? undefined : await submit(earlierKey);
    if (!status || status.error) {
      const key = crypto.randomUUID();
      await follower.onKey?.(key);
      status = await submit(key);
    }
    follower.onAccepted?.(status);
    const path = `jobs/${encodeURIComponent(status.id)}`;
    const bundle = async (name: string): Promise<unknown> =>
      decodeBundle(await this.request(`${path}/${name}`, {}, signal));
    try {
      for (;;) {
        signal.throwIfAborted();
        await follower.onStatus(status, () => bundle("preview"));
        if (status.state === "done") return await bundle("result");
        if (status.error) throw new TabreelError(status.error.code, status.error.detail, status.error.stage ?? stage);
        status = await this.nextStatus(path, status, signal);
      }
    } catch (error) {
      const cancelled = !status.error && this.cancel(path).catch(logged("A job was not cancelled on the server"));
      // Until then it counts against the token, so the next job must not take its place yet.
      if (signal.aborted) await cancelled;
      throw error;
    }
  }

  /** An abort does not end the request at once: the server may have the job already, and only its answer has the id. */
  private submit(path: string, key: string, body: Bytes, signal: AbortSignal, follower: Follower): Promise<JobStatus> {
    const graceOver = new AbortController();
    const startGrace = (): void => void setTimeout(() => graceOver.abort(), SUBMISSION_GRACE_MS);
    signal.addEventListener("abort", startGrace);
    const headers = { "Content-Type": BUNDLE_TYPE, "Idempotency-Key": key };
    const init = { method: "POST", headers, body, signal: graceOver.signal };
    return this.status(path, init, signal, follower).finally(() => signal.removeEventListener("abort", startGrace));
  }

  /** Jobs that are still queued leave half of the held requests to those that run. */
  private async nextStatus(path: string, { state, version }: JobStatus, signal: AbortSignal): Promise<JobStatus> {
    if (heldRequests >= this.maxHeldRequests / (state === "queued" ? 2 : 1)) {
      await sleep(POLL_MS, signal);
      return this.status(path, {}, signal);
    }
    heldRequests++;
    return this.status(`${path}?after=${version}`, {}, signal).finally(() => heldRequests--);
  }

  private cancel(path: string): Promise<unknown> {
    return this.request(path, { method: "DELETE", keepalive: true }, AbortSignal.timeout(RETRY_MS.first));
  }

  private async status(...args: Parameters<Connection["request"]>): Promise<JobStatus> {
    const text = new TextDecoder().decode(await this.request(...args));
    return validate(StatusBody, text, "download-failed", `the answer of ${this.remote.url}`);
  }

  private async request(path: string, init: RequestInit, signal: AbortSignal, follower?: Follower): Promise<Bytes> {
    const { url, token } = this.remote;
    const started = Date.now();
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, MAX_PAUSE_MS)) {
      const headers = new Headers(init.headers);
      headers.set("Authorization", `Bearer ${typeof token === "string" ? token : await token()}`);
      signal.throwIfAborted();
      // An upload may take long, and has its own signal. Anything else is answered soon.
      const limit = init.signal ?? AbortSignal.any([signal, AbortSignal.timeout(SILENCE_MS)]);
      const { response, body } = await fetch(`${url}api/${path}`, { ...init, headers, signal: limit })
        .then(async (response) => ({ response, body: new Uint8Array(await response.arrayBuffer()) }))
        .catch((error: unknown) => ({ response: undefined, body: messageOf(error) }));
      if (response) this.hasAnswered = true;
      if (response?.ok) return body;
      signal.throwIfAborted();

      const error = response
        ? this.errorOf(body, response.status)
        : new TabreelError("unavailable", `${url} could not be reached (${body}).`);
      const isBusy = response?.status === 429;
      const retryMs = isBusy ? RETRY_MS.busy : this.hasAnswered ? RETRY_MS.later : RETRY_MS.first;
      if ((!isBusy && error.code !== "unavailable") || Date.now() - started >= retryMs) throw error;
      if (isBusy && pause === FIRST_PAUSE_MS) follower?.onBusy(error.detail);
      const askedMs = 1000 * Number(response?.headers.get("Retry-After")) || 0;
      await sleep(Math.max(pause, Math.min(askedMs, SILENCE_MS)), signal);
    }
  }

  /** A proxy in front of the server has its own words. */
  private errorOf(bytes: Bytes, status: number): TabreelError {
    const refusal = v.safeParse(ErrorBody, new TextDecoder().decode(bytes));
    if (refusal.success) return new TabreelError(refusal.output.error.code, refusal.output.error.detail);
    if (status >= 500) return new TabreelError("unavailable", `${this.remote.url} answered with HTTP ${status}.`);
    const advice =
      status === 413 ? "A proxy limits the size of requests" : "It takes jobs only when it is started with --redis";
    return new TabreelError("unsupported", `${this.remote.url} answered with HTTP ${status}. ${advice}.`);
  }
}
