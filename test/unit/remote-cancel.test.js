import { expect, test, vi } from "vitest";
import { Connection } from "../../src/net/jobs/client";
import { listen } from "../support/servers";

const JOB = { model: "starter", stage: "denoise", body: {} };
const QUEUED = JSON.stringify({ id: "job-1", state: "queued", version: 0, step: 0, attempts: 0, resumedAfter: 0 });

/** Runs a job against a server that leaves each submission to `onSubmission`, and gives the requests that it got. */
async function requestsOf(abort, onSubmission) {
  const requests = [];
  const url = await listen(({ method, url }, response) => {
    requests.push(`${method} ${url.split("?")[0]}`);
    if (method === "POST") onSubmission(response);
    else response.end(QUEUED);
  });
  const onStatus = vi.fn();
  const running = new Connection({ url: `${url}/`, token: "t" }).run(JOB, abort.signal, { onStatus });
  await expect(running).rejects.toMatchObject({ name: "AbortError" });
  expect(onStatus).not.toHaveBeenCalled();
  return requests;
}

test("a job that is aborted while its submission is in flight is cancelled on the server", async () => {
  const abort = new AbortController();
  const requests = await requestsOf(abort, (response) => {
    abort.abort();
    response.writeHead(202).end(QUEUED);
  });
  expect(requests).toEqual(["POST /api/jobs", "DELETE /api/jobs/job-1"]);
});

test("a submission that gets no answer is given up soon after the abort", async () => {
  const abort = new AbortController();
  const requests = await requestsOf(abort, () => {
    vi.useFakeTimers({ toFake: ["setTimeout"] });
    abort.abort();
    vi.advanceTimersByTime(5000);
    vi.useRealTimers();
  });
  expect(requests).toEqual(["POST /api/jobs"]);
});

test("a job that is aborted already is not submitted", async () => {
  const abort = new AbortController();
  abort.abort();
  expect(await requestsOf(abort, (response) => response.end(QUEUED))).toEqual([]);
});
