/** The rows of a batch file, whichever way it was saved: JSON, JSON Lines, a table, or one prompt a line. */
import { parseJson } from "../../core/validate";
import { refuse } from "../refuse";
import { fieldNamed, isLoneHeader } from "./fields";
import { checkBracketCount, checkLineCount, COMMENT, MAX_LINES, Rows, type Cells } from "./rows";
import { findHeader, readColumn, readTable, type Header } from "./table";

/** A list that was copied from a chat stands between two. */
const CODE_FENCE = /^```\w*$/gm;

/** Visits those that are neither blank nor comments. */
function forEachLine(text: string, rows: Rows, visit: (content: string, line: number) => void): void {
  for (const [index, whole] of text.split("\n", MAX_LINES + 1).entries()) {
    checkLineCount(index + 1);
    const content = whole.trim();
    if (COMMENT.test(content)) rows.skip(index + 1, "comment");
    else if (content !== "") visit(content, index + 1);
  }
}

function parseJobs(json: string): unknown {
  checkBracketCount(json);
  return parseJson(json, "invalid-request", "this");
}

function cellsOf(job: unknown): Cells {
  if (typeof job === "string") return [["prompt", job]];
  if (typeof job === "object" && job !== null && !Array.isArray(job)) return Object.entries(job);
  return refuse("a job must be an object, or a prompt in quotes.");
}

/** In a list, a job's place stands for its line. */
function readJson(text: string, rows: Rows): void {
  if (/^\s*(\[|\{ *\n)/.test(text)) {
    const jobs = parseJobs(text);
    for (const [index, job] of (Array.isArray(jobs) ? jobs : [jobs]).entries()) rows.add(index + 1, () => cellsOf(job));
  } else {
    forEachLine(text, rows, (json, line) => rows.add(line, () => cellsOf(parseJobs(json))));
  }
}

function readList(text: string, rows: Rows): void {
  forEachLine(text, rows, (prompt, line) => {
    if (isLoneHeader(prompt, rows.found.length === 0)) rows.skip(line, "header");
    else rows.add(line, () => [["prompt", prompt]]);
  });
}

/** In a list of prompts, a line such as "a film, audio, size" is a prompt. */
function makesTable({ names, hasJobsAbove }: Header): boolean {
  return !hasJobsAbove && names.every((name) => fieldNamed(name) ?? name === "");
}

export function readRows(saved: string, fileName: string): Rows {
  const text = saved.replace(/\r\n?/g, "\n").replace(CODE_FENCE, "").trimEnd();
  const rows = new Rows();
  const isTable = /\.[ct]sv$/i.test(fileName);
  if (/\.(jsonl?|ndjson)$/i.test(fileName) || (!isTable && /^\s*(\[\s*)?\{\s*"/.test(text))) {
    readJson(text, rows);
    return rows;
  }
  const header = findHeader(text);
  if (header && (isTable || makesTable(header))) readTable(text, header, rows);
  else if (isTable) readColumn(text, rows);
  else readList(text, rows);
  return rows;
}
