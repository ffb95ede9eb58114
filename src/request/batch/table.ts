/** A table, as a spreadsheet saves it or a person types it. */
import Papa from "papaparse";
import { quote } from "../../core/validate";
import { refuse } from "../refuse";
import { fieldNamed, isLoneHeader } from "./fields";
import { checkLineCount, COMMENT, type Cells, type Rows } from "./rows";

const DELIMITERS = [",", ";", "\t", "|"];
/** Titles and notes may come first. */
const MAX_HEADER_ROW = 20;
/** The part of a file in which a header is looked for. */
const HEAD = { characters: 2 ** 18, lines: 1000 };
/** Excel's way to name the delimiter. */
const SEPARATOR_LINE = /^"?sep=/i;
const TOTAL =
  /^(grand |sub-?)?(totals?|sum|summe|gesamt|ergebnis|totale|totaal|итого|合[計计]|[総總]計|总计)[\s:\d()]*$/i;

interface TableRecord {
  line: number;
  /** As the file has it. */
  text: string;
  cells: string[];
  isComment: boolean;
  problem: string | undefined;
}

export interface Header {
  line: number;
  names: string[];
  delimiter: string;
  /** Whether the rows above it are a title, and no jobs. */
  endsTitle: boolean;
  hasJobsAbove: boolean;
}

const isFilled = (cell: string): boolean => cell.trim() !== "";

/** Blank records are passed over. `preview` is how many to read, or 0 for all. */
function forEachRecord(whole: string, delimiter: string, visit: (record: TableRecord) => void, preview = 0): void {
  let line = 1;
  let start = 0;
  Papa.parse<string[]>(whole, {
    delimiter,
    newline: "\n",
    preview,
    // That mode splits the whole text before the first step.
    fastMode: false,
    step({ data: cells, errors, meta: { cursor } }) {
      checkLineCount(line);
      const text = whole.slice(start, cursor).replace(/\n$/, "");
      const lines = text.includes("\n") ? text.split("\n").length : 1;
      const isComment = lines === 1 && COMMENT.test(text);
      if (cells.some(isFilled)) visit({ line, text, cells, isComment, problem: errors.at(0)?.message });
      line += lines;
      start = cursor;
    },
  });
}

function headOf(text: string, delimiter: string): TableRecord[] {
  const records: TableRecord[] = [];
  forEachRecord(text.slice(0, HEAD.characters), delimiter, (record) => records.push(record), HEAD.lines);
  return records;
}

/** 0 for a record that is no header. One that starts as a comment does, as in `# of take,prompt`, comes last. */
function scoreAsHeader({ cells, isComment }: TableRecord): number {
  const fields = cells.flatMap((cell) => fieldNamed(cell) ?? []);
  if (!(fields.includes("prompt") || fields.includes("audio") || fields.length > 1)) return 0;
  return (fields.length + cells.length / 1000) * (isComment ? 1e-6 : 1);
}

/** The header is the row that names the most fields. It decides the delimiter too. */
export function findHeader(text: string): Header | undefined {
  const candidates = DELIMITERS.flatMap((delimiter) => {
    const head = headOf(text, delimiter);
    const records = head.filter(({ isComment }) => !isComment).slice(0, MAX_HEADER_ROW + 1);
    return [...records.slice(0, MAX_HEADER_ROW), ...head.filter(({ isComment }) => isComment)]
      .map((record) => ({ record, records, delimiter, score: scoreAsHeader(record) }))
      .filter(({ score }) => score > 0);
  });
  const best = candidates.toSorted((a, b) => b.score - a.score).at(0);
  if (!best) return undefined;
  const { line, cells } = best.record;
  const above = best.records.findLast((record) => record.line < line && !SEPARATOR_LINE.test(record.text));
  const below = best.records.find((record) => record.line > line);
  // Over one column, a title looks like a prompt. Only a gap before the header, and none after it, tells them apart.
  const isSetApart = above !== undefined && above.line < line - 1 && below?.line === line + 1;
  const endsTitle = cells.filter(isFilled).length > 1 || isSetApart;
  const names = cells.map((cell) => cell.trim());
  return { line, names, delimiter: best.delimiter, endsTitle, hasJobsAbove: above !== undefined && !endsTitle };
}

/** Its first cell says so, and the others hold no words. */
function isTotal(cells: string[]): boolean {
  const [label, ...sums] = cells.filter(isFilled);
  return TOTAL.test(label.trim()) && sums.every((cell) => !/\p{L}{2}/u.test(cell));
}

function cellsOf({ cells, problem }: TableRecord, { names, delimiter }: Header): Cells {
  if (problem) refuse(`a cell's quotes do not match (${problem.toLowerCase()}).`);
  if (names.length === 1) return [[names[0], cells.join(delimiter)]];
  const stray = cells.find((cell, index) => index >= names.length && isFilled(cell));
  if (stray) refuse(`${quote(stray)} is under no column. Put quotes around text that holds ${quote(delimiter)}.`);
  return names.flatMap((name, index): Cells => (name ? [[name, cells[index]]] : []));
}

export function readTable(text: string, header: Header, rows: Rows): void {
  const fields = header.names.map(fieldNamed);
  // A title such as "Prompts" reads as a header too, and so does that of a file that was appended.
  const isRepeat = (cells: string[]): boolean =>
    cells.every((cell, index) => fieldNamed(cell) === fields.at(index)) && cells.some(fieldNamed);
  forEachRecord(text, header.delimiter, (record) => {
    const { line, cells } = record;
    if (line === header.line) {
      if (header.hasJobsAbove) rows.skip(line, "header");
    } else if (line < header.line && SEPARATOR_LINE.test(record.text)) return;
    else if (record.isComment) rows.skip(line, "comment");
    else if (line < header.line && header.endsTitle) rows.skip(line, "title");
    else if (isRepeat(cells)) rows.skip(line, "header");
    else if (isTotal(cells)) rows.skip(line, "total");
    else rows.add(line, () => cellsOf(record, header));
  });
}

/** A table in which no row names a field is one column of prompts. */
export function readColumn(text: string, rows: Rows): void {
  const column: Header = { line: 0, names: ["prompt"], delimiter: ",", endsTitle: false, hasJobsAbove: false };
  let isNamed = false;
  forEachRecord(text, column.delimiter, (record) => {
    const { line, cells } = record;
    const isFirst = rows.found.length === 0 && !isNamed;
    if (record.isComment) return rows.skip(line, "comment");
    if (isLoneHeader(cells.join(), isFirst)) {
      isNamed ||= isFirst;
      return rows.skip(line, "header");
    }
    if (isTotal(cells)) return rows.skip(line, "total");
    const unquoted = record.text.replace(/"[^"]*"/g, "");
    if (!isNamed && DELIMITERS.some((delimiter) => unquoted.includes(delimiter)))
      refuse(`line ${line}: this has several cells, and no row above names them. Add a header with a column prompt.`);
    rows.add(line, () => cellsOf(record, column));
  });
}
