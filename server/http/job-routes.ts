/** The job routes. They take no cookie, so any site may call them with a token. */
import { finished } from "node:stream";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { Hono, type Context } from "hono";
import { routePath } from "hono/route";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import * as v from "valibot";
import { TabreelError, type ErrorCode } from "../../src/core/errors";
import { validate } from "../../src/core/validate";
import { BUNDLE_TYPE } from "../../src/net/jobs/bundle";
import { RemoteStages } from "../../src/request/remote";
import { ModelId } from "../../src/request/schema";
import type { ServerLimits } from "../jobs/admission";
import { ApiError, busy } from "../jobs/api-error";
import { JobStore } from "../jobs/job-store";
import { Jobs, type Submission } from "../jobs/jobs";
import { TensorStore } from "../jobs/tensor-store";
import { Tokens, type Caller } from "../jobs/tokens";
import { findPack, readManifest, type Packs } from "../packs/installed";
import { readBody } from "./body";
import type { Api } from "./host";
import { Metrics } from "./metrics";
import { OpenCounts } from "./open-counts";
import { OPENAPI } from "./openapi";

const MAX_WAIT_MS = 20_000;
/** A browser reads no answer until it has sent its body, so a refused one is read, and dropped, for this long. */
const LINGER_MS = 30_000;
/** A client has one request open for each job. The rest are for cancelling, and for lost connections that look alive. */
const OPEN_REQUESTS = { perJob: 2, spare: 16 };
const STATUSES: Partial<Record<ErrorCode, number>> = {
  "invalid-request": 400,
  "model-not-found": 404,
  unavailable: 503,
};
const HEADERS = {
  "Access-Control-Allow-Origin": "*",
  "Access-Control-Allow-Methods": "GET, POST, DELETE",
  "Access-Control-Allow-Headers": "Authorization, Content-Type, Idempotency-Key",
  "Access-Control-Expose-Headers": "Retry-After",
  "Access-Control-Max-Age": "86400",
  "Cache-Control": "no-store",
  "X-Content-Type-Options": "nosniff",
};

const JOB = "/api/jobs/:id{[\\w-]{1,64}}";
const BUNDLE = { "Content-Type": BUNDLE_TYPE };

const Target = v.object({ model: ModelId, stage: RemoteStages.item });

export interface ApiOptions {
  redis: string;
  token: string;
  /** Without one, anybody may read `/metrics`. */
  metricsToken?: string | undefined;
  store: string;
  limits: ServerLimits;
  packs: () => Packs;
  onError: (error: unknown) => void;
}

/** Hono routes by the resolved path, so `/api/../metrics` would get round a proxy's rule for `/metrics`. */
function isUnderApi(path: string): boolean {
  return path.startsWith("/api/") && new URL(path, "http://server").pathname === path;
}

export async function openApi({ limits, packs, onError, ...options }: ApiOptions): Promise<Api & { close(): void }> {
  const tokens = new Tokens(options.token, options.metricsToken);
  const store = await TensorStore.open(options.store);
  const jobStore = await JobStore.open(options.redis, false);
  const jobs = new Jobs(jobStore, store, limits, async (model) => readManifest(findPack(packs(), model)));
  const metrics = new Metrics(jobStore, packs);
  const openRequests = new OpenCounts();
  const sweeper = setInterval(
    () => void store.deleteOlderThan(limits.expire).catch(onError),
    Math.min(600_000, 250 * limits.expire),
  );

  /** What is not ours to say, such as a path of this machine, goes to the log alone. */
  function toApiError(error: unknown): ApiError {
    if (error instanceof ApiError) return error;
    const status = error instanceof TabreelError && STATUSES[error.code];
    if (status && status < 500) return new ApiError(status, error.code, error.detail);
    if (jobStore.redis.status !== "ready") return new ApiError(503, "unavailable", "the server cannot reach Redis.");
    onError(error);
    return new ApiError(503, "unavailable", "the server could not do this now. Its log says why.");
  }

  /** A visitor's request counts until its answer has left, as it holds a connection, and a poll or a result. */
  async function callerOf(c: Context<{ Bindings: HttpBindings }>): Promise<Caller> {
    const caller = await tokens.callerOf(c.req.header("Authorization"));
    if (!caller.visitor) return caller;
    const max = OPEN_REQUESTS.spare + OPEN_REQUESTS.perJob * caller.visitor.limits.jobsAtOnce;
    const end = openRequests.open(caller.id, max);
    if (!end) throw busy(`this token can have ${max} requests open at once.`, 1);
    finished(c.env.outgoing, end);
    return caller;
  }

  const noSuchRoute = (): never => {
    throw new ApiError(404, "invalid-request", "there is no such route. /openapi.json lists them.");
  };
  const app = new Hono<{ Bindings: HttpBindings }>()
    .use(async (c, next) => {
      const { method } = c.req;
      for (const [name, value] of Object.entries(HEADERS)) c.header(name, value);
      if (method === "OPTIONS") return c.body(null, 204);
      await next();
      const route = routePath(c).replace(JOB, "/api/jobs/{id}");
      metrics.count(route === "/*" ? "other" : `${method} ${route}`, c.res.status);
      const request = c.env.incoming.resume();
      if (!request.complete) setTimeout(() => request.complete || request.destroy(), LINGER_MS).unref();
      return c.res;
    })
    // Hono would answer HEAD as GET.
    .use((c, next) => (c.req.method === "HEAD" ? noSuchRoute() : next()))
    .get("/openapi.json", (c) => c.json(OPENAPI))
    .get("/healthz", (c) => jobStore.redis.ping().then(() => c.json({ status: "ok" })))
    .get("/metrics", async (c) => {
      tokens.checkMetricsReader(c.req.header("Authorization"));
      const { type, body } = await metrics.report();
      return c.body(body, 200, { "Content-Type": type });
    })
    .post("/api/tokens", async (c) => {
      if ((await callerOf(c)).visitor) throw new ApiError(403, "unauthorized", "only the main token can issue tokens.");
      return c.json(await tokens.issue((await readBody(c.env.incoming)).parse()), 201);
    })
    .post("/api/jobs", async (c) => {
      const caller = await callerOf(c);
      const target = validate(Target, Object.fromEntries(new URL(c.req.url).searchParams), "invalid-request");
      const key = c.req.header("Idempotency-Key");
      const bytes = Number(c.req.header("Content-Length") ?? 0);
      const read: Submission["read"] = (limit, signal) => readBody(c.env.incoming, limit, signal);
      return c.json(await jobs.submit(caller, { ...target, key, bytes, read }), 202);
    })
    .get(JOB, async (c) => {
      const over = new AbortController();
      const timer = setTimeout(() => over.abort(), MAX_WAIT_MS);
      c.env.outgoing.once("close", () => (clearTimeout(timer), over.abort()));
      const after = c.req.query("after");
      const wait = after === undefined ? undefined : { after: Number(after), signal: over.signal };
      return c.json(await jobs.status(await callerOf(c), c.req.param("id"), wait));
    })
    .delete(JOB, async (c) => c.json(await jobs.cancel(await callerOf(c), c.req.param("id"))))
    .get(`${JOB}/preview`, async (c) => c.body(await jobs.preview(await callerOf(c), c.req.param("id")), 200, BUNDLE))
    .get(`${JOB}/result`, async (c) => c.body(await jobs.result(await callerOf(c), c.req.param("id")), 200, BUNDLE))
    .all("*", noSuchRoute)
    .onError((error, c) => {
      const { status, code, detail, retryAfter } = toApiError(error);
      if (retryAfter) c.header("Retry-After", String(retryAfter));
      if (status === 401) c.header("WWW-Authenticate", "Bearer");
      return c.json({ error: { code, detail } }, status as ContentfulStatusCode);
    });

  return {
    owns: (path) => isUnderApi(path) || Object.hasOwn(OPENAPI.paths, path) || path === "/openapi.json",
    // Its own clean-up would drop an unread body after half a second.
    handle: getRequestListener(app.fetch, {
      hostname: "server",
      overrideGlobalObjects: false,
      autoCleanupIncoming: false,
    }),
    close() {
      clearInterval(sweeper);
      jobStore.close();
    },
  };
}
