import { Tokenizer } from "@huggingface/tokenizers";
import { messageOf, required, TabreelError } from "../../core/errors";
import { cleanPrompt } from "./clean-prompt";
import { narrowVocabulary, type TokenizerFile } from "./narrow-vocabulary";

export interface Tokens {
  /** Cut to the model's length, with the end marker kept. */
  ids: number[];
  /** The count before any cut. */
  length: number;
  /** Words that the vocabulary cannot spell. */
  unknownWords: string[];
}

export type Tokenize = (prompt: string, maxLength: number) => Tokens;

/** If `texts` are given, the tokenizer is right for only those. */
export function parseTokenizer(
  json: string,
  texts?: readonly string[],
): { tokenizer: Tokenizer; spellsBytes: boolean } {
  try {
    const file = JSON.parse(json) as TokenizerFile;
    const tokenizer = new Tokenizer(texts ? narrowVocabulary(file, texts) : file, {});
    return { tokenizer, spellsBytes: file.model.byte_fallback === true };
  } catch (error) {
    throw new TabreelError("invalid-pack", `the tokenizer cannot be read: ${messageOf(error)}`);
  }
}

function wordsOf(text: string): string[] {
  return [...new Set(text.split(" "))];
}

/** `json` is a `tokenizer.json`. Given `prompts`, it loads several times as fast, and serves only those. */
export function loadTokenizer(json: string, prompts?: readonly string[]): Tokenize {
  const texts = prompts?.map(cleanPrompt).flatMap((text) => [text, ...wordsOf(text)]);
  const { tokenizer, spellsBytes } = parseTokenizer(json, texts);
  const model = required(tokenizer.model, "the tokenizer's model");
  const unknown = required(model.unk_token_id, "the tokenizer's unknown token");

  // The library's Unigram model ignores `byte_fallback`, which spells a rare character by its UTF-8 bytes.
  if (spellsBytes) model.fuse_unk = false;
  const byteId = (byte: number): number =>
    tokenizer.token_to_id(`<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`) ?? unknown;
  const idsOf = (token: string): number | number[] =>
    tokenizer.token_to_id(token) ?? (spellsBytes ? Array.from(new TextEncoder().encode(token), byteId) : unknown);
  const encode = (text: string): number[] => tokenizer.encode(text).tokens.flatMap(idsOf);

  return (prompt, maxLength) => {
    const text = cleanPrompt(prompt);
    const ids = encode(text);
    const suspects = ids.includes(unknown) ? wordsOf(text) : [];
    return {
      ids: ids.length > maxLength ? [...ids.slice(0, maxLength - 1), ...ids.slice(-1)] : ids,
      length: ids.length,
      unknownWords: suspects.filter((word) => encode(word).includes(unknown)),
    };
  };
}
