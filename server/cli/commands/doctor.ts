import { existsSync, statfsSync } from "node:fs";
import { join, resolve } from "node:path";
import { formatBytes } from "../../../src/core/bytes";
import { TabreelError } from "../../../src/core/errors";
import { quote } from "../../../src/core/validate";
import { refuse } from "../../../src/request/refuse";
import { existingAncestor } from "../../files";
import { installedPacks } from "../../packs/installed";
import { printable, type Reporter } from "../../reporter";
import { FILE_LIST } from "../../site/site-folder";
import { limitFindings, sizesIn } from "../check-limits";
import { SiteCheck } from "../check-site";
import { passed, type Finding } from "../finding";

export interface DoctorOptions {
  models: string;
  quick?: boolean;
  retest?: boolean;
  json?: boolean;
}

interface Checks {
  findings: AsyncIterable<Finding> | Finding[];
  advice?: string[];
}

/** The folder may not have been made yet. */
function freeBytesAt(folder: string): number {
  const { bavail, bsize } = statfsSync(existingAncestor(folder));
  return bavail * bsize;
}

/** Checks the browser that `generate` uses. That reads models from the disk, so its own storage is left out. */
async function checkMachine({ models, retest = false }: DoctorOptions, reporter: Reporter): Promise<Checks> {
  const { withHeadlessApp } = await import("../headless");
  const { findChrome } = await import("../chrome");
  const report = await withHeadlessApp(installedPacks(models), reporter.signal, (app) => app.checkDevice(retest));
  const findings = [
    passed(`The browser is ${findChrome() ?? ""}.`),
    ...report.findings.filter(({ topic }) => topic !== "Storage").map(({ level, message }) => ({ level, message })),
    passed(`The disk of the models' folder has ${formatBytes(freeBytesAt(resolve(models)))} free.`),
  ];
  return { findings, advice: report.advice };
}

function siteAt(url: string): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol))
    refuse(`the URL must start with http:// or https://, or be an exported folder; got ${quote(url)}.`);
  return parsed.origin + parsed.pathname.replace(/\/?(index\.html)?$/, "/");
}

function checkSite(url: string, options: DoctorOptions, reporter: Reporter): Checks {
  if (existsSync(join(url, FILE_LIST))) return { findings: limitFindings(sizesIn(url)) };
  return { findings: new SiteCheck(siteAt(url), reporter).findings(options.quick ?? false) };
}

export async function doctor(url: string | undefined, options: DoctorOptions, reporter: Reporter): Promise<void> {
  const checks = url === undefined ? await checkMachine(options, reporter) : checkSite(url, options, reporter);
  const print = (label: string, message: string): void => {
    if (!options.json) console.log(`${label.padEnd(8)}${printable(message)}`);
  };
  const findings: Finding[] = [];
  for await (const finding of checks.findings) {
    findings.push(finding);
    print(finding.level, finding.message);
  }
  for (const line of checks.advice ?? []) print("advice", line);
  if (options.json) console.log(JSON.stringify({ findings, advice: checks.advice }));
  const failures = findings.filter(({ level }) => level === "failure").length;
  if (failures > 0) throw new TabreelError("failed", `${failures} of ${findings.length} checks failed.`);
}
