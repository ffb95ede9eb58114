/** The service worker. It holds the app's own files and nothing else: weights are in OPFS, which no update touches. */
import { PrecacheController, PrecacheRoute } from "workbox-precaching";
import { JOB_LOCK } from "../src/storage/locks";

declare const self: ServiceWorkerGlobalScope;

/** A static host may not send these, and without them wasm has one thread. */
const ISOLATION = { "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp" };

function isolate({ response }: { response: Response }): Promise<Response> {
  const headers = new Headers(response.headers);
  for (const [name, value] of Object.entries(ISOLATION)) headers.set(name, value);
  return Promise.resolve(new Response(response.body, { status: response.status, headers }));
}

const unusedBuild = "Suspending" in WebAssembly ? ".asyncify" : ".jspi";
const precache = new PrecacheController({ plugins: [{ handlerWillRespond: isolate }] });
precache.precache(self.__WB_MANIFEST.filter((entry) => !JSON.stringify(entry).includes(unusedBuild)));

const route = new PrecacheRoute(precache, { ignoreURLParametersMatching: [/./] });
self.addEventListener("fetch", (event) => {
  const context = { event, request: event.request, url: new URL(event.request.url), sameOrigin: true };
  const params = event.request.method === "GET" && (route.match(context) as Record<string, string> | undefined);
  if (params) event.respondWith(route.handler.handle({ ...context, params }));
});

self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
self.addEventListener("message", (event) => {
  // Holding the lock, it cannot take over in the middle of a job.
  if (event.data === "update") event.waitUntil(navigator.locks.request(JOB_LOCK, () => self.skipWaiting()));
});
