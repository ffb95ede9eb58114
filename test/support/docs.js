import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "./files";

/** The code blocks of one language in a page of the docs. */
export function examplesOf(page, language) {
  const text = readFileSync(join(ROOT, "docs", page), "utf8");
  const blocks = [...text.matchAll(/^```(\w+)\n([^]*?)^```/gm)].filter((block) => block[1] === language);
  if (blocks.length === 0) throw new Error(`${page} has no ${language} example.`);
  return blocks.map((block) => block[2]);
}
