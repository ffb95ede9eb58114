/** Runs an instruct model on any runtime. Node and the harness share it. */
import { loadChatTokenizer } from "../../src/models/chat";
import { GREEDY } from "../../src/sampling/tokens";
import { continuation } from "../../src/stages/enhance";
import { LanguageModel } from "../../src/stages/language-model";
import { Weights } from "../../src/stages/weights";

/** What `test/upstream/record_language.py` records of each conversation, for answers of the same length. */
export async function greedyAnswers(runtime, read, { parts }, recorded) {
  const chat = loadChatTokenizer(await new Weights(parts.tokenizer, read).text());
  const longest = Math.max(...recorded.map(({ start, answer }) => start.length + answer.length));
  const model = await LanguageModel.load(runtime, read, parts.language, longest, () => {});
  const ours = [];
  for (const theirs of recorded) {
    const [start, answer] = [chat.encode(theirs.messages), []];
    for await (const token of continuation(model, start, GREEDY, theirs.answer.length)) answer.push(token);
    ours.push({ start, answer, next: [...(await model.next([...start, ...answer])).slice(0, theirs.next.length)] });
  }
  return ours;
}
