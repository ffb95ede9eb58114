/** Installs the committed project outside the checkout, as a user would, and uses it there. */
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { start, tabreel } from "../support/cli";
import { readMp4 } from "../support/ffmpeg";
import { ROOT, scratch } from "../support/files";

/** Without the settings that the enclosing `npm run` puts in the environment. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local)/.test(name)),
);
const npm = (cwd, ...args) => execFileSync("npm", args, { cwd, env, encoding: "utf8", stdio: "pipe" }).trim();

function tarball() {
  const folder = scratch();
  return join(folder, npm(ROOT, "pack", "--pack-destination", folder).split("\n").at(-1));
}

test.each([
  ["npm pack's tarball", tarball],
  ["a local git URL", () => `git+${pathToFileURL(ROOT).href}`],
])("installed from %s, serve and generate work", async (_, source) => {
  const cwd = scratch();
  writeFileSync(join(cwd, "package.json"), "{}");
  npm(cwd, "install", source());
  const options = { cwd, command: [join(cwd, "node_modules/.bin/tabreel")] };

  const server = start(["serve", "--port", 0], options);
  onTestFinished(() => server.child.kill());
  const url = await server.printed(/http:\S+\//);
  expect(await (await fetch(url)).text()).toContain("<title>Tabreel</title>");
  expect(await (await fetch(`${url}models/index.json`)).json()).toMatchObject({
    models: [{ id: "starter" }, { id: "starter-talk" }],
  });

  const { code, stderr } = await tabreel(
    ["generate", "--prompt", "a red ball moving left at night", "--out", "clip.mp4"],
    options,
  );
  expect(code, stderr).toBe(0);
  expect((await readMp4(readFileSync(join(cwd, "clip.mp4")))).frames).toHaveLength(17);
});
