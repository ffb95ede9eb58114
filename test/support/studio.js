/** The built app, driven as a visitor would. */
import { readFileSync } from "node:fs";
import axe from "axe-core";
import { expect, onTestFinished } from "vitest";
import { shortenFirstVisit } from "./first-visit";
import { proxy } from "./servers";

export const POLL = { timeout: 120_000 };
export const BRIEF = { Width: 32, Height: 32, Frames: 5, Steps: 1 };

/** Fails the test on an uncaught error in the page. */
export async function newPage(browser, ...scripts) {
  const page = await browser.newPage();
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  for (const script of scripts) await page.addInitScript(script);
  if (import.meta.env.MODE !== "checks") await page.addInitScript(shortenFirstVisit);
  return page;
}

/** The app on an origin of its own, so with nothing stored. */
export async function openStudio(browser, host, ...scripts) {
  const { url, requests } = await proxy(host.url);
  const page = await newPage(browser, ...scripts);
  await page.goto(url);
  return { page, url, requests };
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const goTo = (page, name) => page.getByRole("navigation").getByRole("link", { name }).click();
export const rowsOf = (page, name) => page.getByRole("list", { name }).getByRole("listitem");

/** Presses a button that asks first, and then agrees. */
export async function confirm(scope, name) {
  await press(scope, name);
  const dialog = (scope.page?.() ?? scope).getByRole("alertdialog");
  await dialog.getByRole("button").last().click();
  await dialog.waitFor({ state: "detached" });
}

/** For a page's start: the app takes it that the starter was stored on an earlier visit, and then deleted. */
export const WITHOUT_STARTER = () => localStorage.setItem("tabreel-starter-stored", "true");

/** Sets fields by their labels. */
export async function fill(page, fields) {
  const loaded = page.locator("form[aria-busy=false]");
  await loaded.waitFor();
  await page.locator("#advanced").evaluate((details) => (details.open = true));
  for (const [label, value] of Object.entries(fields)) {
    const field = page.getByLabel(label, { exact: true });
    const isSelect = await field.evaluate(({ tagName }) => tagName === "SELECT");
    await (isSelect ? field.selectOption(String(value)) : value === true ? field.check() : field.fill(String(value)));
    // Its defaults arrive later, and would replace what was typed meanwhile.
    if (label === "Model") await loaded.waitFor();
  }
}

/** Sets fields of the Settings page, and comes back. */
export async function configure(page, fields) {
  await goTo(page, "Settings");
  for (const [label, value] of Object.entries(fields)) await page.getByLabel(label, { exact: true }).fill(value);
  await goTo(page, "Create");
}

export async function generate(page, fields) {
  await fill(page, { ...BRIEF, ...fields });
  await press(page, "Generate");
}

/** Has the page itself press Pause when it first shows this text, as a short job may end before a click from here lands. */
export function pauseAt(page, text) {
  return page.evaluate((text) => {
    new MutationObserver((_, observer) => {
      if (!document.body.textContent.includes(text)) return;
      observer.disconnect();
      [...document.querySelectorAll("button")].find(({ textContent }) => textContent === "Pause").click();
    }).observe(document.body, { subtree: true, childList: true, characterData: true });
  }, text);
}

/** Fails with the page's own error, if it shows one. */
export async function finished(scope) {
  await scope.locator("video, [role=alert]").first().waitFor();
  expect(await scope.getByRole("alert").allTextContents()).toEqual([]);
}

export async function galleryOf(page, count) {
  await goTo(page, "Gallery");
  await expect.poll(() => rowsOf(page, "Clips").count(), { interval: 200 }).toBe(count);
  return rowsOf(page, "Clips");
}

/** One of the app's databases, after every write that has begun. A record has its `key`, and each file as its name. */
export function recordsOf(page, name) {
  return page.evaluate(async (name) => {
    const done = (request) => new Promise((resolve) => (request.onsuccess = () => resolve(request.result)));
    const database = await done(indexedDB.open(`tabreel-${name}`));
    const store = database.transaction(name).objectStore(name);
    const [keys, values] = await Promise.all([done(store.getAllKeys()), done(store.getAll())]);
    const records = values.map((value, index) => ({ key: keys[index], ...value }));
    return JSON.parse(JSON.stringify(records, (_, value) => (value instanceof Blob ? value.name : value)));
  }, name);
}

export async function downloadBy(page, action) {
  const [download] = await Promise.all([page.waitForEvent("download"), action()]);
  return readFileSync(await download.path());
}

export async function drop(page, bytes, name) {
  const dataTransfer = await page.evaluateHandle(
    ([bytes, name]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([Uint8Array.from(bytes)], name));
      return transfer;
    },
    [[...bytes], name],
  );
  await page.dispatchEvent("main", "drop", { dataTransfer });
}

export async function choose(page, button, files, scope = page) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(scope, button)]);
  await chooser.setFiles(files);
}

/** In both themes, at a desktop's width and a phone's, where nothing may stick out sideways either. */
export async function expectAccessible(page, frame = page.mainFrame()) {
  await frame.evaluate(axe.source);
  for (const [colorScheme, width] of [
    ["dark", 390],
    ["light", 1440],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    const { violations } = await frame.evaluate(() => globalThis.axe.run({ preload: false }));
    const serious = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    expect(serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`)).toEqual([]);
    await expect
      .poll(() => frame.evaluate(() => document.documentElement.scrollWidth - innerWidth), POLL)
      .toBeLessThanOrEqual(0);
  }
}
