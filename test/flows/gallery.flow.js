/** Finding, choosing and deleting among many clips, by mouse, keyboard and touch. */
import { join } from "node:path";
import { BlobReader, ZipReader } from "@zip.js/zip.js";
import { expect, test } from "vitest";
import { FIXTURES, readJson } from "../support/files";
import { promptsOf, storeClips } from "../support/library";
import { shareApp } from "../support/shared-app";
import { restoreStoredData } from "../support/stored-data";
import * as studio from "../support/studio";

const { choose, confirm, downloadBy, expectAccessible, galleryOf, goTo, POLL, press, rowsOf } = studio;
const LONG = `A café <b>at night</b>, ${"seen through the rain on its window, ".repeat(12)}and then the end`;
const IN_MARCH = new Date(2024, 2, 15).getTime();
const app = shareApp();

/** The newest first. The last is from February 2024, and the others are from March. */
async function galleryWith(prompts, context = app.browser) {
  const { page } = await studio.openStudio(context, app.host, studio.WITHOUT_STARTER);
  const ageOf = (index) => (index === prompts.length - 1 ? 30 * 86_400_000 : index * 1000);
  await storeClips(
    page,
    prompts.map((prompt, index) => ({ prompt, madeAt: IN_MARCH - ageOf(index) })),
  );
  await goTo(page, "Gallery");
  await page.reload();
  await rowsOf(page, "Clips").first().waitFor();
  return page;
}

const cardOf = (page, hasText) => rowsOf(page, "Clips").filter({ hasText });
const expectPrompts = (page, prompts) => expect.poll(() => promptsOf(page), POLL).toEqual(prompts);
const playing = (page) =>
  rowsOf(page, "Clips").evaluateAll((cards) =>
    cards.flatMap((card, index) => (card.querySelector("video")?.paused === false ? index : [])),
  );
const expectFocusOn = (card) => expect.poll(() => card.locator(":focus").count(), POLL).toBe(1);

test("of 300 clips, words, dates and favourites find the right ones, and only those in view hold a video", async () => {
  const page = await galleryWith([...Array.from({ length: 299 }, (_, index) => `a kite (${index})`), LONG]);
  await page.getByText("300 clips").waitFor();
  await expect
    .poll(async () => (await rowsOf(page, "Clips").last().scrollIntoViewIfNeeded(), promptsOf(page)), POLL)
    .toContain("a kite (95)");
  expect(await page.locator("video").count()).toBeLessThan(60);
  await press(page, "Older");
  await expectFocusOn(cardOf(page, "(96)"));
  expect((await promptsOf(page))[0]).toBe("a kite (96)");

  const search = page.getByRole("searchbox");
  await search.fill("END cafe");
  await expectPrompts(page, [LONG]);
  await search.fill("(250)");
  await press(cardOf(page, "(250)"), "Favourite");
  await page.getByRole("button", { name: "Favourite", pressed: true }).waitFor();
  await search.fill("a whale");
  await press(page, "Show all clips");
  await page.getByLabel("Date").selectOption("February 2024");
  await expectPrompts(page, [LONG]);
  await page.getByText("1 of 300 clips").waitFor();

  await cardOf(page, "café").getByText("café").click();
  const detail = page.getByRole("dialog");
  expect(await detail.innerText()).toContain(LONG);
  expect(await detail.innerText()).toMatch(/Seed\s+7/);
  await page.waitForFunction(() => document.querySelector("dialog video").currentTime > 0);
  await expectAccessible(page);

  await page.reload();
  await press(page, "Favourites");
  await expectPrompts(page, ["a kite (250)"]);
});

test("a double-click deletes nothing; a deletion can be undone, or restored after a reload, and the focus moves on", async () => {
  const page = await galleryWith(["one", "two", "three"]);
  const dialog = page.getByRole("alertdialog");
  await cardOf(page, "two").getByRole("button", { name: "Delete" }).dblclick();
  expect(await dialog.innerText()).toMatch(/Delete this clip\?\s+"two"/);
  // As if the second click had landed on the dialog's own button.
  await dialog.getByRole("button", { name: "Delete 1 clip", disabled: false }).dispatchEvent("click", { detail: 2 });
  await expectAccessible(page);
  await page.keyboard.press("Enter");
  await dialog.waitFor({ state: "detached" });
  await expectPrompts(page, ["one", "two", "three"]);

  await confirm(cardOf(page, "two"), "Delete");
  await expectPrompts(page, ["one", "three"]);
  await expectFocusOn(cardOf(page, "three"));
  await press(page, "Undo");
  await expectPrompts(page, ["one", "two", "three"]);

  await goTo(page, "Storage");
  await page.getByRole("button", { name: "Delete all" }).dblclick();
  await page.getByText("3 in the gallery").waitFor();
  await press(dialog, "Delete 3 clips");
  await page.getByText("0 in the gallery").waitFor();
  await page.reload();
  await press(page, "Restore");
  await confirm((await galleryOf(page, 3)).first(), "Delete");
  await galleryOf(page, 2);

  await goTo(page, "Storage");
  await page.getByText("1 kept for a day").waitFor();
  await page.addInitScript((now) => (Date.now = () => now), Date.now() + 25 * 3_600_000);
  await page.reload();
  await page.getByText("2 in the gallery").waitFor();
  await page.getByText("Recently deleted").waitFor({ state: "detached" });
});

test("by keyboard, posters play, and many clips are selected, zipped under distinct names and deleted", async () => {
  const page = await galleryWith(["a kite", "a kite", "a star", "a ball", "a fox"]);
  const { keyboard } = page;
  await cardOf(page, "a fox").hover();
  await expect.poll(() => playing(page), POLL).toEqual([4]);
  await page.mouse.move(0, 0);
  await page.getByRole("button", { name: "Favourites" }).focus();
  for (const key of ["Tab", "x", "ArrowRight", "x"]) await keyboard.press(key);
  await expect.poll(() => playing(page), POLL).toEqual([1]);
  await cardOf(page, "a ball")
    .getByRole("checkbox")
    .click({ modifiers: ["Shift"] });
  await page.getByText("4 selected").waitFor();
  await expectAccessible(page);

  const zip = await downloadBy(page, () => press(page, "Download zip"));
  const entries = await new ZipReader(new BlobReader(new Blob([zip]))).getEntries();
  expect(entries.map(({ filename }) => filename.replace(/-7-\w{5}/, ""))).toEqual([
    "a-kite.mp4",
    "a-kite-2.mp4",
    "a-star.mp4",
    "a-ball.mp4",
  ]);

  await cardOf(page, "a ball").getByRole("checkbox").press("Delete");
  await page.getByRole("button", { name: "Delete 4 clips", disabled: false }).waitFor();
  for (const key of ["Tab", "Enter"]) await keyboard.press(key);
  await expectPrompts(page, ["a fox"]);
  await expectFocusOn(cardOf(page, "a fox"));
  await page.getByRole("button", { name: "Undo" }).waitFor();
  await keyboard.press("Control+z");
  await galleryOf(page, 5);

  await cardOf(page, "a star").getByRole("button").first().press("Enter");
  await page.getByRole("dialog").getByText("a star").waitFor();
  await keyboard.press("ArrowRight");
  await page.getByRole("dialog").getByText("a ball").waitFor();
  await keyboard.press("Escape");
  await expectFocusOn(cardOf(page, "a ball"));
});

test("on a phone, a tap plays a poster and a second opens it; every target is 44 pixels", async () => {
  const phone = await app.browser
    .browser()
    .newContext({ viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });
  phone.setDefaultTimeout(POLL.timeout);
  const page = await galleryWith(["one", "two"], phone);
  const smallTargets = (scope) =>
    scope
      .locator("button:visible, label:visible")
      .evaluateAll((all) =>
        all.filter((it) => Math.min(it.offsetWidth, it.offsetHeight) < 44).map((it) => it.outerHTML),
      );
  const poster = cardOf(page, "two").locator(".poster");
  await poster.tap();
  await expect.poll(() => playing(page), POLL).toEqual([1]);
  expect(await smallTargets(cardOf(page, "two"))).toEqual([]);
  await poster.tap();
  const detail = page.getByRole("dialog");
  await detail.waitFor();
  expect(await smallTargets(detail)).toEqual([]);
  await confirm(detail, "Delete");
  await expectPrompts(page, ["one"]);
});

test("a stored library with favourites and a batch's names opens whole, and its favourites show in another tab", async () => {
  const { page, url } = await studio.openStudio(app.browser, app.host, studio.WITHOUT_STARTER);
  const second = await studio.newPage(app.browser);
  await second.goto(`${url}#gallery`);
  await second.getByText("0 clips").waitFor();
  await goTo(page, "Gallery");
  await choose(page, "Open a clip or a zip", join(FIXTURES, "stored-favourites/library.zip"));
  await galleryOf(second, 2);
  await press(second, "Favourites");
  expect(await (await galleryOf(second, 1)).innerText()).toMatch(/a blue kite[^]*opening\.mp4/);
});

test("stored marks of version 1 still give the favourites and the recently deleted clips", async () => {
  const databases = readJson(FIXTURES, "stored-clip-marks-1/browser.json");
  const page = await galleryWith(["plain", "favourite", "deleted favourite"]);
  await restoreStoredData(page, { databases, blobs: {} });
  // A deleted clip is kept for only a day.
  await page.addInitScript((at) => (Date.now = () => at + 3_600_000), databases["clip-marks"].marks.deleted[0].at);
  await page.reload();
  await expectPrompts(page, ["plain", "favourite"]);

  await goTo(page, "Storage");
  await press(rowsOf(page, "Everything else").filter({ hasText: "Recently deleted" }), "Restore");
  await page.getByText("3 in the gallery").waitFor();
  await goTo(page, "Gallery");
  await press(page, "Favourites");
  await expectPrompts(page, ["favourite", "deleted favourite"]);
});
