/** Runs jobs in the app's own build in headless Chrome, so that the CLI samples and encodes as the app does. */
import { join } from "node:path";
import type { Page } from "playwright-core";
import type { Capabilities } from "../src/core/capabilities";
import { fromOutcome } from "../src/core/errors";
import type { Emit } from "../src/core/events";
import type { InputField } from "../src/core/inputs";
import { inTurn } from "../src/core/runtime";
import { range } from "../src/core/tensor";
import type { HeadlessGlobals, PlainRequest } from "../src/headless/protocol";
import type { DevicePlan, Plan } from "../src/pipeline/plan";
import type { OutputFormat } from "../src/stages/types";
import { launchChrome } from "./chrome";
import { APP_FOLDER, homeFolder } from "./files";
import { startHost } from "./host";
import type { Packs } from "./library";

/** The host's port changes with each run. Under this one name, the page finds its cache again. */
const HOST_NAME = "tabreel.localhost";

/** Only in the functions that are sent to the page. */
declare const tabreel: HeadlessGlobals["tabreel"];

/** Gives one MP4, or a PNG for each frame. */
export type Generate = (request: PlainRequest, format: OutputFormat) => Promise<Buffer[]>;
export type PlanOnDevice = (request: PlainRequest, format: OutputFormat) => Promise<DevicePlan>;

/** Paths on this disk, by the request's field. */
export type InputFiles = Partial<Record<InputField, string[]>>;
/** Gives the page these files for all later jobs, and says what a request would make of them. */
export type Outline = (request: PlainRequest, format: OutputFormat, files: InputFiles) => Promise<Plan>;

/** The browser reads the files where they lie, so a large clip is never copied. */
async function outlineIn(page: Page, ...[request, format, files]: Parameters<Outline>): Promise<Plan> {
  for (const [field, paths] of Object.entries(files)) {
    await page.setInputFiles("input", paths, { timeout: 0 });
    await page.evaluate((field) => tabreel.attach(field), field as InputField);
  }
  return fromOutcome(
    await page.evaluate(({ request, format }) => tabreel.outline(request, format), { request, format }),
  );
}

async function generateIn(page: Page, request: PlainRequest, format: OutputFormat): Promise<Buffer[]> {
  const outcome = await page.evaluate(({ request, format }) => tabreel.generate(request, format), { request, format });
  return inTurn(range(fromOutcome(outcome)), async (index) =>
    Buffer.from(await page.evaluate((index) => tabreel.readFile(index), index), "base64"),
  );
}

export async function withHeadlessApp<T>(
  packs: Packs,
  signal: AbortSignal,
  emit: Emit,
  use: (
    generate: Generate,
    plan: PlanOnDevice,
    capabilities: () => Promise<Capabilities>,
    outline: Outline,
  ) => Promise<T>,
): Promise<T> {
  const host = await startHost({ app: APP_FOLDER, packs: () => packs, onError: console.error });
  try {
    // The browser can reach our host and nothing else.
    const flags = [`--host-resolver-rules=MAP ${HOST_NAME} ${new URL(host.url).host}, MAP * ~NOTFOUND`];
    // Only one browser can hold a profile, so a second run at the same time gets a temporary one.
    const browser = await launchChrome(join(homeFolder(), "browser"), flags).catch(() => launchChrome("", flags));
    const close = (): void => void browser.close().catch(() => undefined);
    signal.addEventListener("abort", close);
    try {
      signal.throwIfAborted();
      const page = browser.pages().at(0) ?? (await browser.newPage());
      await page.exposeFunction("onTabreelEvent", emit);
      await page.goto(`http://${HOST_NAME}/headless.html`, { timeout: 0 });
      const plan: PlanOnDevice = async (...job) => fromOutcome(await page.evaluate((job) => tabreel.plan(...job), job));
      const capabilities = (): Promise<Capabilities> => page.evaluate(() => tabreel.capabilities());
      return await use(
        (request, format) => generateIn(page, request, format),
        plan,
        capabilities,
        (...job) => outlineIn(page, ...job),
      );
    } finally {
      signal.removeEventListener("abort", close);
      await browser.close();
    }
  } finally {
    await host.close();
  }
}
