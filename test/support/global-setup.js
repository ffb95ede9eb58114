import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build } from "vite";
import { findChrome } from "../../server/chrome";
import { app } from "../../vite.config";

function succeeds(command) {
  return spawnSync(command, { shell: true, stdio: "inherit" }).status === 0;
}

function installChrome() {
  console.log("No Chrome was found, so one is being installed.");
  const apt = `${process.getuid?.() === 0 ? "" : "sudo -n "}env DEBIAN_FRONTEND=noninteractive apt-get -qq`;
  const fromDebian = succeeds(`test -e /etc/debian_version && ${apt} update && ${apt} install -y chromium`);
  if (!(fromDebian && findChrome())) succeeds("npx playwright-core install --no-shell chromium");
  if (!findChrome()) throw new Error("No Chrome could be installed. Install one, or give its path in TABREEL_CHROME.");
}

export default async function setup({ provide }) {
  if (!findChrome()) installChrome();
  const scratch = mkdtempSync(join(tmpdir(), "tabreel-test-"));
  const harness = join(scratch, "harness");
  const root = join(import.meta.dirname, "harness");
  await build({
    ...app,
    configFile: false,
    logLevel: "warn",
    root,
    publicDir: false,
    build: { outDir: harness, emptyOutDir: true },
  });
  provide("scratch", scratch);
  provide("harness", harness);
  return () => rmSync(scratch, { recursive: true, force: true });
}
